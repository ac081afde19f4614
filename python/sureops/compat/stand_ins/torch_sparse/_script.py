"""What makes this package's classes and functions callable from TorchScript."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

# Scripted methods call its operators by name.
import sureops.torch  # noqa: F401

if TYPE_CHECKING:
    from typing import overload as overload
else:
    from sureops._torch.private import script_overload as overload  # noqa: F401


@contextlib.contextmanager
def without_deprecation() -> Iterator[None]:
    """A program that imports this package need not use TorchScript itself."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "`?torch.jit.script")
        yield
