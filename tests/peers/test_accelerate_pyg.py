"""The comparisons of `--accelerate` with PyG's own paths, on this PyG and the real extensions."""

import pytest

pytest.importorskip("torch_geometric")

from tests.accelerate.test_pyg import *  # noqa: F403
from tests.accelerate.test_pyg import _accelerated, _seed  # noqa: F401
