import warnings

import pytest


@pytest.fixture(autouse=True)
def _no_silent_fallback(monkeypatch):
    monkeypatch.setattr("sureops.torch._devices._warned", set())
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "sureops runs tensors on")
        yield
