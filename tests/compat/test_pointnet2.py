"""The PointNet++ extensions and layers, against plain PyTorch."""

import copy
import importlib
import pickle

import pointnet2_batch_cuda as batch
import pointnet2_stack_cuda as stack
import pointops_cuda
import pytest
import torch
from pointnet2_ops import _ext, pointnet2_modules, pointnet2_utils
from torch.testing import assert_close

from tests.cli.support import write
from tests.support import refused, run_python

pytestmark = pytest.mark.any_isa


def ints(*values):
    return torch.tensor(values, dtype=torch.int32)


def unset(*shape, dtype=torch.float32):
    return torch.full(shape, 77, dtype=dtype)


def plain_balls(xyz, centres, radius, k, empty=0):
    """For one cloud."""
    hits = [(xyz - centre).square().sum(1).lt(radius**2).nonzero()[:, 0] for centre in centres]
    rows = [row.tolist()[:k] for row in hits]
    return ints(*[(row + row[:1] * k)[:k] or [empty] + [0] * (k - 1) for row in rows])


def plain_group(features, idx):
    return torch.stack([table[:, rows.long()] for table, rows in zip(features, idx, strict=True)])


@pytest.fixture
def scene():
    xyz, centres = torch.rand(2, 30, 3), torch.rand(2, 8, 3) * 1.4
    idx = torch.stack([plain_balls(*pair, 0.35, 4) for pair in zip(xyz, centres, strict=True)])
    return xyz, centres, idx, torch.rand(2, 5, 30, requires_grad=True)


def test_every_spelling_of_the_searches(scene):
    xyz, centres, expected, _ = scene
    idx = unset(2, 8, 4, dtype=torch.int32)
    assert batch.ball_query_wrapper(2, 30, 8, 0.35, 4, centres, xyz, idx) == 1
    assert_close([idx, _ext.ball_query(centres, xyz, 0.35, 4)], [expected] * 2)

    distances, nearest = torch.cdist(centres, xyz).topk(3, largest=False)
    dist2, idx = unset(2, 8, 3), unset(2, 8, 3, dtype=torch.int32)
    batch.three_nn_wrapper(2, 8, 30, centres, xyz, dist2, idx)
    assert_close([(dist2, idx), _ext.three_nn(centres, xyz)], [(distances**2, nearest.int())] * 2)
    assert_close(pointnet2_utils.three_nn(centres, xyz), (distances, nearest.int()))
    dist2, idx = _ext.three_nn(torch.zeros(1, 1, 3), torch.tensor([[[2.0, 0, 0], [1, 0, 0]]]))
    assert (dist2.tolist(), idx.tolist()) == ([[[1, 4, torch.inf]]], [[[1, 0, 0]]])

    x = torch.tensor([[[2.0, 0, 0], [0, 2, 0], [1, 0.1, 0]]])
    found = _ext.cylinder_query(torch.zeros(1, 1, 3), x, torch.eye(3).view(1, 1, 9), 0.5, 0, 3, 3)
    assert found.tolist() == [[[0, 2, 0]]]


def test_only_the_original_skips_the_origin():
    xyz = torch.tensor([[[5.0, 0, 0], [0, 0, 0], [4, 0, 0]]])
    idx = unset(1, 4, dtype=torch.int32)
    batch.furthest_point_sampling_wrapper(1, 3, 4, xyz, unset(1, 3), idx)
    assert idx.tolist() == [[0, 1, 2, 0]]
    assert pointnet2_utils.furthest_point_sample(xyz, 4).tolist() == [[0, 2, 0, 0]]


@pytest.mark.parametrize("name", ["gather_points", "group_points", "three_interpolate"])
def test_every_spelling_of_the_gathers(scene, name):
    *_, idx, features = scene
    weights = [torch.rand(2, 8, 3)] if name == "three_interpolate" else []
    idx = idx[..., 0] if name == "gather_points" else idx[..., :3]
    expected = plain_group(features, idx)
    expected = (expected * weights[0][:, None]).sum(3) if weights else expected
    seed = torch.rand_like(expected)
    (grad,) = torch.autograd.grad(expected, features, seed)
    assert_close(getattr(_ext, name)(features, idx, *weights), expected)
    assert_close(getattr(_ext, f"{name}_grad")(seed, idx, *weights, 30), grad)

    out, added = unset(*expected.shape), unset(2, 5, 30)
    sizes = (2, 5, 30, *expected.shape[2:])
    getattr(batch, f"{name}_wrapper")(*sizes, features, idx, *weights, out)
    sizes = (2, 5, 8, 30) if weights else sizes
    getattr(batch, f"{name}_grad_wrapper")(*sizes, seed, idx, *weights, added)
    assert_close((out, added), (expected, grad + 77))
    assert not out.requires_grad


def test_query_and_group(scene):
    xyz, centres, idx, features = scene
    inputs = xyz.requires_grad_(), centres.requires_grad_(), features
    offsets = plain_group(xyz.mT, idx) - centres.mT[..., None]
    expected = torch.cat([offsets, plain_group(features, idx)], 1)
    found, seed = pointnet2_utils.QueryAndGroup(0.35, 4)(*inputs), torch.rand_like(expected)
    assert_close(found, expected)
    assert_close(*[torch.autograd.grad(out, inputs, seed) for out in (found, expected)])
    assert_close(pointnet2_utils.QueryAndGroup(0.35, 4)(xyz, centres), offsets)
    assert_close(pointnet2_utils.QueryAndGroup(0.35, 4, False)(*inputs), expected[:, 3:])
    assert pointnet2_utils.grouping_operation(features.half(), idx).dtype == torch.float32


def test_layers_have_the_keys_of_checkpoints(scene):
    xyz, _, _, features = scene
    widths = [[5, 6], [5, 7]]
    down = pointnet2_modules.PointnetSAModuleMSG(8, [0.3, 0.5], [4, 6], widths)
    whole = pointnet2_modules.PointnetSAModule([13, 2], bn=False)
    up = pointnet2_modules.PointnetFPModule([18, 4])
    assert widths == [[8, 6], [8, 7]]
    assert {"mlps.1.0.weight", "mlps.1.1.running_var"} <= set(down.state_dict())
    assert list(whole.state_dict()) == ["mlps.0.0.weight", "mlps.0.0.bias"]

    centres, coarse = pickle.loads(pickle.dumps(copy.deepcopy(down)))(xyz, features)
    none, summary = whole(centres, coarse)
    assert (none, coarse.shape, summary.shape) == (None, (2, 13, 8), (2, 2, 1))
    distances, idx = torch.cdist(xyz, centres, compute_mode="donot_use_mm_for_euclid_dist").topk(
        3, largest=False
    )
    weight = torch.nn.functional.normalize(1 / (distances + 1e-8), 1, 2)
    joined = torch.cat([(plain_group(coarse, idx) * weight[:, None]).sum(3), features], 1)
    assert_close(up(xyz, centres, features, coarse), up.mlp(joined[..., None])[..., 0])
    assert pointnet2_modules.PointnetFPModule([2, 3])(xyz, None, None, summary).shape == (2, 3, 30)


def test_stacked_clouds():
    counts, new_counts = ints(20, 0, 9), ints(5, 2, 3)
    xyz, centres, features = torch.rand(29, 3), torch.rand(10, 3) * 1.4, torch.rand(29, 6)
    pairs = zip(xyz.split(counts.tolist()), centres.split(new_counts.tolist()), strict=True)
    idx = unset(10, 4, dtype=torch.int32)
    stack.ball_query_wrapper(3, 10, 0.4, 4, centres, new_counts, xyz, counts, idx)
    assert_close(idx, torch.cat([plain_balls(*pair, 0.4, 4, empty=-1) for pair in pairs]))

    idx.clamp_(min=0)
    rows = idx + ints(0, 29, 20).repeat_interleave(new_counts)[:, None]
    expected = torch.cat([features.requires_grad_(), torch.zeros(1, 6)])[rows].mT
    out, added, seed = unset(10, 6, 4), unset(29, 6), torch.rand(10, 6, 4)
    stack.group_points_wrapper(3, 10, 6, 4, features, counts, idx, new_counts, out)
    stack.group_points_grad_wrapper(3, 10, 6, 29, 4, seed, idx, new_counts, counts, added)
    assert_close((out, added), (expected, 77 + torch.autograd.grad(expected, features, seed)[0]))
    with refused("row 7", "idx", 9, "cloud"):
        stack.group_points_wrapper(
            3, 10, 6, 4, features, counts, idx.index_fill(0, torch.tensor(7), 9), new_counts, out
        )
    assert_close(out, expected)
    with pytest.raises(NotImplementedError, match="voxel_query_wrapper"):
        stack.voxel_query_wrapper()


def test_stacked_sampling_and_interpolation():
    xyz = torch.tensor([0.0, 1, 4, 10, 11, 15, 12])[:, None] * torch.tensor([1, 0, 0])
    counts, idx = ints(3, 4), unset(5, dtype=torch.int32)
    stack.stack_farthest_point_sampling_wrapper(xyz, unset(7), counts, idx, ints(2, 3))
    assert idx.tolist() == [0, 2, 3, 5, 6]
    dist2, idx = unset(2, 3), unset(2, 3, dtype=torch.int32)
    stack.three_nn_wrapper(xyz[[2, 2]], ints(1, 1), xyz, counts, dist2, idx)
    assert (dist2.tolist(), idx.tolist()) == ([[0, 9, 16], [36, 49, 64]], [[2, 1, 0], [3, 4, 6]])
    out, grad, weight = unset(2, 1), torch.zeros(7, 1), torch.tensor([[1.0, 2, 3], [1, 0, 1]])
    stack.three_interpolate_wrapper(xyz[:, :1], idx, weight, out)
    stack.three_interpolate_grad_wrapper(torch.ones(2, 1), idx, weight, grad)
    assert (out.tolist(), grad[:, 0].tolist()) == ([[6], [22]], [3, 2, 1, 1, 0, 0, 1])


def test_pointops_searches():
    xyz = torch.tensor([0.0, 1, 4, 10, 11])[:, None] * torch.tensor([1, 0, 0])
    offsets, queries = (ints(3, 5), ints(1, 2)), xyz[[2, 0]]
    idx, dist2 = unset(2, 3, dtype=torch.int32), unset(2, 3)
    pointops_cuda.knnquery_cuda(2, 3, xyz, queries, *offsets, idx, dist2)
    assert (idx.tolist(), dist2[1].tolist()) == ([[2, 1, 0], [3, 4, 3]], [100, 121, 1e10])
    pointops_cuda.ballquery_cuda(2, 3.5, 3, xyz, queries, *offsets, idx)
    assert idx.tolist() == [[1, 2, 1], [3, 3, 3]]
    pointops_cuda.furthestsampling_cuda(2, ints(3)[0], xyz, ints(3, 5), ints(2, 3), None, idx[0])
    assert idx[0].tolist() == [0, 2, 3]


@pytest.mark.parametrize("name", ["grouping", "interpolation", "subtraction", "aggregation"])
def test_pointops_arithmetic(name):
    shapes = (7, 4), (5, 4), (5, 3, 4), (5, 3, 2)
    table, centres, position, weight = (torch.rand(shape, requires_grad=True) for shape in shapes)
    idx, share = torch.randint(7, (5, 3), dtype=torch.int32), torch.rand(5, 3)
    rows = table[idx]
    # The sizes, the forward pass's arguments, its result and what that is added to.
    sizes, arguments, expected, start = {
        "grouping": ((5, 3, 4), [table, idx], rows, 0),
        "interpolation": ((5, 4, 3), [table, idx, share], (rows * share[..., None]).sum(1), 77),
        "subtraction": ((5, 3, 4), [centres, table, idx], centres[:, None] - rows, 0),
        "aggregation": (
            (5, 3, 4, 2),
            [table, position, weight, idx],
            ((rows + position) * weight.repeat(1, 1, 2)).sum(1),
            77,
        ),
    }[name]
    out, seed = unset(*expected.shape), torch.rand_like(expected)
    getattr(pointops_cuda, f"{name}_forward_cuda")(*sizes, *arguments, out)
    assert_close(out, expected + start)

    inputs = [tensor for tensor in arguments if tensor.requires_grad]
    grads = [unset(*tensor.shape) for tensor in inputs]
    given = {"subtraction": [idx, seed], "aggregation": [*arguments, seed]}
    backward = getattr(pointops_cuda, f"{name}_backward_cuda")
    backward(*sizes, *given.get(name, [seed, *arguments[1:]]), *grads)
    wanted = zip(inputs, torch.autograd.grad(expected, inputs, seed), strict=True)
    assert_close(grads, [grad + 77 * (tensor is not position) for tensor, grad in wanted])


def test_a_refusal_writes_nothing(scene):
    xyz, centres, idx, features = scene
    out, dist2, counts = unset(2, 5, 8, 4), unset(2, 8, 3), ints(30, 60)
    group = batch.group_points_wrapper
    for call, words in [
        (lambda: group(2, 5, 31, 8, 4, features, idx, out), ["points", 30, 31]),
        (lambda: group(2, 5, 30, 8, 4, features, idx + 30, out), ["idx", 30]),
        (lambda: group(2, 5, 30, 8, 4, features, idx.float(), out), ["idx", "float32"]),
        (lambda: group(2, 5, 30, 8, 4, features.double(), idx, out), ["out", "float32"]),
        (
            lambda: batch.three_nn_wrapper(2, 8, 30, centres, xyz, dist2, dist2),
            ["idx", "torch.float32"],
        ),
        (lambda: _ext.three_nn(centres, xyz[:, :0]), ["known", "empty"]),
        (lambda: _ext.furthest_point_sampling(xyz[:, :0], 1), ["empty"]),
        (lambda: _ext.furthest_point_sampling(xyz.mT, 1), ["(2, 3, 30)", "points.mT"]),
        (lambda: _ext.furthest_point_sampling(xyz / 0, 1), ["points", "finite"]),
        (lambda: _ext.ball_query(centres, xyz, -1, 4), ["radius", -1]),
        (lambda: _ext.ball_query(centres, xyz, 1, 0), ["nsample", 0]),
        (
            lambda: stack.ball_query_wrapper(
                2, 8, 1, 4, centres[0], ints(4, 4), xyz.view(60, 3), counts, idx[0]
            ),
            ["xyz_batch_cnt", 90, 60, "cumulative"],
        ),
        (
            lambda: pointops_cuda.grouping_forward_cuda(8, 4, 3, xyz[0], -1 - 0 * idx[0], out),
            ["idx", -1],
        ),
    ]:
        with refused(*words):
            call()
    assert (out == 77).all()
    assert (dist2 == 77).all()


def test_each_way_of_asking(tmp_path):
    assert importlib.import_module("pointnet2_cuda").__all__ == batch.__all__
    files = {
        "pointnet2/theirs.py": "",
        "pointnet2_ops/__init__.py": "import pointnet2_ops._ext as _ext\nvendored = True",
        "pcdet/__init__.py": "from . import pointnet2_batch_cuda, pointnet2_stack_cuda",
        "site-packages/library.py": "import importlib.util as u\nfound = u.find_spec('pytorch3d')",
    }
    write(tmp_path, files)
    code = f"""
        import sys, sureops.compat
        sys.path[:0] = [{str(tmp_path)!r}, {str(tmp_path / "site-packages")!r}]
        sureops.compat.install()
        import library, pcdet, pointnet2._ext, pointnet2.theirs, pointnet2_ops, pytorch3d
        import torch
        from torch.utils.cpp_extension import load
        assert pointnet2_ops.vendored and pointnet2_ops._ext.three_nn and library.found is None
        assert pointnet2._ext.cylinder_query and pcdet.pointnet2_stack_cuda.group_points_wrapper
        assert load("_ext", ["src/ball_query_gpu.cu"]).ball_query
        assert load("chamfer_5D", ["chamfer_cuda.cpp", "chamfer5D.cu"]).forward
        print(load("knn", ["knn.cpp", "knn.cu"]).knn(torch.eye(3), torch.eye(3), 1)[1].tolist())
    """
    assert run_python(code).strip() == "[[1, 2, 3]]"
