"""The family's calls for the tests that span all families. See tests/cases.py."""

from functools import partial

import sureops
from tests.cases import HUGE, Case, G, K, M, ones, tangled

LENGTHS = ("lengths_x", "lengths_y")


def pairs(lengths=False):
    return lambda draw, n: draw.cloud_pairs(n, 9, lengths)


def equal_clouds(draw, n):
    x, y = draw.real(2, n // 12 + 2, 12, 3)
    return {"x": x, "y": y, "iterations": 6, "lengths": draw.index(13, len(x))}


loss_case = partial(Case, differentiable=("x", "y"))

CASES = [
    loss_case("chamfer_distance", pairs()),
    loss_case("chamfer_distance", pairs(True), "lengths", indices=LENGTHS, minor=True),
    loss_case("earth_mover_distance", pairs(True), indices=LENGTHS),
    Case("approximate_match", pairs(), minor=True),
    loss_case("auction_match", equal_clouds, indices=("lengths",)),
]


def wide_clouds():
    x = tangled(1, 4 * K, 4 * K)
    return {"x": x, "y": x, "iterations": 9}


def matched_clouds():
    return wide_clouds() | {"match": ones(1, 4 * K, 4 * K), "grad": ones(1)}


LONG_CALLS = {
    **dict.fromkeys(["approximate_match", "auction_match"], wide_clouds),
    **dict.fromkeys(["match_cost", "match_cost_backward"], matched_clouds),
    "mean_distance": lambda: {"distance": ones(K, G // K // 2)},
}

ABSURD_CALLS = {
    f"x has {HUGE} points": lambda: sureops.earth_mover_distance(ones(1, HUGE, 3), ones(1, 1, 3)),
    "match needs.*memory limit": lambda: sureops.approximate_match(ones(1, M, 3), ones(1, M, 3)),
    f"iterations is {HUGE}": lambda: sureops.auction_match(ones(1, 1, 3), ones(1, 1, 3), 1, HUGE),
}
