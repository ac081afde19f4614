"""Tables of points in text, as scanners, spreadsheets and people save them."""

import codecs
import csv
import re
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from segmentation.cloud import CloudError, Table

_DELIMITERS = (";", "\t", "|", ",", " ")  # Commas come late, since they may be decimal marks.
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
# A spreadsheet's #N/A or #DIV/0! is a bad cell, not a comment.
_COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|//|%)")
_PREAMBLE_LINES = 100


def _decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", errors="replace")
    if b"\0" in data:
        raise CloudError("it holds binary data, not a table of text")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")


def _split(line: str, delimiter: str) -> list[str]:
    line = " ".join(line.split()) if delimiter == " " else line
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error as error:
        raise CloudError(f"a line is not a row of a table: {error}") from None
    return [cell.strip() for cell in cells]


def _count_numbers(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


def _find_first_row(lines: list[str]) -> tuple[int, str]:
    """Return the first line with three numbers, and its delimiter."""
    for number, line in enumerate(islice(lines, _PREAMBLE_LINES)):
        if _COMMENT.match(line):
            continue
        for delimiter in _DELIMITERS:
            if _count_numbers(_split(line, delimiter)) >= 3 and not _is_title(line, delimiter):
                return number, delimiter
    raise CloudError(f"none of its first {_PREAMBLE_LINES} lines has three numbers for x, y and z")


def _is_title(line: str, delimiter: str) -> bool:
    """Such as "Scan of 24 12 2025"."""
    return delimiter == " " and not _NUMBER.fullmatch(line.split()[0])


def _find_header(preamble: list[str], delimiter: str) -> list[str]:
    """Prefer a line that names x, y and z, as a row of units may follow it."""
    header: list[str] = []
    for number, line in reversed(list(enumerate(preamble, start=1))):
        cells = _split(line.lstrip().lstrip("#/%"), delimiter)
        numbers = _count_numbers(cells)
        if numbers == 2 == len(cells) - 1 and not _COMMENT.match(line):
            raise CloudError(f"line {number} is {line.strip()[:60]!r}; expected three numbers")
        if numbers == 0 and sum(map(bool, cells)) >= 3:
            if {"x", "y", "z"} <= {cell[:1].lower() for cell in cells}:
                return cells
            header = header or cells
    return header


def read(path: Path) -> Table:
    """The cells stay text."""
    lines = _decode(path.read_bytes()).replace("\u2212", "-").replace("\x1a", "").splitlines()
    first, delimiter = _find_first_row(lines)
    header = _find_header(lines[:first], delimiter)
    rows, line_numbers = [], []
    for number, line in enumerate(lines[first:], start=first + 1):
        cells = _split(line, delimiter)
        if any(cells) and cells != header and not _COMMENT.match(line):
            rows.append(cells)
            line_numbers.append(number)

    def used(cells: list[str]) -> int:
        return max(i for i, cell in enumerate(cells) if cell) + 1

    width = used(header or rows[0])
    for cells, number in zip(rows, line_numbers, strict=True):
        # Under a header, last cells may be left out; anything else would shift the columns.
        if used(cells) > width or (not header and len(cells) < width):
            raise CloudError(f"line {number} has {used(cells)} columns, but the first has {width}")
    padded = np.array([(cells + [""] * width)[:width] for cells in rows])
    return Table(header[:width], list(padded.T), line_numbers)


def write(path: Path, table: Table) -> None:
    """Only a CSV file gets a header, since readers of the other kinds expect none."""
    is_csv = path.suffix.lower() == ".csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter="," if is_csv else " ", lineterminator="\n")
        if is_csv:
            writer.writerow(table.names)
        writer.writerows(zip(*(column.astype(str) for column in table.columns), strict=True))


def to_numbers(cells: NDArray[np.str_], line_numbers: list[int]) -> NDArray[np.float64]:
    """Convert (N, 3) cells, written with either decimal mark but not both."""
    marks = [np.flatnonzero((np.char.find(cells, mark) >= 0).any(axis=1)) for mark in ",."]
    if len(marks[0]) and len(marks[1]):
        raise CloudError(
            f"line {line_numbers[marks[0][0]]} has a comma within a number, and line "
            f"{line_numbers[marks[1][0]]} a point; use one decimal mark and no thousands separator"
        )
    try:
        return np.char.replace(cells, ",", ".").astype(np.float64)
    except ValueError:
        row, cell = next((i, c) for (i, _), c in np.ndenumerate(cells) if not _NUMBER.fullmatch(c))
        raise CloudError(f"line {line_numbers[row]} has {str(cell)!r} for a coordinate") from None
