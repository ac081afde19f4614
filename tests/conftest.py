import pytest
import torch
from hypothesis import HealthCheck, settings

import sureops.compat

sureops.compat.install()

collect_ignore = ["peers"]  # They need the old packages; see `make test-peers`.

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)
