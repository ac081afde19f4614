"""Searches whose boundaries stay on the GPU."""

import pointops
import pointops_cuda
import pytest
import torch
from torch.utils._pytree import tree_leaves

import sureops
import sureops.torch as ops
from tests.cuda.pretend import pretended_gpu
from tests.cuda.support import needs_kernels, needs_shim, on_cpu, on_device, shim
from tests.neighbors.reference import ptr_of

pytestmark = needs_kernels


def every_search(x, y, ptr_x, ptr_y, with_fill):
    offset, new_offset = ptr_x[1:], ptr_y[1:]
    found = [
        ops.knn_padded(x, y, 3, ptr_x, ptr_y),
        ops.knn_padded(x, y, 6, ptr_x, ptr_y, cosine=True)[0],
        ops.radius_padded(x, y, 0.2, 5, ptr_x, ptr_y),
        ops.ball_query(x, y, 0.3, 5, ptr_x, ptr_y, 0.1),
        pointops.knn_query(6, x, offset, y, new_offset),
        pointops.knn_query(6, y, new_offset),
        pointops.ball_query(5, 0.3, 0.1, x, offset, y, new_offset),
    ]
    if with_fill:
        near, ball = torch.zeros(2, len(y), 6, dtype=torch.int32)
        squares = torch.zeros(len(y), 6)
        pointops_cuda.knnquery_cuda(len(y), 6, x, y, offset, new_offset, near, squares)
        pointops_cuda.ballquery_cuda(len(y), 0.2, 6, x, y, offset, new_offset, ball)
        found += [near, squares, ball]
    return found


@needs_shim
@pytest.mark.parametrize(
    ("points", "queries"),
    [([0, 300, 0, 2, 40, 0], [0, 9, 3, 8, 0, 0]), ([5, 90, 3], [0, 17, 2]), ([8300, 3], [3, 1])],
)
def test_a_deferred_search_does_not_wait_for_its_boundaries(points, queries):
    arguments = (
        *(torch.rand(sum(sizes), 3) for sizes in (points, queries)),
        *(ptr_of(sizes).int() for sizes in (points, queries)),
        all(points),
    )
    expected = on_cpu(every_search, *arguments)
    with pretended_gpu():
        ops.knn_padded(arguments[1], arguments[1], 1)  # The family's self-check waits.
        ops.set_fault_mode("deferred")
        try:
            waits, copies = shim.waits, sureops._C.call_counts()["offset_to_ptr"]
            found = every_search(*arguments)
            assert (shim.waits, sureops._C.call_counts()["offset_to_ptr"]) == (waits, copies)
        finally:
            ops.set_fault_mode("sync")
    torch.testing.assert_close(tree_leaves(found), expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("offset_x", "offset_y", "words"),
    [
        ([4, 2, 9], [1, 2, 3], "offset_x[1] is 2"),
        ([2, 4, 10], [1, 2, 3], "offset_x[2] is 10"),
        ([2, 4, 9], [-1, 2, 3], "offset_y[0] is -1"),
        ([2, 4, 8], [1, 2, 3], "offset_x covers rows 0 to 8"),
        ([2, 4, 9], [1, 2, 2], "offset_y covers rows 0 to 2"),
    ],
)
def test_a_bad_offset_gets_the_message_of_the_cpu(offset_x, offset_y, words):
    def attempt(x, *offsets):
        with pytest.raises(sureops.InputError) as caught:
            ops.search_by_offset(x, x[:3], 2, *offsets)
        return str(caught.value)

    arguments = attempt, torch.rand(9, 3), torch.tensor(offset_x), torch.tensor(offset_y)
    assert words in on_device(*arguments)[0]
    assert on_device(*arguments) == on_cpu(*arguments)
