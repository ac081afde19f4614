"""The image functions of `scipy.misc`, until SciPy 1.2. Like those, they need Pillow."""

import importlib
from numbers import Integral, Real
from types import ModuleType
from typing import Any

import numpy as np

from sureops.compat._legacy.names import add_names


def imread(name: Any, flatten: bool = False, mode: str | None = None) -> Any:
    with importlib.import_module("PIL.Image").open(name) as stored:
        palette = "RGBA" if "transparency" in stored.info else "RGB"
        image = stored.convert(mode or {"P": palette, "1": "L"}.get(stored.mode, stored.mode))
        return np.array(image.convert("F") if flatten else image)


def imresize(arr: Any, size: Any, interp: str = "bilinear") -> Any:
    """`size` is a percentage if it is an int, a factor if a float, or else (height, width)."""
    pillow, pixels = importlib.import_module("PIL.Image"), np.asarray(arr)
    if pixels.dtype != np.uint8:  # Its range is stretched to that of a byte.
        pixels = (pixels - pixels.min()) * (255 / (np.ptp(pixels) or 1)) + 0.5
    if isinstance(size, Real):
        factor = float(size) / (100 if isinstance(size, Integral) else 1)
        size = [int(length * factor) for length in pixels.shape[:2]]
    method = getattr(pillow, "BICUBIC" if interp == "cubic" else interp.upper())
    return np.array(pillow.fromarray(pixels.astype(np.uint8)).resize((size[1], size[0]), method))


def restore(misc: ModuleType) -> None:
    add_names(misc, imread=imread, imresize=imresize)
