"""The family's rules, one slot at a time, in differentiable PyTorch."""

import itertools

import torch


def broadcast(index, src, dim):
    if index.dim() == 1:
        index = index.reshape([1] * dim + [-1])
    return index.reshape(list(index.shape) + [1] * (src.dim() - index.dim())).expand(src.shape)


def reduce_slot(x, reduce, old):
    """Return the value of a slot with elements `x`, and the winner's rank among them or None."""
    if reduce in ("min", "max"):
        if len(x):
            rank = int(x.argmin() if reduce == "min" else x.argmax())
            if old is None or (x[rank] < old if reduce == "min" else x[rank] > old):
                return x[rank], rank
        return (x.sum() * 0 if old is None else old), None
    if reduce == "mul":
        return x.prod() * (1 if old is None else old), None
    if reduce == "logsumexp":
        terms = x if old is None else torch.cat([x, old[None]])
        return (terms.logsumexp(0) if len(terms) else x.sum()), None
    base = 0 if old is None else old
    if reduce == "std":
        squares = (x - x.mean()).square().sum() if len(x) else x.sum()
        return ((squares + base) / (max(len(x) - 1, 1) + 1e-6)).sqrt(), None
    total = x.sum() + base
    if reduce == "sum":
        return total, None
    rounding = None if x.is_floating_point() else "floor"
    return total.div(max(len(x), 1), rounding_mode=rounding), None


def scatter(src, index, dim, slots, reduce, old=None):
    """Return (values, arg) in float64 or int64."""
    wide = torch.float64 if src.is_floating_point() else torch.int64
    index = broadcast(index, src, dim).movedim(dim, -1)
    src = src.to(wide).movedim(dim, -1)
    old = None if old is None else old.to(wide).movedim(dim, -1)
    values = src.new_zeros(*src.shape[:-1], slots)
    arg = torch.full(values.shape, src.shape[-1])
    for lane in itertools.product(*map(range, src.shape[:-1])):
        for slot in range(slots):
            positions = (index[lane] == slot).nonzero()[:, 0]
            before = None if old is None else old[lane][slot]
            values[lane][slot], rank = reduce_slot(src[lane][positions], reduce, before)
            if rank is not None:
                arg[lane][slot] = positions[rank]
    return values.movedim(-1, dim), arg.movedim(-1, dim)


def log_softmax(src, index, dim, slots):
    totals, _ = scatter(src, index, dim, slots, "logsumexp")
    return src.double() - totals.gather(dim, broadcast(index, src, dim).long())
