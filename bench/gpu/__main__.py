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


def main() -> None:
    path, reason = ops.device_path("cuda")
    if path != "cuda":
        sys.exit(f"sureops cannot use the GPU, since {reason}")
    print(f"sureops on {torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("| Workload | sureops | Fastest rival | Ratio | Target |\n|---|---|---|---|---|")
    for module in pkgutil.iter_modules(gpu.__path__):
        if module.name.startswith("_"):
            continue
        for workload in importlib.import_module(f"bench.gpu.{module.name}").WORKLOADS:
            if any(name in workload.name for name in sys.argv[1:] or [""]):
                torch.manual_seed(0)
                given = workload.prepare()
                rivals = {name: call and _waiting(call) for name, call in given.rivals.items()}
                contest = Contest(_waiting(given.ours), rivals, given.compare)
                print(show_row(workload, measure(contest, 0.3)), flush=True)


if __name__ == "__main__":
    main()
