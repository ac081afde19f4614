"""The stand-ins for nearest neighbours and for losses on clouds, against plain PyTorch."""

import importlib

import chamfer
import emd
import emd_cuda
import gridding_distance
import knn_cuda
import pytest
import torch
from knn_pytorch import knn_pytorch
from pytorch3d import loss, ops
from simple_knn._C import distCUDA2
from torch.testing import assert_close

from tests.matching import reference
from tests.support import refused

pytestmark = pytest.mark.any_isa


def clouds(width=3, n=12, m=9):
    return [torch.rand(2, size, width, requires_grad=True) for size in (n, m)]


def all_d2(x, y):
    return (x[:, :, None] - y[:, None]).square().sum(3)


@pytest.mark.parametrize("width", [2, 3, 6])
def test_chamfer(width):
    x, y = clouds(width)
    (dist1, idx1), (dist2, idx2) = all_d2(x, y).min(2), all_d2(x, y).min(1)
    expected, seeds = [dist1, dist2, idx1.int(), idx2.int()], [torch.rand(2, 12), torch.rand(2, 9)]
    grads = torch.autograd.grad([dist1, dist2], [x, y], seeds)
    for module in [importlib.import_module(f"chamfer_{width}D")] + [chamfer] * (width == 3):
        results, added = [torch.empty_like(t) for t in expected], [x.detach() + 0, y.detach() + 0]
        assert module.forward(x, y, *results) == module.backward(x, y, *added, *seeds, *results[2:])
        assert_close([results, added], [expected, [x + grads[0], y + grads[1]]])
        with refused("xyz1", "(2, 12, 1)"):
            module.forward(x[..., :1], y[..., :1], *results)
    if width == 3:
        assert_close(chamfer.forward(x, y), expected)
        assert_close(chamfer.backward(x, y, *expected[2:], *seeds), list(grads))
        with refused("xyz2", "empty"):
            chamfer.forward(x, y[:, :0])


def test_the_approximate_matching():
    x, y = clouds()
    match, seed = emd_cuda.approxmatch_forward(x, y), torch.rand(2)
    assert_close(match[1], reference.approximate_match(x[1], y[1]).float(), rtol=0, atol=1e-3)
    cost = (match * all_d2(y, x)).sum((1, 2))
    assert_close(emd_cuda.matchcost_forward(x, y, match), cost)
    grads = torch.autograd.grad(cost, [x, y], seed)
    assert_close(emd_cuda.matchcost_backward(seed, x, y, match), list(grads))


def test_the_auction():
    x, y = clouds(m=12)
    dist, partners, grad = torch.empty(2, 12), torch.empty(2, 12).int(), torch.zeros(2, 12, 3)
    emd.forward(x, y, dist, partners, *[None] * 10, 0.005, 3)
    assert partners[1].tolist() == reference.auction(x[1], y[1], 0.005, 3)
    offsets = x - y.gather(1, partners.long()[..., None].expand(2, 12, 3))
    emd.backward(x, y, grad, torch.ones(2, 12), partners)
    assert_close((dist, grad), (offsets.square().sum(2), 2 * offsets))
    with refused("iters", 0):
        emd.forward(x, y, dist, partners, *[None] * 10, 0.005, 0)
    with pytest.raises(NotImplementedError, match=r"gridding_distance\.forward"):
        gridding_distance.forward()


def test_knn_with_coordinates_first():
    ref, query = clouds(5)
    d2, idx = all_d2(query, ref).topk(4, largest=False)
    assert_close(knn_cuda.KNN(4, True)(ref.double(), query), (d2.sqrt(), idx))
    assert_close(knn_cuda.KNN(4)(ref.mT, query.mT), (d2.sqrt().mT, idx.mT))
    assert_close(knn_cuda.knn(ref[0].T, query[0].T, 4), (d2[0].sqrt().T, idx[0].T))
    from_one = torch.empty(2, 4, 9, dtype=torch.long)
    knn_pytorch.knn(ref.mT, query.mT, from_one)
    assert_close(from_one, idx.mT + 1)
    with refused("k", 13, 12):
        knn_cuda.KNN(13, True)(ref, query)


@pytest.mark.parametrize("n", [0, 1, 3, 30])
def test_the_size_of_splats(n):
    points = torch.randint(3, (n, 3)).float()
    nearest = all_d2(points[None], points[None])[0].sort().values[:, 1:4]
    assert_close(distCUDA2(points), nearest.mean(1).nan_to_num())


def test_pytorch3d_pads():
    p1 = torch.tensor([[0.0, 9], [3, 3]])[..., None]
    p2 = torch.tensor([[2.0, 1, 7], [5, 0, 0]])[..., None]
    lengths = torch.tensor([2, 1]), torch.tensor([3, 1])
    found = ops.knn_points(p1, p2, *lengths, K=2, return_nn=True)
    assert found.idx.tolist() == [[[1, 0], [2, 0]], [[0, 0], [0, 0]]]
    assert found.dists.tolist() == [[[1, 4], [4, 49]], [[4, 0], [0, 0]]]
    assert found.knn[:, 0, :, 0].tolist() == [[1, 2], [5, 0]]
    found = ops.ball_query(p1, p2, *lengths, K=2, radius=2.5)
    assert found.idx.tolist() == [[[0, 1], [2, -1]], [[0, -1], [-1, -1]]]
    assert found.knn[..., 0].tolist() == [[[2, 1], [7, 0]], [[5, 0], [0, 0]]]
    samples, idx = ops.sample_farthest_points(p2, lengths[1], torch.tensor([2, 2]))
    assert (samples[..., 0].tolist(), idx.tolist()) == ([[2, 7], [5, 0]], [[0, 2], [0, -1]])
    assert ops.knn_points(p1, p2[:, :0], return_nn=True).knn.tolist() == [[[[0]]] * 2] * 2


@pytest.mark.parametrize("points", ["mean", "sum", "max"])
@pytest.mark.parametrize("single", [False, True])
def test_pytorch3d_chamfer(points, single):
    x, y = clouds()
    normals = [None] * 2 if points == "max" else clouds()
    lengths, weights = torch.tensor([[12, 5], [4, 9]]), torch.tensor([0.5, 2])
    expected = torch.zeros(2)
    for b, (n, m) in enumerate(lengths.T):
        d2, terms = all_d2(x[b, None, :n], y[b, None, :m])[0], []
        for side in range(2 - single):
            least, nearest = d2.min(1 - side)
            cosine = torch.ones(1)
            if points != "max":
                own, other = normals[side][b, : len(least)], normals[1 - side][b, nearest]
                cosine = torch.cosine_similarity(own, other).abs()
            terms.append(torch.stack([getattr(t, points)() for t in (least, 1 - cosine)]))
        joined = torch.stack(terms).amax(0) if points == "max" else sum(terms)
        expected = expected + weights[b] * joined / weights.sum()
    found = loss.chamfer_distance(
        x, y, *lengths, *normals, weights, point_reduction=points, single_directional=single
    )
    assert_close(found, (expected[0], None if points == "max" else expected[1]))
    assert_close(*[torch.autograd.grad(value[0], [x, y]) for value in (found, expected)])


def test_pytorch3d_chamfer_options():
    x, y = clouds()
    terms, _ = loss.chamfer_distance(x, y, batch_reduction=None, point_reduction=None)
    assert_close(terms, (all_d2(x, y).amin(2), all_d2(x, y).amin(1)))
    assert loss.chamfer_distance(x, y, weights=torch.zeros(2))[0].tolist() == 0
    for options, word in [
        ({"batch_reduction": "max"}, "batch_reduction"),
        ({"point_reduction": None}, "batch_reduction"),
        ({"point_reduction": "median"}, "'median'"),
        ({"norm": 3}, "norm"),
        ({"weights": -torch.ones(2)}, "negative"),
        ({"y_lengths": torch.tensor([3, 10])}, "y_lengths[1]"),
    ]:
        with refused(word):
            loss.chamfer_distance(x, y, **options)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning")
def test_a_traced_mean_follows_the_sizes():
    x, y = torch.rand(5, 7, 3), torch.rand(5, 9, 3)
    traced = torch.jit.trace(lambda x, y: loss.chamfer_distance(x, y)[0], (x[:2, :4], y[:2, :4]))
    assert_close(traced(x, y), all_d2(x, y).amin(2).mean() + all_d2(x, y).amin(1).mean())
    traced = torch.jit.trace(distCUDA2, x[0, :2])
    assert_close(traced(x[0]), all_d2(x, x)[0].sort().values[:, 1:4].mean(1))
