import os
import sys

import pytest

from tests.cuda.stages import Stage, run

pytestmark = pytest.mark.any_isa


def python(code):
    return [sys.executable, "-c", code]


def test_one_failure_stops_nothing_else(tmp_path, capsys):
    rounds = [
        [Stage("crash", 60, [python("import os; os.kill(os.getpid(), 9)"), python("print('on')")])],
        [Stage("hang", 0.1, [python("import time; time.sleep(600)")]), Stage("gone", 60, [["/"]])],
        [Stage("tool", 60, [], missing="no tool"), Stage("last", 60, [python("print('said')")])],
    ]
    assert run(rounds, dict(os.environ), tmp_path, 600) == 1
    summary = (tmp_path / "summary.txt").read_text()
    outcomes = [line.partition(" s  ")[2] for line in summary.splitlines()]
    assert outcomes == ["FAILED", "TIMED OUT", "FAILED", "skipped: no tool", "passed"]
    assert capsys.readouterr().out.endswith(summary)
    assert (tmp_path / "crash.log").read_text().endswith("on\n")
    assert (tmp_path / "last.log").read_text().endswith("said\n")


def test_no_stage_starts_after_the_end(tmp_path):
    assert run([[Stage("late", 60, [python("1 / 0")])]], dict(os.environ), tmp_path, 0) == 0
    assert "no time was left" in (tmp_path / "summary.txt").read_text()
