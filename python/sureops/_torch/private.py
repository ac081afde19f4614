"""Every private name of PyTorch that sureops uses, each with a public fall-back.

If PyTorch renames one, calls get slower, and nothing else changes. Only those for ONNX, at the
end, have no full substitute: without them, some exports fail.
"""

import sys
import types
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad, profiler

# Without these two, every call goes through the dispatcher, in the form that torch.func needs.
dispatch_mode_count: Callable[[], int] = getattr(torch._C, "_len_torch_dispatch_stack", lambda: 1)
in_func_transform: Callable[[], bool] = getattr(
    torch._C, "_are_functorch_transforms_active", lambda: True
)
is_tracing: Callable[[], bool] = getattr(torch._C, "_is_tracing", torch.jit.is_tracing)  # type: ignore[attr-defined]
# Unlike the public one, this does not import Dynamo until it is called.
hide_from_dynamo: Callable[..., Any] = getattr(torch, "_disable_dynamo", torch.compiler.disable)
is_zero_tensor: Callable[[Tensor], bool] = getattr(Tensor, "_is_zerotensor", lambda _: False)
is_view: Callable[[Tensor], bool] = getattr(Tensor, "_is_view", lambda _: True)
# A copy that takes memory and time only once either tensor is written.
lazy_clone: Callable[[Tensor], Tensor] = getattr(torch, "_lazy_clone", torch.clone)
is_profiling: Callable[[], bool] = getattr(torch.autograd, "_profiler_enabled", lambda: True)
profiler_entry: Callable[[str], Any] = getattr(
    getattr(torch._C, "_profiler", None), "_RecordFunctionFast", profiler.record_function
)
# Its flag says whether torch.fx could be tracing.
fx_state: Any = getattr(torch.fx, "_symbolic_trace", None)
if getattr(fx_state, "_is_fx_tracing_flag", None) is None:
    fx_state = types.SimpleNamespace(_is_fx_tracing_flag=True)
FX_IS_TRACING = "_is_fx_tracing_flag"
# Declares one of a function's signatures. Without it, that function cannot be scripted.
script_overload: Callable[[Any], Any] = getattr(torch.jit, "_overload", lambda function: function)
_functorch = getattr(torch._C, "_functorch", None)
_BelowAutograd = getattr(torch._C, "_AutoDispatchBelowAutograd", None)


def library_path() -> str | None:
    """Return a shared library through which PyTorch's OpenMP runtime can be found."""
    return getattr(torch._C, "__file__", None)


def in_forward_mode() -> bool:
    """Return whether a tensor could have a tangent."""
    return getattr(forward_ad, "_current_level", 0) >= 0


def is_functionalizing() -> bool:
    """Return whether torch.func.functionalize is among the transforms in force."""
    layers: Any = getattr(_functorch, "get_interpreter_stack", list)() or ()
    return any(layer.key().name == "Functionalize" for layer in layers)


def is_batched_gradient(value: Any) -> bool:
    """Return whether this is a tensor that `is_grads_batched` or `vectorize` made."""
    is_batched = getattr(_functorch, "is_legacy_batchedtensor", lambda _: True)
    return isinstance(value, Tensor) and bool(is_batched(value))


def below_autograd(operator: Callable[..., Any], *args: Any) -> Any:
    """Call a registered operator, skipping its autograd kernel."""
    if _BelowAutograd is not None:
        with _BelowAutograd():
            return operator(*args)
    with torch.inference_mode():
        results = operator(*args)
    if isinstance(results, Tensor):
        return results.clone()
    return type(results)(result.clone() for result in results)


def in_bad_cuda_fork() -> bool:
    return bool(getattr(torch.cuda, "_is_in_bad_fork", bool)())


def current_cuda_stream(index: int) -> int:
    raw_stream = getattr(torch._C, "_cuda_getCurrentRawStream", None)
    return int(raw_stream(index) if raw_stream else torch.cuda.current_stream(index).cuda_stream)


def cuda_storage_at(address: int, device: torch.device, size: int) -> Any:
    """Return a storage over `size` bytes that it does not own."""
    construct = getattr(torch._C, "_construct_storage_from_data_pointer", None)
    if construct:
        return construct(address, device, size)
    interface = {"shape": (size,), "typestr": "|u1", "data": (address, False), "version": 2}
    memory = types.SimpleNamespace(__cuda_array_interface__=interface)
    return torch.as_tensor(memory, device=device).untyped_storage()


def version_of(tensor: Tensor) -> int | None:
    """Return a count of the edits in place, or None if PyTorch keeps none for this tensor."""
    return None if tensor.is_inference() else getattr(tensor, "_version", None)


def copy_by_renaming(target: Tensor, source: Tensor) -> Tensor:
    """Copy while tracing. The trace shows no write, and uses `source` for `target` from here on."""
    names = ("_get_tracing_state", "_set_tracing_state", "_get_value_trace", "_set_value_trace")
    functions: list[Any] = [getattr(torch._C, name, None) for name in names]
    if not all(functions):
        return target.copy_(source)
    get_state, set_state, get_value, set_value = functions
    state = get_state()
    set_state(None)
    try:
        target.copy_(source)
    finally:
        set_state(state)
    set_value(target, get_value(source))
    return target


def schema_of(operator: Any) -> Any:
    """Return a registered operator's schema, as TorchScript holds it."""
    return operator._schema


# The public way to extend the newer exporter is an argument to each call of torch.onnx.export.
ONNX_EXPORTER = "torch.onnx._internal.exporter._core"
_ONNX_REGISTRY = "torch.onnx._internal.exporter._torchlib._torchlib_registry"


def register_onnx_function(operator: Any, function: Callable[..., Any]) -> None:
    """Have the newer exporter call `function` for `operator`, once ONNX_EXPORTER is imported."""
    register = getattr(sys.modules.get(_ONNX_REGISTRY), "onnx_impl", None)
    if register is not None and "no_compile" in (register.__kwdefaults__ or ()):
        register(operator, no_compile=True)(function)


def onnx_recorder() -> tuple[list[Any], int]:
    """Within such a function, return the list that takes its nodes, and their opset."""
    recorder = sys.modules[ONNX_EXPORTER].current_tracer
    return recorder.nodes, recorder.opset.version
