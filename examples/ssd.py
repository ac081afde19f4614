"""Train a small SSD detector, report its mAP and draw its boxes.

python examples/ssd.py                       # on generated pictures of three shapes
python examples/ssd.py --voc FOLDER --size 192 --steps 2000
"""

import argparse
import math
import sys
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from torch import Tensor, nn
from tqdm import tqdm

import sureops.torch as ops
import voc
from devices import add_device_option

STRIDES, RATIOS, WIDTH = [8, 16, 32], [2.0], 64


@dataclass
class Sample:
    name: str
    picture: Tensor  # uint8 (3, size, size)
    target: Tensor  # Rows of x1, y1, x2, y2 as fractions, and a label from 0.
    difficult: Tensor  # Boxes that count neither for nor against the mAP.


def generate(count: int, size: int) -> tuple[list[Sample], list[str]]:
    """Scatter up to three shapes, which overlap little, on a noisy ground."""
    axis = (torch.arange(size) + 0.5) / size
    samples = []
    for number in range(count):
        picture = torch.rand(3, 1, 1) * 0.3 + torch.rand(3, size, size) * 0.15
        target = torch.empty(0, 5)
        for label in torch.randint(3, (3,)).tolist():
            extent = (0.18 + 0.27 * torch.rand(1)) * (0.8 + 0.4 * torch.rand(2))
            low = torch.rand(2) * (1 - extent)
            row = torch.cat([low, low + extent, torch.tensor([label])])[None]
            if (ops.box_iou(row[:, :4], target[:, :4]) > 0.05).any():
                continue
            x, y = ((axis - low[:, None]) / extent[:, None] * 2 - 1).unbind()
            y = y[:, None]
            reach = [x.abs().maximum(y.abs()), x.hypot(y), (2 * x.abs() - y).maximum(y)][label]
            picture = torch.where(reach <= 1, 0.45 + 0.55 * torch.rand(3, 1, 1), picture)
            target = torch.cat([target, row])
        easy = torch.zeros(len(target), dtype=torch.bool)
        samples.append(Sample(f"picture {number}", (picture * 255).byte(), target, easy))
    return samples, ["rectangle", "ellipse", "triangle"]


def read_voc(folder: Path, size: int) -> tuple[list[Sample], list[str]]:
    annotations, pictures = voc.find_files(folder)
    loaded = []
    for path in tqdm(annotations, "reading", leave=False, disable=None):
        try:
            loaded.append((str(path), *voc.read(path, pictures, size)))
        except voc.BrokenFileError as error:
            tqdm.write(f"skipped {error}", sys.stderr)
    classes = sorted({thing.name for _, _, things in loaded for thing in things})
    if len(loaded) < 2 or not classes:
        raise voc.BrokenFileError(f"{folder}: needs two readable pictures, and an object in one")
    samples = []
    for name, picture, things in loaded:
        target = torch.tensor([[*t.box, classes.index(t.name)] for t in things]).view(-1, 5)
        difficult = torch.tensor([thing.difficult for thing in things], dtype=torch.bool)
        pixels = torch.from_numpy(np.array(picture)).permute(2, 0, 1)
        samples.append(Sample(name, pixels, target, difficult))
    return samples, classes


def drop_bad_boxes(samples: list[Sample], num_classes: int) -> None:
    """One pass finds all that would otherwise stop the training, whenever its batch came up."""
    problems = ops.check_targets([sample.target for sample in samples], num_classes)
    for found in problems:
        place = f"{samples[found.image].name}: object {found.row}"
        print(f"skipped {place}: {found.message}; {found.cause}", file=sys.stderr)
    for image, sample in enumerate(samples):
        bad = {found.row for found in problems if found.image == image}
        good = [row for row in range(len(sample.target)) if row not in bad]
        sample.target, sample.difficult = sample.target[good], sample.difficult[good]


def convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )


class Detector(nn.Module):
    """Three feature maps, each with a head that gives every prior its offsets and class logits."""

    priors: Tensor

    def __init__(self, size: int, num_classes: int) -> None:
        super().__init__()
        self.num_classes = num_classes
        self.stem = nn.Sequential(convolution(3, 16, 2), convolution(16, 32, 2))
        self.stages = nn.ModuleList(
            nn.Sequential(convolution(inputs, outputs, 2), convolution(outputs, outputs))
            for inputs, outputs in pairwise([32, WIDTH, WIDTH, WIDTH])
        )
        per_cell = (2 + 2 * len(RATIOS)) * (4 + num_classes)
        self.heads = nn.ModuleList(nn.Conv2d(WIDTH, per_cell, 3, padding=1) for _ in STRIDES)
        sides = [math.ceil(size / stride) for stride in STRIDES]
        scales = [size * fraction for fraction in (0.15, 0.33, 0.6, 1.0)]
        priors = ops.ssd_priors(size, sides, STRIDES, scales[:-1], scales[1:], [RATIOS] * 3)
        self.register_buffer("priors", priors, persistent=False)

    def forward(self, samples: list[Sample]) -> tuple[Tensor, Tensor]:
        pictures = torch.stack([sample.picture for sample in samples]).to(self.priors.device)
        features = self.stem(pictures.contiguous(memory_format=torch.channels_last) / 255)
        levels = []
        for stage, head in zip(self.stages, self.heads, strict=True):
            features = stage(features)
            cells = head(features).permute(0, 2, 3, 1)  # Row, column, prior: as ssd_priors does.
            levels.append(cells.reshape(len(samples), -1, 4 + self.num_classes))
        predictions = torch.cat(levels, 1)
        return predictions[..., :4], predictions[..., 4:]


def mirrored(sample: Sample) -> Sample:
    target = sample.target.clone()
    target[:, [0, 2]] = 1 - target[:, [2, 0]]
    return Sample(sample.name, sample.picture.flip(2), target, sample.difficult)


def train(model: Detector, samples: list[Sample], steps: int, batch_size: int) -> None:
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, steps + 1)
    progress = tqdm(range(steps), "training", mininterval=0.5)
    for _ in progress:
        batch = [samples[i] for i in torch.randint(len(samples), (batch_size,)).tolist()]
        batch[::2] = map(mirrored, batch[::2])
        loc, conf = model(batch)
        targets = [sample.target.to(loc.device) for sample in batch]
        loc_loss, conf_loss = ops.multibox_loss(loc, conf, model.priors, targets)
        optimizer.zero_grad()
        (loc_loss + conf_loss).backward()
        optimizer.step()
        schedule.step()
        progress.set_postfix(loc=loc_loss.item(), conf=conf_loss.item(), refresh=False)


@torch.no_grad()
def detect(model: Detector, samples: list[Sample], batch_size: int) -> Tensor:
    """Return (samples, labels, 100, 5) rows of score and box."""
    model.eval()
    found = []
    for first in range(0, len(samples), batch_size):
        loc, conf = model(samples[first : first + batch_size])
        found.append(ops.ssd_detect(loc, conf.softmax(2), model.priors, top_k=100)[:, 1:].cpu())
    return torch.cat(found)


def average_precision(samples: list[Sample], found: Tensor, label: int) -> float:
    """VOC's measure at IoU 0.5, over all points of the curve. NaN if the label never occurs."""
    verdicts, wanted = [], 0
    for sample, rows in zip(samples, found[:, label], strict=True):
        own, rows = sample.target[:, 4] == label, rows[rows[:, 0] > 0]
        difficult, taken = sample.difficult[own].tolist(), set()
        wanted += difficult.count(False)
        overlaps = ops.box_iou(rows[:, 1:], sample.target[own, :4]).tolist()
        for score, ious in zip(rows[:, 0].tolist(), overlaps, strict=True):
            if max(ious, default=0) < 0.5:
                verdicts.append((score, False))
            elif not difficult[box := ious.index(max(ious))]:
                verdicts.append((score, box not in taken))
                taken.add(box)
    if not wanted:
        return math.nan
    hits = torch.tensor([hit for _, hit in sorted(verdicts, key=lambda pair: -pair[0])]).bool()
    precision = hits.cumsum(0) / torch.arange(1, len(hits) + 1)
    return precision.flip(0).cummax(0).values.flip(0)[hits].sum().item() / wanted


def draw(samples: list[Sample], found: Tensor, classes: list[str], path: Path) -> None:
    figure = Figure(figsize=(12, 6.4), layout="constrained")
    figure.suptitle("Held-out pictures: detections that score over 0.5, and true boxes (dotted)")
    for i, (sample, by_label) in enumerate(zip(samples[:8], found, strict=False)):
        axes = figure.add_subplot(2, 4, i + 1, xlim=(0, 1), ylim=(1, 0), xticks=[], yticks=[])
        axes.imshow(sample.picture.permute(1, 2, 0).numpy(), extent=(0, 1, 1, 0))
        for x1, y1, x2, y2, _ in sample.target.tolist():
            axes.add_patch(Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, ec="white", ls=":"))
        for label, rows in enumerate(by_label):
            for score, x1, y1, x2, y2 in rows[rows[:, 0] > 0.5].clamp(0, 1).tolist():
                colour, caption = f"C{label}", f"{classes[label]} {score:.2f}"
                axes.add_patch(Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, ec=colour, lw=2))
                tag = {"fc": colour, "lw": 0, "pad": 1}
                axes.text(x1, y1, caption, c="white", size=8, va="top", bbox=tag, clip_on=True)
    figure.savefig(path)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not positive")
    return int(text)


def main(arguments: list[str] | None = None) -> float:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--voc", type=Path, help="a folder with Annotations/ and JPEGImages/")
    parser.add_argument("--pictures", type=positive, default=1000, help="how many to generate")
    parser.add_argument("--size", type=positive, default=64, help="the pictures' side in pixels")
    parser.add_argument("--steps", type=positive, default=400)
    parser.add_argument("--batch-size", type=positive, default=16)
    add_device_option(parser)
    parser.add_argument("--out", type=Path, default=Path("out/ssd"))
    options = parser.parse_args(arguments)
    if options.size <= STRIDES[-1] or options.pictures < 2:
        parser.error(f"--size must be above {STRIDES[-1]}, and --pictures at least 2")

    torch.manual_seed(0)
    try:
        if options.voc:
            samples, classes = read_voc(options.voc, options.size)
        else:
            samples, classes = generate(options.pictures, options.size)
        options.out.mkdir(parents=True, exist_ok=True)
    except (voc.BrokenFileError, OSError) as error:
        sys.exit(f"error: {error}")
    drop_bad_boxes(samples, len(classes) + 1)
    held_out, training = samples[::5], [s for i, s in enumerate(samples) if i % 5]
    print(f"{len(training)} pictures to train on, {len(held_out)} held out")

    model = Detector(options.size, len(classes) + 1).to(options.device)
    train(model, training, options.steps, options.batch_size)
    found = detect(model, held_out, options.batch_size)
    precisions = [average_precision(held_out, found, label) for label in range(len(classes))]
    for name, precision in zip(classes, precisions, strict=True):
        print(f"  {name}:", "none held out" if math.isnan(precision) else f"AP {precision:.3f}")
    mean = torch.tensor(precisions).nanmean().item()
    print(f"mAP at IoU 0.5: {mean:.3f}")
    draw(held_out, found, classes, options.out / "detections.png")
    torch.save({"model": model.state_dict(), "classes": classes}, options.out / "model.pt")
    print(f"wrote detections.png and model.pt to {options.out}")
    return mean


if __name__ == "__main__":
    main()
