"""Each name of the old packages exists in the stand-ins, with its value or its parameters."""

import json
import subprocess
import sys

from tests.peers import names

# The variables of the loop that loads the old binaries.
LEFTOVERS = ("library", "spec", "cpu_spec", "cuda_spec")


def test_every_name_exists():
    output = subprocess.check_output([sys.executable, "-m", names.__name__], timeout=120)
    ours = json.loads(output)
    old = names.public_names()
    assert "torch_scatter.composite.std.broadcast" in old
    assert "torch_cluster::knn" in old
    old = {name: value for name, value in old.items() if name.split(".")[-1] not in LEFTOVERS}
    assert sorted(old.keys() - ours.keys()) == []
    for name, value in old.items():
        if not name.endswith("_placeholder"):
            # Optional parameters may follow the old ones.
            assert (ours[name][: len(value)] if isinstance(value, list) else ours[name]) == value
