"""include/sureops/deform.h as PyTorch operators."""

from torch import Tensor

from sureops._errors import refusal
from sureops._torch.autograd import NO_SECOND_DERIVATIVE, Derivatives
from sureops._torch.fakes import like
from sureops._torch.operator import define

_TENSORS = ("input", "offset", "weight", "bias", "mask")


def _fake(
    names: str,
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    axes: int,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
) -> Tensor:
    ranks = input.dim() - 2, weight.dim() - 2, len(stride), len(padding), len(dilation)
    if any(rank != axes for rank in ranks):
        raise refusal(
            names,
            f"{{input}} has shape {tuple(input.shape)} and {{weight}} {tuple(weight.shape)}, with "
            f"{{stride}} {stride}, {{padding}} {padding} and {{dilation}} {dilation}; "
            f"expected {axes} spatial axes in each",
        )
    # The kernel refuses an offset of another size than the result.
    return input.new_empty(input.shape[0], weight.shape[0], *offset.shape[2:])


def _backward(
    names: str,
    grad_out: Tensor,
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    mask: Tensor | None,
    axes: int,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    kernel: list[int],
    groups: int | None,
    offset_groups: int | None,
    needs: dict[str, bool],
) -> dict[str, Tensor]:
    gradients = deform_conv_backward(
        *(names, input, offset, weight, bias, mask),
        *(axes, stride, padding, dilation, kernel, groups, offset_groups),
        grad_output=grad_out,
        rim="inside",
        **{f"grad_{name}": needs[name] for name in _TENSORS},
    )
    return dict(zip(_TENSORS, gradients, strict=True))


deform_conv = define("deform_conv", _fake, Derivatives(_backward))
deform_conv_backward = define(
    "deform_conv_backward",
    lambda input, offset, weight, bias, mask: like(input, offset, weight, bias, mask),
    NO_SECOND_DERIVATIVE,
    optional_results=True,
)
