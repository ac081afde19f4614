"""Sweep shapes and data for cliffs. Print the fastest rival's time over ours, losses last."""

import argparse
import importlib
import pkgutil
import sys
from dataclasses import dataclass

import torch

from bench import sweep
from bench.harness import MissingDataError, Workload, measure, show_error, show_time, use_threads

FAMILIES = [module.name for module in pkgutil.iter_modules(sweep.__path__) if module.name[0] != "_"]


@dataclass
class Row:
    name: str
    ours: float
    rival: str
    theirs: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    def __str__(self) -> str:
        rival = f"{self.rival}, {show_time(self.theirs)}"
        return f"| {self.name} | {show_time(self.ours)} | {rival} | {self.ratio:.3g}x |"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench.sweep", description=__doc__)
    parser.add_argument("families", nargs="*", metavar="FAMILY", help=", ".join(FAMILIES))
    parser.add_argument(
        "-k", action="append", metavar="TEXT", help="only rows whose names hold one such text"
    )
    parser.add_argument("--part", default="1/1", metavar="I/N", help="only every Nth row, from I")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=0.05, help="time to spend on each row")
    options = parser.parse_args()
    if unknown := sorted(set(options.families) - set(FAMILIES)):
        parser.error(f"no sweep is named {unknown[0]}; choose from {', '.join(FAMILIES)}")
    return options


def chosen_workloads(options: argparse.Namespace) -> list[Workload]:
    workloads = [
        workload
        for family in options.families or FAMILIES
        for workload in importlib.import_module(f"{sweep.__name__}.{family}").WORKLOADS
        if any(text in workload.name for text in options.k or [""])
    ]
    first, step = map(int, options.part.split("/"))
    return workloads[first - 1 :: step]


def time_row(workload: Workload, seconds: float) -> Row:
    torch.manual_seed(0)
    contest = workload.prepare()
    if not any(contest.rivals.values()):
        raise MissingDataError("no rival is installed")
    times = measure(contest, seconds)
    rival = min(contest.rivals.keys() & times.keys(), key=times.__getitem__)
    return Row(workload.name, times["sureops"], rival, times[rival])


def main() -> int:
    options = parse_options()
    print(use_threads(options.threads), end="\n\n")
    header = "| Workload | sureops | Fastest rival | Ratio |\n|---|---|---|---|"
    print(header)
    status, rows = 0, []
    for workload in chosen_workloads(options):
        try:
            rows.append(time_row(workload, options.seconds))
            print(rows[-1], flush=True)
        except (MissingDataError, AssertionError) as error:
            status |= isinstance(error, AssertionError)
            print(f"| {workload.name} | {show_error(error)} | | |")

    losses = sorted((row for row in rows if row.ratio < 1), key=lambda row: -row.ratio)
    print(f"\nA rival wins {len(losses)} of {len(rows)} rows.")
    if losses:
        print("", header, *losses, sep="\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
