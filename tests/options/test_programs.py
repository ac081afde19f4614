import sys
from pathlib import Path

import pytest

from tests.cli.support import environment, sureops
from tests.options.support import checks_of, outcomes_of, result_of

pytestmark = pytest.mark.any_isa


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    outcomes = {}

    def once(*command):
        if command not in outcomes:
            outcomes[command] = outcomes_of(*command, cwd=tmp_path_factory.mktemp("program"))
        return outcomes[command]

    return once


@pytest.mark.parametrize("option", ["--cuda-as-cpu", "--legacy"])
@pytest.mark.parametrize("check", checks_of("ordinary_program.py"))
def test_an_option_leaves_an_ordinary_program_alone(run, check, option):
    expected = result_of(run("ordinary_program.py"), check)
    assert result_of(run("ordinary_program.py", option), check) == expected


@pytest.mark.parametrize("check", checks_of("gpu_program.py"))
def test_cuda_as_cpu(run, check):
    assert result_of(run("gpu_program.py", "--cuda-as-cpu"), check) == "None"


@pytest.mark.parametrize("check", checks_of("legacy_program.py"))
def test_legacy(run, check):
    assert result_of(run("legacy_program.py", "--legacy"), check) == "None"


@pytest.mark.skipif(sys.platform != "linux", reason="forks, and names the loopback interface")
def test_nccl_becomes_gloo(tmp_path):
    program = Path(__file__).with_name("distributed_program.py")
    env = environment(GLOO_SOCKET_IFNAME="lo")
    result = sureops("run", "--cuda-as-cpu", program, tmp_path / "store", cwd=tmp_path, env=env)
    assert (result.returncode, result.stdout.count("done")) == (0, 2), result.stderr
