"""Turns a C kernel into a PyTorch operator: registered, traceable and differentiable."""

import sys
from collections.abc import Callable, Collection, Iterable
from typing import Any

import torch
from torch import Tensor
from torch._C import _are_functorch_transforms_active, _is_tracing, _len_torch_dispatch_stack
from torch.autograd import forward_ad
from torch.compiler import is_compiling
from torch.nn import Parameter

from sureops.torch._devices import common_device

LIBRARY = torch.library.Library("sureops", "FRAGMENT")
# Not CompositeExplicitAutograd: torch.compile would hand that kernel fake tensors.
_DEVICE_KEYS = ("CPU", "CUDA", "MPS", "XPU")

Kernel = Callable[..., Any]


class Gradient:
    """An operator's derivatives. The methods are those of torch.autograd.Function."""

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """Keep what the derivatives need; tensors go through keep()."""

    @staticmethod
    def backward(ctx: Any, /, *grads: Any) -> tuple[Tensor | None, ...]:
        """Return a gradient for each input. Trailing Nones may be left out."""
        raise RuntimeError(f"{ctx.operator_name} has no second derivative")

    @staticmethod
    def jvp(ctx: Any, /, *tangents: Any) -> Any:
        raise NotImplementedError(f"{ctx.operator_name} has no forward-mode derivative")


# For the operator that computes a backward pass: differentiating it again is an error.
NO_SECOND_DERIVATIVE = Gradient


def keep(ctx: Any, *tensors: Tensor | None) -> None:
    """Save tensors as `ctx.saved_tensors`, for both modes of differentiation."""
    ctx.save_for_backward(*tensors)
    ctx.save_for_forward(*tensors)


def needs_grad(*values: Any) -> bool:
    """Return whether a call on these values would be recorded for a backward pass."""
    if torch.is_grad_enabled():
        for value in values:
            if value is not None and getattr(value, "requires_grad", False):
                return True
    return False


def is_eager(values: Iterable[Any]) -> bool:
    """Return whether nothing watches the dispatcher, so that a kernel may be called directly."""
    if is_compiling() or _len_torch_dispatch_stack() or _is_tracing():
        return False
    for value in values:
        kind = type(value)
        if kind is Tensor or kind is Parameter:
            if value.is_meta:
                return False
        elif value is not None and isinstance(value, Tensor):
            return False
    return not _are_functorch_transforms_active()


def in_forward_mode() -> bool:
    return bool(forward_ad._current_level >= 0)


def _function(name: str, forward: Kernel, gradient: Any, *, for_functorch: bool = False) -> Kernel:
    """Return `apply` of an autograd.Function. The form that functorch needs is the slower one."""

    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.operator_name, ctx.input_count = inputs[0].partition(" ")[0], len(inputs)
        gradient.setup_context(ctx, inputs, output)

    def forward_and_setup(ctx: Any, *inputs: Any) -> Any:
        output = forward(*inputs)
        setup_context(ctx, inputs, output)
        return output

    def backward(ctx: Any, *grads: Any) -> tuple[Tensor | None, ...]:
        results = gradient.backward(ctx, *grads)
        return (*results, *[None] * (ctx.input_count - len(results)))

    methods = {"forward": forward_and_setup, "backward": backward, "jvp": gradient.jvp}
    if for_functorch:
        methods |= {"forward": forward, "setup_context": setup_context}
    members = {key: staticmethod(method) for key, method in methods.items()}
    function: Any = type(
        name.title().replace("_", ""),
        (torch.autograd.Function,),
        {**members, "generate_vmap_rule": for_functorch},
    )
    apply: Kernel = function.apply
    return apply


def _untraced(function: Kernel) -> Kernel:
    """Keep Dynamo out of a kernel that runs after a graph break, without importing it ourselves."""
    hidden: Kernel = torch._disable_dynamo(lambda *args: function(*args))  # type: ignore[attr-defined]
    return lambda *args: (hidden if "torch._dynamo" in sys.modules else function)(*args)


def _register(schema: str, kernel: Kernel, fake: Kernel, anywhere: Collection[str]) -> Any:
    name = LIBRARY.define(schema)
    op = getattr(torch.ops.sureops, name).default
    parameters = [argument.name for argument in op._schema.arguments]

    def checked_fake(*args: Any) -> Any:
        named = zip(parameters, args, strict=True)
        common_device(args[0], [pair for pair in named if pair[0] not in anywhere])
        return fake(*args)

    for key in _DEVICE_KEYS:
        LIBRARY.impl(name, _untraced(kernel), key)
    torch.library.register_fake(op, checked_fake, lib=LIBRARY)
    return op


def define(
    schema: str,
    kernel: Kernel,
    fake: Kernel,
    gradient: type | None = None,
    *,
    anywhere: Collection[str] = (),
    batch: Callable[..., tuple[Any, ...]] | None = None,
) -> Kernel:
    """Register `sureops::SCHEMA`, and return a function that calls it by position.

    The schema starts with `str names` (see sure_set_caller) and has no defaults. `kernel` returns
    new tensors, and `fake` empty ones like them. `gradient` is a subclass of Gradient; without it
    the results never require grad. The tensors named in `anywhere` may be on any device.

    `batch(size, axes, *args)` rewrites the arguments of a torch.vmap for one call whose results
    have the batch first. Without it, PyTorch loops.

    The function skips the dispatcher when nothing would notice, which halves a small call's time.
    """
    op = _register(schema, kernel, fake, anywhere)
    name = op._schema.name.partition("::")[2]
    kinds = [str(argument.type) for argument in op._schema.arguments]
    lists = [i for i, kind in enumerate(kinds) if kind == "List[Tensor]"]
    positions = [i for i, kind in enumerate(kinds) if "Tensor" in kind and i not in lists]

    if batch and hasattr(torch.library, "register_vmap"):

        def batched(info: Any, axes: tuple[int | None, ...], *args: Any) -> tuple[Any, int]:
            return op(*batch(info.batch_size, axes, *args)), 0

        torch.library.register_vmap(op, batched, lib=LIBRARY)
    if gradient is None:
        LIBRARY.impl(name, torch.library.fallthrough_kernel, "Autograd")
        recorded, transformed = kernel, op
    else:

        def below_autograd(*args: Any) -> Any:
            with torch._C._AutoDispatchBelowAutograd():
                return op(*args)

        LIBRARY.impl(name, _untraced(_function(name, below_autograd, gradient)), "Autograd")
        recorded = _function(name, kernel, gradient)
        transformed = _function(name, below_autograd, gradient, for_functorch=True)

    def call(*args: Any) -> Any:
        tensors = [args[i] for i in positions]
        for i in lists:
            tensors += args[i]
        if is_eager(tensors):
            return recorded(*args) if needs_grad(*tensors) or in_forward_mode() else kernel(*args)
        if not is_compiling() and _are_functorch_transforms_active():
            return transformed(*args)
        return op(*args)

    return call


def dynamic_size() -> Any:
    """For a fake kernel: a size that depends on the data."""
    return torch.library.get_ctx().new_dynamic_size()
