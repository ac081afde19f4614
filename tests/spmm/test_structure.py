"""The structural operators against Python's lists."""

import itertools
import random

import numpy as np
import pytest

import sureops

pytestmark = pytest.mark.any_isa

# Rows, columns and entries: empty, short rows, long rows, and far more rows than entries.
SIZES = [(0, 0, 0), (3, 2, 0), (1, 1, 3), (9, 7, 40), (3, 300, 700), (2000, 5, 50)]
each_size = pytest.mark.parametrize(("rows", "columns", "count"), SIZES)


def draw(rows, columns, count):
    dice = random.Random(count)
    return [(dice.randrange(rows), dice.randrange(columns)) for _ in range(count)]


def vectors(entries):
    return [row for row, _ in entries], [col for _, col in entries]


def lists(results):
    return [result.tolist() for result in results]


def offsets(index, size):
    return [0, *itertools.accumulate(index.count(i) for i in range(size))]


@each_size
@pytest.mark.parametrize("presorted", [False, True])
def test_sorts(rows, columns, count, presorted):
    entries = draw(rows, columns, count)
    entries = sorted(entries, key=lambda entry: entry[0]) if presorted else entries
    row, col = vectors(entries)
    by_row, by_both = (sorted(range(count), key=keys.__getitem__) for keys in (row, entries))
    rowptr = offsets(row, rows)
    assert lists(sureops.coo_to_csr(row, col, rows)) == [rowptr, [col[e] for e in by_row], by_row]
    assert sureops.coo_to_csr(row, col, by_column=True)[2].tolist() == by_both
    assert lists(sureops.coo_sort(row, col, rows, columns)) == [*vectors(sorted(entries)), by_both]
    distinct = sorted(set(entries))
    slots = [distinct.index(entry) for entry in entries]
    assert lists(sureops.coo_coalesce(row, col)) == [*vectors(distinct), slots]


def test_a_matrix_whose_size_is_past_int64():
    row, col = [2**62, 5, 2**62, 5], [2**61, 2**62, 1, 2**62]
    assert sureops.coo_sort(row, col)[2].tolist() == [1, 3, 2, 0]
    assert sureops.coo_coalesce(row, col)[2].tolist() == [2, 0, 1, 0]


@each_size
def test_offsets_and_transposition(rows, columns, count):
    row, col = vectors(sorted(draw(rows, columns, count)))
    rowptr = offsets(row, rows)
    assert sureops.ind2ptr(row, rows).tolist() == rowptr
    assert sureops.ptr2ind(rowptr, count).tolist() == row
    order = sorted(range(count), key=col.__getitem__)
    expected = [offsets(col, columns), [row[e] for e in order], order]
    assert lists(sureops.csr_transpose(rowptr, col, columns)) == expected


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ([], [0, 0, 1, 1]),
        ([(0, 4), (2, 1), (2, 3)], [3, 5, 1, 1]),
        ([(0, 4), (2, 1), (2, 1)], [3, 5, 1, 0]),
        ([(0, 4), (2, 3), (2, 1)], [3, 5, 0, 0]),
        ([(1, 0), (0, 1)], [2, 2, 0, 0]),
    ],
)
def test_summary(entries, expected):
    assert sureops.coo_summary(*vectors(entries)).tolist() == expected
    narrow = [np.array(index, np.int32) for index in vectors(entries)]
    assert sureops.coo_summary(*narrow, 8, 9).tolist() == [8, 9, *expected[2:]]


@pytest.mark.parametrize("given", list(itertools.product([False, True], repeat=3)), ids=str)
def test_selection(given):
    entries, dice = draw(9, 7, 40), random.Random(0)
    masks = [
        [not is_given or dice.random() < 0.7 for _ in range(length)]
        for is_given, length in zip(given, (40, 9, 7), strict=True)
    ]
    kept = [e for e, (i, j) in enumerate(entries) if masks[0][e] and masks[1][i] and masks[2][j]]
    moved = [(sum(masks[1][: entries[e][0]]), sum(masks[2][: entries[e][1]])) for e in kept]
    arguments = [mask if is_given else None for is_given, mask in zip(given, masks, strict=True)]
    assert lists(sureops.coo_select(*vectors(entries), *arguments)) == [*vectors(moved), kept]


@pytest.mark.parametrize(("rows", "columns", "count"), SIZES[:-1])
@pytest.mark.parametrize("offset", [0, 1, -2, 250, -(2**63), 2**63 - 1])
def test_diagonal(rows, columns, count, offset):
    entries = sorted(draw(rows, columns, count))
    kept = [(i, j, e) for e, (i, j) in enumerate(entries) if j - i != offset]
    places = [(i, i + offset) for i in range(rows) if 0 <= i + offset < columns]
    added = [(i, j, count + d) for d, (i, j) in enumerate(places)]
    for fill, expected in ((False, kept), (True, sorted(kept + added))):
        found = sureops.coo_diagonal(*vectors(entries), rows, columns, offset, fill=fill)
        assert list(zip(*lists(found), strict=True)) == expected


def test_a_diagonal_among_unsorted_columns():
    row, col = [0, 0, 0, 1, 1, 1, 2], [2, 0, 1, 2, 0, 2, 0]
    out_row, out_col, source = lists(sureops.coo_diagonal(row, col, fill=True))
    assert out_row == sorted(out_row)
    assert sorted(source) == [0, *range(2, 10)]
    assert [out_row, out_col] == [[[*x, 0, 1, 2][e] for e in source] for x in (row, col)]


@each_size
def test_row_selection(rows, columns, count):
    row, col = vectors(sorted(draw(rows, columns, count)))
    rowptr, index = offsets(row, rows), [*row[::-9], *range(min(rows, 4))]
    parts = [range(rowptr[i], rowptr[i + 1]) for i in index]
    source = list(itertools.chain(*parts))
    expected = [[0, *itertools.accumulate(map(len, parts))], [col[e] for e in source], source]
    assert lists(sureops.csr_select_rows(rowptr, col, index)) == expected
