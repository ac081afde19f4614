"""The models that a release stores. Between them they call every operator.

Each takes the dict that `inputs()` makes, and returns a list of tensors.
"""

import torch
from torch import Tensor, nn

import sureops.torch as ops

PRIORS = {
    "min_dim": 32,
    "feature_maps": [2, 1],
    "steps": [16, 32],
    "min_sizes": [8, 16],
    "max_sizes": [16, 30],
    "aspect_ratios": [[2], []],
    "clip": True,
}
PRIOR_COUNT = 18


def inputs():
    torch.manual_seed(0)
    corners = torch.rand(6, 2) / 4
    boxes = torch.cat([corners, corners + 0.3 + torch.rand(6, 2) / 3], dim=1)
    return {
        "src": torch.randn(6, 2),
        "index": torch.tensor([2, 0, 2, 3, 0, 2]),
        "sorted": torch.tensor([0, 0, 1, 1, 1, 3]),
        "indptr": torch.tensor([0, 2, 5, 5, 6]),
        "points": torch.rand(8, 3),
        "queries": torch.rand(4, 3),
        "batch": torch.tensor([0, 0, 0, 0, 1, 1, 1, 1]),
        "query_batch": torch.tensor([0, 0, 1, 1]),
        "ptr": torch.tensor([0, 4, 8]),
        "query_ptr": torch.tensor([0, 2, 4]),
        "features": torch.randn(8, 2),
        "neighbors": torch.randint(8, (4, 3)),
        "position": torch.randn(4, 3, 2),
        "heads": torch.randn(4, 2, 2),
        "boxes": boxes,
        "scores": torch.rand(6),
        "target": torch.cat([boxes[:2], torch.tensor([[0.0], [1.0]])], dim=1),
        "loc": torch.randn(1, PRIOR_COUNT, 4),
        "conf": torch.randn(1, PRIOR_COUNT, 3),
        "image": torch.randn(1, 2, 4, 3),
        "offset": torch.randn(1, 8, 3, 2),
        "mask": torch.rand(1, 4, 3, 2),
        "video": torch.randn(1, 1, 2, 2, 3),
        "video_offset": torch.randn(1, 6, 2, 2, 2) / 2,
    }


class Scatter(nn.Module):
    def forward(self, x: dict[str, Tensor]) -> list[Tensor]:
        src, index, coo, csr = x["src"], x["index"], x["sorted"], x["indptr"]
        results = [
            ops.scatter(src, index, 0, reduce="max"),
            ops.scatter_add(src, index, 0, out=torch.ones(4, 2)),
            ops.scatter_sum(src, index, 0, dim_size=5),
            ops.scatter_mean(src, index, 0),
            ops.scatter_mul(src, index, 0),
            ops.scatter_std(src, index, 0, unbiased=False),
            ops.scatter_logsumexp(src, index, 0),
            ops.scatter_softmax(src, index, 0),
            ops.scatter_log_softmax(src, index, 0),
            ops.segment_coo(src, coo, reduce="mean"),
            ops.segment_add_coo(src, coo),
            ops.segment_sum_coo(src, coo, dim_size=5),
            ops.segment_mean_coo(src, coo),
            ops.segment_csr(src, csr, reduce="min"),
            ops.segment_add_csr(src, csr),
            ops.segment_sum_csr(src, csr),
            ops.segment_mean_csr(src, csr),
            ops.gather_coo(src, coo),
            ops.gather_csr(src[:4], csr),
        ]
        for values, arg in [
            ops.scatter_min(src, index, 0),
            ops.scatter_max(src, index, 0),
            ops.segment_min_coo(src, coo),
            ops.segment_max_coo(src, coo),
            ops.segment_min_csr(src, csr),
            ops.segment_max_csr(src, csr),
        ]:
            results += [values, arg]
        return results


class Points(nn.Module):
    def forward(self, x: dict[str, Tensor]) -> list[Tensor]:
        points, queries, features, index = x["points"], x["queries"], x["features"], x["neighbors"]
        batch, query_batch, ptr, query_ptr = x["batch"], x["query_batch"], x["ptr"], x["query_ptr"]
        nearest, distances = ops.knn_padded(points, queries, 3, ptr, query_ptr)
        results = [
            nearest,
            ops.fps(points, batch, 0.5),
            ops.fps_by_count(points, 2, ptr, random_start=False),
            ops.knn(points, queries, 2, batch, query_batch),
            ops.knn_graph(points, 2, batch),
            ops.radius(points, queries, 0.6, batch, query_batch),
            ops.radius_graph(points, 0.6, batch),
            ops.nearest(points, queries, batch, query_batch),
            ops.grouping(features, index, points, queries),
            ops.subtraction(features[:4], features, index),
            ops.interpolation(features, nearest, distances),
            ops.knn_interpolation(features, points, queries, 2, ptr, query_ptr, 2.0),
            ops.aggregation(features, x["position"], x["position"].cos(), index),
            ops.attention_relation(x["heads"], x["heads"].cos(), x["index"], x["sorted"]),
            ops.attention_fusion(x["src"], x["heads"], x["index"], x["sorted"]),
            ops.dilate_neighbors(index, 2, 1),
            ops.offset_to_ptr(ptr[1:]),
        ]
        for found, lengths in [
            ops.radius_padded(points, queries, 0.6, 2, ptr, query_ptr),
            ops.ball_query(points, queries, 0.6, 2, ptr, query_ptr),
            ops.random_ball_query(points, queries, 0.6, 2, ptr, query_ptr),
        ]:
            results += [found, lengths]
        return results


class GraphsAndBoxes(nn.Module):
    def forward(self, x: dict[str, Tensor]) -> list[Tensor]:
        row, rowptr, col, start = x["sorted"], x["indptr"], x["index"], x["query_batch"]
        boxes, scores = x["boxes"], x["scores"]
        uniform = ops.random_walk(row, col, start, 3)
        biased = ops.random_walk_csr(rowptr, col, start, 3, 0.5, 2.0)
        assert isinstance(uniform, Tensor)
        assert isinstance(biased, Tensor)
        return [
            uniform,
            biased,
            ops.grid_cluster(x["points"], torch.full([3], 0.4)),
            ops.graclus_cluster(row, col, scores),
            ops.graclus_cluster_csr(rowptr, col),
            ops.box_iou(boxes[:2], boxes[2:]),
            ops.nms(boxes, scores, 0.4),
            ops.batched_nms(boxes, scores, row, 0.4),
            ops.gather(x["src"], 0, col.view(3, 2)),
        ]


def layers():
    """Return one of each public module, with settings that are not the defaults."""
    torch.manual_seed(1)
    return nn.ModuleDict(
        {
            "conv2d": ops.DeformConv2d(2, 2, 2, groups=2),
            "conv3d": ops.DeformConv3d(1, 2, (1, 1, 2), bias=False),
            "shift": ops.Shift(2, stride=2, init_scale=1, position_grad="exact"),
            "priors": ops.PriorBox(PRIORS),
            "loss": ops.MultiBoxLoss(3, 0.3, True, 0, True, 2, 0.5, False, variances=(0.2, 0.3)),
            "detect": ops.Detect(3, 0, 2, 0.1, 0.4, variances=(0.2, 0.3)),
        }
    )


class Layers(nn.Module):
    """What TorchScript can trace, but not script."""

    def __init__(self, layers):
        super().__init__()
        self.layers = layers

    def forward(self, x):
        layers, target = self.layers, x["target"].detach()
        priors = layers["priors"]()
        return [
            priors,
            layers["conv2d"](x["image"], x["offset"], x["mask"]),
            layers["conv3d"](x["video"], x["video_offset"]),
            layers["shift"](x["image"]),
            *layers["loss"]((x["loc"], x["conf"], priors), [target]),
            layers["detect"](x["loc"], x["conf"].softmax(-1), priors),
            *ops.match_priors(target[:, :4], target[:, 4].long(), priors),
        ]


class StandIns(nn.Module):
    """The operators that only a stand-in registers."""

    def forward(self, x):
        import pointops

        points, queries = x["points"].detach(), x["queries"].detach()
        ends, query_ends = x["ptr"][1:], x["query_ptr"][1:]
        return [
            *pointops.random_ball_query(2, 0.6, 0.0, points, ends, queries, query_ends),
            pointops.interpolation(points, queries, x["features"], ends, query_ends),
        ]


class Calls(nn.Module):
    """Repeats calls of operators, which puts those of backward passes into a file."""

    def __init__(self, calls):
        super().__init__()
        self.calls = calls

    def forward(self, x):
        results = []
        for operator, args in self.calls:
            result = operator(*args)
            results += [result] if isinstance(result, Tensor) else result
        return results
