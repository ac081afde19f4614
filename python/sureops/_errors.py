class InputError(ValueError, RuntimeError):
    """An operator refused its input, and changed nothing.

    The message names the operator, the argument, the value, its position and the rule. It is both a
    ValueError and a RuntimeError, because the packages that sureops replaces raised either.

    Examples
    --------
    >>> from sureops import InputError
    >>> from sureops import scatter_sum
    >>> try:
    ...     scatter_sum([1.0, 2.0], [0, 5], dim_size=3)
    ... except InputError as error:
    ...     print(error)
    scatter_sum: index[1] is 5...
    """

    __module__ = "sureops"


class AllocationError(MemoryError, RuntimeError):
    """An operator could not get memory, for a result or for its own work, and changed nothing.

    It is both a MemoryError and a RuntimeError, because NumPy raises the first and PyTorch the
    second. On a GPU it is also a `torch.OutOfMemoryError`.

    Examples
    --------
    >>> from sureops import AllocationError
    >>> issubclass(AllocationError, MemoryError), issubclass(AllocationError, RuntimeError)
    (True, True)
    """

    __module__ = "sureops"


def allocation_error(
    names: str,
    message: str,
    cause: Exception | None,
    kind: type[AllocationError] = AllocationError,
) -> AllocationError:
    """Join the C library's `message`, which may be empty, and the allocator's own error.

    That error's words are kept, since tools that search for a batch size look for them.
    """
    message = message or f"{names.partition(' ')[0]}: could not allocate memory"
    error = kind(f"{message}: {cause}" if cause and str(cause) else message)
    error.__cause__ = cause
    return error


def refusal(names: str, message: str) -> InputError:
    """Word an error as the C library does.

    `names` is as for sure_set_caller(), such as "knn_graph y=x". An argument's name in braces in
    `message` appears as that caller knows it.
    """
    operator, *renamings = names.split()
    for renaming in renamings:
        ours, theirs = renaming.split("=")
        message = message.replace(f"{{{ours}}}", theirs)
    return InputError(f"{operator}: {message.replace('{', '').replace('}', '')}")
