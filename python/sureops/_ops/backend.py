"""What a function needs of its array library: here PyTorch. `_numpy/backend.py` is NumPy's."""

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard, TypeVar

import torch
from torch import Tensor

from sureops._errors import refusal
from sureops._masks import MASKED, has_masked_entries
from sureops._torch.cuda import faults_are_deferred
from sureops._torch.exporters import is_exporting_onnx
from sureops._torch.kernels import kernels as kernels
from sureops._torch.modes import is_eager as is_eager
from sureops._torch.modes import is_watched
from sureops._torch.public import public as public

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    # `Any` is for lists and whatever else NumPy can read. mypy takes the last that fits.
    Array = TypeVar("Array", Any, NDArray[Any], Tensor)
    NewArray: TypeAlias = Any  # The result of a function that takes no array.
    Seed: TypeAlias = int | np.random.Generator | torch.Generator | None
else:
    Array = NewArray = Tensor
    Seed = int | torch.Generator | None

_CPU = torch.device("cpu")
_INDICES = (torch.int32, torch.int64)


def is_tensor(value: Any) -> TypeGuard[Tensor]:
    """Return whether this is a tensor that PyTorch may be tracking."""
    return isinstance(value, Tensor)


def detached(value: Any) -> Any:
    """Return the same values, without a gradient."""
    return value.detach() if isinstance(value, Tensor) else value


def is_captured(value: Any) -> bool:
    """Return whether the work on this tensor is being recorded into a CUDA graph."""
    return (
        isinstance(value, Tensor)
        and value.is_cuda
        and not torch.compiler.is_compiling()
        and torch.cuda.is_initialized()
        and torch.cuda.is_current_stream_capturing()
    )


def must_stay_on_gpu(first: Any, second: Any) -> bool:
    """Return whether these are like index vectors on a GPU, which the call must not wait for."""
    # None is usual, and isinstance() is slow to rule out a tensor.
    if first is None or not is_tensor(first) or first.is_cpu or not is_tensor(second):
        return False
    return (
        (faults_are_deferred() or is_captured(first))
        and not second.is_cpu
        and first.shape == second.shape
        and first.dtype in _INDICES
        and second.dtype in _INDICES
    )


def for_derivatives(**arguments: Any) -> dict[str, Any]:
    """Return the arguments that an operator takes beyond those of its C kernel."""
    return arguments


def shape_of(value: Any) -> Sequence[int]:
    """Return a shape, or () for what a kernel is going to refuse."""
    return value.shape if isinstance(value, Tensor) else ()


def from_list(names: str, name: str, value: Any) -> Any:
    """Let a list of integers stand for an array on the CPU."""
    if not isinstance(value, (list, tuple)):
        return value
    try:
        if any(type(item) is not int for item in value) and has_masked_entries(value):
            raise ValueError(f"it {MASKED}")
        return torch.tensor(value, device=_CPU)
    except (TypeError, ValueError, RuntimeError, OverflowError) as error:
        raise refusal(names, f"{{{name}}} cannot be read as a list of integers: {error}") from None


def _moved_beside(drawn: Tensor, beside: Any) -> Tensor:
    return drawn.to(beside.device) if isinstance(beside, Tensor) and not beside.is_cpu else drawn


class Random:
    """Random numbers. Most are drawn on the CPU, so that a seed means the same on every device."""

    def __init__(self, names: str, rng: Any) -> None:
        # Naming a generator, even None, picks an overload that compilers know less well.
        self.options: dict[str, Any] = {"device": _CPU}
        if rng is None:
            return
        if isinstance(rng, torch.Generator) and rng.device == _CPU:
            self.options["generator"] = rng
        elif hasattr(rng, "__index__") and 0 <= operator.index(rng) < 1 << 64:
            self.options["generator"] = torch.Generator().manual_seed(operator.index(rng))
        else:
            raise refusal(
                names, f"{{rng}} is {rng!r}; expected a seed of at least 0, a CPU Generator or None"
            )

    def uniform(self, *shape: int, dtype: torch.dtype = torch.float64) -> Any:
        """Return numbers in [0, 1), on the CPU."""
        return torch.rand(*shape, dtype=dtype, **self.options)

    def uniform_beside(self, count: int, beside: Any) -> Any:
        """The same on the device of `beside`. A CUDA graph draws there, and so anew each time."""
        if is_captured(beside) and "generator" not in self.options:
            return torch.rand(count, dtype=torch.float64, device=beside.device)
        return _moved_beside(self.uniform(count), beside)

    def uniform_like(self, like: Tensor) -> Tensor:
        """The same for a shape that depends on the data. Arrays have no need of it."""
        if "generator" in self.options:
            return torch.empty_like(like).uniform_(generator=self.options["generator"])
        return torch.rand_like(like)

    def may_draw_on(self, beside: Any) -> bool:
        """Return whether this tensor's GPU may draw the numbers. Not if `rng` was given."""
        if not isinstance(beside, Tensor) or beside.is_cpu:  # Reading `device` is slow.
            return False
        return beside.device.type == "cuda" and "generator" not in self.options

    def permutation(self, length: int, beside: Any, *, anywhere: bool = False) -> Any:
        """With `anywhere`, a GPU may draw it."""
        if is_watched() and is_exporting_onnx():  # Neither exporter knows randperm.
            return _moved_beside(self.uniform(length).argsort(), beside)
        if anywhere and self.may_draw_on(beside):
            return torch.randperm(length, device=beside.device)
        return _moved_beside(torch.randperm(length, **self.options), beside)

    def seed(self) -> Any:
        """Return a seed for a kernel that has random streams of its own."""
        return torch.randint(1 << 62, (), **self.options)
