"""Small calls whose results are known in closed form."""

import numpy as np

from sureops._answers import KnownAnswer

# Node v has three edges, all to v + 1, so chance does not decide which nodes are met.
_RING = 3 * np.arange(41), np.repeat(np.arange(1, 41) % 40, 3)
_SEEDS = 2 * np.arange(20)

ANSWERS = [
    KnownAnswer(
        "neighbor_sample", (*_RING, _SEEDS, [2]), [*_SEEDS, *_SEEDS + 1], part=2, options={"rng": 0}
    ),
    KnownAnswer("induced_subgraph", (*_RING, np.array([0, 39])), [117, 118, 119], part=2),
    KnownAnswer("relabel", (np.array([70, 5, 70, 9]), np.array([9])), [1, 2, 1, 0], part=0),
]
