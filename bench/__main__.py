"""Print a table of ratios: the fastest rival's time over ours."""

import argparse
import importlib
import os
import pkgutil
import sys
from collections.abc import Iterator

import torch

import sureops
from bench import workloads
from bench.harness import MissingDataError, Workload, measure


def all_workloads() -> Iterator[Workload]:
    for module in pkgutil.iter_modules(workloads.__path__):
        yield from importlib.import_module(f"{workloads.__name__}.{module.name}").WORKLOADS


def show_time(seconds: float) -> str:
    return f"{seconds * 1e6:.3g} µs" if seconds < 1e-3 else f"{seconds * 1e3:.4g} ms"


def show_row(workload: Workload, times: dict[str, float]) -> str:
    ours = times.pop("sureops")
    cells = [workload.name, show_time(ours), "none installed", "", ""]
    if times:
        rival = min(times, key=times.__getitem__)
        ratio = times[rival] / ours
        cells[2:4] = f"{rival}, {show_time(times[rival])}", f"{ratio:.3g}x"
        if workload.target:
            cells[4] = f"{workload.target:g}x" + (" MISSED" if ratio < workload.target else "")
        elif ratio < 1:
            cells[4] = "LOSS"
    return f"| {' | '.join(cells)} |"


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("names", nargs="*", help="run the workloads whose names hold one of these")
    parser.add_argument("--all", action="store_true", help="also those that have no target")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=1.0, help="time to spend on each")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = str(options.threads)  # For rivals that are yet to load.
    torch.set_num_threads(options.threads)
    sureops.set_num_threads(options.threads)

    print(f"sureops on {sureops.isa()}, PyTorch {torch.__version__}, {options.threads} threads\n")
    print("| Workload | sureops | Fastest rival | Ratio | Target |\n|---|---|---|---|---|")
    status = 0
    for workload in all_workloads():
        named = any(name in workload.name for name in options.names)
        if not (named if options.names else workload.target or options.all):
            continue
        torch.manual_seed(0)
        try:
            print(show_row(workload, measure(workload.prepare(), options.seconds)), flush=True)
        except MissingDataError as error:
            print(f"| {workload.name} | skipped: {error} | | | |")
        except AssertionError as error:
            status = 1
            print(
                f"| {workload.name} | RESULTS DIFFER: {' '.join(str(error).split())[:200]} | | | |"
            )
    return status


if __name__ == "__main__":
    sys.exit(main())
