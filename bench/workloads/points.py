"""PointNet++'s kernels and the distances between clouds, on dense batches."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

import sureops.torch as ops
from bench.harness import Contest, Workload, peer, with_backward


def sampling(clouds: int, size: int, count: int) -> Contest:
    points, rival = torch.rand(clouds, size, 3), peer("fpsample")

    def theirs(height: int) -> Tensor:
        sample = partial(rival.bucket_fps_kdline_sampling, n_samples=count, h=height, start_idx=0)
        return torch.from_numpy(np.stack([sample(cloud.numpy()) for cloud in points]).astype("i8"))

    def same_cover(*both: Tensor) -> None:
        """fpsample starts elsewhere, but must leave the farthest point about as far away."""
        samples = [ops.gather_points(points, index, channels_last=True) for index in both]
        reaches = [ops.knn_points(each, points, 1)[1].max() for each in samples]
        torch.testing.assert_close(*reaches, rtol=0.2, atol=0)

    rivals = {f"fpsample, h={h}": rival and partial(theirs, h) for h in (5, 7)}
    return Contest(partial(ops.fps_points, points, count, None, False), rivals, same_cover)


def _query_trees(trees: Any, x: Tensor, y: Tensor, **options: Any) -> Tensor:
    pairs = zip(x.numpy(), y.numpy(), strict=True)
    found = [trees.KDTree(points).query(queries, **options)[0] for points, queries in pairs]
    return torch.from_numpy(np.stack(found))


def balls(clouds: int, size: int, centres: int, radius: float, k: int) -> Contest:
    x, trees = torch.rand(clouds, size, 3), peer("pykdtree.kdtree")
    y = ops.gather_points(x, ops.fps_points(x, centres), channels_last=True)

    def same_counts(ours: tuple[Tensor, Tensor], theirs: Tensor) -> None:
        """pykdtree keeps the nearest of a full ball, and PointNet++ the first."""
        assert ((ours[0] >= 0) != theirs.isfinite()).float().mean() < 1e-4

    theirs = partial(_query_trees, trees, x, y, k=k, distance_upper_bound=radius)
    ours = partial(ops.radius_points, x, y, radius, k)
    return Contest(ours, {"pykdtree": trees and theirs}, same_counts)


def first_where(is_wanted: Tensor, index: Tensor, k: int) -> Tensor:
    """Return the `k` lowest wanted entries of each row of `index`, padded with -1."""
    beyond = 2**31 - 1
    lowest = index.where(is_wanted, beyond).topk(k, largest=False).values
    return lowest.where(lowest < beyond, -1).long()


def shells(clouds: int, size: int, centres: int, inner: float, outer: float, k: int) -> Contest:
    x = torch.rand(clouds, size, 3)
    y, threads = x[:, :centres].contiguous(), torch.get_num_threads()
    # A tree must list all of the outer ball. It is told how many points the fullest one has.
    fullest = int((ops.radius_points(x, y, outer, 1024)[0] >= 0).sum(2).max())

    def first(distance: Tensor, index: Tensor) -> Tensor:
        return first_where((distance >= inner) & (distance < outer) | (distance == 0), index, k)

    def by_trees(tree: Any, **options: Any) -> Tensor:
        found = [
            tree(points).query(queries, max(fullest, k), distance_upper_bound=outer, **options)
            for points, queries in zip(x.numpy(), y.numpy(), strict=True)
        ]
        distance, index = (np.stack(part) for part in zip(*found, strict=True))
        return first(torch.from_numpy(distance), torch.from_numpy(index.astype("i4")))

    def by_matrix() -> Tensor:
        distance = torch.cdist(y, x, compute_mode="donot_use_mm_for_euclid_dist")
        return first(distance, torch.arange(size, dtype=torch.int32))

    def nearly_all_same(ours: Tensor, theirs: Tensor) -> None:
        """Rounding may move a point across either radius."""
        assert (ours != theirs).any(2).float().mean() < 1e-3

    pykdtree, scipy = peer("pykdtree.kdtree"), peer("scipy.spatial")
    rivals = {
        "pykdtree": pykdtree and partial(by_trees, pykdtree.KDTree),
        "scipy": scipy and partial(by_trees, scipy.cKDTree, workers=threads),
        "cdist, topk": by_matrix if size <= 1024 else None,
    }
    return Contest(partial(ops.shell_points, x, y, inner, outer, k), rivals, nearly_all_same)


def gathering(clouds: int, channels: int, size: int, centres: int, k: int) -> Contest:
    features, index = torch.rand(clouds, channels, size), torch.randint(size, (clouds, centres, k))
    expanded = index.view(clouds, 1, -1).expand(-1, channels, -1)
    return Contest(
        with_backward(lambda table: ops.gather_points(table, index), features),
        {
            "torch.gather": with_backward(
                lambda t: t.gather(2, expanded).unflatten(2, (-1, k)), features
            )
        },
        bytes_moved=8 * (features.numel() + expanded.numel()),
    )


def chamfer(clouds: int, size: int) -> Contest:
    x, y = torch.rand(2, clouds, size, 3)
    trees = peer("pykdtree.kdtree")

    def by_trees() -> Tensor:
        there, back = (_query_trees(trees, *pair, sqr_dists=True) for pair in ((x, y), (y, x)))
        return there.mean(1) + back.mean(1)

    def by_matrix() -> Tensor:
        distances = torch.cdist(x, y)
        return distances.amin(1).square().mean(1) + distances.amin(2).square().mean(1)

    rivals = {"cdist": by_matrix} if size <= 512 else {"pykdtree": trees and by_trees}
    return Contest(partial(ops.chamfer_distance, x, y), dict(rivals))


def earth_mover(clouds: int, size: int) -> Contest:
    x, y = torch.rand(2, clouds, size, 3)

    def by_matrices() -> Tensor:
        d2 = torch.cdist(y, x, compute_mode="donot_use_mm_for_euclid_dist").square()
        left, right, match = x.new_ones(clouds, 1, size), x.new_ones(clouds, size, 1), 0 * d2
        for t in [4.0**power for power in range(7, -2, -1)] + [0.0]:
            kernel = (-t * d2).clamp(min=-40).exp()  # Subnormal numbers would slow it further.
            u = left / (right.mT @ kernel + 1e-9)
            offered = right * (kernel @ u.mT)
            v = right * (right / (offered + 1e-9)).clamp(max=1)
            match.addcmul_(v * u, kernel)
            left, right = (left - u * (v.mT @ kernel)).clamp(min=0), (right - offered).clamp(min=0)
        return (match * d2).sum((1, 2))

    # Ten rounds amplify the rounding of the rival's float32 sums.
    near = partial(torch.testing.assert_close, rtol=0.02, atol=0)
    return Contest(partial(ops.earth_mover_distance, x, y), {"PyTorch": by_matrices}, near)


WORKLOADS = [
    Workload("fps_points, 8 x 20,000 to 2,048", partial(sampling, 8, 20_000, 2048), 8),
    Workload(
        "radius_points, 8 x 20,000 to 2,048, 64 within 0.1",
        partial(balls, 8, 20_000, 2048, 0.1, 64),
        5,
    ),
    Workload(
        "gather_points with backward, (8, 128, 2048) to 1,024 x 32",
        partial(gathering, 8, 128, 2048, 1024, 32),
        5,
    ),
    Workload("chamfer_distance, 8 x 16,384", partial(chamfer, 8, 16_384), 4),
    Workload("chamfer_distance, 4,864 x 32", partial(chamfer, 4864, 32), 10),
    Workload("earth_mover_distance, 2 x 2,048", partial(earth_mover, 2, 2048), 5),
    Workload(
        "radius_points, 32 x 1,024 to 512, 32 within 0.2", partial(balls, 32, 1024, 512, 0.2, 32)
    ),
    Workload(
        "shell_points, 8 x 20,000 to 2,048, 32 from 0.05 to 0.1",
        partial(shells, 8, 20_000, 2048, 0.05, 0.1, 32),
    ),
    Workload(
        "shell_points, 32 x 1,024 to 512, 32 from 0.1 to 0.2",
        partial(shells, 32, 1024, 512, 0.1, 0.2, 32),
    ),
    Workload(
        "gather_points with backward, (8, 3, 20,000) to 2,048 x 64",
        partial(gathering, 8, 3, 20_000, 2048, 64),
    ),
    *(
        Workload(f"chamfer_distance, 32 x {size:,}", partial(chamfer, 32, size))
        for size in (256, 512, 1024, 2048)
    ),
]
