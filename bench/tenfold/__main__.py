"""Time each operator at its usual size and at ten times the work, and check the large result."""

import argparse
import sys

import torch

from bench.harness import (
    Call,
    Contest,
    MissingDataError,
    measure,
    show_error,
    show_time,
    use_threads,
    with_backward,
)
from bench.tenfold import clouds, graphs, images, lidar
from bench.tenfold.trial import Differentiable, Trial

TRIALS = [*clouds.TRIALS, *graphs.TRIALS, *images.TRIALS, *lidar.TRIALS]
FAMILIES = sorted({trial.family for trial in TRIALS})
MOST_GROWTH = 20
_HEADER = "| Family | Usual size | Usual | Tenfold | Ratio | With backward | Tenfold | Ratio |"


def _growth(usual: Call, tenfold: Call, seconds: float) -> list[str]:
    times = measure(Contest(tenfold, limits={"usual": usual}), seconds)
    ratio = times["sureops"] / times["usual"]
    verdict = f"{ratio:.1f}" + " MISSED" * (ratio > MOST_GROWTH)
    return [show_time(times["usual"]), show_time(times["sureops"]), verdict]


def _row(trial: Trial, seconds: float) -> list[str]:
    torch.manual_seed(0)
    usual, tenfold = trial.prepare(1), trial.prepare(10)
    tenfold.check()
    cells = _growth(usual.forward, tenfold.forward, seconds)
    if isinstance(usual, Differentiable) and isinstance(tenfold, Differentiable):
        small, large = (with_backward(each.function, *each.inputs) for each in (usual, tenfold))
        cells += _growth(small, large, seconds)
    return cells


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench.tenfold", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"{', '.join(FAMILIES)}, or words of rows' names")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=0.2, help="time to spend on each ratio")
    options = parser.parse_args()
    for name in options.names:
        if not any(_is_named(trial, name) for trial in TRIALS):
            parser.error(f"no row is named {name}; the families are {', '.join(FAMILIES)}")
    return options


def _is_named(trial: Trial, name: str) -> bool:
    return name == trial.family if name in FAMILIES else name in trial.name


def main() -> int:
    options = parse_options()
    print(f"{use_threads(options.threads)}. The target is a ratio of at most {MOST_GROWTH}.\n")
    print(f"{_HEADER}\n{'|---' * 8}|")
    status = 0
    for trial in sorted(TRIALS, key=lambda trial: trial.family):
        if options.names and not any(_is_named(trial, name) for name in options.names):
            continue
        try:
            cells = _row(trial, options.seconds)
        except Exception as error:  # A refusal of the large size is a finding too.
            status |= not isinstance(error, MissingDataError)
            cells = [show_error(error)]
        cells = [trial.family, trial.name, *cells, *[""] * (6 - len(cells))]
        print(f"| {' | '.join(cells)} |", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
