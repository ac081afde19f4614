from collections.abc import Callable
from typing import Any

VERSION: str
ISAS: list[str]
DTYPES: list[str]  # Indexed by sure_dtype; the first is "".
# Each operator's parameters as (name, kind). SURE_HOST_INPUT of src/bindings/table.h is the kind
# "host input", and so on.
OPERATORS: dict[str, list[tuple[str, str]]]

def isa() -> str | None: ...
def call_counts() -> dict[str, int]:
    """Return how often this process has called each operator."""

def why_unusable(gpu: int, /) -> str | None: ...
def check_faults(input_error: type[Exception], gpu: int, stream: int, /) -> None: ...
def bind(
    input_error: type[Exception],
    describe: Callable[[Any, bool], tuple[Any, int, int, tuple[int, ...], tuple[int, ...]] | str],
    allocators: tuple[Callable[..., Any] | None, ...],
    threads: Callable[[], int],
    tensor_type: type | None,
    dtypes: tuple[Any, ...],
    gomp_parallel: int,
    elsewhere: Callable[[str, tuple[Any, ...]], Any] | None,
    lend_gpu: Callable[[int], tuple[Any, ...] | None] = ...,
    /,
) -> dict[str, Callable[..., Any]]:
    """Return every operator of the C headers as a function over one array library.

    `sure_NAME(ctx, a, b)` becomes `NAME(names, /, a, b)`, with `names` as for sure_set_caller().
    NULL is None, which is also what an omitted argument is. An enum member is its last word in
    lower case. A result is allocated, unless it is given as False to skip it, or as an array to
    fill. The results are returned: one by itself, several as a tuple.

    `describe(value, is_written)` returns (owner, address, dtype, shape, strides in elements), or
    what is wrong with the value. Plain CPU instances of `tensor_type` are read without it, through
    `dtypes`. `allocators[dtype](*shape)` makes a result. `threads()` gives the thread count, or 0
    for all cores. The work runs on `gomp_parallel` unless that address is 0 or the count is
    negated.

    For CUDA tensors, `lend_gpu(index)` returns (allocators, multiply, stream, deterministic,
    deferred), or None. `multiply(dtype, out, a, b, accumulate)` is as for sure_set_multiplier(),
    with each tensor as (address, shape, strides). A call that has no kernels for its tensors'
    device goes to `elsewhere(NAME, (names, a, b))`.
    """
