import runpy
import sys
from functools import partial
from pathlib import Path

import grpc
import numpy as np
import pytest
import torch

from pointnet2 import PointNet2
from segmentation.cloud import CloudError
from segmentation.command import load_model
from segmentation.scene import generate_scene
from segmentation.training import normalise, predict, train
from serve import client, load_test, models
from tests.support import ROOT, threads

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


@pytest.mark.cpu_only
def test_the_exported_model_is_served_without_pytorch(service, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("cloud.npy", generate_scene(count=300).points)
    arguments = ["cloud.npy", "--model", str(service[0]), "--export", "model.onnx"]
    monkeypatch.setattr(sys, "argv", ["pointnet2.py", *arguments])
    if torch.__version__ >= "2.9":  # The optimiser takes most of the time. tests/export has it.
        monkeypatch.setattr(torch.onnx, "export", partial(torch.onnx.export, optimize=False))
    runpy.run_path(str(ROOT / "examples" / "pointnet2.py"), run_name="__main__")
    model, classes = load_model(service[0], PointNet2)

    with (
        load_test.running_server("--model", "model.onnx") as (address, pid),
        client.connect(address) as channel,
    ):
        for count in (16, 2500):
            points = generate_scene(seed=3, count=count).points
            answer = client.segment(channel, points.tobytes())
            expected = predict(model, normalise(points)).numpy()
            assert answer.classes == classes
            assert np.mean(np.frombuffer(answer.labels, np.uint8) == expected) > 0.999
        assert len(set(answer.labels)) > 1
        for value, words in [(np.nan, "[7, 1] is nan"), (1e100, "too far apart")]:
            points[7, 1] = value
            with pytest.raises(grpc.RpcError) as caught:
                client.segment(channel, points.tobytes())
            assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
            assert words in caught.value.details()
        libraries = Path(f"/proc/{pid}/maps").read_text()
    assert "onnxruntime" in libraries
    assert "libtorch" not in libraries


def test_a_model_that_cannot_be_served_gets_one_line(tmp_path):
    (tmp_path / "junk.onnx").write_text("junk")
    for name, device, words in [
        ("absent.onnx", None, "no model at"),
        ("junk.onnx", None, "damaged"),
        ("junk.onnx", "cuda", "on the CPU"),
    ]:
        with pytest.raises(CloudError, match=words):
            models.load_predictor(tmp_path / name, device)
