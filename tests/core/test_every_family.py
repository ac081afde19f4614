"""Layout, storage dtype and thread count together change no result, at any size from 0 up.

Each family's own tests compare the plain call with an independent reference.
"""

import os
import random

import torch
from torch.testing import assert_close

from tests.support import FLOATS, LAYOUTS, seeded, threads
from tests.torch_cases import (
    each_case,
    function_of,
    leaves,
    map_tensors,
    results_and_gradients,
    tensors,
)

# Mirrored calls run CUDA kernels, which use no threads of the CPU, and may add in any order.
MIRRORED = os.environ.get("SUREOPS_CUDA_LIBRARY", "").endswith(("_shim.so", "_mirror.so"))


def compare(case, n, dtype, index_dtype, layout, count):
    arguments = tensors(case, n, n, dtype, index_dtype)

    def unusual(count):
        with threads(count):
            return leaves(results_and_gradients(case, map_tensors(LAYOUTS[layout], arguments)))

    def widened(tensor):
        narrowest = torch.float32 if tensor.is_floating_point() else torch.int64
        return tensor.to(torch.promote_types(tensor.dtype, narrowest), copy=True)

    def where(message):
        return f"n={n}, {dtype}, {index_dtype}, {layout}, {count} threads: {message}"

    results = unusual(count)
    if not MIRRORED:
        assert_close(results, unusual(1), rtol=0, atol=0, msg=where)
    with threads(1):
        plain = leaves(seeded(function_of(case), **map_tensors(widened, arguments)))
    results = results[: len(plain)]  # Gradients are rounded more than once.
    assert_close(results, [p.to(r.dtype) for p, r in zip(plain, results, strict=True)], msg=where)


@each_case(lambda case: case.traceable)
def test_an_unusual_call_equals_the_plain_one(case):
    dice = random.Random(str(case))
    compare(case, 0, torch.float16, torch.int32, "sliced", 2)
    limits = [(1, 70)] if case.minor else [(1, 3), (4, 70), (71, 500), (501, 3000)]
    for (least, most), dtype in zip(limits, dice.sample(FLOATS, 4), strict=False):
        index_dtype = dice.choice([torch.int32, torch.int64])
        layout, count = dice.choice(list(LAYOUTS)), dice.randint(2, 5)
        compare(case, dice.randint(least, most), dtype, index_dtype, layout, count)
