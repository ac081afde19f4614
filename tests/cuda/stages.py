"""`make test-gpu`: everything that a GPU can show, the most telling first. See docs/cuda.md.

Each stage is a process with a time limit and a log. Given the shim's library, this is a rehearsal.
"""

import argparse
import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
NO_TESTS = 5  # pytest's status when a family has none of that kind.
# Some C tests never start CUDA, and the library reports failed CUDA calls itself.
SANITIZER = "--error-exitcode 1 --require-cuda-init no --report-api-errors no --tool"


@dataclass
class Stage:
    name: str
    seconds: float
    commands: list[list]  # One that fails does not stop the next.
    environment: dict = field(default_factory=dict)
    missing: str = ""  # Why it cannot run.


def examples(logs):
    """Two steps of each, in a folder of its own."""
    for script in sorted(ROOT.glob("examples/*.py")):
        if '__name__ == "__main__"' in script.read_text():
            folder = logs / "examples" / script.stem
            folder.mkdir(parents=True, exist_ok=True)
            yield script.stem, ["env", "-C", folder, sys.executable, script, "--steps", "2"]


def plan(library, logs, family):
    """Return rounds of stages. Those of one round run side by side."""
    is_rehearsal = library.name == "libsureops_shim.so"
    mirror = library if is_rehearsal else library.with_name("libsureops_mirror.so")
    mirrored = {"SUREOPS_CUDA_LIBRARY": str(mirror)}
    no_mirror = "" if mirror.exists() else f"there is no {mirror}"

    def pytest(name, seconds, *arguments, words=""):
        chosen = " and ".join(f"({each})" for each in (words, family) if each)
        return Stage(name, seconds, [[*PYTEST, *arguments, "-k", chosen]])

    def sanitizer(tool, **environment):
        programs = sorted(library.parent.glob(f"tests/c/test_{family or '*'}"))
        found = shutil.which("compute-sanitizer")
        prefix = [] if is_rehearsal else [found, *SANITIZER.split(), tool]
        missing = no_mirror or ("" if found or is_rehearsal else "there is no compute-sanitizer")
        commands = [[*prefix, program] for program in programs]
        missing = missing or ("" if programs else "there are no C tests beside the library")
        return Stage(tool, 90, commands, mirrored | environment, missing)

    def bench(name, seconds, *arguments):
        command = [sys.executable, "-m", "bench.gpu", *filter(None, [family]), *arguments]
        if is_rehearsal:  # The emulator is too slow for the other sizes.
            command = [sys.executable, "-m", "sureops", "run", "--cuda-as-cpu", "-m", "bench.gpu"]
            command += ["shift, small", *arguments]
        return Stage(name, seconds, [command])

    # A rehearsal is of the commands, and emulating a whole model would take minutes.
    unemulated = {"SUREOPS_CUDA_LIBRARY": ""} if is_rehearsal else {}
    trainings = [Stage(name, 90, [command], unemulated) for name, command in examples(logs)]
    cases, tools = "tests/cuda/test_cases.py", "tests/cuda/test_pytorch.py"
    folders = [f"--ignore=tests/{name}" for name in ("cli", "cuda", "deploy", "examples", "stress")]
    suite = pytest("mirrored", 600, "-m", "not cpu_only", *folders, words="not any_isa")
    if family:
        suite.commands[0].append(f"tests/{family}")
    suite.environment, suite.missing = mirrored, no_mirror
    return [
        [
            pytest("operators", 60, cases),
            Stage("doctor", 60, [[sys.executable, "-m", "sureops", "doctor", "--json"]]),
        ],
        [
            pytest("kernels", 90, "tests/cuda", f"--ignore={cases}", f"--ignore={tools}"),
            *map(sanitizer, ("memcheck", "racecheck", "initcheck")),
            pytest("graphs", 90, tools, words="test_a_graph"),
            pytest("compile", 90, tools, words="test_compile"),
            pytest("autocast", 90, tools, words="test_autocast"),
            pytest("stand-ins", 90, tools, words="test_a_stand_in"),
            *trainings,
        ],
        [bench("benchmarks", 120, "--table", logs / "performance.md")],
        [bench("profiles", 60, "--profile")],
        [sanitizer("synccheck", SUREOPS_MIRROR="deferred,deterministic"), suite],
    ]


def run_command(command, environment, log, deadline):
    print("$", shlex.join(map(str, command)), file=log, flush=True)
    options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, "cwd": ROOT}
    try:
        child = subprocess.Popen(command, env=environment, start_new_session=True, **options)
    except OSError as error:
        print(error, file=log)
        return "FAILED"
    try:
        status = child.wait(max(0, deadline - time.monotonic()))
    except subprocess.TimeoutExpired:
        return "TIMED OUT"
    finally:
        with contextlib.suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
    return "passed" if status == 0 or (status == NO_TESTS and "pytest" in command) else "FAILED"


def run_stage(stage, environment, logs, end):
    """Return its line of the summary."""
    start = time.monotonic()
    if stage.missing or start >= end:
        outcome = f"skipped: {stage.missing or 'no time was left'}"
    else:
        deadline, outcome = min(end, start + stage.seconds), "passed"
        with (logs / f"{stage.name}.log").open("w") as log:
            for command in stage.commands:
                found = run_command(command, environment | stage.environment, log, deadline)
                outcome = found if outcome == "passed" else outcome
                if found == "TIMED OUT":
                    break
    line = f"{stage.name:<24}{time.monotonic() - start:4.0f} s  {outcome}"
    print(line, flush=True)
    return line


def run(rounds, environment, logs, seconds):
    end, lines = time.monotonic() + seconds, []
    with ThreadPoolExecutor(max(1, len(os.sched_getaffinity(0)))) as pool:
        for stages in rounds:
            lines += pool.map(lambda stage: run_stage(stage, environment, logs, end), stages)
            (logs / "summary.txt").write_text("\n".join(lines) + "\n")
    print(f"\nSummary; the logs are in {logs}", *lines, sep="\n")
    return int(any(line.endswith(("FAILED", "TIMED OUT")) for line in lines))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libsureops_cuda.so, or the shim's")
    parser.add_argument("--logs", type=Path, required=True)
    parser.add_argument("--family", default="")
    parser.add_argument("--seconds", type=float, default=570, help="for all stages together")
    parser.add_argument("--patience", type=float, default=1, help="multiplies each stage's limit")
    options = parser.parse_args()
    library, logs = options.library.resolve(), options.logs.resolve()
    if not library.is_file():
        parser.error(f"there is no {library}; `make gpu-build` makes it")
    logs.mkdir(parents=True, exist_ok=True)
    for extension in library.parent.glob("sureops/_C.*"):  # As `make gpu-build` leaves it.
        shutil.copy(extension, ROOT / "python" / "sureops")
    rounds = plan(library, logs, options.family)
    for stage in (stage for stages in rounds for stage in stages):
        stage.seconds *= options.patience
    environment = os.environ | {
        "SUREOPS_CUDA_LIBRARY": str(library),
        "SUREOPS_SELF_CHECK": "0",  # A wrong kernel must show, and not give way to the CPU.
        "PYTHONPATH": os.pathsep.join(
            filter(None, [str(ROOT / "python"), os.environ.get("PYTHONPATH")])
        ),
    }
    return run(rounds, environment, logs, options.seconds)


if __name__ == "__main__":
    sys.exit(main())
