"""Writes a trained model as ONNX, for clouds of any size."""

import importlib.util
import json
from pathlib import Path
from typing import Any

import torch
from torch import nn

from segmentation.cloud import CloudError

_HAS_NEWER_EXPORTER = torch.__version__ >= "2.9"  # It is the default from then on.


def check_exporter(path: Path) -> None:
    """Refuse before the training what would fail after it."""
    if path.suffix.lower() != ".onnx":
        raise CloudError(f"{path}: the name of an exported model must end in .onnx")
    packages = ["onnx", "onnxscript"] if _HAS_NEWER_EXPORTER else ["onnx"]
    if missing := [name for name in packages if not importlib.util.find_spec(name)]:
        raise CloudError(f"{path}: to write it, pip install {' '.join(missing)}")


def export_model(path: Path, model: nn.Module, classes: list[str]) -> None:
    """The file maps `points` (N, 3) and `batch` (N) to `logits`. Its metadata names the classes."""
    import onnx

    example = torch.rand(256, 3) * 16, torch.zeros(256, dtype=torch.int64)
    path.parent.mkdir(parents=True, exist_ok=True)
    options: dict[str, Any]
    names = {"input_names": ["points", "batch"], "output_names": ["logits"]}
    if _HAS_NEWER_EXPORTER:
        sizes = {"dynamic_shapes": ({0: "points"}, {0: torch.export.Dim.DYNAMIC})}
        options = {**names, **sizes, "external_data": False, "verbose": False}
    else:
        options = {
            **names,
            "dynamic_axes": {x: {0: "points"} for x in ("points", "batch", "logits")},
        }
    torch.onnx.export(model.cpu().eval(), example, str(path), **options)

    exported = onnx.load(path)
    exported.metadata_props.add(key="classes", value=json.dumps(classes))
    onnx.save(exported, path)
