import gc

import pytest
from hypothesis import HealthCheck, settings

import sureops.compat
from tests.support import reseed

# Importing and tracing make objects by the million, and little garbage.
gc.set_threshold(50_000)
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


def pytest_collection_finish():
    """What exists by now lives to the end, so the garbage collector need not visit it again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def _seed():
    reseed(0)
