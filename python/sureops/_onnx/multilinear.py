"""Linear interpolation on any number of axes, with zeros beyond the edges.

It gathers the corners. GridSample would round each position twice more, to normalise it and back,
and has no rule for positions that are not finite.
"""

import itertools
from collections.abc import Sequence

from sureops._onnx.graph import Value


def sample(
    table: Value,
    first_row: Value,
    sizes: Sequence[Value],
    positions: Sequence[Value],
    weight: Value | None = None,
    row_step: Value | int = 1,
) -> Value:
    """Return `weight` times the samples at `positions`, with the channels as one more axis.

    `table` is (rows, channels). A map of `sizes` begins at its `first_row`, and has a pixel in
    every `row_step`th row, with the last axis fastest. Everything but `table` broadcasts.
    """
    inside = None
    for position, size in zip(positions, sizes, strict=True):
        is_within = (position > -1) & (position < size)
        inside = is_within if inside is None else inside & is_within
    assert inside is not None

    # For each axis, both neighbours: (offset in rows, share, whether it exists).
    neighbours, step = [], row_step
    for position, size in reversed(list(zip(positions, sizes, strict=True))):
        position = inside.where(position, -1)
        floor = position.apply("Floor")
        low, share = floor.long(), (position - floor).to(table.dtype)
        below = (low * step, 1 - share, low >= 0)
        neighbours.append([below, ((low + 1) * step, share, inside & (low + 1 < size))])
        step = size * step

    table, total = table.append(0), None
    weight = None if weight is None else inside.where(weight, 0)
    for (row, share, exists), *others in itertools.product(*neighbours):
        row, share = row + first_row, share if weight is None else share * weight
        for offset, factor, is_there in others:
            row, share, exists = row + offset, share * factor, exists & is_there
        term = table[exists.where(row, -1)] * share.unsqueeze(-1)
        total = term if total is None else total + term
    assert total is not None
    return total
