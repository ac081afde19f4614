"""include/sureops/flow.h as PyTorch operators."""

from torch import Tensor

from sureops._errors import refusal
from sureops._torch.autograd import NO_SECOND_DERIVATIVE, Derivatives
from sureops._torch.fakes import like, size
from sureops._torch.operator import define


def _fake_correlation(
    names: str,
    input1: Tensor,
    kernel_size: list[int],
    patch_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
) -> Tensor:
    edges = padding if len(padding) == 4 else [value for value in padding for _ in range(2)]
    counts = len(kernel_size), len(patch_size), len(stride), len(dilation), len(edges) // 2
    if input1.dim() != 4 or any(count != 2 for count in counts) or any(s < 1 for s in stride):
        raise refusal(
            names,
            f"{{input1}} has shape {tuple(input1.shape)} and {{stride}} is {stride}; expected 4-D, "
            "positive strides, and a height and a width for each setting",
        )
    padded = [input1.shape[2 + a] + edges[2 * a] + edges[2 * a + 1] for a in range(2)]
    out = [(padded[a] - dilation[a] * (kernel_size[a] - 1) - 1) // stride[a] + 1 for a in range(2)]
    return input1.new_empty(input1.shape[0], *patch_size, *out)


def _correlation_backward(
    names: str,
    grad_out: Tensor,
    input1: Tensor,
    input2: Tensor,
    kernel_size: list[int],
    patch_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    dilation_patch: list[int],
    mean: bool,
    needs: dict[str, bool],
) -> dict[str, Tensor]:
    settings = kernel_size, patch_size, stride, padding, dilation, dilation_patch, mean
    wanted = needs["input1"], needs["input2"]
    grad1, grad2 = correlation_backward(names, grad_out, input1, input2, *settings, *wanted)
    return {"input1": grad1, "input2": grad2}


correlation = define("correlation", _fake_correlation, Derivatives(_correlation_backward))
correlation_backward = define(
    "correlation_backward",
    lambda input1, input2: like(input1, input2),
    NO_SECOND_DERIVATIVE,
    optional_results=True,
)


def _warp_backward(
    names: str, grad_out: Tensor, input: Tensor, flow: Tensor, nearest: bool, needs: dict[str, bool]
) -> dict[str, Tensor]:
    wanted = needs["input"], needs["flow"]
    grad_input, grad_flow = warp_backward(names, grad_out, input, flow, nearest, *wanted)
    return {"input": grad_input, "flow": grad_flow}


warp = define("warp", lambda input: input.new_empty(input.shape), Derivatives(_warp_backward))
warp_backward = define(
    "warp_backward",
    lambda input, flow: like(input, flow),
    NO_SECOND_DERIVATIVE,
    optional_results=True,
)


def _norm_backward(names: str, grad_out: Tensor, input: Tensor, out: Tensor) -> dict[str, Tensor]:
    return {"input": channel_norm_backward(names, grad_out, input, out)}


channel_norm = define(
    "channel_norm",
    lambda input: input.new_empty(size(input, 0), 1, *input.shape[2:]),
    Derivatives(_norm_backward),
)
channel_norm_backward = define(
    "channel_norm_backward", lambda input: input.new_empty(input.shape), NO_SECOND_DERIVATIVE
)
