"""Start the server on loopback, and check every answer while eight clients call it. For Linux."""

import argparse
import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
import numpy as np

from segmentation.scene import generate_scene
from serve.client import connect, segment
from serve.models import load_predictor
from serve.server import Segmenter

CLIENTS, ROUNDS, REQUESTS_A_ROUND, POINTS = 8, 5, 400, 512
ALLOWED_GROWTH_MB = 16

# A request, and the labels or the words of the refusal that must come back.
Case = tuple[bytes, bytes | str]


@contextlib.contextmanager
def running_server(*arguments: str) -> Iterator[tuple[str, int]]:
    """Yield its address and process id."""
    command = [sys.executable, "-m", "serve.server", "--address", "127.0.0.1:0", *arguments]
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as server:
        try:
            if not server.stdout or not (line := server.stdout.readline()):
                sys.exit("the server did not start")
            yield line.split()[-1], server.pid
        finally:
            server.terminate()


def make_cases(segmenter: Segmenter) -> list[Case]:
    """Nine good requests for each bad one."""
    cases: list[Case] = []
    for seed in range(40):
        points = generate_scene(seed, POINTS).points.astype("<f8")
        if seed % 10:
            cases.append((points.tobytes(), segmenter.segment(points.tobytes())))
        elif seed < 20:
            points[77, 1] = np.inf if seed else np.nan
            cases.append((points.tobytes(), f"[77, 1] is {points[77, 1]}"))
        else:
            cases.append((points.tobytes()[:-1], "bytes") if seed == 20 else (b"", "0 points"))
    return cases


def ask(channel: Any, case: Case) -> tuple[bool, float]:
    """Return whether the answer was right, and the seconds it took."""
    (points, expected), start = case, time.perf_counter()
    try:
        right = segment(channel, points).labels == expected
    except grpc.RpcError as error:
        invalid = error.code() == grpc.StatusCode.INVALID_ARGUMENT
        right = invalid and isinstance(expected, str) and expected in error.details()
    return right, time.perf_counter() - start


def resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def run(model: Path, address: str, pid: int) -> bool:
    cases = make_cases(Segmenter(*load_predictor(model, "cpu")))

    def client(number: int) -> list[tuple[bool, float]]:
        with connect(address) as channel:
            turns = range(number, REQUESTS_A_ROUND, CLIENTS)
            return [ask(channel, cases[turn % len(cases)]) for turn in turns]

    answers: list[tuple[bool, float]] = []
    memory, start = [], time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        for _ in range(ROUNDS):
            answers += [answer for part in pool.map(client, range(CLIENTS)) for answer in part]
            memory.append(resident_mb(pid))
    seconds, right = time.perf_counter() - start, sum(right for right, _ in answers)
    median, slow = np.percentile([1e3 * taken for _, taken in answers], [50, 99])
    print(f"{right} of {len(answers)} answers right, {len(answers) / seconds:.0f} a second")
    print(f"latency: median {median:.0f} ms, 99th percentile {slow:.0f} ms")
    print("server memory after each round, in MB:", *[f"{size:.0f}" for size in memory])
    return right == len(answers) and memory[-1] - memory[0] < ALLOWED_GROWTH_MB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=Path("out/pointnet2.pt"))
    model = parser.parse_args().model
    with running_server("--model", str(model)) as (address, pid):
        sys.exit(0 if run(model, address, pid) else 1)


if __name__ == "__main__":
    main()
