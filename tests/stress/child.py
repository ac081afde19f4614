"""Runs a test in a new interpreter, under caps that only a blow-up reaches.

Only the tests that need gradients import PyTorch, so that most children start quickly.
"""

import functools
import os
import pickle
import resource
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import sureops


def capped(seconds=30, gigabytes=2):
    """Cap the test's processor time, which a busy machine does not stretch, and its memory."""

    def decorate(test):
        @functools.wraps(test)
        def run(**parameters):
            result = subprocess.run(
                [sys.executable, "-m", __name__],
                input=pickle.dumps(
                    (test.__module__, test.__name__, parameters, seconds, gigabytes)
                ),
                cwd=Path(__file__).parents[2],
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"},
                capture_output=True,
                timeout=20 * seconds,
                check=False,
            )
            assert result.returncode == 0, result.stderr.decode()

        return run

    return decorate


def main():
    module, name, parameters, seconds, gigabytes = pickle.load(sys.stdin.buffer)
    sureops.set_num_threads(2)
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    resource.setrlimit(resource.RLIMIT_DATA, (gigabytes << 30, gigabytes << 30))
    getattr(import_module(module), name).__wrapped__(**parameters)


if __name__ == "__main__":
    main()
