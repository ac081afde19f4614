"""A bar for each ratio, with its target."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter


def draw_chart(path: Path, title: str, rows: list[tuple[str, float, float]]) -> None:
    """`rows` are (workload, ratio, target)."""
    names, ratios, targets = zip(*rows, strict=True)
    figure = Figure(figsize=(10, 1.2 + 0.26 * len(rows)), layout="constrained")
    axes = figure.subplots()
    axes.barh(names, [ratio - 1 for ratio in ratios], left=1, color="#3b7dd8")
    for place, (_, ratio, target) in enumerate(rows):
        axes.text(1.06 * max(ratio, target), place, f"{ratio:.3g}x", va="center", fontsize=8)
    axes.scatter(targets, names, marker="|", s=150, color="black", label="target", zorder=3)
    axes.set(xscale="log", xlim=(min(1, *ratios), 2 * max(*ratios, *targets)), title=title)
    axes.set(xlabel="times as fast as the fastest rival", ylim=(len(rows) - 0.4, -0.6))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}x"))
    axes.legend(loc="lower right")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=90)
