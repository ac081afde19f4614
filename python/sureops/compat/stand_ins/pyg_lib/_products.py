"""pyg_lib's matrix products, with their operators in `torch.ops.pyg`."""

from torch import Tensor

import sureops.torch as native
from sureops.compat._torch_ops import provide


def segment_matmul(
    inputs: Tensor, ptr: Tensor, other: Tensor, bias: Tensor | None = None
) -> Tensor:
    """Return `inputs[ptr[b]:ptr[b + 1]] @ other[b] + bias[b]` for each b, as one matrix."""
    if bias is None or inputs.element_size() > 2:
        return native.segment_matmul(inputs, ptr, other, bias)
    # pyg-lib rounds the product to 16 bits before it adds the bias.
    out = native.segment_matmul(inputs, ptr, other)
    return out + native.gather_csr(bias, ptr.to(bias.device)).to(out.dtype)


provide(
    "pyg",
    segment_matmul=(
        "(Tensor input, Tensor ptr, Tensor other) -> Tensor",
        native.segment_matmul,
    ),
    grouped_matmul=("(Tensor[] input, Tensor[] other) -> Tensor[]", native.grouped_matmul),
)
