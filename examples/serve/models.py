"""Loads a saved or an exported model, and imports only the runtime that it needs.

Each call takes one thread, since the server's workers fill the cores.
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segmentation.cloud import CloudError

# Gives the class of each of (N, 3) points.
Predictor = Callable[[NDArray[np.float32]], NDArray[Any]]


def is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def _load_onnx(path: Path) -> tuple[Predictor, list[str]]:
    try:
        import onnxruntime
    except ImportError:
        raise CloudError(f"to serve {path}, pip install onnxruntime") from None

    if not path.is_file():
        raise CloudError(f"there is no model at {path}; pointnet2.py --export writes one")
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    except Exception:  # ONNX Runtime's errors share no other base.
        raise CloudError(f"{path} is damaged, or is not a model of this example") from None

    def predict(points: NDArray[np.float32]) -> Any:
        # Unlike the operators, the exported graph checks nothing.
        if not np.isfinite(points).all():
            raise CloudError("the points lie too far apart for float32")
        (logits,) = session.run(None, {"points": points, "batch": np.zeros(len(points), np.int64)})
        return logits.argmax(axis=1)

    return predict, classes


def _load_torch(path: Path, device: str | None) -> tuple[Predictor, list[str]]:
    import torch

    from devices import default_device, usable_device
    from pointnet2 import PointNet2
    from segmentation.checkpoints import load_model
    from segmentation.training import predict

    torch.set_num_threads(1)
    model, classes = load_model(path, PointNet2)
    try:
        model.to(usable_device(device or default_device()))
    except argparse.ArgumentTypeError as error:
        raise CloudError(f"--device: {error}") from None
    return lambda points: predict(model, torch.from_numpy(points)).numpy(), classes


def load_predictor(path: Path, device: str | None = None) -> tuple[Predictor, list[str]]:
    """Return the model and the names of its classes."""
    if not is_onnx(path):
        return _load_torch(path, device)
    if device not in (None, "cpu"):
        raise CloudError(f"--device is {device}, but an ONNX model is served on the CPU")
    return _load_onnx(path)
