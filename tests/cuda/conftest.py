import os
import warnings

import pytest

# Without it, some versions of PyTorch refuse matrix products under deterministic algorithms.
os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
# A wrong kernel must fail its test, and not be replaced by the CPU's.
os.environ["SUREOPS_SELF_CHECK"] = "0"


@pytest.fixture(autouse=True)
def _no_silent_fallback(monkeypatch):
    monkeypatch.setattr("sureops._torch.devices._warned", set())
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "sureops runs tensors on")
        yield
