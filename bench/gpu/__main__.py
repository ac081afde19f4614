"""Print a table of ratios on a GPU: the fastest rival's time over ours.

Each workload is timed as one call that is waited for, as many calls that are queued together, and
as those again in deferred mode. Only the queue shows what a call's own waiting costs.
"""

import argparse
import importlib
import itertools
import math
import pkgutil
import sys
from pathlib import Path
from typing import Any

import torch

import sureops.torch as ops
from bench import gpu
from bench.harness import Call, Contest, MissingDataError, Workload, measure, show_error, show_time

QUEUED = 50
_SECONDS = 0.1  # For each way of timing.
_HEADER = "| Workload | sureops | Fastest rival | One call | Queued | Deferred | Target | Memory |"


def _waiting(call: Call, count: int) -> Call:
    def timed() -> Any:
        for _ in range(count - 1):
            call()
        result = call()
        torch.cuda.synchronize()
        return result

    return timed


def _times(contest: Contest, counts: dict[str, int]) -> dict[str, float]:
    """Return the seconds for a call of each side, in a queue of that side's length."""
    calls = {"sureops": contest.ours, **contest.rivals, **contest.limits}
    queues = {name: _waiting(call, counts.get(name, 1)) for name, call in calls.items() if call}
    ours, limits = queues.pop("sureops"), {name: queues.pop(name) for name in contest.limits}
    times = measure(Contest(ours, {**queues}, contest.compare, limits), _SECONDS)
    return {name: seconds / counts.get(name, 1) for name, seconds in times.items()}


def _copy_rate() -> float:
    """Return the bytes read and written per second by a large copy."""
    source = torch.zeros(2**26, device="cuda")
    target = torch.empty_like(source)
    return 2 * source.nbytes / _times(Contest(lambda: target.copy_(source)), {})["sureops"]


def _row(workload: Workload, copy_rate: float) -> list[str]:
    contest = workload.prepare()
    single = _times(contest, {})
    # A slow call hides its wait anyway, so its queue can be short.
    counts = {name: min(QUEUED, math.ceil(0.02 / seconds)) for name, seconds in single.items()}
    queued = _times(contest, counts)
    ops.set_fault_mode("deferred")
    try:
        deferred = _times(Contest(contest.ours), counts)["sureops"]
        ops.check_faults()
    finally:
        ops.set_fault_mode("sync")

    alone, ours = single.pop("sureops"), queued.pop("sureops")
    memory = f"{contest.bytes_moved / ours / copy_rate:.0%}" if contest.bytes_moved else ""
    if not queued:
        return [show_time(ours), "none installed", "", "", "", "", memory]
    rival = min(queued, key=queued.__getitem__)
    ratios = [min(single.values()) / alone, queued[rival] / ours, queued[rival] / deferred]
    target = f"{workload.target:g}x" if workload.target else ""
    if ratios[1] < (workload.target or 0):
        target += " MISSED"
    shown = [f"{ratio:.3g}x" for ratio in ratios]
    return [show_time(ours), f"{rival}, {show_time(queued[rival])}", *shown, target, memory]


def _workloads(names: list[str]) -> list[Workload]:
    """Take the families in turn, so that a run that is cut short has something of each."""
    families = []
    for module in pkgutil.iter_modules(gpu.__path__):
        if not module.name.startswith("_"):
            listed = importlib.import_module(f"{gpu.__name__}.{module.name}").WORKLOADS
            is_all = not names or module.name in names
            families.append([w for w in listed if is_all or any(n in w.name for n in names)])
    return [w for turn in itertools.zip_longest(*families) for w in turn if w]


def _profile(workload: Workload) -> None:
    call = _waiting(workload.prepare().ours, 1)
    call()
    with torch.profiler.profile() as profile:
        call()
    table = profile.key_averages().table("self_device_time_total", 8)
    print(f"{workload.name}\n{table}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench.gpu", description=__doc__)
    parser.add_argument("names", nargs="*", help="families, or words of workloads' names")
    parser.add_argument("--table", type=Path, help="write the table here too, a row at a time")
    parser.add_argument("--profile", action="store_true", help="list each call's kernels instead")
    options = parser.parse_args()
    path, reason = ops.device_path("cuda")
    if path != "cuda":
        sys.exit(f"sureops cannot use the GPU, since {reason}")
    lines: list[str] = []

    def show(line: str) -> None:
        print(line, flush=True)
        lines.append(line)
        if options.table:
            options.table.write_text("\n".join(lines) + "\n")

    status, copy_rate = 0, _copy_rate()
    title = f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}"
    show(f"{title}. Memory is the share of a copy's {copy_rate / 1e9:.0f} GB/s.\n")
    show(f"{_HEADER}\n{'|---' * 8}|")
    for workload in _workloads(options.names):
        torch.manual_seed(0)
        try:
            if options.profile:
                _profile(workload)
                continue
            cells = _row(workload, copy_rate)
        except Exception as error:  # Time on a GPU is short, so the other rows go on.
            status |= not isinstance(error, MissingDataError)
            cells = [show_error(error)]
        show(f"| {' | '.join([workload.name, *cells, *[''] * (7 - len(cells))])} |")
    return status


if __name__ == "__main__":
    sys.exit(main())
