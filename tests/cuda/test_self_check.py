"""The first use of a family on a device checks it against its known answers."""

import json
import os
import warnings

import pytest
import torch

import sureops.torch as ops
from sureops import _C, _answers
from sureops._torch import cuda, self_check
from tests.cases import FAMILIES
from tests.cuda.pretend import DEVICE, STREAM, pretended_gpu
from tests.cuda.support import needs_shim, shim, switched
from tests.support import refused, run_python

pytestmark = needs_shim


@pytest.fixture
def first_use(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("SUREOPS_SELF_CHECK")
    monkeypatch.setattr(self_check, "_trusted", {})
    monkeypatch.setattr(self_check, "_SECONDS", 600)
    with pretended_gpu():
        yield


def shift():
    return ops.shift(torch.ones(1, 1, 2, 1), torch.zeros(1), torch.ones(1)).flatten().tolist()


def calls_for(function):
    before = _C.call_counts()["shift"]
    assert function() == [1, 0]
    return _C.call_counts()["shift"] - before


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_passes_whatever_the_caller_is_doing(first_use, family):
    generator = torch.get_rng_state()
    with torch.inference_mode(), torch.autocast("cpu"), torch.device("meta"):
        assert self_check.is_trusted(DEVICE, family, STREAM)
    assert self_check.recall(DEVICE, family).passed == len(_answers.answers_of(family))
    assert torch.equal(generator, torch.get_rng_state())


def test_a_verdict_is_remembered_for_one_driver(first_use, monkeypatch):
    assert calls_for(shift) > 1
    assert calls_for(shift) == 1
    self_check._trusted.clear()
    assert calls_for(shift) == 1
    self_check._trusted.clear()
    monkeypatch.setattr(self_check, "_driver", lambda: ["a newer one"])
    assert calls_for(shift) > 1


@pytest.mark.parametrize("damage", [b"", b"\xff", b"[]", b'{"passed": null, "fault": ""}'])
def test_a_damaged_record_is_made_again(first_use, damage):
    self_check.remember(DEVICE, "shift", self_check.Verdict())
    self_check._record(DEVICE, "shift").write_bytes(damage)
    assert calls_for(shift) > 1
    assert self_check.recall(DEVICE, "shift").passed


def test_a_cache_that_cannot_be_written_does_no_harm(first_use, tmp_path):
    (tmp_path / "sureops").touch()
    assert calls_for(shift) > 1


def test_what_the_time_does_not_allow_is_left_to_later_runs(first_use, monkeypatch):
    monkeypatch.setattr(self_check, "_SECONDS", 0)
    for run in (1, 2):
        self_check._trusted.clear()
        assert self_check.is_trusted(DEVICE, "scatter", STREAM)
        assert self_check.recall(DEVICE, "scatter") == self_check.Verdict(passed=run)


def test_it_waits_until_a_capture_is_over(first_use):
    with switched(shim, capturing=1):
        assert calls_for(shift) == 1
    assert calls_for(shift) > 1


def test_a_full_gpu_is_no_verdict(first_use, monkeypatch):
    def exhausted(*arguments):
        raise torch.cuda.OutOfMemoryError("none left")

    monkeypatch.setattr(self_check, "call_torch", exhausted)
    assert shift() == [1, 0]
    assert self_check.recall(DEVICE, "shift") == self_check.Verdict()


def test_an_earlier_deferred_fault_reaches_the_caller(first_use, monkeypatch):
    monkeypatch.setattr(cuda, "_deferred", True)
    ops.scatter_sum(torch.ones(1), torch.tensor([5]), 0, None, 2)
    with refused("index[0] is 5"):
        shift()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert shift() == [1, 0]


PROGRAM = """
    import ctypes, json, warnings, torch, sureops.torch as ops
    from tests.cuda.pretend import pretended_gpu
    from tests.cuda.support import LIBRARY, shim
    from tests.cuda.test_self_check import shift
    if {is_planted}:
        ctypes.CDLL(LIBRARY).sure_plant_wrong_kernel()
    with pretended_gpu(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results, launches = [shift(), shift()], shim.launches
        ops.scatter_sum(torch.ones(1), torch.tensor([0]))
    print(json.dumps([results, [str(each.message) for each in caught], shim.launches > launches]))
"""


def test_a_planted_wrong_kernel_sends_its_family_to_the_cpu(tmp_path):
    def run(is_planted, check):
        env = {**os.environ, "XDG_CACHE_HOME": str(tmp_path), "SUREOPS_SELF_CHECK": check}
        return json.loads(run_python(PROGRAM.format(is_planted=is_planted), env=env))

    for is_planted in (True, False):  # The second run knows only what the first has stored.
        results, (warning,), others_launch = run(is_planted, "1")
        assert (results, others_launch) == ([[1, 0]] * 2, True)
        assert "shift gave a wrong result" in warning
        assert "sureops doctor --json" in warning
    assert run(True, "0") == [[[1, 1]] * 2, [], True]
