import os
import sys

import pytest

import sureops.compat
from tests.support import refused, run_python

pytestmark = pytest.mark.any_isa


@pytest.fixture
def with_old_packages(tmp_path):
    for name in ("torch_scatter", "torch_cluster", "torch_geometric"):
        (tmp_path / f"{name}.py").write_text("__version__ = 'old'\n")
    return {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}


def test_it_hides_only_the_named_packages(with_old_packages):
    code = """
        import importlib.util, sys, sureops.compat
        sureops.compat.install("torch_scatter")
        hooks = len(sys.meta_path)
        sureops.compat.install("torch_scatter")
        assert len(sys.meta_path) == hooks
        import torch_cluster, torch_scatter
        print(torch_scatter.__version__, torch_cluster.__version__)
        print(importlib.util.find_spec("torch_scatter").name)
    """
    assert run_python(code, env=with_old_packages).split() == ["2.1.2", "old", "torch_scatter"]


def test_it_warns_when_it_comes_too_late(with_old_packages):
    code = """
        import warnings, torch_scatter, torch_geometric, sureops.compat
        with warnings.catch_warnings(record=True) as caught:
            sureops.compat.install()
        print(*[warning.message for warning in caught], sep="\\n")
    """
    lines = run_python(code, env=with_old_packages).splitlines()
    assert [line.split()[0] for line in lines] == ["torch_scatter", "torch_geometric"]
    assert all("already imported" in line and "restart the kernel" in line for line in lines)


def test_spconv_1_needs_no_other_stand_in():
    code = """
        import sys, numpy, sureops.compat
        sureops.compat.install("spconv")
        from spconv.utils import VoxelGenerator
        points = numpy.float32([[0.5, 0.5, 1.5]])
        print(*VoxelGenerator([1, 1, 1], [0, 0, 0, 2, 2, 2], 4).generate(points)[1][0])
        assert "cumm" not in sys.modules
    """
    assert run_python(code).split() == ["1", "0", "0"]


def test_an_unknown_package_is_refused():
    with refused("'torchsparse'", "torch_scatter"):
        sureops.compat.install("torchsparse")
