import argparse

import pytest
import torch

from devices import add_device_option
from tests.release.interface import flags
from tests.support import ROOT

pytestmark = pytest.mark.any_isa
SCRIPTS = [path for path in ROOT.glob("examples/*.py") if '"__main__"' in path.read_text()]


def parse(*arguments):
    parser = argparse.ArgumentParser()
    add_device_option(parser)
    return parser.parse_args(arguments).device


def test_the_default_is_a_gpu_if_there_is_one(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert parse() == torch.device("cpu")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch, "zeros", lambda size, device: torch.ones(size))
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert (parse(), parse("--device", "cpu")) == (torch.device("cuda:1"), torch.device("cpu"))


@pytest.mark.parametrize("name", ["gpu", "cuda:99", "meta"])
def test_a_device_that_cannot_be_used_gets_one_line(name, capsys):
    with pytest.raises(SystemExit):
        parse("--device", name)
    assert f"cannot use '{name}'" in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_every_example_takes_it(script):
    assert any(flag.split()[1] == "--device" for flag in flags(script.stem))
