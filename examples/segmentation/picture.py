"""A picture of the labels beside the prediction."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

_FIRST_COLOURS = [(0.76, 0.6, 0.36), (0.15, 0.6, 0.25), (0.2, 0.4, 0.85)]
_GREY = (0.85, 0.85, 0.85)
_MOST_POINTS = 200_000


def save_picture(
    path: Path, points: NDArray[Any], panels: dict[str, NDArray[Any]], classes: list[str]
) -> None:
    """Draw one view from above and aside for each entry of `panels`. Label -1 is grey."""
    others = [colormaps["tab20"]((6 + i) % 20)[:3] for i in range(len(classes))]
    palette = np.array([*[*_FIRST_COLOURS, *others][: len(classes)], _GREY])
    x, y, z = (points - points.mean(axis=0)).T
    shown = np.arange(0, len(points), -(-len(points) // _MOST_POINTS))
    shown = shown[np.argsort(0.8 * z[shown] - 0.6 * y[shown])]  # The nearest are drawn last.
    size = float(np.clip(80_000 / len(shown), 0.3, 20))

    figure = Figure(figsize=(6 * len(panels), 6), layout="constrained")
    for axes, (title, labels) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        axes.scatter(x[shown], (0.8 * y + 0.6 * z)[shown], size, palette[labels[shown]], lw=0)
        axes.set(title=title, aspect="equal")
        axes.axis("off")
    legend = [Patch(color=tuple(palette[i]), label=name) for i, name in enumerate(classes)]
    figure.legend(handles=legend, loc="outside lower center", ncols=min(len(classes), 8))
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
