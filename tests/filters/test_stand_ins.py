import importlib.util

import pytest
import torch
from torch.testing import assert_close
from torch.utils.cpp_extension import load

from sureops.compat import _table
from tests.filters import reference
from tests.support import refused, run_python

pytestmark = pytest.mark.any_isa
fused = load("fused", sources=["op/fused_bias_act.cpp", "op/fused_bias_act_kernel.cu"])
resampler = load(name="upfirdn2d", sources=["op/upfirdn2d.cpp", "op/upfirdn2d_kernel.cu"])
EMPTY = torch.empty(0)


@pytest.mark.parametrize("has_refer", [False, True])
@pytest.mark.parametrize("grad", [0, 1, 2])
@pytest.mark.parametrize("act", [1, 3])
def test_the_table_of_activations(act, grad, has_refer):
    input, refer = torch.randn(2, 4, 3, 5, requires_grad=True).round().transpose(1, 3)
    bias = torch.randn(3)
    x = input + bias[:, None]
    is_kept = x > 0 if grad == 0 else refer * has_refer > 0
    expected = torch.where(is_kept | (act == 1), x, -0.3 * x) * (grad < 2) * 1.5
    found = fused.fused_bias_act(input, bias, refer if has_refer else EMPTY, act, grad, -0.3, 1.5)
    assert_close(found, expected)
    assert found.is_contiguous()
    assert not found.requires_grad


def test_a_wider_refer_keeps_its_sign():
    found = fused.fused_bias_act(
        torch.ones(1, 1).half(), EMPTY, torch.tensor([[1e-30]]), 3, 1, 0, 1
    )
    assert_close(found, torch.ones(1, 1).half())


@pytest.mark.parametrize("channels", [1, 3])
def test_upfirdn2d_has_its_channels_last(channels):
    input, kernel = torch.randn(2, 6, 5, channels, requires_grad=True), torch.randn(5, 6).double()
    found = resampler.upfirdn2d(input, kernel, 3, 2, 1, 3, -1, 4, 2, 0)
    expected = reference.upfirdn2d(input.movedim(3, 1), kernel, (3, 2), (1, 3), (-1, 4, 2, 0))
    assert_close(found, expected.movedim(1, 3))
    assert found.is_contiguous()
    assert not found.requires_grad


def test_other_sources_and_imports_are_left_alone():
    assert _table.for_load("upfirdn2d_plugin", ["upfirdn2d.cpp"]) is None
    assert _table.for_load("fused", ["fused_adam.cpp"]) is None
    assert importlib.util.find_spec("fused") is importlib.util.find_spec("upfirdn2d") is None


def test_basicsr_imports_all_three_from_its_own_packages(tmp_path):
    children = {
        "fused_act": "fused_act_ext",
        "upfirdn2d": "upfirdn2d_ext",
        "dcn": "deform_conv_ext",
    }
    for package, child in children.items():
        (tmp_path / "basicsr" / "ops" / package).mkdir(parents=True)
        (tmp_path / "basicsr" / "ops" / package / "__init__.py").write_text(
            f"from . import {child}"
        )
    printed = run_python(f"""
        import sys, sureops.compat
        sureops.compat.install()
        sys.path.insert(0, {str(tmp_path)!r})
        from basicsr.ops import dcn, fused_act, upfirdn2d
        print(*fused_act.fused_act_ext.__all__, *upfirdn2d.upfirdn2d_ext.__all__)
        print(len(dcn.deform_conv_ext.__all__))
    """)
    assert printed.split() == ["fused_bias_act", "upfirdn2d", "5"]


X = torch.zeros(2, 5, 3, 1)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: fused.fused_bias_act(X, EMPTY, EMPTY, 2, 0, 0.2, 1), ["act", 2]),
        (lambda: fused.fused_bias_act(X, EMPTY, EMPTY, 3, 3, 0.2, 1), ["grad", 3]),
        (lambda: fused.fused_bias_act(X, EMPTY, X[0], 3, 1, 0.2, 1), ["refer", "(5, 3, 1)"]),
        (lambda: fused.fused_bias_act(X, EMPTY, X[0], 3, 0, 0.2, 1), ["refer", "(2, 5, 3, 1)"]),
        (lambda: resampler.upfirdn2d(X, X[0, ..., 0], 1, 1, 0, 1, 0, 0, 0, 0), ["down_x", 0]),
        (lambda: resampler.upfirdn2d(X, X[0, ..., 0], 1, 1, 1, 1, -1, 0, 0, 0), ["(2, 5, 3, 1)"]),
    ],
)
def test_bad_input(call, words):
    with refused(*words):
        call()
