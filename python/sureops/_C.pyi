from collections.abc import Callable
from typing import Any

VERSION: str
ISAS: list[str]
DTYPES: list[str]  # Indexed by sure_dtype; the first is "".
# Each operator's parameters as (name, kind). SURE_HOST_INPUT of src/bindings/table.h is the kind
# "host input", and so on.
OPERATORS: dict[str, list[tuple[str, str]]]
FAMILIES: dict[str, str]  # Of each operator: the name of its header.

def isa() -> str | None: ...
def default_threads() -> int: ...
def was_forked() -> bool | None:
    """Return whether the C library saw a fork since the last exec; None if it cannot say."""

def call_counts() -> dict[str, int]:
    """Return how often this process has called each operator."""

def why_unusable(gpu: int, /) -> str | None: ...
def set_checked(checked: bool, /) -> bool:
    """Say whether this thread's calls get values that were checked before; return the old answer.

    On a GPU such calls run as SURE_FAULTS_CHECKED, so they never wait for a check.
    """

def check_faults(input_error: type[Exception], gpu: int, stream: int, /) -> None: ...
def bind(
    input_error: type[Exception],
    allocation_error: Callable[[str, str, Exception | None], Exception | None],
    describe: Callable[[Any, bool], tuple[Any, ...] | str],
    allocators: tuple[Callable[..., Any] | None, ...],
    threads: Callable[[], int],
    tensor_type: type | None,
    dtypes: tuple[Any, ...],
    gomp_parallel: int,
    elsewhere: Callable[[str, tuple[Any, ...]], Any] | None,
    lend_gpu: Callable[[int, str], tuple[Any, ...] | None] = ...,
    /,
) -> dict[str, Callable[..., Any]]:
    """Return every operator of the C headers as a function over one array library.

    `sure_NAME(ctx, a, b)` becomes `NAME(names, /, a, b)`, with `names` as for sure_set_caller().
    NULL is None, which is also what an omitted argument is. An enum member is its last word in
    lower case. A result is allocated, unless it is given as False to skip it, or as an array to
    fill. The results are returned: one by itself, several as a tuple.

    `describe(value, is_written)` returns (owner, address, dtype, shape, strides in elements,
    write_back), or what is wrong with the value. Unless it is None, `write_back()` is called after
    a success. Plain CPU instances of `tensor_type` are read without `describe`, through `dtypes`.
    `allocators[dtype](*shape)` makes a result. `threads()` gives the thread count, or 0 for the
    default. The work runs on `gomp_parallel` unless that address is 0 or the count is negated.

    `allocation_error(names, message, cause)` gives the error for a lack of memory. `cause` is what
    one of the host's functions raised, if any did. Returning None lets that through.

    For CUDA tensors, `lend_gpu(index, family)` returns (allocators, multiply, stream,
    deterministic, deferred), or None. `multiply(dtype, out, a, b, accumulate)` is as for
    sure_set_multiplier(), with each tensor as (address, shape, strides). A call that has no kernels
    for its tensors' device goes to `elsewhere(NAME, (names, a, b))`.
    """
