"""include/sureops/spline.h as PyTorch operators."""

import torch
from torch import Tensor

from sureops._torch.autograd import NO_SECOND_DERIVATIVE, Derivatives
from sureops._torch.fakes import like, size
from sureops._torch.operator import define

Gradients = dict[str, Tensor]


def _fake_basis(pseudo: Tensor, degree: int) -> tuple[Tensor, Tensor]:
    shape = size(pseudo, 0), (degree + 1) ** int(size(pseudo, 1))
    return pseudo.new_empty(shape), pseudo.new_empty(shape, dtype=torch.long)


def _basis_backward(
    names: str,
    grad_basis: Tensor,
    pseudo: Tensor,
    kernel_size: Tensor,
    is_open_spline: Tensor,
    degree: int,
) -> Gradients:
    spline = kernel_size, is_open_spline, degree
    return {"pseudo": spline_basis_backward(names, grad_basis, pseudo, *spline)}


spline_basis = define("spline_basis", _fake_basis, Derivatives(_basis_backward))
spline_basis_backward = define(
    "spline_basis_backward", lambda pseudo: pseudo.new_empty(pseudo.shape), NO_SECOND_DERIVATIVE
)


def _fake_features(x: Tensor, weight: Tensor) -> Tensor:
    return x.new_empty(size(x, 0), size(weight, 2))


def _weighting_backward(
    names: str,
    grad_out: Tensor,
    x: Tensor,
    weight: Tensor,
    basis: Tensor,
    weight_index: Tensor,
    needs: dict[str, bool],
) -> Gradients:
    inputs = "x", "weight", "basis"
    wanted = [needs[name] for name in inputs]
    grads = spline_weighting_backward(names, grad_out, x, weight, basis, weight_index, *wanted)
    return dict(zip(inputs, grads, strict=True))


spline_weighting = define("spline_weighting", _fake_features, Derivatives(_weighting_backward))
spline_weighting_backward = define(
    "spline_weighting_backward",
    lambda x, weight, basis: like(x, weight, basis),
    NO_SECOND_DERIVATIVE,
    optional_results=True,
)


def _conv_backward(
    names: str,
    grad_out: Tensor,
    x: Tensor,
    edge_index: Tensor,
    pseudo: Tensor,
    weight: Tensor,
    kernel_size: Tensor,
    is_open_spline: Tensor,
    degree: int,
    norm: bool,
    root_weight: Tensor | None,
    bias: Tensor | None,
    needs: dict[str, bool],
) -> Gradients:
    inputs = "x", "pseudo", "weight", "root_weight", "bias"
    given = x, edge_index, pseudo, weight, kernel_size, is_open_spline, degree, norm, root_weight
    grads = spline_conv_backward(names, grad_out, *given, bias, *[needs[name] for name in inputs])
    return dict(zip(inputs, grads, strict=True))


spline_conv = define("spline_conv", _fake_features, Derivatives(_conv_backward))
spline_conv_backward = define(
    "spline_conv_backward",
    lambda x, pseudo, weight, root_weight, bias: like(x, pseudo, weight, root_weight, bias),
    NO_SECOND_DERIVATIVE,
    optional_results=True,
)
