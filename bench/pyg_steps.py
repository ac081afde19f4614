"""Runs a step of pyg_models.py in a child process, with or without `--accelerate`.

`python -m bench.pyg_steps` prints how much memory the steps of SAGE and GAT take. Linux.
"""

import json
import os
import subprocess
import sys
import weakref
from pathlib import Path
from typing import Any

import torch

from bench.harness import MissingDataError
from bench.pyg_models import training_step


def serve(name: str, threads: int) -> None:
    """Answer the line "step" with a step's figures, and "memory" with the bytes that one takes."""
    torch.set_num_threads(threads)
    step = training_step(name)
    for request in sys.stdin:
        if request.strip() == "memory":
            from bench.memory import scratch_and_result

            print(scratch_and_result(lambda: torch.tensor(step()))[0], flush=True)
        else:
            print(json.dumps(step()), flush=True)


class Child:
    def __init__(self, name: str, *, accelerate: bool) -> None:
        from importlib.util import find_spec

        if find_spec("torch_geometric") is None:
            raise MissingDataError("needs torch_geometric")
        launcher = ["-m", "sureops", "run", "--accelerate"] if accelerate else []
        self.process: Any = subprocess.Popen(
            [sys.executable, *launcher, "-m", __spec__.name, name, str(torch.get_num_threads())],
            cwd=Path(__file__).parents[1],
            env={key: value for key, value in os.environ.items() if key != "SUREOPS_RUN"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        weakref.finalize(self, self.process.communicate)  # It ends when its input does.

    def ask(self, request: str) -> Any:
        print(request, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            raise RuntimeError(f"the child failed:\n{self.process.stderr.read()}")
        return json.loads(answer)

    def step(self) -> Any:
        return self.ask("step")


def show_memory() -> None:
    """The growth of the peak resident size during a step, after one to warm up."""
    print("| Step | With --accelerate | PyG | Share | Target |\n" + "|---" * 5 + "|")
    for name in ("sage", "gat"):
        used = []
        for accelerate in (True, False):
            child = Child(name, accelerate=accelerate)
            child.step()
            used.append(child.ask("memory") / 1e6)
        share = used[0] / used[1]
        target = "50%" + " MISSED" * (share > 0.5)
        print(f"| {name} | {used[0]:.0f} MB | {used[1]:.0f} MB | {share:.0%} | {target} |")


if __name__ == "__main__":
    if sys.argv[1:]:
        serve(sys.argv[1], int(sys.argv[2]))
    else:
        show_memory()
