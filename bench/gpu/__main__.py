"""Print a table of ratios on a GPU: the fastest rival's time over ours."""

import importlib
import pkgutil
import sys
from typing import Any

import torch

import sureops.torch as ops
from bench import gpu
from bench.__main__ import show_row
from bench.harness import Call, Contest, measure


def _waiting(call: Call) -> Call:
    def timed() -> Any:
        result = call()
        torch.cuda.synchronize()
        return result

    return timed


def _measure(given: Contest) -> dict[str, float]:
    rivals = {name: call and _waiting(call) for name, call in given.rivals.items()}
    limits = {name: _waiting(call) for name, call in given.limits.items()}
    return measure(Contest(_waiting(given.ours), rivals, given.compare, limits), 0.3)


def main() -> int:
    path, reason = ops.device_path("cuda")
    if path != "cuda":
        sys.exit(f"sureops cannot use the GPU, since {reason}")
    print(f"sureops on {torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("| Workload | sureops | Fastest rival | Ratio | Target |\n|---|---|---|---|---|")
    status, names = 0, sys.argv[1:] or [""]
    for module in pkgutil.iter_modules(gpu.__path__):
        if module.name.startswith("_"):
            continue
        for workload in importlib.import_module(f"bench.gpu.{module.name}").WORKLOADS:
            if module.name in names or any(name in workload.name for name in names):
                torch.manual_seed(0)
                try:
                    contest = workload.prepare()
                    print(show_row(workload, _measure(contest), contest.limits), flush=True)
                except AssertionError as error:
                    status, reason = 1, " ".join(str(error).split())[:200]
                    print(f"| {workload.name} | RESULTS DIFFER: {reason} | | | |", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
