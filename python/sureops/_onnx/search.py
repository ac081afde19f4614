"""Exact searches, by a Loop over blocks of queries.

The queries are sorted so that those of a block lie close together. A block is compared with each
point that is near enough to its bounding box. At worst that is every point of its clouds.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch

from sureops._onnx.graph import Graph, Operand, Size, Value

_BLOCK_ELEMENTS = 1 << 25
_BLOCK_QUERIES = 64


def _length(vectors: Value, norm: int) -> Value:
    """Squared for norm 2. It is summed axis by axis, as in the kernels, so the same points tie."""
    return (vectors * vectors if norm == 2 else vectors.apply("Abs")).sum(0)


@dataclass
class Block:
    """Some queries, and the points that any of them may find."""

    rows: Value  # (R): the numbers of the queries.
    columns: Value  # (1, C): those of the points.
    queries: Value  # (d, R, 1)
    points: Value  # (d, 1, C)
    allowed: Value  # (R, C): whether the point is in the query's cloud.

    def distances(self, norm: int = 2) -> Value:
        return _length(self.points - self.queries, norm)

    def cosine_distances(self) -> Value:
        def unit(vectors: Value) -> Value:
            lengths = (vectors * vectors).sum(0, keep=True).apply("Sqrt")
            return vectors / (lengths > 0).where(lengths, 1)

        return 1 - unit(self.queries).select(2, 0).permute(1, 0) @ unit(self.points).select(1, 0)

    def without_self(self) -> None:
        self.allowed &= ~self.columns.equals(self.rows.unsqueeze(1))

    def nearest(self, distances: Value, k: Size) -> tuple[Value, Value]:
        least, positions = self.allowed.where(distances, torch.inf).top(k, 1)
        return (least < torch.inf).where(positions, -1), least

    def first(self, inside: Value, distances: Value, k: Size) -> tuple[Value, Value]:
        found, positions = (self.allowed & inside).to(torch.float32).top(k, 1, largest=True)
        return (found > 0).where(positions, -1), distances.gather(1, positions)


@dataclass
class Rule:
    # Returns (R, k) positions among a block's columns, with -1 in empty slots, and their distances.
    choose: Callable[[Block, Value], tuple[Value, Value]]
    # It takes no point whose distance, as Block.distances() gives it, is greater than this. With
    # "kth" that is the last distance that it gives among any of the points. None means no limit.
    reach: Operand | Literal["kth"] | None
    norm: int = 2


def _local_order(g: Graph, y: Value, starts: Value, height: Value) -> Value:
    """Sort by cloud, then into strips along the first axis, and then along the second."""
    plane = y.select(1, g.arange(2).at_most(y.size(1) - 1)).to(torch.float64)
    plane -= plane.min(0, keep=True)
    plane /= plane.max(0, keep=True).at_least(1e-30)
    strips = (y.size(0) / height).to(torch.float64).apply("Sqrt")
    strip = (plane.select(1, 0) * strips).long()
    return (((strips + 2) * starts + strip) * 2 + plane.select(1, 1)).argsort()


def search(
    g: Graph, x: Value, y: Value, starts: Value, ends: Value, k: Size, rule: Rule
) -> tuple[Value, Value]:
    """Let query y[i] choose among x[starts[i]:ends[i]].

    Return (m, k) rows of x or -1, and distances. That of an empty slot may be anything.
    """
    n, m, slots = x.size(0), y.size(0), g.value(k).at_least(1)
    height = g.value(_BLOCK_ELEMENTS) / (n * x.size(1)).at_least(1)
    height = height.at_most(_BLOCK_QUERIES).at_least(1)
    # Padding may hold anything. One more point, in no cloud, and one more query keep axes above 0.
    x, y = ((cloud.apply("Abs") < torch.inf).where(cloud, 0).append(0) for cloud in (x, y))
    starts, ends = (g.cat([bounds, n[None]]) for bounds in (starts, ends))
    order = _local_order(g, y, starts, height)
    points, queries, spare = x.permute(1, 0), y.permute(1, 0), g.full([slots], n)

    def body(step: Value) -> tuple[Value, Value]:
        rows = order[(g.arange(height) + step * height).at_most(m)]
        start, end = starts[rows].unsqueeze(1), ends[rows].unsqueeze(1)
        centres = queries.select(1, rows)

        def among(columns: Value) -> Block:
            columns = g.cat([columns, spare])[None]
            allowed = (columns >= start) & (columns < end)
            return Block(rows, columns, centres.unsqueeze(2), points.select(1, columns), allowed)

        low, high = starts[rows].min(0), ends[rows].max(0) + 1
        columns, reach = g.arange(low, high), rule.reach
        if reach is not None:
            # Rounding is monotonic, so no query is nearer to a point than their box is.
            near = points.slice(1, low, high)
            gaps = near - near.at_least(centres.min(1, keep=True)).at_most(
                centres.max(1, keep=True)
            )
            bounds = _length(gaps, rule.norm)
            if isinstance(reach, str):
                trial = bounds.top(((height + slots) * 2).at_most(high - low), 0)[1]
                reach = rule.choose(among(trial + low), slots)[1].flatten().max(0)
            columns = (bounds <= reach).nonzero() + low
        block = among(columns)
        positions, distances = rule.choose(block, slots)
        return (positions < 0).where(-1, block.columns[0][positions]), distances

    places = order.argsort().slice(0, 0, m)
    blocks = g.loop(m / height + 1, [], body)
    index, distances = (x.flatten(0, 1)[places].slice(1, 0, k) for x in blocks)
    return index, distances
