import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.support import COMMAND, environment, start, sureops, write
from tests.support import run_python

pytestmark = pytest.mark.any_isa
PLACES = ["main thread", "thread", "backward pass", "spawned child", "forked child"]


@pytest.fixture(scope="module")
def old_habits(tmp_path_factory):
    program, folder = Path(__file__).with_name("old_habits.py"), tmp_path_factory.mktemp("habits")
    env = environment(XDG_CACHE_HOME=str(folder))  # For yapf.
    result = sureops("run", "--cuda-as-cpu", "--legacy", program, cwd=folder, env=env)
    assert result.returncode == 0, result.stderr
    return result


@pytest.mark.parametrize("place", PLACES)
def test_old_habits_work(old_habits, place):
    rows = map(json.loads, old_habits.stdout.splitlines())
    outcomes = {habit: outcome for where, habit, outcome in rows if where == place}
    assert len(outcomes) >= 13, old_habits.stderr
    for habit, outcome in outcomes.items():
        assert outcome == "ok", f"{habit}: {outcome}"


def test_each_option_is_announced_once(old_habits):
    assert old_habits.stderr.count("--cuda-as-cpu is on") == 1
    assert old_habits.stderr.count("--legacy is on") == 1


def test_nothing_is_patched_until_install_is_asked(tmp_path):
    program = """
        import sys
        assert not {"numpy", "torch"} & set(sys.modules)
        import numpy, torch, torch_scatter, sureops.compat
        assert type(torch.zeros) is type(len) and "cuda" not in vars(torch.Tensor)
        assert "int" not in vars(numpy)

        sureops.compat.install(legacy=True)
        assert numpy.int is int and type(torch.zeros) is type(len)
        sureops.compat.install(cuda_as_cpu=True)
        zeros = torch.zeros
        sureops.compat.install(cuda_as_cpu=True, legacy=True)
        assert torch.zeros is zeros and zeros(1, device="cuda").is_cpu
    """
    write(tmp_path, {"main.py": program})
    result = sureops("run", "main.py", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "sureops" not in result.stderr


def test_looking_for_a_module_does_not_use_up_its_patch():
    code = """
        import importlib.util, sureops.compat
        sureops.compat.install(legacy=True)
        assert importlib.util.find_spec("yaml").loader.get_filename().endswith("__init__.py")
        import yaml
        print(yaml.load("1"), type(yaml.__loader__).__name__, type(yaml.__spec__.loader).__name__)
    """
    assert run_python(code).split() == ["1", "SourceFileLoader", "SourceFileLoader"]


SHOW = "import sys\nprint(__name__, sys.argv, sys.path, sys.flags)\n"


@pytest.mark.parametrize(
    ("source", "program"),
    [
        (SHOW, ["tools/main.py", "--legacy", "--", "-m", "", "a b", "--help"]),
        (SHOW, ["-m", "tools.main", "--cuda-as-cpu", "-h"]),
        (SHOW, ["-mtools.main"]),
        (SHOW, ["--", "tools/main.py", "x"]),
        (SHOW, ["-m", "no_such_module"]),
        ("raise SystemExit(7)", ["tools/main.py"]),
        ("def f():\n    1 / 0\nf()", ["tools/main.py"]),
        ("import os\nos.kill(os.getpid(), 15)", ["tools/main.py"]),
    ],
)
def test_it_behaves_like_python(tmp_path, source, program):
    write(tmp_path, {"tools/main.py": source})
    expected = start([sys.executable, "-B", *program], tmp_path)
    found = start([sys.executable, "-B", "-m", "sureops", "run", *program], tmp_path)
    for field in ("returncode", "stdout", "stderr"):
        assert getattr(found, field) == getattr(expected, field)


def test_the_program_gets_the_input_and_the_signals(tmp_path):
    program = """
        import signal, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        print(input(), flush=True)
        for _ in range(6000):
            time.sleep(0.01)
    """
    write(tmp_path, {"main.py": program})
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [*COMMAND, "run", "main.py"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment(), bufsize=0, **pipes) as child:
        child.stdin.write(b"ready\n")
        assert child.stdout.readline() == b"ready\n"
        child.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in child.stderr.read()
    assert child.returncode == -signal.SIGINT


def test_a_hidden_sitecustomize_still_runs_in_every_process(tmp_path):
    program = """
        import importlib.util, sitecustomize, subprocess, sys
        is_ours = "stand_ins" in importlib.util.find_spec("D3D").origin
        print(sitecustomize.OWNER, is_ours, flush=True)
        if len(sys.argv) == 1:
            subprocess.run([sys.executable, __file__, "child"])
            subprocess.run([sys.executable, "-m", "sureops", "run", __file__, "nested"])
    """
    write(tmp_path, {"main.py": program, "site/sitecustomize.py": "OWNER = 'user'"})
    result = sureops("run", "main.py", cwd=tmp_path, env=environment(tmp_path / "site"))
    assert (result.stdout, result.stderr) == ("user True\n" * 3, "")


@pytest.mark.parametrize(
    "command",
    [
        ["python", "main.py"],
        ["bash", "train.sh"],
        ["train.sh"],
        ["env", "A=1", "python", "main.py"],
    ],
)
def test_it_takes_commands(tmp_path, command):
    program = """
        import sys
        from importlib.util import find_spec
        print(sys.prefix, bool(find_spec("D3D")), bool(find_spec("shift_cuda")), *sys.argv[1:])
    """
    write(tmp_path, {"main.py": program, "train.sh": 'python main.py "$@"'})
    env = environment(PATH=os.defpath)  # As if the environment were not active.
    result = sureops("run", "--keep", "D3D", *command, "--legacy", cwd=tmp_path, env=env)
    assert result.stdout == f"{sys.prefix} False True --legacy\n", result.stderr


def test_a_program_that_uses_no_stand_in_sees_no_change(tmp_path):
    program = """
        import importlib.metadata, pointops, sys
        from importlib.util import find_spec
        print(pointops.OWNER, sys.path, {"numpy", "torch"} & set(sys.modules))
        print(sorted(str(each.name) for each in importlib.metadata.distributions()))
        print([bool(find_spec(name)) for name in ("ssd", "layers", "json", "absent")])
    """
    write(tmp_path, {"main.py": program, "pointops/__init__.py": "OWNER = 'user'"})
    expected = start([sys.executable, "main.py"], tmp_path).stdout
    assert expected.startswith("user")
    for options in ([], ["--keep", "D3D"], ["--replace", "ssd,torch_scatter"]):
        assert sureops("run", *options, "main.py", cwd=tmp_path).stdout == expected


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "--legacy", "trian.py"], "no script 'trian.py'"),
        (["run", "--cuda", "main.py"], "unknown argument '--cuda'"),
        (["run"], "expected a script"),
        (["run", "-m"], "expected a script"),
        (["doctor", "--jsno"], "unknown argument '--jsno'"),
        (["doctor", "--timeout", "nan"], "'nan' is not a number of seconds"),
        (["doctor", "--timeout", "soon"], "'soon' is not a number of seconds"),
        (["run", "--keep", "torch_scater", "a.py"], "no stand-in 'torch_scater'; type one of"),
        (["run", "--keep", "D3D", "--replace", "D3D", "a.py"], "both kept and replaced"),
        (["run", "A=1", "python", "a.py"], "A=1 sureops run python a.py"),
        (["run", "python a.py"], "without quotes"),
        (["run", "python", "-I", "a.py"], "leave that flag out"),
        (["--legacy", "run", "a.py"], "type sureops run --legacy a.py"),
        (["doctor", "absent"], "absent is not there"),
        (["doctor", "."], "has no Python files"),
        (["docter", "."], "type sureops doctor ."),
        (["enable", "-r", "absent.txt"], "cannot read absent.txt"),
        (["walk"], "'walk'"),
        ([], "expected a command"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, arguments, words):
    result = sureops(*arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert words in line
