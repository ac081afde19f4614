"""include/sureops/attention.h. Channels come last already, so a pixel of a head is one row."""

from collections.abc import Sequence

from sureops._onnx.graph import Graph, Operand, Size, Value, compute_type
from sureops._onnx.multilinear import sample
from sureops._onnx.registry import translates


@translates("_ms_deform_attn")
def ms_deform_attn(
    g: Graph,
    value: Value,
    spatial_shapes: Value,
    level_start_index: Value,
    sampling_locations: Value,
    attention_weights: Value,
) -> Value:
    dtype, heads = compute_type(value), value.size(2)
    # Samples are (images, queries, heads, levels, points).
    height, width = (spatial_shapes.long().select(1, axis).unsqueeze(1) for axis in (0, 1))
    x, y = (sampling_locations.to(dtype).select(5, axis) for axis in (0, 1))
    pixels = (g.arange(value.size(0)) * value.size(1)).along(0, 5) + level_start_index.unsqueeze(1)
    samples = sample(
        value.to(dtype).flatten(0, 2),
        pixels * heads + g.arange(heads).along(2, 5),
        [height, width],
        [y * height - 0.5, x * width - 0.5],
        attention_weights.to(dtype),
        row_step=heads,
    )
    return samples.flatten(3, 4).sum(3).flatten(2).to(value.dtype)


@translates("_dcnv3")
def dcnv3(
    g: Graph,
    input: Value,
    offset: Value,
    mask: Value,
    kernel_size: Sequence[Size],
    stride: Sequence[Size],
    padding: Sequence[Size],
    dilation: Sequence[Size],
    groups: Size,
    offset_scale: Operand,
    remove_center: int,
) -> Value:
    dtype, (rows, columns) = compute_type(input), map(g.value, kernel_size)
    taps = g.arange(rows * columns - remove_center)
    if remove_center:
        taps += taps >= columns / 2 * rows + rows / 2

    # Samples are (images, rows, columns, groups, taps).
    shape = [*offset.shape[:3], groups, taps.size(0)]
    offsets, positions = offset.to(dtype).reshape(*shape, 2), []
    for axis, tap in enumerate([taps % rows, taps / rows]):
        half = (g.value(kernel_size[axis]) - 1) * dilation[axis] / 2
        centres = g.arange(offset.size(1 + axis)) * stride[axis] - padding[axis] + half
        corners = centres.to(dtype).along(1 + axis, 5) - half.to(dtype) * offset_scale
        positions.append(
            corners + (offsets.select(5, 1 - axis) + tap * dilation[axis]) * offset_scale
        )

    images, height, width, channels = (input.size(axis) for axis in range(4))
    samples = sample(
        input.to(dtype).reshape(images * height * width * groups, channels / groups),
        (g.arange(images) * (height * width * groups)).along(0, 5) + g.arange(groups).along(3, 5),
        [height, width],
        positions,
        mask.to(dtype).reshape(*shape),
        row_step=groups,
    )
    return samples.sum(4).flatten(3).to(input.dtype)
