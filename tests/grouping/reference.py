"""The family's operators in plain PyTorch, and random calls of each."""

import torch


def _rows(table, index):
    return torch.cat([table, table.new_zeros(1, *table.shape[1:])])[index.long()]


def grouping(features, index, points=None, centers=None):
    grouped = _rows(features, index)
    if points is None:
        return grouped
    offsets = _rows(points, index) - (points if centers is None else centers)[:, None]
    return torch.cat([offsets * (index >= 0)[..., None], grouped], -1)


def subtraction(centers, features, index):
    return centers[:, None] - _rows(features, index)


def interpolation(features, index, distances, power=1.0):
    weight = (distances.detach().double() + 1e-8) ** -power * (index >= 0)
    weight = (weight / weight.sum(1, keepdim=True)).nan_to_num().to(features.dtype)
    return (_rows(features, index) * weight[..., None]).sum(1)


def aggregation(features, position, weight, index):
    shared = weight[..., torch.arange(features.shape[1]) % weight.shape[2]]
    return ((_rows(features, index) + (0 if position is None else position)) * shared).sum(1)


def attention_relation(query, key, target, source, weight=None):
    return (query[target] * key[source] * (1 if weight is None else weight)).sum(-1)


def attention_fusion(weight, value, target, source, rows=None):
    out = value.new_zeros(len(value) if rows is None else rows, *value.shape[1:])
    return out.index_add(0, target, weight[..., None] * value[source])


def _values(*shape):
    return torch.randn(shape, dtype=torch.float64)


def example(case, *, n=7, m=5, k=3, c=6, w=2, index_dtype=torch.int64):
    """Return an operator's name and float64 arguments. `w` is also the number of heads."""
    index = torch.randint(-1, n, (m, k), dtype=index_dtype)
    edges = m * k if n else 0
    target = torch.randint(max(m, 1), (edges,), dtype=index_dtype)
    source = torch.randint(max(n, 1), (edges,), dtype=index_dtype)
    table, heads = _values(n, c), _values(n, w, c)
    return case.split()[0], {
        "grouping": lambda: [table, index],
        "grouping with points": lambda: [table, index, _values(n, 3), _values(m, 3)],
        "subtraction": lambda: [_values(m, c), table, index],
        "interpolation": lambda: [table, index, _values(m, k).abs()],
        "aggregation": lambda: [table, _values(m, k, c), _values(m, k, w), index],
        "aggregation without position": lambda: [table, None, _values(m, k, w), index],
        "attention_relation": lambda: [_values(m, w, c), heads, target, source, _values(c)],
        "attention_relation without weight": lambda: [_values(m, w, c), heads, target, source],
        "attention_fusion": lambda: [_values(edges, w), heads, target, source, m],
    }[case]()


CASES = [
    "grouping",
    "grouping with points",
    "subtraction",
    "interpolation",
    "aggregation",
    "aggregation without position",
    "attention_relation",
    "attention_relation without weight",
    "attention_fusion",
]


def is_float(value):
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def converted(args, change):
    return [change(arg) if is_float(arg) else arg for arg in args]


def leaves(name, args):
    """Return new arguments, and those of them that require grad."""
    args = converted(args, torch.Tensor.detach)
    candidates = args[:1] if name == "interpolation" else args
    return args, [arg.requires_grad_() for arg in candidates if is_float(arg)]


def result_and_gradients(function, name, args, layout=lambda seed: seed):
    args, inputs = leaves(name, args)
    result = function(*args)
    seed = (torch.arange(result.numel()) * 7 % 11 - 5).view(result.shape).to(result.dtype) / 4
    return result.detach(), *torch.autograd.grad(result, inputs, layout(seed))
