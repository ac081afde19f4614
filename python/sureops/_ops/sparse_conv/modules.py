"""The layers."""

import torch
from torch import nn

from sureops._errors import refusal
from sureops._numbers import whole_number

from ..deform.functions import PerAxis
from . import operators
from .layer import check_voxels, convolve, initialise, operands
from .links import Window, checked_window
from .voxels import SparseVoxels

__all__ = ["SparseConv", "SparseInverseConv", "SparsePool", "SubmanifoldConv"]


class _Convolution(nn.Module):
    def __init__(self, in_channels: int, out_channels: int, window: Window, bias: bool) -> None:
        super().__init__()
        layer = type(self).__name__
        self.in_channels = whole_number(layer, "in_channels", in_channels)
        self.out_channels = whole_number(layer, "out_channels", out_channels)
        self.window = window
        self.weight = nn.Parameter(torch.empty(out_channels, *window.kernel_size, in_channels))
        self.bias = nn.Parameter(torch.empty(out_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Initialise as nn.Conv3d does."""
        initialise(self.weight, self.bias, self.out_channels)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, {self.window}"

    def _convolve(self, x: SparseVoxels) -> SparseVoxels:
        layer = type(self).__name__
        check_voxels(layer, x)
        tensors = operands(layer, self.in_channels, x.features, self.weight, self.bias)
        out, links = x._link(layer, self.window)
        out.features = convolve(layer, tensors, links, out.indices.shape[0])
        return out


class SubmanifoldConv(_Convolution):
    """A convolution that is computed only at the input's voxels, so that they do not spread.

    Its `weight` is (out_channels, *kernel_size, in_channels). Under autocast it computes in the
    autocast dtype.

    Parameters
    ----------
    in_channels, out_channels : int
        The widths of the features.
    kernel_size : int or sequence of int, default 3
        Odd on every axis.
    dilation : int or sequence of int, default 1
        The distance between taps.
    bias : bool, default True
        Whether to learn a `bias`.
    axes : int, default 3
        Those of the grid: 1, 2 or 3.

    See Also
    --------
    submanifold_links : The rule for the links.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import SparseVoxels, SubmanifoldConv
    >>> x = SparseVoxels(torch.ones(2, 4), torch.tensor([[0, 1, 1, 1], [0, 1, 1, 2]]), [8] * 3, 1)
    >>> SubmanifoldConv(4, 16)(x)
    SparseVoxels(features of shape (2, 16), spatial_shape=[8, 8, 8], batch_size=1)
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis = 3,
        dilation: PerAxis = 1,
        bias: bool = True,
        *,
        axes: int = 3,
    ) -> None:
        window = checked_window("SubmanifoldConv", "submanifold", axes, kernel_size, 1, 0, dilation)
        super().__init__(in_channels, out_channels, window, bias)

    def forward(self, x: SparseVoxels) -> SparseVoxels:
        """Return new features for the same voxels."""
        return self._convolve(x)


class SparseConv(_Convolution):
    """An ordinary or transposed convolution, computed at each cell that an input voxel reaches.

    Its `weight` is (out_channels, *kernel_size, in_channels). Under autocast it computes in the
    autocast dtype.

    Parameters
    ----------
    in_channels, out_channels : int
        The widths of the features.
    kernel_size : int or sequence of int
        The taps on each axis.
    stride : int or sequence of int, default 1
        The step between windows.
    padding : int or sequence of int, default 0
        Empty cells on each side of the grid.
    dilation : int or sequence of int, default 1
        The distance between taps.
    bias : bool, default True
        Whether to learn a `bias`.
    transposed : bool, default False
        Whether each input voxel spreads over a window of a finer grid.
    axes : int, default 3
        Those of the grid: 1, 2 or 3.

    See Also
    --------
    strided_links : The rule for the links and the output's extent.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import SparseConv, SparseVoxels
    >>> x = SparseVoxels(torch.ones(2, 4), torch.tensor([[0, 1, 1, 0], [0, 1, 1, 1]]), [8] * 3, 1)
    >>> SparseConv(4, 16, kernel_size=2, stride=2)(x)
    SparseVoxels(features of shape (1, 16), spatial_shape=[4, 4, 4], batch_size=1)
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis,
        stride: PerAxis = 1,
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        bias: bool = True,
        *,
        transposed: bool = False,
        axes: int = 3,
    ) -> None:
        kind = "transposed" if transposed else "strided"
        window = checked_window("SparseConv", kind, axes, kernel_size, stride, padding, dilation)
        super().__init__(in_channels, out_channels, window, bias)

    def forward(self, x: SparseVoxels) -> SparseVoxels:
        """Return the output voxels, sorted by sample and then coordinates."""
        return self._convolve(x)


class SparseInverseConv(_Convolution):
    """A convolution back along the links of a `SparseConv` or `SparsePool`, as in a U-Net.

    Parameters
    ----------
    in_channels, out_channels : int
        The widths of the features.
    kernel_size : int or sequence of int
        That of the layer to undo.
    stride : int or sequence of int, default 1
        Likewise.
    padding : int or sequence of int, default 0
        Likewise.
    dilation : int or sequence of int, default 1
        Likewise.
    bias : bool, default True
        Whether to learn a `bias`.
    axes : int, default 3
        Those of the grid: 1, 2 or 3.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import SparseConv, SparseInverseConv, SparseVoxels
    >>> x = SparseVoxels(torch.ones(2, 4), torch.tensor([[0, 1, 1, 0], [0, 1, 1, 1]]), [8] * 3, 1)
    >>> coarse = SparseConv(4, 16, kernel_size=2, stride=2)(x)
    >>> SparseInverseConv(16, 5, kernel_size=2, stride=2)(coarse, onto=x)
    SparseVoxels(features of shape (2, 5), spatial_shape=[8, 8, 8], batch_size=1)
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis,
        stride: PerAxis = 1,
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        bias: bool = True,
        *,
        axes: int = 3,
    ) -> None:
        settings = kernel_size, stride, padding, dilation
        window = checked_window("SparseInverseConv", "strided", axes, *settings)
        super().__init__(in_channels, out_channels, window, bias)

    def forward(self, x: SparseVoxels, onto: SparseVoxels) -> SparseVoxels:
        """Return new features for `onto`, the voxels from which the other layer made those of x."""
        layer = "SparseInverseConv"
        check_voxels(layer, x)
        check_voxels(layer, onto)
        tensors = operands(layer, self.in_channels, x.features, self.weight, self.bias)
        coarse, links = onto._link(layer, self.window)
        if (len(x.features), list(x.spatial_shape)) != (len(coarse.indices), coarse.spatial_shape):
            raise refusal(
                layer,
                f"x has {len(x.features)} voxels in spatial_shape {x.spatial_shape}, but from onto "
                f"this layer ({self.window}) makes {len(coarse.indices)} in {coarse.spatial_shape}",
            )
        rows = onto.indices.shape[0]
        return onto.replace_feature(convolve(layer, tensors, links.reversed(), rows))


class SparsePool(nn.Module):
    """Pooling over the voxels in each window. Empty cells do not count.

    Parameters
    ----------
    kernel_size : int or sequence of int
        The window's size.
    stride : int or sequence of int, optional
        The step between windows; by default `kernel_size`.
    padding : int or sequence of int, default 0
        Empty cells on each side of the grid.
    dilation : int or sequence of int, default 1
        The distance between taps.
    reduce : str, default "max"
        As for `sparse_pool`.
    axes : int, default 3
        Those of the grid: 1, 2 or 3.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import SparsePool, SparseVoxels
    >>> x = SparseVoxels(torch.tensor([[1.0], [3]]), torch.tensor([[0, 2], [0, 3]]), [4], 1)
    >>> SparsePool(2, reduce="mean", axes=1)(x).dense().tolist()
    [[[0.0, 2.0]]]
    """

    def __init__(
        self,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        *,
        reduce: str = "max",
        axes: int = 3,
    ) -> None:
        super().__init__()
        settings = kernel_size, kernel_size if stride is None else stride, padding, dilation
        self.window, self.reduce = checked_window("SparsePool", "strided", axes, *settings), reduce

    def forward(self, x: SparseVoxels) -> SparseVoxels:
        """Return the output voxels, sorted by sample and then coordinates."""
        check_voxels("SparsePool", x)
        out, links = x._link("SparsePool", self.window)
        rows = out.indices.shape[0]
        out.features = operators.sparse_pool("SparsePool", x.features, *links, rows, self.reduce)
        return out

    def extra_repr(self) -> str:
        return f"{self.reduce}, {self.window}"
