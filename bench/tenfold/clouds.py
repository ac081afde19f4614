"""Sampling, searches, grouping, matching and pooling, on clouds with ten times the points."""

from functools import partial

import torch
from torch import Tensor

import sureops.torch as ops
from bench.tenfold.trial import Differentiable, Trial, Verified, longer, sample
from bench.workloads import points, pooling
from bench.workloads.messages import maximum_by_row


def _squared(x: Tensor, y: Tensor) -> Tensor:
    """Return the squared distances from each row of `y` to each of `x`."""
    return torch.cdist(y, x, compute_mode="donot_use_mm_for_euclid_dist").square()


def fps_points(scale: int) -> Verified:
    x, count = torch.rand(8, 20_000 * scale, 3), 2048 * scale

    def verify(index: Tensor) -> None:
        """At some steps, the next sample is the point that is farthest from those before it."""
        for cloud, step in enumerate(1 + sample(count - 1, 6)):
            taken = x[cloud, index[cloud, :step]]
            reach = ops.knn_padded(taken, x[cloud], 1)[1]
            assert reach[index[cloud, step]] >= (1 - 1e-5) * reach.max()

    return Verified(partial(ops.fps_points, x, count, None, False), verify)


def within(inner: float, k: int, scale: int) -> Verified:
    """Radii shrink as the cloud grows, so that a ball holds as many points."""
    x = torch.rand(8, 20_000 * scale, 3)
    y, rows = x[:, : 2048 * scale].contiguous(), sample(2048 * scale, 50)
    low, high = (radius / scale ** (1 / 3) for radius in (inner, 0.1))

    def verify(index: Tensor) -> None:
        d2 = _squared(x[-1], y[-1, rows])
        is_wanted = (d2 >= low**2) & (d2 < high**2) | (d2 == 0)
        expected = points.first_where(is_wanted, torch.arange(x.shape[1]), k)
        assert torch.equal(index[-1, rows], expected)

    if inner:
        return Verified(partial(ops.shell_points, x, y, low, high, k), verify)
    return Verified(lambda: ops.radius_points(x, y, high, k)[0], verify)


def knn_points(scale: int) -> Differentiable:
    rows = sample(2048 * scale, 50)

    def plain(x: Tensor, y: Tensor) -> Tensor:
        nearest = _squared(x[-1].detach(), y[-1, rows].detach()).topk(16, largest=False).indices
        return (x[-1, nearest] - y[-1, rows, None]).square().sum(2)

    inputs = [torch.rand(8, 20_000 * scale, 3), torch.rand(8, 2048 * scale, 3)]
    return Differentiable(lambda x, y: ops.knn_points(x, y, 16)[1], inputs, plain, (-1, rows))


def gather_points(scale: int) -> Differentiable:
    index = torch.randint(2048 * scale, (8, 1024 * scale, 32))
    return Differentiable(
        lambda features: ops.gather_points(features, index),
        [torch.randn(8, 128, 2048 * scale)],
        lambda features: features[-1, -8:][:, index[-1]],
        (-1, slice(-8, None)),
        proportional=[0],
    )


def interpolate_points(scale: int) -> Differentiable:
    index = torch.randint(2048 * scale, (8, 8192 * scale, 3))
    weight = torch.rand(index.shape)
    return Differentiable(
        lambda features: ops.interpolate_points(features, index, weight),
        [torch.randn(8, 128, 2048 * scale)],
        lambda features: (features[-1, -8:][:, index[-1]] * weight[-1]).sum(2),
        (-1, slice(-8, None)),
        proportional=[0],
    )


def chamfer(clouds: int, size: int) -> Differentiable:
    """The reference takes its partners from the search of packed clouds."""

    def one_way(x: Tensor, y: Tensor) -> Tensor:
        return (x[ops.knn_padded(x.detach(), y.detach(), 1)[0][:, 0]] - y).square().sum(1).mean()

    return Differentiable(
        ops.chamfer_distance,
        torch.rand(2, clouds, size, 3).unbind(),
        lambda x, y: one_way(x[-1], y[-1]) + one_way(y[-1], x[-1]),
        -1,
    )


def earth_mover(scale: int) -> Differentiable:
    """The pairs of points grow tenfold. The plan must move all mass, and counts as a constant."""

    def by_plan(x: Tensor, y: Tensor) -> Tensor:
        plan, x, y = (
            ops.approximate_match(x[-1:], y[-1:])[0].double(),
            x[-1].double(),
            y[-1].double(),
        )
        given, taken = plan.sum(0), plan.sum(1)
        assert (torch.cat([given, taken]) - 1).abs().max() < 1e-2
        return given @ x.square().sum(1) + taken @ y.square().sum(1) - 2 * (y * (plan @ x)).sum()

    inputs = torch.rand(2, 2, longer(2048, scale), 3).unbind()
    return Differentiable(ops.earth_mover_distance, inputs, by_plan, -1)


def auction(scale: int) -> Differentiable:
    """The pairs of points grow tenfold. The reference takes the partners of one cloud alone."""
    return Differentiable(
        lambda x, y: ops.auction_match(x, y)[0],
        torch.rand(2, 2, longer(2048, scale), 3).unbind(),
        lambda x, y: (x[-1] - y[-1, ops.auction_match(x[-1:], y[-1:])[1][0]]).square().sum(1),
        -1,
    )


def shared_mlp_layer(scale: int) -> Differentiable:
    rows, groups = 88_000 * scale, 8192 * scale
    index, chosen = torch.randint(groups, (rows,)).sort().values, sample(groups, 50)
    members = torch.isin(index, chosen)

    def plain(input: Tensor, weight: Tensor) -> Tensor:
        """It is in float64, since the rounding of the statistics would move maxima."""
        variance, mean = torch.var_mean(input.double(), 0, correction=0)
        y = ((input[members] - mean) / (variance + 1e-5).sqrt()).relu() @ weight.double().T
        return maximum_by_row(y, torch.searchsorted(chosen, index[members]), len(chosen))

    inputs = [torch.randn(rows, 64), torch.randn(128, 64)]
    ours = partial(pooling.fused, index, groups)
    return Differentiable(ours, inputs, plain, chosen, proportional=[1])


TRIALS = [
    Trial("grouping", "gather_points, (8, 128, 2048) to 1,024 x 32", gather_points),
    Trial("grouping", "interpolate_points, (8, 128, 2048) to 8,192", interpolate_points),
    Trial("matching", "chamfer_distance, 8 x 16,384", lambda scale: chamfer(8, 16_384 * scale)),
    Trial("matching", "chamfer_distance, 4,864 x 32", lambda scale: chamfer(4864 * scale, 32)),
    Trial("matching", "earth_mover_distance, 2 x 2,048", earth_mover),
    Trial("matching", "auction_match, 2 x 2,048", auction),
    Trial("neighbors", "knn_points, 8 x 20,000 to 2,048, k = 16", knn_points),
    Trial("neighbors", "radius_points, 8 x 20,000 to 2,048, 64 slots", partial(within, 0, 64)),
    Trial("neighbors", "shell_points, 8 x 20,000 to 2,048, 32 slots", partial(within, 0.05, 32)),
    Trial("pooling", "shared_mlp_layer, 88,000 rows, 64 to 128, into 8,192", shared_mlp_layer),
    Trial("sampling", "fps_points, 8 x 20,000 to 2,048", fps_points),
]
