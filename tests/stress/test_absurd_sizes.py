"""Each limit of docs/limits.md is refused by name, before memory or time is spent."""

import re

import pytest

import sureops
from tests.cases import FAMILIES, tables
from tests.stress.child import capped

pytestmark = pytest.mark.any_isa


@pytest.mark.parametrize("family", FAMILIES)
@capped(seconds=5, gigabytes=1)
def test_absurd_sizes_are_refused_at_once(family):
    calls = tables(family).ABSURD_CALLS
    assert calls
    for pattern, call in calls.items():
        with pytest.raises(sureops.InputError) as caught:
            call()
        assert re.search(pattern, str(caught.value)), caught.value
    assert sureops.scatter_sum([1, 2], [0, 0]).item() == 3
