"""The containers of spconv 1.2."""

from collections import OrderedDict
from typing import Any

from torch import Tensor, nn

from .core import SparseConvTensor

__all__ = ["Identity", "SparseModule", "SparseSequential", "ToDense"]


class SparseModule(nn.Module):
    """A module that takes sparse tensors, and not just their features."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self.name = name


def is_spconv_module(module: nn.Module) -> bool:
    return isinstance(module, SparseModule)


class SparseSequential(SparseModule):
    """Gives a SparseModule the sparse tensor, and any other module its features."""

    def __init__(self, *args: Any, **kwargs: nn.Module) -> None:
        super().__init__()
        is_named = len(args) == 1 and isinstance(args[0], OrderedDict)
        for name, module in args[0].items() if is_named else enumerate(args):
            self.add_module(str(name), module)
        for name, module in kwargs.items():
            if name in self._modules:
                raise ValueError(f"SparseSequential: there is already a module named {name!r}")
            self.add_module(name, module)

    def __len__(self) -> int:
        return len(self._modules)

    def __getitem__(self, index: int) -> Any:
        if not -len(self) <= index < len(self):
            raise IndexError(f"SparseSequential: index is {index}, but it has {len(self)} modules")
        return list(self._modules.values())[index]

    def add(self, module: nn.Module, name: str | None = None) -> None:
        if name is None:
            name = str(len(self))
            if name in self._modules:
                raise KeyError(f"SparseSequential: there is already a module named {name!r}")
        self.add_module(name, module)

    def _with_features(self, x: SparseConvTensor, features: Tensor) -> SparseConvTensor:
        """Version 1 assigns them, even on the caller's tensor."""
        x.features = features
        return x

    def forward(self, input: Any) -> Any:
        for module in filter(lambda module: module is not None, self._modules.values()):
            layer: Any = module
            if is_spconv_module(layer) or not isinstance(input, SparseConvTensor):
                input = layer(input)
            elif len(input.indices):
                input = self._with_features(input, layer(input.features))
        return input


class Identity(nn.Module):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Any) -> Any:
        return input


class ToDense(SparseModule):
    def forward(self, x: SparseConvTensor) -> Tensor:
        return x.dense()
