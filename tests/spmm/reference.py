"""The products, with a tensor of entries by channels."""

import torch


def random_pattern(lengths, columns, seed=0):
    """CSR with rows of these lengths."""
    generator = torch.Generator().manual_seed(seed)
    rowptr = torch.tensor([0, *lengths]).cumsum(0)
    return rowptr, torch.randint(columns, (int(rowptr[-1]),), generator=generator)


def rows_of(rowptr):
    return torch.repeat_interleave(rowptr.diff())


def spmm(rowptr, col, value, mat, reduce):
    """Return the result and, for a minimum or maximum, the winners."""
    axis = -3 if value is not None and value.dim() == 2 else -2
    terms = mat.index_select(axis, col)
    terms = (terms if value is None else terms * value[..., None]).movedim(axis, 0)
    outs, args = [], []
    for first, last in zip(rowptr[:-1].tolist(), rowptr[1:].tolist(), strict=True):
        part = terms[first:last]
        out, arg = part.sum(0).to(part.dtype), torch.full(part.shape[1:], len(col))
        if first < last and reduce == "mean":
            out = out.div(last - first, rounding_mode=None if out.is_floating_point() else "trunc")
        elif first < last and reduce != "sum":
            arg = first + (part.argmin(0) if reduce == "min" else part.argmax(0))
            out = terms.gather(0, arg[None])[0]
        outs.append(out)
        args.append(arg)
    return torch.stack(outs).movedim(0, axis), torch.stack(args).movedim(0, axis)


def sddmm(rowptr, col, a, b):
    return (a[rows_of(rowptr)] * b[col]).sum(-1)


def to_dense(rowptr, col, value, columns):
    dense = value.new_zeros(len(rowptr) - 1, columns)
    return dense.index_put((rows_of(rowptr), col), value, accumulate=True)
