"""ssd.pytorch's `layers.modules.multibox_loss` and `layers.functions.detection`.

Both read the box variances from the repository's configuration, so these do too.
"""

import sys
from typing import Any

import sureops.torch

__all__ = ["Detect", "MultiBoxLoss"]


def _variances(data_set: str) -> dict[str, Any]:
    config = getattr(sys.modules.get("data"), data_set, None)
    has_them = isinstance(config, dict) and "variance" in config
    return {"variances": tuple(config["variance"])} if config and has_them else {}


class MultiBoxLoss(sureops.torch.MultiBoxLoss):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **(_variances("coco") | kwargs))


class Detect(sureops.torch.Detect):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **(_variances("voc") | kwargs))
