"""edge_attention and neighbor_max against loops over the targets."""

import math

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

import sureops.torch as ops
from tests.messages.inputs import SOURCES, features, graph, leaf


def attention(rowptr, col, query, key, edge=None, att=None, score="dot", scale=1.0, slope=0.2):
    degrees = rowptr.diff()
    q, k = query.repeat_interleave(degrees, 0), key[col] + (0 if edge is None else edge)
    terms = q * k if score == "dot" else functional.leaky_relu(q + k, slope)
    scores = scale * (terms if att is None else terms * att).sum(-1)
    return torch.cat([block.softmax(0) for block in scores.split(degrees.tolist())])


def maximum(rowptr, col, input):
    blocks = input[col].split(rowptr.diff().tolist())
    return torch.stack([b.amax(0) if len(b) else b.sum(0) for b in blocks])


def compare(function, reference, *arguments, **tolerance):
    leaves = [x for x in arguments if torch.is_tensor(x) and x.requires_grad]
    results = function(*arguments), reference(*arguments)
    seed = torch.randn_like(results[0])
    found, expected = ([out, *torch.autograd.grad(out, leaves, seed)] for out in results)
    assert_close(found, expected, equal_nan=True, **tolerance)


# Heads and channels that divide a vector, fill several, and do neither.
SHAPES = [(1, 1), (8, 1), (3, 2), (2, 4), (5, 8), (4, 16), (1, 35), (19, 3), (32, 1)]


@pytest.mark.parametrize(("heads", "channels"), SHAPES)
@pytest.mark.parametrize("score", ["dot", "additive"])
def test_attention(heads, channels, score):
    compare(ops.edge_attention, attention, *graph(), *features(heads, channels), score, 0.7, -0.3)
    plain = *features(heads, channels, dtype=torch.float32)[:2], None, None, score
    compare(ops.edge_attention, attention, *graph(), *plain, rtol=1e-3, atol=1e-4)


@pytest.mark.cpu_only
@pytest.mark.parametrize("heads", [2, 3])
def test_attention_at_a_hub(heads):
    degrees = [2, 9000, *[1] * 30]
    compare(ops.edge_attention, attention, *graph(degrees), *features(heads, 2, degrees))


@pytest.mark.parametrize("heads", [2, 3])
@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
def test_special_scores_stay_in_their_head(heads, value):
    query, key, edge, _ = features(heads, 1)
    edge.detach()[[0, 3, 30], 1] = value
    compare(ops.edge_attention, attention, *graph(), query, key, edge, None, "additive")


@pytest.mark.parametrize("channels", [1, 16, 37])
def test_maximum_with_ties_and_special_values(channels):
    x = leaf(SOURCES, channels)
    compare(ops.neighbor_max, maximum, *graph(), x)
    x.detach().round_()
    x.detach()[0, 0], x.detach()[1, channels // 2], x.detach()[:, -1] = (
        math.nan,
        math.inf,
        -math.inf,
    )
    compare(ops.neighbor_max, maximum, *graph(), x)


def test_no_edges():
    query, key, _, att = features(2, 3, [0, 0])
    weights = ops.edge_attention(*graph([0, 0]), query, key, att=att)
    assert weights.shape == (0, 2)
    assert not any(grad.any() for grad in torch.autograd.grad(weights.sum(), [query, key, att]))
    assert ops.neighbor_max(*graph([0, 0]), torch.ones(0, 2)).tolist() == [[0, 0], [0, 0]]


X = torch.ones(2, 3, 4)
VALID = {"rowptr": torch.tensor([0, 1, 2]), "col": torch.tensor([1, 0]), "query": X, "key": X}
MISTAKES = {
    "rowptr is empty": {"rowptr": torch.arange(0)},
    "rowptr runs from 0 to 1, but col has 2": {"rowptr": torch.tensor([0, 1, 1])},
    "rowptr runs from 1 to 2": {"rowptr": torch.tensor([1, 1, 2])},
    "rowptr has 2 offsets, but query has 2 rows": {"rowptr": torch.tensor([0, 2])},
    r"col\[0\] is 1, but key has 1 rows": {"key": X[:1]},
    "only its first axis may be empty": {"query": X[:, :0]},
    "key has shape": {"key": X[..., :2]},
    "edge has shape": {"edge": X[:1]},
    "att has shape": {"att": X},
    "score is 'cosine'": {"score": "cosine"},
    "scale is": {"scale": math.nan},
}


@pytest.mark.any_isa
@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes(message):
    with pytest.raises(ValueError, match=message):
        ops.edge_attention(**VALID | MISTAKES[message])
