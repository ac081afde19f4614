"""sureops against the real torch_scatter. That checks no index, so every index here is in range."""

import functools

import torch
import torch_scatter

import sureops.torch as ops
from tests.peers.trials import FLOATS, HALVES, INTEGERS, Comparison, Difference, Suite

NAMES = [name for name in torch_scatter.__all__ if callable(getattr(torch_scatter, name, None))]
DTYPES = (*FLOATS, *INTEGERS, torch.bool, torch.complex64, *FLOATS[2:] * 4)


def values(draw, shape, dtype):
    """Small whole numbers, so that there are ties and zeros, and sums are exact."""
    whole = draw.whole(shape, 0 if dtype in (torch.uint8, torch.bool) else -3, 3).to(dtype)
    if draw.chance(0.15) and dtype in INTEGERS:
        limit = draw.choice([torch.iinfo(dtype).min, torch.iinfo(dtype).max])
        whole = whole.masked_fill(whole == 1, limit)
    return draw.layout(draw.spoiled(whole) if draw.chance(0.15) else whole)


def some_shape(draw):
    shape = [draw.size(3) for _ in range(draw.randint(1, 3))]
    axis = draw.randrange(len(shape))
    shape[axis] = draw.size(6)
    return shape, axis


def resized(shape, axis, size):
    return [*shape[:axis], size, *shape[axis + 1 :]]


def thinned(draw, shape):
    return [1 if draw.chance(0.2) else size for size in shape]


def as_index(draw, index):
    if index.shape == (0,) and draw.chance(0.3):
        return torch.tensor([])
    return draw.layout(index.int() if draw.chance(0.03) else index)


def destination(draw, name, src, axis, slots):
    named = {}
    if draw.chance(0.3) and "softmax" not in name:
        named["out"] = values(draw, resized(src.shape, axis, slots), src.dtype)
    if draw.chance(0.4) and "csr" not in name:
        named["dim_size"] = draw.integer(slots)
    if name in ("scatter", "segment_coo", "segment_csr"):
        named["reduce"] = draw.choice(["sum", "add", "mean", "min", "max", "mul"])
    return named


def scatter_arguments(name, draw):
    shape, axis = some_shape(draw)
    src, slots = values(draw, shape, draw.choice(DTYPES)), draw.randint(1, 4)
    index_shape = draw.choice(
        [[shape[axis]]] * 3 + [shape] * 2 + [thinned(draw, shape), shape[: axis + 1], [1], []]
    )
    if len(index_shape) == 1:
        index_shape = [draw.choice([shape[axis]] * 9 + [1])]
    index = as_index(draw, draw.whole(index_shape, 0, slots - 1))
    named = {"src": src, "index": index, **destination(draw, name, src, axis, slots)}
    if axis < len(shape) - 1 or draw.chance(0.5):
        named["dim"] = draw.integer(axis - draw.choice([0, len(shape)]))
    if name == "scatter_std":
        named["unbiased"] = draw.flag()
    if name in ("scatter_logsumexp", "scatter_log_softmax") and draw.chance(0.3):
        named["eps"] = draw.choice([0, 1e-6, 0.5])
    if name == "scatter_log_softmax" and draw.chance(0.2):  # As attention masks do.
        named["src"] = draw.spoiled(src, ("-inf",))
    return named


def coo_arguments(name, draw):
    shape, axis = some_shape(draw)
    slots, dtype = draw.randint(1, 4), draw.choice(DTYPES)
    # The old gather divides by the length of the index, and serves the backward passes too.
    if name == "gather_coo":
        shape[axis] = max(shape[axis], 1)
    elif shape[axis] == 0:
        dtype = draw.choice(INTEGERS)
    index = draw.whole([*thinned(draw, shape[:axis]), shape[axis]], 0, slots - 1).sort().values
    if name == "gather_coo":
        src = values(draw, resized(shape, axis, slots), dtype)
        out = values(draw, shape, dtype) if draw.chance(0.3) else None
        index = index.expand(*shape[: axis + 1])
        return {"src": src, "index": as_index(draw, index), "out": out}
    src = values(draw, shape, dtype)
    return {"src": src, "index": as_index(draw, index), **destination(draw, name, src, axis, slots)}


def csr_arguments(name, draw):
    shape, axis = some_shape(draw)
    # Without a slot, the old code divides by zero unless there is no data either.
    slots, dtype = (
        draw.randint(0 if 0 in shape and name != "gather_csr" else 1, 4),
        draw.choice(DTYPES),
    )
    indptr = draw.whole([*thinned(draw, shape[:axis]), slots + 1], 0, shape[axis]).sort().values
    if draw.chance(0.8):
        indptr[..., 0] = 0
    # The old code sizes all rows by the last one.
    whole = draw.chance(0.8) or name == "gather_csr" or indptr.numel() == 0
    indptr[..., -1] = shape[axis] if whole else int(indptr.max())
    if name == "gather_csr":
        src = values(draw, resized(shape, axis, slots), dtype)
        out = values(draw, shape, dtype) if draw.chance(0.3) else None
        return {"src": src, "indptr": as_index(draw, indptr), "out": out}
    src = values(draw, shape, dtype)
    named = {"src": src, "indptr": as_index(draw, indptr)}
    return named | destination(draw, name, src, axis, slots)


def comparison(name):
    form = {"coo": coo_arguments, "csr": csr_arguments}.get(name[-3:], scatter_arguments)
    old, new = getattr(torch_scatter, name), getattr(ops, name)
    return Comparison(name, old, new, functools.partial(form, name), ("src",))


def does(call, *words):
    """Whether the function's name or its `reduce` has one of these words."""
    return bool({*call.name.split("_"), call.reduce} & set(words))


def axis_of(call):
    if does(call, "coo", "csr"):
        return (call.indptr if call.index is None else call.index).dim() - 1
    return int(call.get("dim", -1)) % call.src.dim()


def not_finite(call):
    return any(t is not None and not t.isfinite().all() for t in (call.src, call.out))


def repeats_along_axis(call):
    along = 0 if call.index.dim() == 1 else axis_of(call)
    listed = call.index.shape[along] if along < call.index.dim() else 1
    return listed != call.src.shape[axis_of(call)]


def at_integer_limit(values):
    if values is None or values.dtype not in INTEGERS:
        return False
    limits = torch.iinfo(values.dtype)
    return bool(((values == limits.min) | (values == limits.max)).any())


def leaves_positions_out(call):
    length = call.indptr.max() if does(call, "gather") else call.src.shape[axis_of(call)]
    return bool(
        length == 0 or (call.indptr[..., 0] != 0).any() or (call.indptr[..., -1] != length).any()
    )


def has_no_spread(call):
    named = {name: value for name, value in call.items() if name != "name"}
    named["out"] = None if call.out is None else call.out.clone()
    return bool((torch_scatter.scatter_std(**named) == 0).any())


ALL = "result arg out gradient"
DIFFERENCES = [
    Difference(
        "Mean with an index broadcast along the axis",
        "The old count is that of the index before it is broadcast.",
        ALL,
        lambda c: does(c, "scatter") and does(c, "mean", "std") and repeats_along_axis(c),
    ),
    Difference(
        "An integer at its dtype's limit",
        "The old code takes the limit to mean that a slot is empty.",
        ALL,
        lambda c: does(c, "min", "max") and at_integer_limit(c.src),
    ),
    Difference(
        "Mean or std of integers whose sum overflows",
        "The old code adds in the dtype of `src`, although the mean itself would fit.",
        "result out",
        lambda c: does(c, "mean", "std") and any(map(at_integer_limit, (c.src, c.out))),
    ),
    Difference(
        "A segment without a winner",
        "The old arg is left over from the segment before, and sends the gradient there.",
        "arg gradient",
        lambda c: (
            does(c, "segment") and does(c, "min", "max") and (not_finite(c) or c.out is not None)
        ),
    ),
    Difference(
        "COO with `out`",
        "The old code reads slot 0 for the first run, whichever slot that run belongs to.",
        ALL,
        lambda c: (
            does(c, "segment")
            and does(c, "coo")
            and c.out is not None
            and bool(c.index[..., :1].any())
        ),
    ),
    Difference(
        "CSR positions in no slot",
        "The old code leaves them uninitialised.",
        "result gradient",
        lambda c: does(c, "csr") and c.indptr.numel() > 0 and leaves_positions_out(c),
    ),
    Difference(
        "Gradient of mul at a zero factor",
        "The old gradient divides the product by the factor.",
        "gradient",
        lambda c: does(c, "mul") and (not_finite(c) or bool((c.src == 0).any())),
    ),
    Difference(
        "of std at 0",
        "The square root has no derivative there, and one NaN would spread to a whole model.",
        "gradient",
        lambda c: does(c, "std") and has_no_spread(c),
    ),
    Difference(
        "logsumexp of only -inf; with NaN; unused slots of `out`",
        "The old code replaces whatever is not finite, which hides mistakes.",
        ALL,
        lambda c: does(c, "logsumexp") and (not_finite(c) or c.out is not None),
    ),
    Difference(
        "`out` after `scatter_std`",
        "The old code leaves an intermediate value there.",
        "out",
        lambda c: does(c, "std"),
    ),
    Difference(
        "`src` with no channels",
        "The number of slots should not depend on the number of channels.",
        "result arg",
        lambda c: c.src.numel() == 0 and c.out is None and c.dim_size is None,
    ),
    Difference(
        "A 16-bit CSR min or max without a winner",
        "The old code rounds float32's greatest value, so the result depends on the dtype.",
        "result out",
        lambda c: (
            does(c, "csr") and does(c, "min", "max") and c.src.dtype in HALVES and not_finite(c)
        ),
    ),
    Difference(
        "CSR with `out` and an empty `src`",
        "The old code returns early, although it zeroes empty slots in every other call.",
        "result out",
        lambda c: does(c, "csr") and c.out is not None and c.src.numel() == 0,
    ),
    Difference(
        "An empty `src` of a dtype",
        "The old code returns before it looks, and fails for the first batch that has data.",
        "refusal",
        lambda c: c.src.numel() == 0 and c.src.dtype in (torch.bool, torch.complex64),
    ),
    Difference(
        "The gradient when `out` is a view",
        "The old operators lose it.",
        "gradient",
        lambda c: c.out is not None and c.out._is_view(),
    ),
    Difference(
        "float16 log-softmax of only -inf",
        "The old code rounds eps to 0, so the result depends on the dtype.",
        "result gradient",
        lambda c: does(c, "log") and c.src.dtype == torch.float16 and bool(c.src.isneginf().any()),
    ),
]


class TestTorchScatter(Suite):
    comparisons = tuple(comparison(name) for name in NAMES)
    differences = DIFFERENCES
    trials = 500
