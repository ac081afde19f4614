"""The command line of a segmentation example."""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed, nn

from devices import add_device_option
from segmentation.checkpoints import Architecture, load_model, save_model
from segmentation.cloud import UNLABELLED, Cloud, CloudError
from segmentation.exporting import check_exporter, export_model
from segmentation.files import read_cloud
from segmentation.picture import save_picture
from segmentation.saving import check_destination, save_labels
from segmentation.scene import generate_scene
from segmentation.training import hold_out, normalise, predict, train

MOST_CLASSES = 100
_SAVE_HELP = (
    "write the scan with its predicted classes, as .ply, .las, .laz, .pcd, .npy, .bin, .csv or "
    ".xyz; under any other name, the classes alone, a line each"
)


def _parse(name: str, description: str | None, steps: int, exports: bool) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("cloud", nargs="?", type=Path, help="PLY, LAS, LAZ, PCD, NPY, .bin or text; else generated")
    add(
        "--label-column", help="its name, or its number from 1; by default one named label or class"
    )
    add("--bin-width", type=int, help="the numbers of a point in a .bin; by default worked out")
    add("--up", choices="xyz", default="z", help="the vertical axis")
    add("--predict", action="store_true", help="use the saved model even if there are labels")
    add("--model", type=Path, default=Path(f"out/{name}.pt"), help="where it is saved or loaded")
    add("--picture", type=Path, default=Path(f"out/{name}.png"))
    add("--save-labels", type=Path, help=_SAVE_HELP)
    parser.set_defaults(export=None)
    if exports:
        add("--export", type=Path, help="also write the model as ONNX, under this name")
    add("--steps", type=int, default=steps)
    add("--seed", type=int, default=0)
    add_device_option(parser)
    options = parser.parse_args()
    if options.steps < 1 or options.seed < 0:
        parser.error("--steps must be at least 1, and --seed at least 0")
    if options.bin_width is not None and options.bin_width < 3:
        parser.error("--bin-width must be at least 3")
    return options


def _report(title: str, predicted: Tensor, labels: Tensor, classes: list[str]) -> None:
    """Score the points that have a label."""
    known = labels != UNLABELLED
    if not known.any():
        print(f"{title}: unknown, as the labelled area is too small to hold any out")
        return
    right, truth = (predicted == labels)[known].float(), labels[known]
    print(
        f"{title}: {right.mean():.1%} of {len(truth)} points "
        f"(majority class: {truth.bincount().max() / len(truth):.1%})"
    )
    for label in truth.unique().tolist():
        members = right[truth == label]
        print(f"  class {classes[label]}: {members.mean():.1%} of {len(members)}")


def _rank() -> int:
    return int(os.environ.get("RANK", "0"))


def _learn(
    points: Tensor,
    labels: Tensor,
    classes: list[str],
    architecture: Architecture,
    rate: float,
    options: argparse.Namespace,
) -> nn.Module:
    """Return the trained model, which the first rank saves. The other ranks end here."""
    launched = distributed.is_available() and distributed.is_torchelastic_launched()
    if launched:
        distributed.init_process_group("gloo")
    torch.manual_seed(options.seed + _rank())
    model = architecture(len(classes)).to(options.device)
    train(model, points, labels, options.steps, rate)
    if launched:
        distributed.destroy_process_group()
    if _rank() > 0:
        sys.exit()
    save_model(options.model, model, classes)
    print(f"saved {options.model}")
    return model.to(options.device)


def _tensors(cloud: Cloud, up: str = "z") -> tuple[Tensor, Tensor]:
    points = np.roll(cloud.points, 2 - "xyz".index(up), axis=1)
    return normalise(points), torch.from_numpy(cloud.labels)


def _score_saved_model(cloud: Cloud, predicted: Tensor, classes: list[str]) -> Tensor | None:
    """Return the cloud's labels in the model's numbers, if it has any of the model's classes."""
    if not set(cloud.classes) & set(classes):
        if cloud.classes:
            print(f"accuracy: unknown, as the scan's classes are {', '.join(cloud.classes[:10])}")
        return None
    # Classes that the model has never seen count as wrong.
    both = classes + [name for name in cloud.classes if name not in classes]
    labels = torch.tensor([*map(both.index, cloud.classes), UNLABELLED])[cloud.labels]
    _report("accuracy", predicted, labels, both)
    return labels.masked_fill(labels >= len(classes), UNLABELLED)


def _run(architecture: Architecture, rate: float, options: argparse.Namespace) -> None:
    if options.save_labels:
        check_destination(options.save_labels, options.cloud)
    if options.export:
        check_exporter(options.export)
    if options.cloud:
        cloud = read_cloud(options.cloud, options.label_column, options.bin_width)
    else:
        cloud = generate_scene(options.seed)
    points, labels = _tensors(cloud, options.up if options.cloud else "z")
    skipped = f"; skipped {cloud.skipped} that are not finite" if cloud.skipped else ""
    print(f"{len(points)} points, {(labels != UNLABELLED).sum()} of them labelled{skipped}")

    classes, panels = cloud.classes, {}
    if options.predict or not classes:
        model, classes = load_model(options.model, architecture)
        predicted = predict(model.to(options.device), points)
        counts = zip(classes, predicted.bincount(minlength=len(classes)).tolist(), strict=True)
        print(f"segmented by {options.model}:", ", ".join(f"{n} as {c}" for c, n in counts))
        if (known := _score_saved_model(cloud, predicted, classes)) is not None:
            panels["Labels"] = known
    elif not 2 <= len(classes) <= MOST_CLASSES:
        raise CloudError(
            f"the labels name {len(classes)} classes, but training takes 2 to "
            f"{MOST_CLASSES}; choose another --label-column, or --predict"
        )
    elif options.cloud:
        held_out = hold_out(points, labels, options.seed)
        seen, unseen = (labels.masked_fill(mask, UNLABELLED) for mask in (held_out, ~held_out))
        model = _learn(points, seen, classes, architecture, rate, options)
        predicted = predict(model, points)
        _report("held-out accuracy", predicted, unseen, classes)
        panels = {"Training labels": seen, "Held-out labels": unseen}
    else:
        model = _learn(points, labels, classes, architecture, rate, options)
        cloud = generate_scene(options.seed + 1)
        points, labels = _tensors(cloud)
        predicted = predict(model, points)
        _report("held-out accuracy, on a second scene", predicted, labels, classes)
        panels["A second scene"] = labels

    views = {title: each.numpy() for title, each in (panels | {"Prediction": predicted}).items()}
    save_picture(options.picture, points.numpy(), views, classes)
    print(f"saved {options.picture}")
    if options.save_labels:
        print(save_labels(options.save_labels, cloud, predicted.numpy(), classes))
    if options.export:
        export_model(options.export, model, classes)
        print(f"saved {options.export}")


def main(
    name: str,
    description: str | None,
    architecture: Architecture,
    *,
    steps: int,
    rate: float,
    exports: bool = False,
) -> None:
    options = _parse(name, description, steps, exports)
    try:
        _run(architecture, rate, options)
    except (CloudError, OSError) as error:
        sys.exit(f"{name}: {error}")
