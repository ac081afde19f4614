"""The stand-in for pointops."""

import pointops
import pytest
import torch
from torch import ones, tensor
from torch.testing import assert_close

from tests.grouping import reference
from tests.support import LAYOUTS, refused

pytestmark = pytest.mark.any_isa
OFFSET, NEW_OFFSET = tensor([30, 30, 33, 60]), tensor([6, 8, 10, 15])
LESSON = ["cumulative", "torch.cumsum"]


@pytest.fixture
def xyz():
    return torch.rand(60, 3)


@pytest.fixture
def new_xyz():
    return torch.rand(15, 3)


@pytest.fixture
def feat():
    return torch.randn(60, 5)


def distances(xyz, new_xyz):
    """Infinite between clouds."""
    cloud, new_cloud = (
        torch.bucketize(torch.arange(ends[-1]), ends, right=True) for ends in (OFFSET, NEW_OFFSET)
    )
    return (new_xyz[:, None] - xyz).norm(dim=2).where(new_cloud[:, None] == cloud, torch.inf)


def members(gaps, order, radius=torch.inf):
    return [row for row in order.tolist() if gaps[row] < radius]


def padded(rows, k):
    return tensor([row[:k] + [-1] * (k - len(row)) for row in rows], dtype=torch.int32)


def assert_found(found, expected, gaps):
    assert_close(found[0], expected)
    assert_close(found[1], gaps.gather(1, expected.long().clamp(0)).where(expected >= 0, 1e5))


def test_it_has_all_the_functions():
    assert len({getattr(pointops, name) for name in pointops.__all__}) == 17


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64, torch.float32])
def test_knn_query(xyz, new_xyz, layout, dtype):
    args = xyz.requires_grad_(), OFFSET.to(dtype), new_xyz, NEW_OFFSET.to(dtype)
    found, gaps = pointops.knn_query(5, *map(layout, args)), distances(xyz, new_xyz)
    assert_found(found, padded([members(row, row.argsort()) for row in gaps], 5), gaps)
    assert not found[1].requires_grad


def test_queries_default_to_the_points(xyz):
    for queries in (None, xyz):
        assert pointops.knn_query(1, xyz, OFFSET, queries)[0][:, 0].tolist() == list(range(60))


def test_ball_query_spreads_over_an_overfull_ball(xyz, new_xyz):
    gaps = distances(xyz, new_xyz)
    balls = [members(row, row.argsort(), 0.6) for row in gaps]
    assert max(map(len, balls)) > 8
    spread = [[ball[s * len(ball) // 4] for s in range(4)] if ball[4:] else ball for ball in balls]
    found = pointops.ball_query(4, 0.6, 0, xyz, OFFSET, new_xyz, NEW_OFFSET)
    assert_found(found, padded(spread, 4), gaps)


@pytest.mark.parametrize("compiled", [False, True])
def test_overfull_random_balls_follow_one_permutation_per_cloud(xyz, new_xyz, compiled):
    def twice():
        args = 4, 0.6, 0, xyz, OFFSET, new_xyz, NEW_OFFSET
        return pointops.random_ball_query(*args), pointops.random_ball_query(*args)

    torch.manual_seed(1)
    results = (torch.compile(twice, backend="aot_eager", fullgraph=True) if compiled else twice)()
    torch.manual_seed(1)
    gaps = distances(xyz, new_xyz)
    for found in results:
        clouds = torch.arange(60).split([30, 0, 3, 27])
        order = torch.cat([rows[torch.randperm(len(rows), dtype=torch.int32)] for rows in clouds])
        assert_found(found, padded([members(row, order, 0.6) for row in gaps], 4), gaps)
    assert not torch.equal(results[0][0], results[1][0])


def test_farthest_point_sampling():
    line = torch.zeros(7, 3)
    line[:, 0] = tensor([0, 1, 9, 5, 0, 0, 2])
    samples = pointops.farthest_point_sampling(line, tensor([4, 5, 7]), tensor([3, 3, 6]))
    assert_close(samples, tensor([0, 2, 3, 5, 6, 5], dtype=torch.int32))


def test_offsets_and_batches():
    offset, batch = tensor([0, 2, 2, 3], dtype=torch.int32), tensor([1, 1, 3])
    assert_close(pointops.offset2batch(offset), batch)
    assert_close(pointops.batch2offset(batch), offset)


def test_no_clouds():
    xyz, offset = ones(0, 3), ones(0, dtype=torch.int32)
    assert pointops.knn_query(2, xyz, offset)[0].shape == (0, 2)
    assert pointops.random_ball_query(2, 1, 0, xyz, offset)[0].shape == (0, 2)
    assert pointops.query_and_group(2, xyz, None, xyz, None, offset, None)[0].shape == (0, 2, 6)
    assert pointops.farthest_point_sampling(xyz, offset, offset).shape == (0,)
    assert pointops.batch2offset(pointops.offset2batch(offset)).shape == (0,)


def test_searching_and_grouping_at_once(xyz, new_xyz, feat):
    clouds = xyz, OFFSET, new_xyz, NEW_OFFSET
    for function, radius, search in [
        (pointops.knn_query_and_group, {}, pointops.knn_query(4, *clouds)),
        (
            pointops.ball_query_and_group,
            {"max_radio": 0.4},
            pointops.ball_query(4, 0.4, 0, *clouds),
        ),
    ]:
        expected = reference.grouping(feat, search[0], xyz, new_xyz), search[0]
        assert_close(function(feat, *clouds, nsample=4, with_xyz=True, **radius), expected)
        grouped, idx = function(feat, None, idx=search[0])
        assert idx is search[0]
        assert_close(grouped, expected[0][..., 3:])


@pytest.mark.parametrize("dilation", [0, 2, 10**12])
def test_query_and_group(xyz, new_xyz, feat, dilation):
    rows = []
    for gaps in distances(xyz, new_xyz):
        near = members(gaps, gaps.argsort())
        step = min(dilation + 1, ((len(near) - 1) / 3 - 1) + 1)
        rows.append([near[int(step * s)] for s in range(4)] if near else [])
    args = 4, xyz, new_xyz, feat.half(), None, OFFSET, NEW_OFFSET, dilation
    idx = pointops.query_and_group(*args, with_feat=False)
    assert_close(idx, padded(rows, 4))
    expected = reference.grouping(feat.half(), idx), idx
    assert_close(pointops.query_and_group(*args, with_xyz=False), expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.int64, torch.float64])
def test_results_are_widened(xyz, new_xyz, feat, dtype):
    idx, dist = pointops.knn_query(3, xyz, OFFSET, new_xyz, NEW_OFFSET)
    target, source = torch.arange(15) // 2, torch.arange(15) + 5

    def parts(feat):
        return feat, feat[:45].view(15, 3, 5), feat.view(20, 3, 5)

    feat, position, heads = parts((4 * feat).to(dtype))
    got = [
        pointops.grouping(idx, feat, None),
        pointops.grouping2(feat, idx),
        pointops.interpolation(xyz.double(), new_xyz, feat, OFFSET, NEW_OFFSET),
        pointops.interpolation2(xyz, new_xyz, feat, OFFSET, NEW_OFFSET),
        pointops.subtraction(feat[:15], feat, idx),
        pointops.aggregation(feat, position, position[..., :2], idx),
        pointops.attention_relation_step(position, heads, feat[0], target, source),
        pointops.attention_fusion_step(feat[:15, :3], heads, target, source),
    ]
    feat, position, heads = parts(feat if dtype == torch.float64 else feat.float())
    expected = [
        *[reference.grouping(feat, idx)] * 2,
        *[reference.interpolation(feat, idx, dist)] * 2,
        reference.subtraction(feat[:15], feat, idx),
        reference.aggregation(feat, position, position[..., :2], idx),
        reference.attention_relation(position, heads, target, source, feat[0]),
        reference.attention_fusion(feat[:15, :3], heads, target, source),
    ]
    assert_close(got, expected, rtol=1e-4, atol=1e-4)


def test_the_commonest_mistake_gets_a_lesson():
    xyz = torch.rand(36500, 3)
    with pytest.raises(ValueError, match="cumulative") as caught:
        pointops.knn_query(16, xyz, ones(4))
    assert str(caught.value) == (
        "knn_query: offset ends at 1, but xyz has 36500 points. offset holds the cumulative end of "
        "each cloud: use torch.tensor([36500]) for one cloud, or torch.cumsum(counts, 0) for "
        "several. Got offset = [1, 1, 1, 1]."
    )
    idx, _ = pointops.knn_query(16, xyz, tensor([36500]))
    assert_close(idx[:, 0], torch.arange(36500, dtype=torch.int32))


def test_a_compiled_model_is_one_graph_and_keeps_the_checks(xyz, new_xyz, feat):
    def model(feat, offset):
        grouped, _ = pointops.knn_query_and_group(feat, xyz, offset, nsample=4, with_xyz=True)
        grouped, _ = pointops.query_and_group(3, xyz, xyz, grouped.mean(1), None, offset, offset, 1)
        return pointops.interpolation(xyz, new_xyz, grouped.mean(1), offset, NEW_OFFSET)

    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    results = [function(feat.requires_grad_(), OFFSET) for function in (model, compiled)]
    assert_close(*[(result, *torch.autograd.grad(result.sum(), feat)) for result in results])
    with refused("offset", "These look like counts", *LESSON):
        compiled(feat, tensor([30, 0, 3, 27]))


XYZ, ENDS, IDX = torch.rand(7, 3), tensor([3, 7]), torch.zeros(7, 2, dtype=torch.int32)
NOT_FINITE = XYZ.index_fill(0, tensor(5), torch.inf)


@pytest.mark.parametrize(
    ("name", "args", "words"),
    [
        ("knn_query", (2, XYZ, tensor([3, 4])), ["ends at 4", "[7]", "like counts", *LESSON]),
        ("knn_query", (2, XYZ, tensor([0, 0, 0, 1, 1, 1, 1])), ["batch2offset"]),
        ("knn_query", (2, XYZ, tensor([5, 2, 7])), ["offset[1]", 2, *LESSON]),
        ("knn_query", (2, XYZ, tensor([-1, 7])), ["offset[0]", -1, *LESSON]),
        ("knn_query", (2, XYZ, tensor([2.5, 7])), ["offset[0]", 2.5]),
        ("knn_query", (2, XYZ, tensor([[7]])), ["offset", "(1, 1)"]),
        ("knn_query", (2, XYZ, None), ["offset", "needed"]),
        ("knn_query", (2, XYZ, [7]), ["offset", "list"]),
        ("knn_query", (2, XYZ, ENDS, XYZ[:5], tensor([5])), ["new_offset", 2, 1]),
        ("knn_query", (2, XYZ, ENDS, XYZ[:5]), ["new_offset", "needed"]),
        ("knn_query", (2, XYZ, ENDS, XYZ[:5], ENDS), ["new_offset", "new_xyz", 5, *LESSON]),
        ("knn_query", (2, ones(7, 6), ENDS), ["(7, 6)", "xyz[:, :3]"]),
        ("knn_query", (2, ones(7), ENDS), ["xyz", "(7,)"]),
        ("knn_query", (2, XYZ.long(), ENDS), ["xyz", "torch.int64"]),
        ("knn_query", (2, XYZ, ENDS, NOT_FINITE, ENDS), ["new_xyz", 5, "finite"]),
        ("knn_query", (0, XYZ, ENDS), ["nsample", 0]),
        ("knn_query", (2**50, XYZ, ENDS), ["nsample", "limit"]),
        ("knn_query_and_group", (XYZ, XYZ, ENDS), ["nsample", "None"]),
        ("knn_query_and_group", (ones(8, 1), XYZ, ENDS), ["feat", "(8, 1)", "xyz", "(7, 3)"]),
        ("ball_query", (0, 0.5, 0, XYZ, ENDS), ["nsample", 0]),
        ("ball_query", (2, 0.5, 0.75, XYZ, ENDS), ["min_radius", 0.5, 0.75]),
        ("ball_query_and_group", (XYZ, XYZ, ENDS, None, None, None, None, 0, 2), ["max_radio"]),
        ("query_and_group", (None, XYZ, XYZ, XYZ, None, ENDS, ENDS), ["nsample", "None"]),
        ("query_and_group", (2, XYZ, XYZ, XYZ, None, ENDS, ENDS, -1), ["dilation", -1]),
        ("interpolation", (XYZ, XYZ, XYZ, ENDS, ENDS, 0), ["k", 0]),
        ("interpolation2", (XYZ, XYZ, ones(9, 1), ENDS, ENDS), ["input", "(9, 1)", "(7, 3)"]),
        ("farthest_point_sampling", (XYZ, tensor([7, 7]), tensor([1, 2])), ["empty", 1]),
        ("farthest_point_sampling", (XYZ, ENDS, tensor([2])), ["new_offset", 2, 1]),
        ("farthest_point_sampling", (XYZ, ENDS, tensor([2, 1])), ["new_offset[1]", *LESSON]),
        ("grouping", (IDX + 7, XYZ, XYZ), ["idx[0, 0]", "feat", "7 rows"]),
        ("grouping", (IDX, XYZ, XYZ[:5], XYZ, True), ["feat", "(7, 3)", "xyz", "(5, 3)"]),
        ("grouping", (IDX, None, XYZ, None, True), ["feat", "needed"]),
        ("grouping2", (XYZ, IDX.short()), ["idx", "int16"]),
        ("subtraction", (XYZ, XYZ, IDX - 2), ["idx[0, 0]", -2, "input2"]),
        ("attention_fusion_step", (ones(2, 1), XYZ[:, None], -ENDS, ENDS), ["index_target[0]", -3]),
        ("batch2offset", (tensor([1, 0]),), ["batch", "sorted"]),
        ("batch2offset", (tensor([-4, 0]),), ["batch", -4]),
        ("batch2offset", (ones(2),), ["batch", "float32"]),
        ("batch2offset", (IDX,), ["batch", "(7, 2)"]),
        ("offset2batch", (tensor([4, 2]),), ["offset[1]", *LESSON]),
    ],
)
def test_bad_input(name, args, words):
    with refused(name, *words):
        getattr(pointops, name)(*args)


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("knn_query", (2, XYZ, ENDS, XYZ.to("meta"), ENDS)),
        ("random_ball_query", (2, 1.0, 0.0, XYZ, ENDS, XYZ.to("meta"), ENDS)),
        ("grouping", (IDX, XYZ, XYZ.to("meta"), None, True)),
        ("knn_query_and_group", (XYZ.to("meta"), XYZ, ENDS, None, None, None, 2)),
        ("interpolation", (XYZ, XYZ, XYZ.to("meta"), ENDS, ENDS)),
        ("subtraction", (XYZ, XYZ, IDX.to("meta"))),
    ],
)
def test_two_devices(name, args):
    with refused(name, "cpu", "meta"):
        getattr(pointops, name)(*args)


def test_an_offset_may_be_on_another_device():
    idx, _ = pointops.knn_query(2, XYZ.to("meta"), ENDS)
    assert (idx.device.type, idx.shape) == ("meta", (7, 2))
