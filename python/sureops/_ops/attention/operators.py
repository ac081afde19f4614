"""include/sureops/attention.h as PyTorch operators."""

from torch import Tensor

from sureops._torch.autograd import NO_SECOND_DERIVATIVE, Derivatives
from sureops._torch.fakes import like, size
from sureops._torch.operator import define


def _fake_attention(value: Tensor, sampling_locations: Tensor) -> Tensor:
    channels = size(value, 2) * size(value, 3)
    return value.new_empty(size(value, 0), size(sampling_locations, 1), channels)


def _attention_backward(
    names: str,
    grad_out: Tensor,
    value: Tensor,
    spatial_shapes: Tensor,
    level_start_index: Tensor,
    sampling_locations: Tensor,
    attention_weights: Tensor,
    needs: dict[str, bool],
) -> dict[str, Tensor]:
    tensors = "value", "sampling_locations", "attention_weights"
    gradients = ms_deform_attn_backward(
        *(names, value, spatial_shapes, level_start_index, sampling_locations, attention_weights),
        grad_output=grad_out,
        **{f"grad_{name}": needs[name] for name in tensors},
    )
    return dict(zip(tensors, gradients, strict=True))


ms_deform_attn = define("ms_deform_attn", _fake_attention, Derivatives(_attention_backward))
ms_deform_attn_backward = define(
    "ms_deform_attn_backward",
    lambda value, sampling_locations, attention_weights: like(
        value, sampling_locations, attention_weights
    ),
    NO_SECOND_DERIVATIVE,
    optional_results=True,
)


def _fake_dcnv3(input: Tensor, offset: Tensor) -> Tensor:
    # The kernel refuses an offset of another size than the result.
    return input.new_empty(size(input, 0), size(offset, 1), size(offset, 2), size(input, 3))


def _dcnv3_backward(
    names: str,
    grad_out: Tensor,
    input: Tensor,
    offset: Tensor,
    mask: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
    offset_scale: float,
    remove_center: int,
    needs: dict[str, bool],
) -> dict[str, Tensor]:
    tensors = "input", "offset", "mask"
    gradients = dcnv3_backward(
        *(names, input, offset, mask, kernel_size, stride, padding, dilation, groups),
        offset_scale=offset_scale,
        remove_center=remove_center,
        grad_output=grad_out,
        **{f"grad_{name}": needs[name] for name in tensors},
    )
    return dict(zip(tensors, gradients, strict=True))


dcnv3 = define("dcnv3", _fake_dcnv3, Derivatives(_dcnv3_backward))
dcnv3_backward = define(
    "dcnv3_backward",
    lambda input, offset, mask: like(input, offset, mask),
    NO_SECOND_DERIVATIVE,
    optional_results=True,
)
