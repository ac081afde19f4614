"""`make test-peers` leaves out tests/conftest.py, whose stand-ins would hide the old packages."""

import pytest
import torch

pytest.register_assert_rewrite("tests.peers.trials")


@pytest.fixture(autouse=True, scope="session")
def _repeatable():
    """Memory that an old package leaves uninitialised holds NaN, and not what was there before."""
    torch.use_deterministic_algorithms(True, warn_only=True)
    torch.set_num_threads(1)
