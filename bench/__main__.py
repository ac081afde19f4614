"""Print a table of ratios: the fastest rival's time over ours."""

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Container, Iterator
from pathlib import Path

import torch

from bench import workloads
from bench.harness import (
    MissingDataError,
    Workload,
    measure,
    peer,
    show_error,
    show_time,
    use_threads,
)
from bench.limits import Machine
from bench.memory import measure_memory


def all_workloads() -> Iterator[Workload]:
    for module in pkgutil.iter_modules(workloads.__path__):
        yield from importlib.import_module(f"{workloads.__name__}.{module.name}").WORKLOADS


def show_row(workload: Workload, times: dict[str, float], limits: Container[str]) -> str:
    times = dict(times)
    ours = times.pop("sureops")
    cells = [workload.name, show_time(ours), "none installed", "", ""]
    if times:
        rival = min(times, key=times.__getitem__)
        ratio = times[rival] / ours
        cells[2:4] = f"{rival}, {show_time(times[rival])}", f"{ratio:.3g}x"
        if workload.target:
            cells[4] = f"{workload.target:.3g}x" + (" MISSED" if ratio < workload.target else "")
        elif ratio < 1 and rival not in limits:
            cells[4] = "LOSS"
    return f"| {' | '.join(cells)} |"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("names", nargs="*", help="run the workloads whose names hold one of these")
    parser.add_argument("--all", action="store_true", help="also those that have no target")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=1.0, help="time to spend on each")
    parser.add_argument("--chart", type=Path, default=Path("out/bench.png"))
    return parser.parse_args()


def show_memory() -> None:
    print("\n| Workload | Working memory | Bound |\n|---|---|---|")
    for name, used, bound in measure_memory():
        print(
            f"| {name} | {used / 1e6:.0f} MB | {bound / 1e6:.0f} MB{' MISSED' * (used > bound)} |"
        )


def main() -> int:
    options = parse_options()
    title = use_threads(options.threads)
    machine = Machine.measure()
    print(f"{title}; limits {machine.bytes_per_second / 1e9:.0f} GB/s", end=" and ")
    print(f"{machine.flops_per_second / 1e9:.0f} GFLOP/s\n")
    print("| Workload | sureops | Fastest rival | Ratio | Target | Reaches |\n" + "|---" * 6 + "|")
    status, bars = 0, []
    for workload in all_workloads():
        named = any(name in workload.name for name in options.names)
        if not (named if options.names else workload.target or options.all):
            continue
        torch.manual_seed(0)
        try:
            contest = workload.prepare()
            times = measure(contest, options.seconds)
        except (MissingDataError, AssertionError) as error:
            status |= isinstance(error, AssertionError)
            print(f"| {workload.name} | {show_error(error)} | | | | |")
            continue
        ours = times["sureops"]
        share = machine.share_of_limit(contest, ours) if ours > 1e-4 else ""
        print(show_row(workload, times, contest.limits), share, "|", flush=True)
        rivals = [times[name] for name in contest.rivals if name in times]
        if rivals and workload.target and workload.target > 1:
            bars.append((workload.name, min(rivals) / ours, workload.target))

    if sys.platform == "linux" and "memory" in (options.names or ["memory"]):
        show_memory()
    if bars and not options.names and (chart := peer("bench.chart")):  # It needs matplotlib.
        chart.draw_chart(options.chart, title, bars)
        print(f"\nsaved {options.chart}")
    return status


if __name__ == "__main__":
    sys.exit(main())
