import sys

import grpc
import pytest
import torch

from pointnet2 import PointNet2
from segmentation.scene import generate_scene
from segmentation.training import normalise, train
from serve import client, load_test
from tests.support import threads

pytestmark = pytest.mark.any_isa


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    torch.manual_seed(0)
    scene, model = generate_scene(count=3000), PointNet2(3)
    train(model, normalise(scene.points), torch.from_numpy(scene.labels), steps=15, rate=1e-2)
    path = tmp_path_factory.mktemp("service") / "model.pt"
    torch.save({"classes": scene.classes, "state_dict": model.state_dict()}, path)
    with load_test.running_server("--model", str(path), "--max-points", "30000") as (address, pid):
        yield path, address, pid


def test_under_load_every_answer_is_right_and_memory_is_flat(service, capsys):
    with threads(1):
        assert load_test.run(*service)
    assert "2000 of 2000" in capsys.readouterr().out


def test_an_oversized_message_is_refused_and_the_client_still_works(service, monkeypatch, capsys):
    with client.connect(service[1]) as channel, pytest.raises(grpc.RpcError) as caught:
        client.segment(channel, bytes(24 * 30_001))
    assert caught.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED

    monkeypatch.setattr(sys, "argv", ["client", "--address", service[1]])
    client.main()
    counts = dict(line.split(": ") for line in capsys.readouterr().out.splitlines())
    assert sum(map(int, counts.values())) == 20_000
    assert "ground" in counts
