class InputError(ValueError, RuntimeError):
    """An operator refused its input, and changed nothing.

    It has both bases because the packages that sureops replaces raised either.
    """

    __module__ = "sureops"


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
