"""`torch.cuda.FloatTensor` and its kin."""

from typing import Any

import torch

from sureops.compat._cuda_as_cpu.devices import with_device_keyword
from sureops.compat._cuda_as_cpu.replacing import Function, replace

_KINDS = ("BFloat16", "Bool", "Byte", "Char", "Double", "Float", "Half", "Int", "Long", "Short")


class _CudaTensorType(type):
    """Constructs and matches the tensors of a CPU type.

    It is not that type itself, or `Union[torch.BoolTensor, torch.cuda.BoolTensor]` would collapse
    and lose the `__args__` that mmengine reads.
    """

    cpu_type: Any

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return with_device_keyword(cls.cpu_type)(*args, **kwargs)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, cls.cpu_type)

    def __getattr__(cls, name: str) -> Any:
        return getattr(cls.cpu_type, name)


def _on_cpu(value: Any) -> Any:
    if isinstance(value, _CudaTensorType):
        return value.cpu_type
    return value.replace("torch.cuda.", "torch.") if isinstance(value, str) else value


def _with_cpu_types(function: Function) -> Function:
    return lambda *args, **kwargs: function(
        *map(_on_cpu, args), **{key: _on_cpu(value) for key, value in kwargs.items()}
    )


def patch() -> None:
    for name in (f"{kind}Tensor" for kind in _KINDS):
        members = {"cpu_type": getattr(torch, name), "__module__": "torch.cuda"}
        setattr(torch.cuda, name, _CudaTensorType(name, (), members))
    replace(torch.Tensor, "type", _with_cpu_types)
    replace(torch, "set_default_tensor_type", _with_cpu_types)
