"""Turns a C kernel into a PyTorch operator: registered, traceable and differentiable."""

import functools
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from sureops._torch import exporters, private
from sureops._torch.autograd import Derivatives, Rule, recording
from sureops._torch.devices import common_device
from sureops._torch.kernels import kernels
from sureops._torch.routes import Operator, Routes, entry_point
from sureops._torch.schema import Schema, by_name, from_annotations, from_header

LIBRARY = torch.library.Library("sureops", "FRAGMENT")
# Not CompositeExplicitAutograd: torch.compile would hand that kernel fake tensors.
_DEVICE_KEYS = ("CPU", "CUDA", "MPS", "XPU")
# PyTorch has this tag from 2.8 on.
_NOT_FOR_GRAPHS = (torch.Tag.cudagraph_unsafe,) if hasattr(torch.Tag, "cudagraph_unsafe") else ()


def define(
    name: str,
    fake: Rule,
    derivatives: Derivatives | None = None,
    *,
    optional_results: bool = False,
    for_derivatives: Mapping[str, type] | None = None,
    batch: Rule | None = None,
    overload: str = "",
    capturable: bool = True,
) -> Operator:
    """Register the C function `sure_NAME` as `sureops::_NAME`, with the header's parameters.

    The function returned is called as the kernel is (see _C.pyi), but cannot fill given tensors.

    `fake` returns empty tensors like the results. It and `batch` ask for arguments by naming them.
    Without `derivatives`, no result requires grad. With `optional_results`, a result can be skipped
    by passing False for it; the schema then ends with `bool[] wanted`. `for_derivatives` adds
    parameters that the kernel does not get.

    `batch` serves torch.vmap. It gets tensors with the batch first, and returns a dictionary of the
    arguments to change for one call whose results have the batch first. Without it, PyTorch loops.

    A released schema must not change, so a new one for the same name needs an `overload`.

    An operator whose shapes are fixed, but which reads values back from a GPU or draws random
    numbers on the host, is not `capturable`. torch.compile then keeps it out of CUDA graphs.
    """
    extra: dict[str, Any] = dict(for_derivatives or {})
    schema = from_header(name, extra | ({"wanted": list[bool]} if optional_results else {}))
    kernel, shapes = getattr(kernels, name), by_name(fake, schema)
    if extra or optional_results:
        kernel = _adapted(kernel, len(schema.parameters) - len(extra) - optional_results, schema)
    if optional_results:
        shapes = functools.partial(_fake_wanted, shapes)
    routes = _register(schema, overload, kernel, shapes, derivatives, batch, capturable)
    return entry_point(routes, results=schema.results)


def define_function(
    kernel: Operator,
    fake: Rule,
    derivatives: Derivatives | None = None,
    *,
    results: Sequence[str] = ("out",),
    on_any_device: Sequence[str] = (),
    batch: Rule | None = None,
    capturable: bool = True,
) -> Operator:
    """Like define(), for an operator that is not simply one C call.

    `kernel` gives its name and schema by its own name and annotations, and takes `names` first.
    """
    schema = from_annotations(kernel, results, on_any_device)
    routes = _register(schema, "", kernel, by_name(fake, schema), derivatives, batch, capturable)
    return entry_point(routes, results=())


def define_alias(function: Operator) -> None:
    """Register a released schema, which stored files name, over today's operators."""
    schema = from_annotations(function, (), ())
    LIBRARY.impl(LIBRARY.define(f"_{schema.name}{schema}"), function, "CompositeImplicitAutograd")


def define_in_place(kernel: Operator, derivatives: Derivatives) -> Operator:
    """Return an eager call that autograd records, of a kernel that returns an argument it wrote.

    Ask can_record_in_place() first.
    """
    return recording(from_annotations(kernel, ("out",), ()), derivatives)(kernel, in_place=True)


def _first_tensor(args: Sequence[Any]) -> Tensor:
    return next(value for value in args if isinstance(value, Tensor))


def _adapted(kernel: Operator, count: int, schema: Schema) -> Operator:
    """Pass on `count` arguments. An operator cannot return None, so a skipped result is empty."""
    if "wanted" not in schema.parameters:
        return lambda *args: kernel(*args[:count])

    def call(*args: Any) -> tuple[Tensor, ...]:
        results = kernel(*args[:count], *args[-1])
        return tuple([_first_tensor(args).new_empty(0) if r is None else r for r in results])

    return call


def _fake_wanted(shapes: Rule, args: Sequence[Any]) -> tuple[Tensor, ...]:
    pairs = zip(shapes(args), args[-1], strict=True)
    return tuple(result if wanted else _first_tensor(args).new_empty(0) for result, wanted in pairs)


def _untraced(function: Operator) -> Operator:
    """Keep Dynamo out of a kernel that runs after a graph break, without importing it ourselves."""
    hidden: Operator = private.hide_from_dynamo(lambda *args: function(*args))

    def call(*args: Any) -> Any:
        # Dynamo does trace this much, and would wrap every entry of sys.modules.
        return (hidden if is_compiling() or "torch._dynamo" in sys.modules else function)(*args)

    return call


def _batch_first(value: Any, axis: Any, size: int) -> Any:
    if not isinstance(value, Tensor):
        return value
    return value.expand(size, *value.shape) if axis is None else value.movedim(axis, 0)


def _register_batching(op: Any, schema: Schema, batch: Rule) -> None:
    changes = by_name(batch, schema)

    def batched(info: Any, axes: tuple[Any, ...], *args: Any) -> tuple[Any, int]:
        moved = [_batch_first(*pair, info.batch_size) for pair in zip(args, axes, strict=True)]
        named = dict(zip(schema.parameters, moved, strict=True)) | changes(moved)
        return op(*named.values()), 0

    torch.library.register_vmap(op, batched, lib=LIBRARY)


def _register(
    schema: Schema,
    overload: str,
    kernel: Operator,
    shapes: Rule,
    derivatives: Derivatives | None,
    batch: Rule | None,
    capturable: bool,
) -> Routes:
    name = f"_{schema.name}.{overload}".rstrip(".")
    LIBRARY.define(f"{name}{schema}", tags=() if capturable else _NOT_FOR_GRAPHS)
    op = getattr(getattr(torch.ops.sureops, f"_{schema.name}"), overload or "default")

    def fake(*args: Any) -> Any:
        named = zip(schema.parameters, args, strict=True)
        common_device(args[0], [pair for pair in named if pair[0] not in schema.on_any_device])
        return shapes(args)

    on_devices = _untraced(kernel)
    for key in _DEVICE_KEYS:
        LIBRARY.impl(name, on_devices, key)
    torch.library.register_fake(op, fake, lib=LIBRARY)
    exporters.announce(op)
    if batch and hasattr(torch.library, "register_vmap"):
        _register_batching(op, schema, batch)

    if derivatives is None:
        LIBRARY.impl(name, torch.library.fallthrough_kernel, "Autograd")
        recorded, transformed = None, op
    else:

        def below_autograd(*args: Any) -> Any:
            return private.below_autograd(op, *args)

        differentiable = recording(schema, derivatives)
        LIBRARY.impl(name, _untraced(differentiable(below_autograd)), "Autograd")
        recorded = differentiable(kernel)
        transformed = differentiable(below_autograd, for_func=True)

    return Routes(schema, kernel, recorded, transformed, op)
