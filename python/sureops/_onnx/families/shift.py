"""include/sureops/shift.h."""

import torch

from sureops._onnx.graph import Graph, Size, Value, compute_type
from sureops._onnx.multilinear import sample
from sureops._onnx.registry import translates


@translates("_shift")
def shift(
    g: Graph, input: Value, xpos: Value, ypos: Value, stride: Size, half_frame: bool
) -> Value:
    dtype = compute_type(input)
    channels, frames, joints = (input.size(axis) for axis in (1, 2, 3))
    xpos, ypos = (position.to(dtype).along(0, 3) for position in (xpos, ypos))
    if half_frame:
        ypos += (g.value(stride) > 1).to(dtype) * 0.5
    # In float32, the number of a late frame would cost the fraction its last digits.
    y = ypos.to(torch.float64) + (g.arange(frames / stride) * stride).along(1, 3)
    x = xpos.to(torch.float64) + g.arange(joints).along(2, 3)

    # Every clip is sampled at the same places, so the clips serve as the table's channels.
    table = input.to(dtype).flatten(1).permute(1, 0)
    first_rows = (g.arange(channels) * frames * joints).along(0, 3)
    samples = sample(table, first_rows, [frames, joints], [y, x]).permute(3, 0, 1, 2)
    is_finite = (xpos.apply("Abs") < torch.inf) & (ypos.apply("Abs") < torch.inf)
    return is_finite.where(samples, torch.nan).to(input.dtype)
