"""PyTorch Lightning before 1.3, where a module's constructor says `self.hparams = hparams`."""

from types import ModuleType
from typing import Any


def _assign(self: Any, hparams: Any) -> None:
    self._hparams = self._to_hparams_dict(hparams)
    self._hparams_name = "hparams"  # The parameter to which `load_from_checkpoint` passes them.


def restore_hparams(mixins: ModuleType) -> None:
    mixin = mixins.HyperparametersMixin
    if mixin.hparams.fset is None:
        mixin.hparams = mixin.hparams.setter(_assign)
