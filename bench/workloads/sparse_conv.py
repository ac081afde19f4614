"""Sparse convolution, beside spconv. Every call finds its own links."""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

import sureops.torch as ops
from bench.harness import Call, Contest, Workload, close, peer, real_cloud

# SECOND's grid for KITTI, in z, y, x.
_CORNER, _VOXEL, SHAPE = (-3, -40, 0), (0.1, 0.05, 0.05), [41, 1600, 1408]
# Input and output channels, and for a strided layer its kernel, stride and padding.
Layer = tuple[Any, ...]
SECOND: list[Layer] = [
    *[(4, 16), (16, 16)],
    *[(16, 32, 3, 2, 1), (32, 32), (32, 32)],
    *[(32, 64, 3, 2, 1), (64, 64), (64, 64)],
    *[(64, 64, 3, 2, (0, 1, 1)), (64, 64), (64, 64)],
    (64, 128, (3, 1, 1), (2, 1, 1), 0),
]


def _in_first_order(cells: Tensor) -> Tensor:
    """Distinct cells of one sample, in the order of their first points, as a generator gives."""
    distinct, cell = cells.unique(dim=0, return_inverse=True)
    first = ops.scatter_min(torch.arange(len(cell)), cell)[0]
    return nn.functional.pad(distinct[first.argsort()], (1, 0)).int()


def kitti() -> Tensor:
    points = real_cloud("kitti_000008").flip(1)
    cells = ((points - torch.tensor(_CORNER)) / torch.tensor(_VOXEL)).floor().long()
    return _in_first_order(cells[((cells >= 0) & (cells < torch.tensor(SHAPE))).all(1)])


def surface(count: int = 100_000) -> Tensor:
    """A wavy sheet, two voxels thick, in a random order: much like an indoor scan."""
    side = int((count / 2) ** 0.5)
    y, x, layer = torch.ones(side, side, 2).nonzero().unbind(1)
    z = (20 + 9 * (y / 23).sin() + 9 * (x / 17).cos()).long() + layer
    return torch.stack([0 * z, z, y, x], 1)[torch.randperm(len(z))].int()


def _spconv() -> Any:
    spconv = peer("spconv.pytorch")
    if spconv:  # Its CPU build asks for a CUDA stream in the backward pass.
        spconv.ops.get_current_stream = lambda: 0
    return spconv


def _serially(call: Call) -> Any:
    """With more than one thread, spconv's CPU build adds to wrong rows.

    It uses PyTorch's OpenMP or its own, depending on how PyTorch was built.
    """
    own = ctypes.CDLL(peer("spconv.core_cc").__file__).omp_set_num_threads
    before = torch.get_num_threads()
    for set_threads in (torch.set_num_threads, own):
        set_threads(1)
    try:
        return call()
    finally:
        for set_threads in (torch.set_num_threads, own):
            set_threads(before)


def _our_layer(channels_in: int, channels_out: int, *window: Any, kernel_size: int) -> nn.Module:
    if window:
        kernel, stride, padding = window
        return ops.SparseConv(channels_in, channels_out, kernel, stride, padding, bias=False)
    return ops.SubmanifoldConv(channels_in, channels_out, kernel_size, bias=False)


def _their_layers(
    spconv: Any, layers: list[Layer], ours: nn.ModuleList, size: int
) -> nn.ModuleList:
    theirs, level = nn.ModuleList(), 0
    for layer in layers:
        level += len(layer) > 2
        theirs.append(
            spconv.SparseConv3d(*layer, bias=False)
            if len(layer) > 2
            else spconv.SubMConv3d(*layer, size, bias=False, indice_key=f"level{level}")
        )
    theirs.load_state_dict(ours.state_dict())
    return theirs


def _step(make: Callable[[], Any], layers: nn.ModuleList, backward: bool) -> Call:
    """Several layers are a network, with batch normalisation and ReLU after each."""
    norms = [nn.BatchNorm1d(len(weight)).to(weight) for weight in layers.parameters()]

    def call() -> tuple[Tensor, ...]:
        with torch.set_grad_enabled(backward):
            x = make()
            for layer, norm in zip(layers, norms, strict=True):
                x = layer(x)
                x = x.replace_feature(norm(x.features).relu()) if len(layers) > 1 else x
            # The seed must not depend on the order of the voxels, in which spconv differs.
            seed, weights = x.features.detach(), list(layers.parameters())
            gradients = torch.autograd.grad(x.features, weights, seed) if backward else ()
        return x.features.detach(), *gradients

    return call


def _same_up_to_order(ours: tuple[Tensor, ...], theirs: tuple[Tensor, ...]) -> None:
    close(ours[0].sort(dim=0).values, theirs[0].sort(dim=0).values)
    for gradient, other in zip(ours[1:], theirs[1:], strict=True):
        assert (gradient - other).norm() <= 0.01 * other.norm()


def contest(
    voxels: Callable[[], Tensor],
    layers: list[Layer],
    *,
    backward: bool = False,
    kernel_size: int = 3,
    device: str = "cpu",
    dtype: torch.dtype = torch.float32,
) -> Contest:
    indices = voxels().to(device)
    arguments = torch.randn(len(indices), layers[0][0]).to(device, dtype), indices, SHAPE, 1
    ours = nn.ModuleList(_our_layer(*layer, kernel_size=kernel_size) for layer in layers)
    call = _step(partial(ops.SparseVoxels, *arguments), ours.to(device, dtype), backward)
    if not (spconv := _spconv()):
        return Contest(call, {"spconv": None})
    theirs = _their_layers(spconv, layers, ours, kernel_size).to(device, dtype)
    rival = _step(partial(spconv.SparseConvTensor, *arguments), theirs, backward)
    if device != "cpu":
        return Contest(call, {"spconv": rival}, _same_up_to_order)
    serial = partial(_serially, rival)
    rivals: dict[str, Call | None] = {"spconv": rival, "spconv, one thread": serial}
    return Contest(call, rivals, lambda result, _: _same_up_to_order(result, serial()))


def _scattered(count: int) -> Tensor:
    return nn.functional.pad(torch.randint(2**12, (count, 3)) * torch.tensor([1, 4, 4]), (1, 0))


def _sorted_surface(count: int) -> Tensor:
    indices: Tensor = ops.strided_links(surface(count), SHAPE, 1, 1)[0]
    return indices


def growth(voxels: Callable[[int], Tensor]) -> Contest:
    """In a grid of 2^40 cells, a tenth of the voxels may be at most 20 times as fast."""
    layers = nn.Sequential(ops.SubmanifoldConv(16, 16), ops.SparseConv(16, 16, 3, 2, 1))

    def convolve(count: int) -> Call:
        indices = voxels(count)
        arguments = torch.randn(len(indices), 16), indices, [2**12, 2**14, 2**14], 1
        return torch.no_grad()(lambda: layers(ops.SparseVoxels(*arguments)))

    return Contest(convolve(1_000_000), limits={"a tenth of the voxels": convolve(100_000)})


def row(name: str, *args: Any, target: float | None = None, **options: Any) -> Workload:
    return Workload(f"sparse_conv, {name}", partial(contest, *args, **options), target)


_GROWING: dict[str, Callable[[int], Tensor]] = {
    "scattered": _scattered,
    "a surface": surface,
    "a sorted surface": _sorted_surface,
}
WORKLOADS = [
    row("64 to 64 with its links, kitti_000008", kitti, [(64, 64)], target=2),
    row("SECOND's backbone with backward, kitti_000008", kitti, SECOND, backward=True, target=2.5),
    *(
        Workload(f"sparse_conv, a million voxels, {name}", partial(growth, voxels), 1 / 20)
        for name, voxels in _GROWING.items()
    ),
    row("16 to 16, kitti_000008", kitti, [(16, 16)]),
    row("strided 16 to 32, kitti_000008", kitti, [(16, 32, 3, 2, 1)]),
    row("6 to 32, 5 x 5 x 5, 100,000 voxels", surface, [(6, 32)], kernel_size=5),
    row("32 to 32 with backward, 100,000 voxels", surface, [(32, 32)], backward=True),
    row("96 to 96 with backward, 100,000 voxels", surface, [(96, 96)], backward=True),
    row(
        "256 to 256 with backward, 2,000 voxels",
        partial(surface, 2000),
        [(256, 256)],
        backward=True,
    ),
    row("512 to 512, 400 voxels", partial(surface, 400), [(512, 512)]),
    row("32 to 32, 50 voxels", partial(surface, 50), [(32, 32)]),
]
