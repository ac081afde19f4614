import shutil
import site
import sys
import venv
from pathlib import Path
from types import SimpleNamespace

import pytest

import sureops
from tests.cli.support import start, write

pytestmark = pytest.mark.any_isa
PIP = ["-m", "pip", "install", "--isolated", "--no-index", "-r", "requirements.txt"]
ORIGIN = "import importlib.util as u; s = u.find_spec('torch_scatter'); print(s and s.origin)"


@pytest.fixture
def env(tmp_path):
    """An environment of its own, which finds sureops through one file, and pip through another."""
    venv.create(tmp_path / "env")
    (packages,) = (tmp_path / "env").glob("lib/python*/site-packages")
    (packages / "sureops.pth").write_text(str(Path(sureops.__file__).parents[1]))
    (packages / "pip").symlink_to(Path(site.getsitepackages()[0], "pip"))
    (packages / "numpy").symlink_to(Path(sys.modules["numpy"].__path__[0]))

    def python(*args, status=0):
        result = start(
            [tmp_path / "env/bin/python", "-B", *args], tmp_path, {"HOME": str(tmp_path)}
        )
        assert result.returncode == status, result.stderr
        return result

    return SimpleNamespace(python=python, packages=packages, root=tmp_path)


def test_enable_serves_plain_python_and_disable_leaves_nothing(env):
    before = sorted(env.root.rglob("*"))
    modules = "import sys; print(*sys.modules)"
    plain = set(env.python("-c", modules).stdout.split())
    for _ in range(2):
        env.python("-m", "sureops", "enable")
    assert "stand_ins" in env.python("-c", ORIGIN).stdout
    added = set(env.python("-c", modules).stdout.split()) - plain
    assert not added & {"numpy", "torch", "typing", "re", "pathlib"}
    assert "no longer" in env.python("-m", "sureops", "disable").stdout
    assert sorted(env.root.rglob("*")) == before
    assert env.python("-c", ORIGIN).stdout == "None\n"
    assert "not enabled" in env.python("-m", "sureops", "disable").stdout


def test_pip_counts_the_packages_as_installed(env):
    write(env.root, {"requirements.txt": "torch-scatter==2.0.9+pt18\ntorch_cluster>=1.5\n"})
    env.python("-m", "sureops", "enable", "-r", "requirements.txt")
    assert env.python(*PIP).stdout.count("already satisfied") == 2
    env.python("-m", "sureops", "enable", "--keep", "torch_scatter")
    assert "torch-scatter" in env.python(*PIP, status=1).stderr
    assert env.python("-c", ORIGIN).stdout == "None\n"


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ("tqdm\ntorch-scatter==2.0.9\n", "2.0.9"),
        ("torch-scatter\r\nnumpy==1.21\r\n", "2.1.2"),
        ("torch-scatter==2.1.0\n# torch-scatter==1.4.0\n", "2.1.0"),
        ("torch-scatter  # ==1.4.0\n", "2.1.2"),
        ("\ufefftorch_scatter[test] >=2.0, <=2.0.7; python_version == '3.8'\n", "2.0.7"),
    ],
)
def test_a_pin_belongs_to_its_own_line(env, text, version):
    (env.root / "requirements.txt").write_bytes(text.encode())
    said = env.python("-m", "sureops", "enable", "-r", "requirements.txt").stdout
    assert f"torch-scatter {version}," in said


def test_it_is_harmless_once_sureops_is_gone(env):
    env.python("-m", "sureops", "enable", "--legacy")
    (env.packages / "sureops.pth").unlink()
    code = "import importlib.metadata as m; print(*[d.name for d in m.distributions()])"
    result = env.python("-c", code)
    assert (result.stdout, result.stderr) == ("\n", "")
    shutil.rmtree(env.packages / "_sureops_enabled")
    assert env.python("-c", "pass").stderr == ""


def test_another_packages_files_stay(env):
    files = {"torch_scatter/__init__.py": "old", "torch_scatter-2.1.2.dist-info/METADATA": "old"}
    write(env.packages, files)
    env.python("-m", "sureops", "enable")
    assert "stand_ins" in env.python("-c", ORIGIN).stdout
    env.python("-m", "sureops", "disable")
    assert {name: (env.packages / name).read_text() for name in files} == files
