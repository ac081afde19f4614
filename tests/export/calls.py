"""Calls of everything that exports, natively and through the stand-ins.

Values lie on coarse grids, so that ties are common, and samples fall exactly on borders. For each
group of calls, a function makes the inputs of size n, whose values differ with n. `rare` holds the
further settings, which only the quicker exporter is given.
"""

from dataclasses import dataclass
from math import inf, nan
from typing import Any

import torch
import torch_cluster  # noqa: F401 (it registers torch.ops.torch_cluster)

import sureops.torch as ops
from tests.cases import Draw


@dataclass
class Group:
    arrays: Any
    calls: dict
    rare: dict

    def inputs(self, n):
        return {name: torch.as_tensor(x) for name, x in self.arrays(Draw(n), n).items()}


def grid(draw, low, high, step, *shape):
    return torch.tensor(draw.index(round((high - low) / step) + 1, *shape) * step + low).float()


def with_oddities(draw, values, oddities=(nan, inf, -inf)):
    kinds = torch.tensor(draw.index(12, *values.shape))
    for kind, oddity in enumerate(oddities):
        values = values.masked_fill(kinds == kind, oddity)
    return values


def slots(draw, n):
    count, src = n // 2 + 2, grid(draw, -2, 2, 0.5, n, 3)
    return {
        "src": src,
        "odd": with_oddities(draw, src, (nan, inf, -inf, torch.finfo().min)),
        "whole": draw.index(9, n, 3) - 4,
        "index": draw.index(count, n),
        "each": draw.index(count, n, 3),
        "sorted": draw.batch(n, count),
        "indptr": torch.tensor(draw.ptr(n, count + 2)[1:-1]),  # Some rows are in no slot.
        "indptrs": torch.stack([torch.tensor(draw.ptr(n, count)) for _ in range(3)]),
        "table": grid(draw, -2, 2, 0.5, count, 3),
    }


def by_index(function, source="src", **options):
    return lambda t: function(getattr(t, source), t.index, 0, dim_size=t.table.size(0), **options)


def into_table(function, source="src"):
    def call(t):
        out = t.table.abs()
        return function(getattr(t, source), t.index, 0, out), out + 0

    return call


SLOTS = Group(
    slots,
    {
        "scatter_sum": lambda t: ops.scatter_sum(t.src, t.index, 0),
        "scatter_mean": by_index(ops.scatter_mean),
        "scatter_mul": by_index(ops.scatter_mul),
        "scatter_max": by_index(ops.scatter_max, "odd"),
        "scatter_std": by_index(ops.scatter_std),
        "scatter_logsumexp": by_index(ops.scatter_logsumexp, "odd"),
        "scatter_softmax": lambda t: ops.scatter_softmax(t.src, t.index, 0),
        "scatter_add out": into_table(ops.scatter_add),
        "segment_coo": lambda t: ops.segment_coo(t.src, t.sorted, reduce="mean"),
        "segment_min_csr": lambda t: ops.segment_min_csr(t.odd, t.indptr),
        "gather_coo": lambda t: ops.gather_coo(t.table, t.sorted),
        "gather_csr": lambda t: ops.gather_csr(t.table, t.indptr),
        "gather": lambda t: ops.gather(t.table, 0, t.each),
    },
    {
        "scatter each": lambda t: ops.scatter(t.src, t.each, -2, reduce="min"),
        "scatter_sum last": lambda t: ops.scatter_sum(t.src.t().half(), t.index.int()),
        "scatter_sum bool": lambda t: ops.scatter_sum(t.src > 0, t.index, 0),
        "scatter_sum one": lambda t: ops.scatter_sum(t.src, t.index.new_zeros(1), 0, dim_size=2),
        "scatter_mean whole": by_index(ops.scatter_mean, "whole"),
        "scatter_min whole": by_index(ops.scatter_min, "whole"),
        "scatter_std whole": by_index(ops.scatter_std, "whole", unbiased=False),
        "scatter_max double": lambda t: ops.scatter_max(t.odd.double(), t.each, 0),
        "scatter_log_softmax": by_index(ops.scatter_log_softmax, "odd", eps=0.1),
        "scatter_max out": into_table(ops.scatter_max, "odd"),
        "scatter_mean out": into_table(ops.scatter_mean),
        "scatter_mul out": into_table(ops.scatter_mul),
        "scatter_std out": into_table(ops.scatter_std),
        "scatter_logsumexp out": into_table(ops.scatter_logsumexp, "odd"),
        "segment_mean_coo whole": lambda t: ops.segment_mean_coo(t.whole, t.sorted),
        "segment_max_coo": lambda t: ops.segment_max_coo(t.odd, t.sorted),
        "segment_csr rows": lambda t: ops.segment_csr(t.src.t(), t.indptrs, reduce="mean"),
        "segment_sum_csr": lambda t: ops.segment_sum_csr(t.src, t.indptr),
        "gather_coo rows": lambda t: ops.gather_coo(t.table.t(), t.each.t()),
        "gather_csr out": lambda t: ops.gather_csr(t.table, t.indptr, t.src + 1),
    },
)


def matrix(draw, n):
    count = n // 3 + 2
    return {
        "rowptr": draw.ptr(n, count),
        "row": draw.index(count, n),
        "col": draw.index(count + 1, n),
        "entries": grid(draw, -1, 1, 0.5, n, 2),
        "mat": grid(draw, -1, 1, 0.5, count + 1, 2, 3),
    }


MATRICES = Group(
    matrix,
    {"spmm": lambda t: ops.spmm(t.rowptr, t.col, t.entries, t.mat, "mean")},
    {
        "spmm batch": lambda t: ops.spmm(t.rowptr, t.col, None, t.mat.transpose(0, 1)),
        "spmm whole": lambda t: ops.spmm(t.rowptr, t.col, t.row, t.mat[:, 0].int(), "min"),
        "spmm_winners": lambda t: ops.spmm_winners(t.rowptr, t.col, t.entries[:, 0], t.mat[:, 0]),
        "sddmm": lambda t: ops.sddmm(t.rowptr, t.col, t.mat[1:], t.mat),
        "ind2ptr": lambda t: ops.ind2ptr(ops.ptr2ind(t.rowptr, t.col.size(0)), t.mat.size(0)),
        "coo_to_csr": lambda t: ops.coo_to_csr(t.row, t.col, t.mat.size(0)),
        "csr_transpose": lambda t: ops.csr_transpose(t.rowptr, t.col),
        "index_sort": lambda t: ops.index_sort(t.row.int()),
        "sampled_op": lambda t: ops.sampled_op(t.mat[:, 0, :2], t.entries, t.col, op="div"),
        "coo_sort": lambda t: ops.coo_sort(t.row, t.col),
        "coo_coalesce": lambda t: ops.coo_coalesce(t.row, t.col),
    },
)


def clouds(draw, n):
    m, parts = n // 2 + 3, 3 + n % 5
    ptr_x, ptr_y = torch.tensor(draw.ptr(n, parts)), torch.tensor(draw.ptr(m, parts))
    return {
        "x": grid(draw, 0, 1, 0.25, n, 3),
        "y": grid(draw, 0, 1, 0.25, m, 3),
        "directions": draw.normal(n, 5),
        "ptr_x": ptr_x,
        "ptr_y": ptr_y,
        "batch_x": torch.arange(parts).repeat_interleave(ptr_x.diff()),
        "batch_y": torch.arange(parts).repeat_interleave(ptr_y.diff()),
        "counts": ptr_x.diff().clamp(max=1) * torch.tensor(draw.index(9, parts)),
        "ratios": draw.real(parts) / 2 + 0.25,
        "order": draw.order(n),
    }


CLOUDS = Group(
    clouds,
    {
        "fps": lambda t: ops.fps(t.x, t.batch_x, 0.3, random_start=False),
        "fps_by_count": lambda t: ops.fps_by_count(t.x, t.counts, t.ptr_x, random_start=False),
        "knn": lambda t: ops.knn(t.x, t.y, 4, t.batch_x, t.batch_y),
        "radius_graph": lambda t: ops.radius_graph(t.x, 0.5, t.batch_x, max_num_neighbors=3),
        "knn_padded": lambda t: ops.knn_padded(t.x, t.y, 6, t.ptr_x, t.ptr_y),
        "radius_padded": lambda t: ops.radius_padded(t.x, t.y, 0.5, 4),
        "ball_query": lambda t: ops.ball_query(t.x, t.y, 0.75, 3, t.ptr_x, t.ptr_y, 0.5),
    },
    {
        "fps ratios": lambda t: ops.fps(t.x.double(), None, t.ratios, False, ptr=t.ptr_x),
        "fps_by_count one": lambda t: ops.fps_by_count(t.y, t.y.size(0) + 2, random_start=False),
        "knn_padded scattered": lambda t: ops.knn_padded(t.directions[:, :2], t.y[:, :2], 3),
        "knn line": lambda t: ops.knn(t.directions[:, 0], t.directions[:, 1], 2),
        "radius scattered": lambda t: ops.radius_graph(t.directions[:, :3].double(), 0.4),
        "knn_graph": lambda t: ops.knn_graph(t.x, 3, t.batch_x),
        "knn_graph cosine": lambda t: ops.knn_graph(
            t.directions, 2, loop=True, flow="target_to_source", cosine=True
        ),
        "radius": lambda t: ops.radius(t.x, t.y, 0.5, t.batch_x, t.batch_y, ignore_same_index=True),
        "search_by_offset": lambda t: ops.search_by_offset(t.x, t.y, 3, t.ptr_x[1:], t.ptr_y[1:]),
        "nearest": lambda t: ops.nearest(t.x, t.y),
        "random_ball_query": lambda t: ops.random_ball_query(
            t.x, t.y, 0.75, 3, t.ptr_x, t.ptr_y, order=t.order
        ),
        "torch.ops knn": lambda t: torch.ops.torch_cluster.knn(
            t.x, t.y, t.ptr_x, t.ptr_y, 2, False, 1
        ),
    },
)


def batches(draw, n):
    count, points, queries = min(n, 2 + n % 3), n + 1, n // 3 + 2
    return {
        "points": grid(draw, 0, 1, 0.25, count, points, 3),
        "queries": grid(draw, 0, 1, 0.25, count, queries, 3),
        "lengths": draw.index(points + 1, count),
        "query_lengths": draw.index(queries + 1, count),
        "turns": grid(draw, -1, 1, 1, count, queries, 9),
        "channels": draw.normal(count, 4, points),
        "members": draw.index(points, count, queries, 3),
    }


def padded(t):
    is_padding = torch.arange(t.points.size(1)) >= t.lengths[:, None]
    return t.points.masked_fill(is_padding[..., None], nan)


BATCHES = Group(
    batches,
    {
        "fps_points": lambda t: ops.fps_points(t.points, 5, t.lengths, random_start=False),
        "knn_points": lambda t: ops.knn_points(t.points, t.queries, 4, t.lengths, t.query_lengths),
        "radius_points": lambda t: ops.radius_points(t.points, t.queries, 0.5, 4, repeat=True),
        "gather_points": lambda t: ops.gather_points(t.channels, t.members),
        "gather_points last": lambda t: ops.gather_points(t.points, t.members - 1, True),
        "interpolate_points": lambda t: ops.interpolate_points(t.channels, t.members, t.queries),
    },
    {
        "knn_points padded": lambda t: ops.knn_points(padded(t), t.queries, 2, t.lengths),
        "fps_points padded": lambda t: ops.fps_points(padded(t), 3, t.lengths, random_start=False),
        "shell_points": lambda t: ops.shell_points(t.points, t.queries, 0.5, 0.75, 4, repeat=True),
        "fps_distances": lambda t: ops.fps_distances(
            (t.points @ t.points.transpose(1, 2) - 0.5).sqrt(), 4
        ),
        "nearest_points": lambda t: ops.nearest_points(t.points, t.queries, norm=1),
        "radius_points lengths": lambda t: ops.radius_points(
            t.points, t.queries, 0.5, 4, t.lengths, t.query_lengths, repeat=True
        ),
        "cylinder_query": lambda t: ops.cylinder_query(
            t.points, t.queries, t.turns, 0.5, -0.25, 0.5, 4
        ),
    },
)


def rows(draw, n):
    m = n // 2 + 1
    return {
        "features": draw.normal(n + 1, 4),
        "places": grid(draw, 0, 1, 0.25, n + 1, 3),
        "centers": draw.normal(m, 4),
        "neighbors": torch.tensor(draw.padded(n + 1, m, 5))
        .masked_fill(torch.arange(5) >= torch.tensor(draw.index(6, m, 1)), -1)
        .sort(descending=True)[0],
        "distances": with_oddities(draw, grid(draw, 0, 2, 0.5, m, 5), [inf]),
        "position": draw.normal(m, 5, 4),
        "ends": draw.index(n + 1, 2, 2 * n),
        "shares": draw.normal(2 * n, 2),
    }


def heads(t):
    return t.features.view(-1, 2, 2)


ROWS = Group(
    rows,
    {
        "grouping": lambda t: ops.grouping(t.features, t.neighbors, t.places, t.centers[:, :3]),
        "subtraction": lambda t: ops.subtraction(t.centers, t.features, t.neighbors),
        "interpolation": lambda t: ops.interpolation(t.features, t.neighbors, t.distances, 2.0),
        "aggregation": lambda t: ops.aggregation(
            t.features, t.position, t.position[..., :2], t.neighbors
        ),
        "attention_relation": lambda t: ops.attention_relation(
            heads(t), heads(t) + 1, t.ends[0], t.ends[1], t.features[0, :2]
        ),
        "attention_fusion": lambda t: ops.attention_fusion(
            t.shares, heads(t), t.ends[0], t.ends[1]
        ),
        "dilate_neighbors": lambda t: ops.dilate_neighbors(t.neighbors, 3, 1),
    },
    {
        "grouping whole": lambda t: ops.grouping(t.features.long(), t.neighbors.int()),
        "knn_interpolation": lambda t: ops.knn_interpolation(
            t.features, t.places, t.centers[:, :3]
        ),
        "offset_to_ptr": lambda t: ops.offset_to_ptr(t.neighbors[:, 0].abs().cumsum(0)),
    },
)


def maps(draw, n):
    count, height, width = min(n, 2 + n % 3), 3 + n % 7, 4 + n % 5
    sides = torch.tensor([[height, width], [2, 1 + n % 3]])

    def displacements(*shape):
        return with_oddities(draw, grid(draw, -3, 3, 0.25, *shape), (nan, inf, -1e30))

    return {
        "image": draw.normal(count, 4, height, width),
        "offset": displacements(count, 24, (height + 1) // 2, width - 2),
        "mask": draw.real(count, 12, (height + 1) // 2, width - 2),
        "weight": draw.normal(6, 2, 3, 2),
        "volume": draw.normal(count, 2, 3, height, width),
        "offset_3d": displacements(count, 12, 2, height, width - 1),
        "moves": torch.cat([grid(draw, -3, 3, 0.25, 2, 3), torch.tensor([[nan], [0.3]])], 1),
        "value": draw.normal(count, int(sides.prod(1).sum()), 2, 3),
        "sides": sides,
        "locations": with_oddities(draw, grid(draw, -0.25, 1.25, 0.125, count, n, 2, 2, 3, 2)),
        "attention": draw.real(count, n, 2, 2, 3),
        "taps": displacements(count, height, (width + 1) // 2, 36),
        "tap_mask": draw.real(count, height, (width + 1) // 2, 18),
    }


def attention_arguments(t):
    starts = torch.stack([t.sides[0, 0] * 0, t.sides[0, 0] * t.sides[0, 1]])
    return t.value, t.sides, starts, t.locations, t.attention


MAPS = Group(
    maps,
    {
        "deform_conv2d": lambda t: ops.deform_conv2d(
            t.image, t.offset, t.weight, t.weight[:, 0, 0, 0], (2, 1), (1, 0), (1, 2), t.mask
        ),
        "deform_conv3d": lambda t: ops.deform_conv3d(
            t.volume, t.offset_3d, t.weight[:, :, :2, None]
        ),
        "shift": lambda t: ops.shift(t.image, t.moves[0], t.moves[1], 2),
        "ms_deform_attn": lambda t: ops.ms_deform_attn(*attention_arguments(t)),
        "dcnv3": lambda t: ops.dcnv3(
            t.image.permute(0, 2, 3, 1), t.taps, t.tap_mask, 3, (1, 2), (2, 1), (2, 1), 2, 0.5
        ),
    },
    {
        "shift double": lambda t: ops.shift(t.image.double(), *t.moves.double().unbind()),
        "dcnv3 no centre": lambda t: ops.dcnv3(
            *(t.image.permute(0, 2, 3, 1), t.taps[..., :32], t.tap_mask[..., :16]),
            *(3, (1, 2), 1, 1, 2, 1.0, True),
        ),
    },
)


def boxes(draw, n):
    low = grid(draw, -2, 6, 1, n, 2)
    corners = torch.cat([low, low + grid(draw, -1, 6, 1, n, 2)], 1)  # Some are empty or inverted.
    count = 2 + n % 3
    return {
        "boxes": corners,
        "scores": with_oddities(draw, grid(draw, -1, 1, 0.5, n), (inf, -inf)),
        "classes": draw.index(3, n) * 1000 - 5,
        "rois": torch.cat([torch.tensor(draw.index(count, n, 1)), corners], 1),
        "feature_map": draw.normal(count, 2, 3 + n % 7, 4 + n % 5),
    }


BOXES = Group(
    boxes,
    {
        "nms": lambda t: ops.nms(t.boxes, t.scores, 0.5),
        "batched_nms": lambda t: ops.batched_nms(t.boxes, t.scores, t.classes, 0.25),
        "pixel_nms": lambda t: ops.pixel_nms(t.boxes, t.scores, 0.5, order="index"),
        "box_iou": lambda t: ops.box_iou(t.boxes, t.boxes + 1),
        "roi_align": lambda t: ops.roi_align(t.feature_map, t.rois, (2, 3), 0.5, aligned=True),
        "roi_align listed": lambda t: ops.roi_align(t.feature_map, [t.boxes, t.boxes + 1], 2),
        "roi_pool": lambda t: ops.roi_pool(t.feature_map, t.rois, (2, 4), 0.5),
    },
    {
        "nms all": lambda t: ops.nms(t.boxes.double(), t.classes, 1.5),
        "nms none": lambda t: ops.nms(t.boxes, t.scores.double(), 0),
        "roi_align fixed": lambda t: ops.roi_align(t.feature_map, t.rois, 2, 1.0, 2, aligned=True),
    },
)

GROUPS = {
    "slots": SLOTS,
    "matrices": MATRICES,
    "clouds": CLOUDS,
    "batches": BATCHES,
    "rows": ROWS,
    "maps": MAPS,
    "boxes": BOXES,
}
