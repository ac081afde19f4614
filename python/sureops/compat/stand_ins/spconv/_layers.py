"""The convolutions and pools of both versions."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from sureops._errors import refusal
from sureops._numbers import whole_number
from sureops._ops.sparse_conv.layer import check_voxels, convolve, initialise, operands
from sureops._ops.sparse_conv.links import Window, checked_window
from sureops._ops.sparse_conv.operators import sparse_pool
from sureops._warnings import warn

from . import _keys
from .core import SparseConvTensor
from .modules import SparseModule

PerAxis = int | Sequence[int]


class _Layer(SparseModule):
    _is_version_1 = False

    def __init__(
        self, kind: str, ndim: int, settings: tuple[Any, ...], indice_key: Any, name: str | None
    ) -> None:
        super().__init__(name)
        if kind == "submanifold" and isinstance(settings[2], str):  # Such as "same"; it is ignored.
            settings = (*settings[:2], 0, settings[3])
        window = checked_window(type(self).__name__, kind, ndim, *settings)
        self.kernel_size, self.stride, self.padding, self.dilation = map(list, window[1:])
        self._kind, self.ndim, self.indice_key = kind, ndim, indice_key

    def _window(self) -> Window:
        """Models may change the attributes between calls."""
        stride, padding = tuple(self.stride), tuple(self.padding)
        if self._kind == "submanifold":
            stride, padding = (1,) * self.ndim, (0,) * self.ndim
        return Window(self._kind, tuple(self.kernel_size), stride, padding, tuple(self.dilation))

    def extra_repr(self) -> str:
        return f"{self._window()}, indice_key={self.indice_key!r}"


class SparseConvolution(_Layer):
    """The base of every convolution."""

    def __init__(
        self,
        ndim: int,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis = 3,
        stride: PerAxis = 1,
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        bias: bool = True,
        subm: bool = False,
        output_padding: PerAxis = 0,
        transposed: bool = False,
        inverse: bool = False,
        indice_key: Any = None,
        algo: Any = None,
        fp32_accum: bool | None = None,
        *,
        large_kernel_fast_algo: bool = False,
        use_hash: bool = False,
        name: str | None = None,
    ) -> None:
        kind = "submanifold" if subm else "transposed" if transposed else "strided"
        super().__init__(kind, ndim, (kernel_size, stride, padding, dilation), indice_key, name)
        layer = type(self).__name__
        if groups != 1:
            raise refusal(layer, f"groups is {groups!r}; it must be 1")
        if any(output_padding) if isinstance(output_padding, Sequence) else output_padding:
            raise refusal(layer, f"output_padding is {output_padding!r}; it must be 0")
        self.in_channels = whole_number(layer, "in_channels", in_channels)
        self.out_channels = whole_number(layer, "out_channels", out_channels)
        self.subm, self.transposed, self.inverse = subm, transposed, inverse
        self.groups, self.output_padding = groups, [0] * ndim
        self.algo, self.fp32_accum = algo, fp32_accum
        ignores_stride = subm or self._is_version_1
        self.conv1x1 = max(self.kernel_size) == 1 and (ignores_stride or max(self.stride) == 1)
        shape = (out_channels, *self.kernel_size, in_channels)
        self.weight = nn.Parameter(
            torch.empty((*shape[1:], out_channels) if self._is_version_1 else shape)
        )
        self.bias: nn.Parameter | None
        self.register_parameter("bias", nn.Parameter(torch.empty(out_channels)) if bias else None)
        self._has_warned = False
        self.reset_parameters()

    def reset_parameters(self) -> None:
        initialise(self.weight, self.bias, self.out_channels)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, {super().extra_repr()}"

    def _version_1_taps(self, weight: Tensor, stored: Window) -> Tensor:
        """Return the (out, taps, in) view that version 1 applies to links of any kernel."""
        layer, window = type(self).__name__, self._window()
        by_tap = weight.reshape(-1, self.in_channels, self.out_channels)
        taps = math.prod(stored.kernel_size)
        problem = f"indice_key {self.indice_key!r} holds links ({stored}) of {taps} taps"
        if len(by_tap) < taps:
            raise refusal(layer, f"{problem}, but this layer ({window}) has only {len(by_tap)}")
        if stored != window and not self.inverse and not self._has_warned:
            self._has_warned = True
            warn(
                f"{layer}: {problem}. As in spconv 1, this layer ({window}) applies its first "
                f"{taps} taps to them; give it a key of its own to use its own kernel",
                UserWarning,
            )
        return (by_tap[:taps] if taps < len(by_tap) else by_tap).permute(2, 0, 1)

    def forward(self, input: SparseConvTensor) -> SparseConvTensor:
        layer, key = type(self).__name__, self.indice_key
        check_voxels(layer, input, SparseConvTensor)
        features, weight, bias = operands(
            layer, self.in_channels, input.features, self.weight, self.bias
        )
        if self.conv1x1:  # The weight's memory is reinterpreted, as checkpoints expect.
            matrix = weight.reshape(self.in_channels, self.out_channels)
            product = features @ matrix if bias is None else torch.addmm(bias, features, matrix)
            return input.replace_feature(product)
        if self.inverse:
            out, entry = _keys.link_back(layer, input, self._window(), key)
            links, rows = entry.links.reversed(), entry.input.rows
        else:
            out, entry = _keys.link(layer, input, self._window(), key, self._is_version_1)
            links, rows = entry.links, entry.output.rows
        if self._is_version_1:
            weight = self._version_1_taps(weight, entry.window)
        out.features = convolve(layer, (features, weight, bias), links, rows)
        _keys.store(out, key, entry, self._is_version_1)
        return out


class SparsePool(_Layer):
    """The base of the pools."""

    _reduce: str

    def __init__(
        self,
        ndim: int,
        kernel_size: PerAxis = 3,
        stride: PerAxis | None = None,
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        indice_key: Any = None,
        algo: Any = None,
        *,
        name: str | None = None,
    ) -> None:
        settings = kernel_size, kernel_size if stride is None else stride, padding, dilation
        super().__init__("strided", ndim, settings, indice_key, name)
        self.algo, self.subm = algo, False

    def forward(self, input: SparseConvTensor) -> SparseConvTensor:
        layer, key = type(self).__name__, self.indice_key
        check_voxels(layer, input, SparseConvTensor)
        out, entry = _keys.link(layer, input, self._window(), key, self._is_version_1)
        rows = entry.output.rows
        out.features = sparse_pool(layer, input.features, *entry.links, rows, self._reduce)
        _keys.store(out, key, entry, self._is_version_1)
        return out


def _init_convolution(
    self: Any,
    in_channels: int,
    out_channels: int,
    kernel_size: PerAxis,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    bias: bool = True,
    indice_key: Any = None,
    algo: Any = None,
    fp32_accum: bool | None = None,
    **ignored: Any,
) -> None:
    sizes = in_channels, out_channels, kernel_size, stride, padding, dilation, groups
    options = {"indice_key": indice_key, "algo": algo, "fp32_accum": fp32_accum, **self._flags}
    initialiser: Any = SparseConvolution.__init__
    initialiser(self, self._ndim, *sizes, bias, **options, **ignored)


def _init_inverse(
    self: Any,
    in_channels: int,
    out_channels: int,
    kernel_size: PerAxis,
    indice_key: Any,
    bias: bool = True,
    algo: Any = None,
    fp32_accum: bool | None = None,
    **ignored: Any,
) -> None:
    options = {"bias": bias, "indice_key": indice_key, "algo": algo, "fp32_accum": fp32_accum}
    _init_convolution(self, in_channels, out_channels, kernel_size, **options, **ignored)


def _init_pool(self: Any, *args: Any, **kwargs: Any) -> None:
    if self._is_version_1 and len(args) < 2:
        kwargs.setdefault("stride", 1)
    SparsePool.__init__(self, self._ndim, *args, **kwargs)


def _by_rank(prefix: str, base: type, **members: Any) -> dict[str, type]:
    """Make PREFIX1d to PREFIX4d. The last is imported by libraries, but refuses to be built."""
    members["__module__"] = members.pop("module")
    return {
        f"{prefix}{ndim}d": type(f"{prefix}{ndim}d", (base,), {"_ndim": ndim, **members})
        for ndim in (1, 2, 3, 4)
    }


def convolutions(base: type[SparseConvolution], module: str) -> dict[str, type]:
    """Return the public classes of one version, by name."""
    classes: dict[str, type] = {}
    for prefix, init, flags in (
        ("SparseConv", _init_convolution, {}),
        ("SubMConv", _init_convolution, {"subm": True}),
        ("SparseConvTranspose", _init_convolution, {"transposed": True}),
        ("SparseInverseConv", _init_inverse, {"inverse": True}),
    ):
        classes |= _by_rank(prefix, base, module=module, __init__=init, _flags=flags)
    return classes


def pools(module: str, is_version_1: bool) -> dict[str, type]:
    """Return the public classes of one version, by name."""
    members = {"module": module, "__init__": _init_pool, "_is_version_1": is_version_1}
    maxima = _by_rank("SparseMaxPool", SparsePool, _reduce="rectified_max", **members)
    return maxima | _by_rank("SparseAvgPool", SparsePool, _reduce="mean", **members)
