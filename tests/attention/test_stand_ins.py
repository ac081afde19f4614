"""The old extensions' spellings. Models swallow their errors, so the calls are counted too."""

import pytest
import torch
from torch.testing import assert_close

from sureops import _C
from sureops.compat.stand_ins import DCNv3
from sureops.compat.stand_ins import MultiScaleDeformableAttention as MSDA
from tests.attention import reference
from tests.attention.inputs import GEOMETRIES, convolution, pyramid
from tests.support import refused, run_python

pytestmark = pytest.mark.any_isa


def expected_of(function, arguments):
    leaves = [x.requires_grad_() for x in arguments if torch.is_tensor(x) and x.is_floating_point()]
    out = function(*arguments)
    grad = torch.randn_like(out)
    return out.detach(), grad, list(torch.autograd.grad(out, leaves, grad))


def test_attention_ignores_the_step_and_records_no_graph():
    arguments = pyramid(images=3)
    out, grad, gradients = expected_of(reference.ms_deform_attn, arguments)
    before = _C.call_counts()
    actual = MSDA.ms_deform_attn_forward(*arguments, 2)
    assert not actual.requires_grad
    assert_close(actual, out)
    assert_close(MSDA.ms_deform_attn_backward(*arguments, grad, 2), gradients)
    for name in ("ms_deform_attn", "ms_deform_attn_backward"):
        assert _C.call_counts()[name] == before[name] + 1
    with refused("ms_deform_attn_backward", "grad_output", "(3, 7, 3, 8)", "(3, 7, 24)"):
        MSDA.ms_deform_attn_backward(*arguments, grad.view(3, 7, 3, 8), 2)


@pytest.mark.parametrize("last", [(), (0,), (1,), (True,)])
def test_both_versions_of_dcnv3(last):
    arguments = convolution(*GEOMETRIES[2][:6], any(last))
    out, grad, gradients = expected_of(reference.dcnv3, arguments)
    given = *arguments[:3], *sum(arguments[3:7], ()), 2, 5, 0.5
    assert_close(DCNv3.dcnv3_forward(*given, 256, *last), out)
    assert_close(DCNv3.dcnv3_backward(*given, grad, 256, *last), gradients)
    with refused("dcnv3_forward", "(2, 7, 10, 10)", "group is 2", "group_channels is 4"):
        DCNv3.dcnv3_forward(*given[:-2], 4, 0.5, 256, *last)


def test_import_names_and_metadata(tmp_path):
    (tmp_path / "groundingdino").mkdir()
    (tmp_path / "groundingdino" / "__init__.py").write_text("OWN = 7")
    printed = run_python(f"""
        import importlib.metadata, sys
        import sureops.compat
        sys.path.insert(0, {str(tmp_path)!r})
        sureops.compat.install()
        import DCNv3, MultiScaleDeformableAttention as MSDA
        from groundingdino import OWN, _C
        print(OWN, _C.__all__ == MSDA.__all__, *DCNv3.__all__, importlib.metadata.version("DCNv3"))
    """)
    assert printed.split() == ["7", "True", "dcnv3_backward", "dcnv3_forward", "1.1"]
