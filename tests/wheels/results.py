"""Compares one platform's results with another's, for every case. It needs only NumPy.

python -m tests.wheels.results record FILE
python -m tests.wheels.results compare FILE
"""

import dataclasses
import sys

import numpy as np

from tests.cases import all_cases


def flattened(result):
    if dataclasses.is_dataclass(result):
        result = vars(result)
    if isinstance(result, dict):
        result = list(result.values())
    if isinstance(result, (list, tuple)):
        return [array for part in result for array in flattened(part)]
    return [] if result is None else [np.asarray(result)]


def all_results():
    return {
        f"{case} {position}": array
        for case in all_cases()
        for position, array in enumerate(flattened(case.call_numpy(case.arrays())))
    }


def compare(found, expected):
    assert sorted(found) == sorted(expected)
    for name, array in found.items():
        assert (array.dtype, array.shape) == (expected[name].dtype, expected[name].shape), name
        if array.dtype.kind in "fc":  # The order of a sum depends on the width of a vector.
            np.testing.assert_allclose(array, expected[name], rtol=1e-4, atol=1e-5, err_msg=name)
        else:
            np.testing.assert_array_equal(array, expected[name], err_msg=name)
    print(f"All {len(all_cases())} cases agree.")


if __name__ == "__main__":
    action, file = sys.argv[1:]
    if action == "record":
        np.savez(file, **all_results())
    else:
        compare(all_results(), np.load(file))
