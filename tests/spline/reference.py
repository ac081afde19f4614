"""B-spline convolution from its definition, in PyTorch."""

import itertools
import math

import torch


def cardinal(t, degree):
    """The B-spline on the knots 0, 1, ..., degree + 1, by the recursion of Cox and de Boor."""
    if degree == 0:
        return ((t >= 0) & (t < 1)).to(t.dtype)
    rising, falling = t * cardinal(t, degree - 1), (degree + 1 - t) * cardinal(t - 1, degree - 1)
    return (rising + falling) / degree


def spline_basis(pseudo, kernel_size, is_open_spline, degree):
    position = pseudo * (kernel_size - degree * is_open_spline.long())
    cell = position.detach().floor()
    strides = torch.tensor([math.prod(kernel_size[:d].tolist()) for d in range(len(kernel_size))])
    corners = itertools.product(range(degree + 1), repeat=pseudo.shape[1])
    steps = torch.tensor([corner[::-1] for corner in corners])
    basis = cardinal((position - cell)[:, None] + degree - steps, degree).prod(2)
    return basis, ((cell.long()[:, None] + steps) % kernel_size * strides).sum(2)


def spline_weighting(x, weight, basis, weight_index):
    blends = basis.new_zeros(len(x), len(weight)).scatter_add(1, weight_index, basis)
    return (blends[:, :, None] * x[:, None]).flatten(1) @ weight.flatten(0, 1)


def spline_conv(x, edge_index, pseudo, weight, *spline, norm, root_weight=None, bias=None):
    row, col = edge_index
    messages = spline_weighting(x[col], weight, *spline_basis(pseudo, *spline))
    out = x.new_zeros(len(x), weight.shape[2]).index_add(0, row, messages)
    if norm:
        out = out / row.bincount(minlength=len(x)).clamp(min=1)[:, None]
    if root_weight is not None:
        out = out + x @ root_weight
    return out if bias is None else out + bias
