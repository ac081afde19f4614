"""include/sureops/deform.h: the sampled columns, and then one product with the weight.

ONNX's own DeformConv needs opset 19, and few runtimes have it, in 2D only.
"""

from collections.abc import Sequence

from sureops._onnx.graph import Graph, Size, Value, compute_type
from sureops._onnx.multilinear import sample
from sureops._onnx.registry import translates


def _grid(g: Graph, sizes: Sequence[Size], steps: Sequence[Size], axis: int) -> Value:
    """Return one coordinate of each cell of a grid, in row-major order."""
    line = g.arange(sizes[axis]) * steps[axis]
    return line.along(axis, len(sizes)).expand(sizes).flatten()


@translates("_deform_conv")
def deform_conv(
    g: Graph,
    input: Value,
    offset: Value,
    weight: Value,
    bias: Value | None,
    mask: Value | None,
    stride: Sequence[Size],
    padding: Sequence[Size],
    dilation: Sequence[Size],
) -> Value:
    dtype, axes = compute_type(input), input.rank - 2
    images, channels, filters = input.size(0), input.size(1), weight.size(0)
    taps, places = weight.flatten(2).size(2), offset.flatten(2).size(2)
    groups, offset_groups = channels / weight.size(1), offset.size(1) / (taps * axes)
    sizes = [input.size(2 + axis) for axis in range(axes)]

    # A map is one offset group of one image. Samples are (maps, taps, places).
    maps, cells = images * offset_groups, input.flatten(2).size(2)
    table = input.to(dtype).reshape(maps, channels / offset_groups, cells).permute(0, 2, 1)
    offsets = offset.to(dtype).reshape(maps, taps, axes, places)
    positions = []
    for axis in range(axes):
        corner = _grid(g, offset.shape[2:], stride, axis) - padding[axis]
        regular = _grid(g, weight.shape[2:], dilation, axis).unsqueeze(1) + corner
        positions.append(offsets.select(2, axis) + regular)
    scale = None if mask is None else mask.to(dtype).reshape(maps, taps, places)
    first_rows = (g.arange(maps) * cells).along(0, 3)
    samples = sample(table.flatten(0, 1), first_rows, sizes, positions, scale)

    depth = weight.size(1) * taps
    columns = samples.permute(0, 3, 1, 2).reshape(images, groups, depth, places)
    # Older versions of ONNX Runtime cannot broadcast a product over no images.
    matrices = weight.to(dtype).reshape(groups, filters / groups, depth).expand([images, 1, 1, 1])
    products = matrices @ columns
    result = products.reshape(images, filters, *offset.shape[2:])
    if bias is not None:
        result += bias.flatten().along(1, input.rank)
    return result.to(input.dtype)
