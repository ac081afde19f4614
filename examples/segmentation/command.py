"""The command line of a segmentation example."""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed, nn

from devices import add_device_option
from segmentation.cloud import UNLABELLED, Cloud, CloudError
from segmentation.files import read_cloud
from segmentation.picture import save_picture
from segmentation.scene import generate_scene
from segmentation.training import hold_out, normalise, predict, train

# Makes an untrained model for this many classes.
Architecture = Callable[[int], nn.Module]
MOST_CLASSES = 100


def load_model(path: Path, architecture: Architecture) -> tuple[nn.Module, list[str]]:
    """Return a saved model and the names of its classes."""
    if not path.is_file():
        raise CloudError(f"there is no saved model at {path}; first train one on a labelled cloud")
    try:
        saved = torch.load(path, "cpu", weights_only=True)
        model = architecture(len(saved["classes"]))
        model.load_state_dict(saved["state_dict"])
    except Exception as error:  # Unpickling raises whatever it runs into.
        raise CloudError(
            f"{path} is not a model of this example ({type(error).__name__})"
        ) from None
    return model.eval(), saved["classes"]


def _parse(name: str, description: str | None, steps: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("cloud", nargs="?", type=Path, help="PLY, NPY, KITTI .bin or text; by default, generated")
    add(
        "--label-column", help="its name, or its number from 1; by default one named label or class"
    )
    add("--up", choices="xyz", default="z", help="the vertical axis")
    add("--predict", action="store_true", help="use the saved model even if there are labels")
    add("--model", type=Path, default=Path(f"out/{name}.pt"), help="where it is saved or loaded")
    add("--picture", type=Path, default=Path(f"out/{name}.png"))
    add("--save-labels", type=Path, help="write each point's predicted class, a line each")
    add("--steps", type=int, default=steps)
    add("--seed", type=int, default=0)
    add_device_option(parser)
    options = parser.parse_args()
    if options.steps < 1 or options.seed < 0:
        parser.error("--steps must be at least 1, and --seed at least 0")
    return options


def _report(predicted: Tensor, labels: Tensor, held_out: Tensor, classes: list[str]) -> None:
    if not held_out.any():
        print("held-out accuracy: unknown, as the labelled area is too small to hold any out")
        return
    right, truth = (predicted == labels)[held_out].float(), labels[held_out]
    print(
        f"held-out accuracy: {right.mean():.1%} of {len(truth)} points "
        f"(majority class: {truth.bincount().max() / len(truth):.1%})"
    )
    for label in truth.unique().tolist():
        members = right[truth == label]
        print(f"  class {classes[label]}: {members.mean():.1%} of {len(members)}")


def _learn(
    cloud: Cloud,
    points: Tensor,
    architecture: Architecture,
    rate: float,
    options: argparse.Namespace,
) -> tuple[nn.Module, Tensor]:
    """Return the trained model, and which points were held out."""
    if not 2 <= len(cloud.classes) <= MOST_CLASSES:
        raise CloudError(
            f"the labels name {len(cloud.classes)} classes, but training takes 2 to "
            f"{MOST_CLASSES}; choose another --label-column, or --predict"
        )
    labels = torch.from_numpy(cloud.labels)
    held_out = hold_out(points, labels, options.seed)
    launched = distributed.is_available() and distributed.is_torchelastic_launched()
    if launched:
        distributed.init_process_group("gloo")
    torch.manual_seed(options.seed + _rank())
    model = architecture(len(cloud.classes)).to(options.device)
    train(model, points, labels.masked_fill(held_out, UNLABELLED), options.steps, rate)
    if launched:
        distributed.destroy_process_group()
    return model, held_out


def _rank() -> int:
    return int(os.environ.get("RANK", "0"))


def _run(architecture: Architecture, rate: float, options: argparse.Namespace) -> None:
    if options.cloud:
        cloud = read_cloud(options.cloud, options.label_column)
        cloud.points = np.roll(cloud.points, 2 - "xyz".index(options.up), axis=1)
    else:
        cloud = generate_scene(options.seed)
    points, labels = normalise(cloud.points), torch.from_numpy(cloud.labels)
    print(f"{len(points)} points, {(labels != UNLABELLED).sum()} of them labelled")

    panels = {}
    if cloud.classes and not options.predict:
        model, held_out = _learn(cloud, points, architecture, rate, options)
        if _rank() > 0:
            return
        classes, predicted = cloud.classes, predict(model, points)
        _report(predicted, labels, held_out, classes)
        options.model.parent.mkdir(parents=True, exist_ok=True)
        torch.save({"classes": classes, "state_dict": model.cpu().state_dict()}, options.model)
        print(f"saved {options.model}")
        panels["Training labels"] = labels.masked_fill(held_out, UNLABELLED).numpy()
        panels["Held-out labels"] = labels.masked_fill(~held_out, UNLABELLED).numpy()
    else:
        model, classes = load_model(options.model, architecture)
        predicted = predict(model.to(options.device), points)
        counts = zip(classes, predicted.bincount(minlength=len(classes)).tolist(), strict=True)
        print(f"segmented by {options.model}:", ", ".join(f"{n} as {c}" for c, n in counts))

    panels["Prediction"] = predicted.numpy()
    save_picture(options.picture, points.numpy(), panels, classes)
    print(f"saved {options.picture}")
    if options.save_labels:
        options.save_labels.write_text("".join(f"{classes[i]}\n" for i in predicted.tolist()))


def main(
    name: str, description: str | None, architecture: Architecture, *, steps: int, rate: float
) -> None:
    options = _parse(name, description, steps)
    try:
        _run(architecture, rate, options)
    except (CloudError, OSError) as error:
        sys.exit(f"{name}: {error}")
