"""sureops against the real torch_cluster. That checks little, so every node here is in range."""

import pytest
import torch
import torch_cluster

import sureops.torch as ops
from sureops.compat.stand_ins.torch_cluster import _operators
from tests.peers.trials import FLOATS, HALVES, INTEGERS, Comparison, Difference, Suite

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
DTYPES = (*FLOATS, *INTEGERS, *FLOATS[2:] * 5)


def points(draw, count, tail, dtype):
    """Whole coordinates have ties, and exact distances in every dtype."""
    if count == 0 and draw.chance(0.5):
        return torch.tensor([])
    shape = [count, *tail]
    exact = dtype not in FLOATS[2:] or draw.chance(0.3)
    values = (draw.whole(shape, 0, 5) if exact else draw.real(shape, 0, 5)).to(dtype)
    return draw.layout(draw.spoiled(values) if draw.chance(0.03) else values)


def some_tail(draw):
    return draw.choice([[], [1], [2], [3], [3], [3], [5], [draw.size(2)]])


def batch_vector(draw, sizes):
    batch = torch.repeat_interleave(torch.tensor(sizes))
    return draw.layout(batch.to(draw.choice([torch.int64] * 12 + [*FLOATS, *INTEGERS, torch.bool])))


def boundaries(sizes):
    return torch.tensor([0, *sizes]).cumsum(0)


def clouds(draw, graph=False, sized=True):
    count, tail, dtype = draw.randint(1, 3), some_tail(draw), draw.choice(DTYPES)
    batched, named = draw.chance(0.6), {}
    for side in ["x"] if graph else ["x", "y"]:
        sizes = [draw.size(8) for _ in range(count)]
        named[side] = points(draw, sum(sizes), tail, dtype)
        if batched and (count > 1 or draw.chance(0.7)):
            named["batch" if graph else f"batch_{side}"] = batch_vector(draw, sizes)
        if draw.chance(0.05) and side == "y":
            named["y"] = named["y"].double()
    if sized and draw.chance(0.3):
        named["batch_size"] = draw.integer(count + draw.randint(0, 1) if batched else 1)
    if sized and draw.chance(0.2):
        named["num_workers"] = draw.integer(2)
    if graph:
        named |= {
            "loop": draw.flag(),
            "flow": draw.choice(["source_to_target", "target_to_source"]),
        }
    return named


def reach(draw):
    r = draw.choice([draw.integer(2), draw.number(1.5), draw.number(3.0), 0.0, float("inf")])
    return {"r": r, "max_num_neighbors": draw.integer(draw.choice([2, 32, 32, 1000]))}


def queries_and_points(edges, call):
    flipped = call.name.endswith("graph") and call.flow == "source_to_target"
    return edges.flip(0) if flipped else edges


def distances(query, point, queries, points):
    if len(query) == 0:
        return torch.zeros(0, dtype=torch.float64)
    gaps = queries.double()[query] - points.double()[point]
    return gaps.reshape(len(query), -1).square().sum(1)


def by_distance(edges, call):
    """Which of several equally near points is taken depends on the old tree."""
    query, point = queries_and_points(edges, call)
    found = distances(query, point, call.get("y", call.x), call.x)
    return torch.stack([query.double(), found]).to(edges.dtype if len(query) == 0 else found.dtype)


def by_index(edges, call):
    """The old order within a ball is that of the tree, and so is the choice from a full one."""
    query, point = queries_and_points(edges, call)
    if call.max_num_neighbors < len(call.x):
        return query
    return torch.stack([query, point])[:, (query * 1000 + point).argsort()]


def nearest_distance(found, call):
    if call.y.numel() == 0 or not_finite(call):
        return found
    return distances(torch.arange(len(found)), found, call.x, call.y)


def with_boundaries(draw, **rest):
    count, tail, dtype = draw.randint(1, 3), [draw.randint(1, 4)], draw.choice(FLOATS[2:])
    sizes = [[draw.randint(1, 8) for _ in range(count)] for _ in "xy"]
    x, y = (draw.real([sum(side), *tail], 0, 5).to(dtype) for side in sizes)
    ptr_x, ptr_y = map(boundaries, sizes) if draw.chance(0.7) else (None, None)
    return {"x": x, "y": y, "ptr_x": ptr_x, "ptr_y": ptr_y, **rest, "num_workers": 1}


def fps_arguments(draw):
    sizes = [draw.randint(1, 9) for _ in range(draw.randint(1, 3))]
    tail = draw.choice([some_tail(draw)] * 5 + [[2, 2]])
    src = points(draw, sum(sizes), tail, draw.choice(DTYPES))
    ratio = draw.choice([0.25, 0.3, 0.5, 0.7, 1.0])
    named = {"src": src, "random_start": draw.choice([False, 0])}
    division = draw.choice(["none", "batch", "batch", "ptr", "list"])
    if division == "batch":
        named["batch"] = batch_vector(draw, sizes)
        named["batch_size"] = draw.choice([None, draw.integer(len(sizes))])
    elif division != "none":
        named["ptr"] = boundaries(sizes) if division == "ptr" else boundaries(sizes).tolist()
    each = torch.full([1 if division == "none" else len(sizes)], ratio)
    ratios = [None, ratio, draw.number(ratio), each, each[:1], each.double(), torch.tensor(1)]
    if src.dtype in INTEGERS:  # The old code rounds a plain ratio to 0, and then crashes.
        ratios = [each]
    return named | {"ratio": draw.choice(ratios)}


def grid_arguments(draw):
    tail, dtype = draw.choice([some_tail(draw)] * 5 + [[2, 2]]), draw.choice(DTYPES)
    pos = points(draw, draw.size(9), tail, dtype)
    shape = draw.choice([[pos[:1].numel()]] * 4 + [tail, [1, *tail]])
    named = {"pos": pos, "size": draw.layout(draw.whole(shape, 1, 3).to(dtype))}
    for name, low, high in (("start", 0, 1), ("end", 4, 7)):
        if draw.chance(0.5):
            named[name] = draw.layout(draw.whole(shape, low, high).to(dtype))
    return named


def edge_list(draw, nodes, count):
    return [draw.layout(draw.whole([count], 0, nodes - 1)) for _ in range(2)]


def graclus_arguments(draw):
    """With distinct weights, the matching depends only on the seed."""
    nodes, count = draw.randint(1, 9), draw.size(20)
    row, col = edge_list(draw, nodes, count)
    weight = torch.tensor(draw.sample(range(50), count)) - draw.choice([0, 0, 20])
    weight = draw.layout(weight.to(draw.choice(DTYPES)))
    num_nodes = draw.choice([None, draw.integer(nodes + 1)])
    return {"row": row, "col": col, "weight": weight, "num_nodes": num_nodes}


def walk_arguments(draw):
    nodes, coalesced = draw.randint(1, 7), draw.flag()
    row, col = edge_list(draw, nodes, draw.size(20))
    start = draw.whole([draw.size(5)], 0, nodes - 1)
    return {
        "row": row if coalesced else row.sort().values,
        "col": col.contiguous(),
        "start": start,
        "walk_length": draw.integer(draw.randint(1, 5)),
        "p": draw.choice([1, draw.number(1.0)]),
        "coalesced": coalesced,
        "num_nodes": draw.choice([None, draw.integer(nodes + 1)]),
        "return_edge_indices": draw.flag(),
    }


def sampler_arguments(draw):
    degrees = [draw.size(8) for _ in range(draw.randint(1, 6))]
    start = draw.whole([draw.size(5)], 0, len(degrees) - 1)
    size = draw.choice([draw.number(0.5), 0.3, 1, 1.0, 2.5, draw.integer(3), 100])
    return {"start": start, "rowptr": boundaries(degrees), "size": size}


def owners(edges, call):
    """The random streams differ, so only the number of edges of each node can agree."""
    return torch.bucketize(edges, call.rowptr, right=True)


def public(name, arguments, **options):
    return Comparison(name, getattr(torch_cluster, name), getattr(ops, name), arguments, **options)


def registered(name, arguments, **options):
    old, new = getattr(torch.ops.torch_cluster, name), getattr(_operators, name)
    return Comparison(f"torch.ops.{name}", old, new, arguments, **options)


def some_k(draw):
    return {"k": draw.integer(draw.choice([1, 2, 3, 5, 30]))}


COMPARISONS = [
    public("knn", lambda d: clouds(d) | some_k(d), canonical=by_distance),
    public("knn_graph", lambda d: clouds(d, graph=True) | some_k(d), canonical=by_distance),
    public("radius", lambda d: clouds(d) | reach(d), canonical=by_index),
    public("radius_graph", lambda d: clouds(d, graph=True) | reach(d), canonical=by_index),
    public("nearest", lambda d: clouds(d, sized=False), canonical=nearest_distance),
    public("fps", fps_arguments),
    public("grid_cluster", grid_arguments),
    public("graclus_cluster", graclus_arguments),
    public("random_walk", walk_arguments),
    public("neighbor_sampler", sampler_arguments, canonical=owners),
    registered("knn", lambda d: with_boundaries(d, k=d.randint(1, 9), cosine=False)),
    registered(
        "radius", lambda d: with_boundaries(d, r=2.0, max_num_neighbors=99), canonical=by_index
    ),
]


def coordinates(call):
    return [call[name] for name in ("x", "y", "src", "pos") if name in call]


def not_finite(call):
    return any(not points.isfinite().all() for points in coordinates(call))


def has_twins(call):
    rows = call.x.reshape(len(call.x), -1).double()
    return len(rows.unique(dim=0)) < len(rows)


DIFFERENCES = [
    Difference(
        "can give a node one edge too many",
        "The old code asks for one more, and relies on finding the node itself among them.",
        "result",
        lambda c: (
            c.name.endswith("graph")
            and not c.loop
            and (has_twins(c) if c.k else c.max_num_neighbors < len(c.x))
        ),
    ),
    Difference(
        "Coordinates that are NaN or infinite",
        "They have no distance or voxel, so the old results are arbitrary.",
        "refusal",
        not_finite,
    ),
    Difference(
        "Points of shape (n, 0)",
        "A shape such as (5, 0) is a mistake, which the old code takes for an empty cloud.",
        "refusal",
        lambda c: any(points.shape[1:] == (0,) for points in coordinates(c)),
    ),
    Difference(
        "`nearest` among no points",
        "The old result names rows that do not exist.",
        "refusal",
        lambda c: c.name == "nearest" and len(c.y) == 0,
    ),
    Difference(
        "uint8 points below `start`",
        "The old code subtracts in uint8, where the difference wraps around.",
        "result",
        lambda c: c.start is not None and c.pos is not None and c.pos.dtype == torch.uint8,
    ),
    Difference(
        "With integer points, `r * r` is converted",
        "A radius of 1.5 should reach a diagonal neighbour, and an infinite one everything.",
        "result",
        lambda c: c.r is not None and c.x.dtype in INTEGERS and float(c.r) ** 2 % 1 != 0,
    ),
    Difference(
        "16-bit points, and `ratio` with them",
        "A rounded ratio gives another number of samples.",
        "result",
        lambda c: c.name == "fps" and c.src.dtype in HALVES,
    ),
]


class TestTorchCluster(Suite):
    comparisons = COMPARISONS
    differences = DIFFERENCES
    trials = 500
