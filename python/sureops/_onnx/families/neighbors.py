"""include/sureops/neighbors.h. search.py does the work."""

from dataclasses import dataclass

import torch

from sureops._onnx.graph import Graph, Operand, Size, Value, distance_type, index_type
from sureops._onnx.registry import translates
from sureops._onnx.runs import ptr_of, ptr_of_lengths, run_of_each_row
from sureops._onnx.search import Block, Rule, search

Table = tuple[Value, Value]


def _coordinates(x: Value, y: Value) -> tuple[Value, Value]:
    dtype = distance_type(x, y)
    x, y = (p.unsqueeze(1) if p.rank == 1 else p for p in (x, y))
    return x.to(dtype), y.to(dtype)


@dataclass
class Clouds:
    """Query y[i] searches x[starts[i]:ends[i]]."""

    x: Value
    y: Value
    starts: Value
    ends: Value

    def search(self, k: Size, rule: Rule) -> Table:
        return search(self.x.graph, self.x, self.y, self.starts, self.ends, k, rule)


def _packed(
    x: Value,
    y: Value,
    ptr_x: Value | None,
    ptr_y: Value | None,
    batch_x: Value | None = None,
    batch_y: Value | None = None,
) -> Clouds:
    g, queries = x.graph, y.size(0)
    ptr = ptr_of(g, x.size(0), batch_x, ptr_x)
    if ptr_y is not None:
        cloud = run_of_each_row(g, ptr_y, queries)
    else:
        cloud = g.full([queries], 0) if batch_y is None else batch_y.long()
    last = ptr.size(0) - 1
    return Clouds(*_coordinates(x, y), ptr[cloud.at_most(last)], ptr[(cloud + 1).at_most(last)])


def _dense(x: Value, y: Value, lengths_x: Value | None, lengths_y: Value | None) -> Clouds:
    if x.rank == 2:
        assert lengths_x is not None
        assert lengths_y is not None
        return _packed(x, y, ptr_of_lengths(lengths_x), ptr_of_lengths(lengths_y))
    g, shape = x.graph, y.shape[:2]
    starts = (g.arange(x.size(0)) * x.size(1)).unsqueeze(1)
    lengths = x.size(1) if lengths_x is None else lengths_x.long().unsqueeze(1)
    if lengths_y is not None:
        lengths = (g.arange(y.size(1))[None] < lengths_y.long().unsqueeze(1)).where(lengths, 0)
    bounds = (bound.expand(shape).flatten() for bound in (starts, starts + lengths))
    return Clouds(*_coordinates(x.flatten(0, 1), y.flatten(0, 1)), *bounds)


def _nearest(cosine: bool = False, norm: int = 2, loop: bool = True) -> Rule:
    def choose(block: Block, k: Value) -> Table:
        if not loop:
            block.without_self()
        return block.nearest(block.cosine_distances() if cosine else block.distances(norm), k)

    return Rule(choose, None if cosine else "kth", norm)


def _within(r: Operand, loop: bool = True) -> Rule:
    def choose(block: Block, k: Value) -> Table:
        if not loop:
            block.without_self()
        distances = block.distances()
        return block.first(distances < r * r, distances, k)

    return Rule(choose, r * r)


def _in_ball(
    x: Value, max_radius: Operand, min_radius: Operand, by_distance: bool = True, core: float = 1e-5
) -> Rule:
    """Points with d2 <= `core` count whatever the radii."""
    g = x.graph
    outer, inner = (g.value(r, x.dtype) for r in (max_radius, min_radius))

    def choose(block: Block, k: Value) -> Table:
        d2 = block.distances()
        inside = ((d2 >= inner * inner) & (d2 < outer * outer)) | (d2 <= core)
        if not by_distance:
            return block.first(inside, d2, k)
        block.allowed &= inside
        counts = block.allowed.long().sum(1, keep=True).at_least(k)
        ranks = g.arange(k)[None] * counts / k
        positions, least = block.nearest(d2, counts.flatten().max(0))
        return positions.gather(1, ranks), least.gather(1, ranks)

    return Rule(choose, (outer * outer).at_least(core))


def _edges(index: Value, *, neighbours_first: bool = False) -> Value:
    places = (index.flatten() >= 0).nonzero()
    rows = [(places / index.size(1).at_least(1))[None], index.flatten()[places][None]]
    return index.graph.cat(rows[::-1] if neighbours_first else rows)


@translates("_knn")
def knn(
    g: Graph,
    x: Value,
    y: Value,
    batch_x: Value | None,
    batch_y: Value | None,
    ptr_x: Value | None,
    ptr_y: Value | None,
    k: Size,
    cosine: bool,
) -> Value:
    clouds = _packed(x, y, ptr_x, ptr_y, batch_x, batch_y)
    return _edges(clouds.search(x.size(0).at_most(k), _nearest(cosine))[0])


@translates("_knn_graph")
def knn_graph(
    g: Graph,
    x: Value,
    batch: Value | None,
    ptr: Value | None,
    k: Size,
    cosine: bool,
    loop: bool,
    flow: str,
) -> Value:
    clouds = _packed(x, x, ptr, ptr, batch, batch)
    index, _ = clouds.search(x.size(0).at_most(k), _nearest(cosine, loop=loop))
    return _edges(index, neighbours_first=flow == "source_to_target")


@translates("_radius")
def radius(
    g: Graph,
    x: Value,
    y: Value,
    batch_x: Value | None,
    batch_y: Value | None,
    ptr_x: Value | None,
    ptr_y: Value | None,
    r: Operand,
    max_num_neighbors: Size,
    ignore_same_index: bool,
) -> Value:
    clouds, k = _packed(x, y, ptr_x, ptr_y, batch_x, batch_y), x.size(0).at_most(max_num_neighbors)
    return _edges(clouds.search(k, _within(r, loop=not ignore_same_index))[0])


@translates("_radius_graph")
def radius_graph(
    g: Graph,
    x: Value,
    batch: Value | None,
    ptr: Value | None,
    r: Operand,
    max_num_neighbors: Size,
    loop: bool,
    flow: str,
) -> Value:
    clouds, k = _packed(x, x, ptr, ptr, batch, batch), x.size(0).at_most(max_num_neighbors)
    index, _ = clouds.search(k, _within(r, loop))
    return _edges(index, neighbours_first=flow == "source_to_target")


@translates("_nearest")
def nearest(
    g: Graph,
    x: Value,
    y: Value,
    batch_x: Value | None,
    batch_y: Value | None,
    ptr_x: Value | None,
    ptr_y: Value | None,
) -> Value:
    return _packed(y, x, ptr_y, ptr_x, batch_y, batch_x).search(1, _nearest())[0].flatten()


def _padded(table: Table, padding: float, int32: bool, *, root: bool = True) -> Table:
    index, distances = table
    distances = (index < 0).where(padding, distances.apply("Sqrt") if root else distances)
    return index.to(index_type(int32)), distances


@translates("_knn_padded")
def knn_padded(
    g: Graph,
    x: Value,
    y: Value,
    ptr_x: Value | None,
    ptr_y: Value | None,
    k: Size,
    cosine: bool,
    padding: float,
    int32: bool,
) -> Table:
    table = _packed(x, y, ptr_x, ptr_y).search(k, _nearest(cosine))
    return _padded(table, padding, int32, root=not cosine)


@translates("_radius_padded")
def radius_padded(
    g: Graph,
    x: Value,
    y: Value,
    ptr_x: Value | None,
    ptr_y: Value | None,
    k: Size,
    r: Operand,
    padding: float,
    int32: bool,
) -> Table:
    return _padded(_packed(x, y, ptr_x, ptr_y).search(k, _within(r)), padding, int32)


@translates("_ball_query")
def ball_query(
    g: Graph,
    x: Value,
    y: Value,
    ptr_x: Value | None,
    ptr_y: Value | None,
    k: Size,
    max_radius: Operand,
    min_radius: Operand,
    order: Value | None,
    padding: float,
    int32: bool,
) -> Table:
    clouds = _packed(x, y, ptr_x, ptr_y)
    rule = _in_ball(clouds.x, max_radius, min_radius, by_distance=order is None)
    if order is None:
        return _padded(clouds.search(k, rule), padding, int32)
    rows = order.long()
    if ptr_x is not None:  # Each cloud keeps its place, with its points in that order.
        rows = rows[run_of_each_row(g, ptr_x, x.size(0))[rows].argsort()]
    clouds.x = clouds.x[rows]
    index, distances = clouds.search(k, rule)
    return _padded((rows.append(-1)[index], distances), padding, int32)


@translates("_shuffle_clouds")
def shuffle_clouds(g: Graph, xyz: Value) -> Value:
    """The order for pointops' random_ball_query. A cloud's rows need not stay together."""
    draws = xyz.select(1, 0).to(torch.float32).apply("RandomUniformLike")
    return draws.argsort().to(torch.int32)


def _filled(clouds: Clouds, index: Value, fill: str, batch_wide: bool) -> Value:
    start, is_empty = clouds.starts.unsqueeze(1), index < 0
    first = is_empty.slice(1, 0, 1).where(start, index.slice(1, 0, 1))
    rows = is_empty.where(start if fill == "start" else first, index)
    rows = rows if batch_wide else rows - start
    if fill == "mark":
        return (is_empty & index.graph.arange(index.size(1)).equals(0)).where(-1, rows)
    return is_empty.where(-1, rows) if fill == "none" else rows


@translates("_search_by_offset")
def search_by_offset(
    g: Graph,
    x: Value,
    y: Value,
    offset_x: Value,
    offset_y: Value,
    kind: str,
    k: Size,
    r: Operand,
    max_radius: Operand,
    min_radius: Operand,
    leading_zero: bool,
    fill: str,
    squared: bool,
    padding: float,
    int32: bool,
) -> Table:
    zero = [] if leading_zero else [g.vector([0])]
    clouds = _packed(x, y, g.cat([*zero, offset_x.long()]), g.cat([*zero, offset_y.long()]))
    if kind == "ball":
        table = clouds.search(k, _in_ball(clouds.x, max_radius, min_radius))
    else:
        table = clouds.search(k, _within(r) if kind == "radius" else _nearest(kind == "cosine"))
    index, distances = _padded(table, padding, int32, root=not squared and kind != "cosine")
    return _filled(clouds, table[0], fill, batch_wide=True).to(index.dtype), distances


def _as_batch(table: Value, y: Value) -> Value:
    return table if y.rank == 2 else table.reshape(y.size(0), y.size(1), table.size(1))


@translates("_knn_points")
def knn_points(
    g: Graph,
    x: Value,
    y: Value,
    lengths_x: Value | None,
    lengths_y: Value | None,
    k: Size,
    norm: int,
    fill: str,
    padding: float,
    batch_wide: bool,
    int32: bool,
) -> Table:
    clouds = _dense(x, y, lengths_x, lengths_y)
    index, distances = clouds.search(k, _nearest(norm=norm))
    rows = _filled(clouds, index, fill, batch_wide).to(index_type(int32))
    return _as_batch((index < 0).where(padding, distances), y), _as_batch(rows, y)


@translates("_radius_points")
def radius_points(
    g: Graph,
    x: Value,
    y: Value,
    lengths_x: Value | None,
    lengths_y: Value | None,
    k: Size,
    r: Operand,
    fill: str,
    batch_wide: bool,
    int32: bool,
) -> Table:
    clouds = _dense(x, y, lengths_x, lengths_y)
    index, distances = clouds.search(k, _within(r))
    rows = _filled(clouds, index, fill, batch_wide).to(index_type(int32))
    return _as_batch((index < 0).where(0, distances), y), _as_batch(rows, y)


@translates("_shell_points")
def shell_points(
    g: Graph,
    x: Value,
    y: Value,
    k: Size,
    min_radius: Operand,
    max_radius: Operand,
    fill: str,
    int32: bool,
) -> Value:
    clouds = _dense(x, y, None, None)
    index, _ = clouds.search(
        k, _in_ball(clouds.x, max_radius, min_radius, by_distance=False, core=0)
    )
    return _as_batch(_filled(clouds, index, fill, batch_wide=False).to(index_type(int32)), y)


@translates("_nearest_points")
def nearest_points(
    g: Graph,
    x: Value,
    y: Value,
    lengths_x: Value | None,
    lengths_y: Value | None,
    norm: int,
    int32: bool,
) -> list[Value]:
    settings = (1, norm, "none", 0.0, False, int32)
    distance_x, index_x = knn_points(g, y, x, lengths_y, lengths_x, *settings)
    distance_y, index_y = knn_points(g, x, y, lengths_x, lengths_y, *settings)
    return [result.select(2, 0) for result in (distance_x, distance_y, index_x, index_y)]


@translates("_cylinder_query")
def cylinder_query(
    g: Graph,
    x: Value,
    y: Value,
    rotation: Value,
    k: Size,
    r: Operand,
    low: Operand,
    high: Operand,
    fill: str,
    int32: bool,
) -> Value:
    clouds = _dense(x, y, None, None)
    matrices = rotation.to(clouds.x.dtype).reshape(clouds.y.size(0), 3, 3).append(0)

    def choose(block: Block, k: Value) -> Table:
        turns, offsets = matrices[block.rows].permute(2, 1, 0), block.points - block.queries
        v0, v1, v2 = ((offsets * turns[axis].unsqueeze(2)).sum(0) for axis in range(3))
        return block.first((v1 * v1 + v2 * v2 < r * r) & (v0 > low) & (v0 < high), v0, k)

    rows = _filled(clouds, clouds.search(k, Rule(choose, None))[0], fill, batch_wide=False)
    return _as_batch(rows.to(index_type(int32)), y)
