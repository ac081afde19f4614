"""Edge lists, as people, spreadsheets and graph libraries save them."""

import csv
import gzip
import re
import zlib
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, islice, tee
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Row = tuple[int, list[str]]  # A line's number, and its cells.

_DELIMITERS = "\t;|, "  # Commas come late, since they may be decimal marks.
_HEAD = 200  # The lines that show a file's layout.
# A spreadsheet's #N/A is a bad cell, and #tag a name; neither starts a comment.
_COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?]|\w+[\t;|,])|%|//|sep=.\s*$)")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d*)?(e[-+]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,'\s]\d{3})+")
_MISSING = re.compile(r"|NA|N/A|#N/A|[Nn]a[Nn]|NULL|null|None|#[A-Z/0]+[!?]")
_COLUMN_NAMES = [
    *[("source", "target"), ("source", "destination"), ("src", "dst"), ("src", "dest")],
    *[("from", "to"), ("start", "end"), ("head", "tail"), ("row", "col"), ("u", "v"), ("1", "2")],
]


class EdgeListError(Exception):
    """The file cannot be read, or could mean two things."""


@dataclass
class EdgeList:
    """`edges` is (2, E), of positions in `names`. `note` says how the file was understood."""

    edges: NDArray[np.int64]
    names: Sequence[int | str]
    note: str


def _rows(lines: Iterable[tuple[int, str]], delimiter: str) -> Iterator[Row]:
    numbered, again = tee(lines)
    texts = (" ".join(text.split()) if delimiter == " " else text.rstrip() for _, text in again)
    reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True)
    for count, ((number, _), cells) in enumerate(zip(numbered, reader, strict=False), start=1):
        if reader.line_num != count:
            raise EdgeListError(f"line {number} opens a quotation that it does not close")
        if any(cells := [cell.strip() for cell in cells]):
            yield number, cells


def _filled(cells: list[str]) -> list[int]:
    return [column for column, cell in enumerate(cells) if cell]


def _find_delimiter(head: list[tuple[int, str]]) -> str:
    for delimiter in _DELIMITERS:
        rows = [next(csv.reader([text.strip()], delimiter=delimiter)) for _, text in head]
        rows = [cells for cells in rows if any(cells)]
        if 2 * sum(len(_filled(cells)) >= 2 for cells in rows) >= max(len(rows), 1):
            return delimiter
    raise EdgeListError("most of its first lines do not have two columns")


def _plain_name(cell: str) -> str:
    """Such as "from" for "FromNodeId", and "1" for "node_1"."""
    name = re.sub(r"node|vertex|id|[\W_]", "", cell.lower())
    return "" if cell.isdigit() else name


def _named_columns(cells: list[str], wanted: Sequence[str] | None) -> list[int] | None:
    names = [cell.lower() if wanted else _plain_name(cell) for cell in cells]
    for pair in [[name.lower() for name in wanted]] if wanted else _COLUMN_NAMES:
        if set(pair) <= set(names):
            return [names.index(name) for name in pair]
    return None


def _has_numbers(cells: list[str], columns: list[int]) -> bool:
    return max(columns) < len(cells) and all(
        _NUMBER.fullmatch(cells[i]) or _GROUPED.fullmatch(cells[i]) for i in columns
    )


def _find_table(head: list[Row], wanted: Sequence[str] | None) -> tuple[int, list[int], bool]:
    """Return the first row of edges, their two columns, and whether a header comes before it."""
    for position, (_, cells) in enumerate(head[:20]):
        if columns := _named_columns(cells, wanted):
            return position + 1, columns, True
    if wanted and not all(name.isdigit() and int(name) > 0 for name in wanted):
        raise EdgeListError(f"no header names the columns {wanted[0]!r} and {wanted[1]!r}")
    usual = Counter(tuple(_filled(cells)[:2]) for _, cells in head if _filled(cells)[1:])
    columns = [int(name) - 1 for name in wanted] if wanted else list(usual.most_common(1)[0][0])
    numeric = [_has_numbers(cells, columns) for _, cells in head]
    if 2 * sum(numeric) < len(head):
        width = Counter(len(_filled(cells)) for _, cells in head).most_common(1)[0][0]
        return [len(_filled(cells)) for _, cells in head].index(width), columns, False
    first = numeric.index(True)
    above = head[first - 1][1] if first else []
    if any(_NUMBER.fullmatch(cell) for cell in above[:2]) and len(above) == len(head[first][1]):
        first -= 1  # No header, but an edge with a bad cell.
    elif not wanted and above[:1] == [""] and len(_filled(above)) >= 2:
        columns = _filled(above)[:2]  # The first column is a data frame's index.
    return first, columns, first > 0


def _node_number(cell: str, line: int) -> int:
    if cell.isdecimal():
        return int(cell)
    if _GROUPED.fullmatch(cell):
        raise EdgeListError(f"line {line} has {cell!r}; write nodes without a thousands separator")
    if not _NUMBER.fullmatch(cell):
        raise EdgeListError(f"line {line} has {cell!r} for a node, where others have numbers")
    value = Decimal(cell.replace(",", "."))
    if value != value.to_integral_value() or int(value.as_tuple().exponent) > 0:
        raise EdgeListError(f"line {line} has {cell!r}; expected a whole number, with all digits")
    return int(value)


def _read_text(file: Iterable[str], wanted: Sequence[str] | None) -> EdgeList:
    every = enumerate(file, start=1)
    top = list(islice(every, 1))
    lines = (line for line in chain(top, every) if line[1].strip() and not _COMMENT.match(line[1]))
    if top and top[0][1].startswith("%%MatrixMarket"):
        next(lines, None)  # The matrix's size.
    first_lines = list(islice(lines, _HEAD))
    if not first_lines:
        raise EdgeListError("it has no edges")
    delimiter = _find_delimiter(first_lines)
    rows = _rows(chain(first_lines, lines), delimiter)
    head = list(islice(rows, _HEAD))
    first, columns, has_header = _find_table(head, wanted)
    header, head = head[first - 1][1] if has_header else None, head[first:]
    if not head:
        raise EdgeListError("it has no edges")
    numeric = 2 * sum(_has_numbers(cells, columns) for _, cells in head) > len(head)

    numbers: dict[int | str, int] = {}
    ends = array("q")
    for line, cells in chain(head, rows):
        if cells == header:
            continue
        if delimiter == " " and not numeric and len(cells) != len(head[0][1]):
            raise EdgeListError(f"line {line} has {len(cells)} words; quote names that hold spaces")
        for column in columns:
            cell = cells[column] if column < len(cells) else ""
            if _MISSING.fullmatch(cell):
                raise EdgeListError(f"line {line} has no node in column {column + 1}: {cell!r}")
            name = _node_number(cell, line) if numeric else cell
            ends.append(numbers.setdefault(name, len(numbers)))
    names = list(numbers)
    note = (
        f"from columns {columns[0] + 1} and {columns[1] + 1}, starting with "
        f"{names[ends[0]]!r} to {names[ends[1]]!r} on line {head[0][0]}"
    )
    return EdgeList(np.array(ends).reshape(-1, 2).T, names, note)


def _read_array(path: Path) -> EdgeList:
    with path.open("rb") as file:
        if file.read(6) != np.lib.format.MAGIC_PREFIX:
            raise EdgeListError("it is not an NPY file, as numpy.save writes it")
    edges = np.load(path)
    if edges.ndim != 2 or 2 not in edges.shape or edges.dtype.kind not in "iu":
        raise EdgeListError(f"it holds {edges.dtype} {edges.shape}; expected integers, in pairs")
    edges = edges if len(edges) == 2 else edges.T
    names, positions = np.unique(edges, return_inverse=True)
    return EdgeList(positions.reshape(2, -1).astype(np.int64), names.tolist(), "from an array")


def read(path: Path, columns: Sequence[str] | None = None, encoding: str = "utf-8-sig") -> EdgeList:
    """`columns` are two names in the header, or two numbers from 1."""
    try:
        if path.suffix.lower() == ".npy":
            return _read_array(path)
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding=encoding) as file:
            return _read_text(file, columns)
    except UnicodeError:
        message = f"it is not {encoding} text; give --encoding, such as utf-16 or cp1252"
        raise EdgeListError(message) from None
    except (EOFError, zlib.error):
        raise EdgeListError("it is cut short or damaged") from None
    except (OSError, LookupError, ValueError, csv.Error) as error:
        raise EdgeListError(getattr(error, "strerror", None) or str(error)) from None
