"""sureops against the operators that it shares with torchvision."""

import torch
import torchvision

import sureops.torch as ops
from tests.peers.trials import FLOATS, INTEGERS, Comparison, Difference, Suite


def some_boxes(draw, count, dtype):
    """Whole corners have equal boxes, boxes without area, and exact overlaps."""
    if count == 0 and draw.chance(0.5):
        return torch.tensor([])
    fill = draw.whole if dtype not in FLOATS[2:] or draw.chance(0.4) else draw.real
    corner = fill([count, 2], 0, 4) - (9 if draw.chance(0.15) and dtype.is_signed else 0)
    extent = fill([count, 2], draw.choice([-1 if dtype.is_signed else 0, 0, 1, 1, 1]), 6)
    boxes = torch.cat([corner, corner + extent], 1).to(dtype)
    return draw.layout(draw.spoiled(boxes) if draw.chance(0.05) else boxes)


def iou_arguments(draw):
    dtypes = [draw.choice([*FLOATS, *INTEGERS, *FLOATS[2:] * 3])] * 2
    if draw.chance(0.2):
        dtypes[1] = draw.choice([*FLOATS, *INTEGERS])
    named = {f"boxes{i + 1}": some_boxes(draw, draw.size(5), dtypes[i]) for i in range(2)}
    if draw.chance(0.1):
        named = {name: torch.stack([boxes, boxes.flip(0)]) for name, boxes in named.items()}
    if draw.chance(0.05):
        named["fmt"] = draw.choice(["xywh", "cxcywh"])
    return named


def nms_arguments(draw):
    count, dtype = draw.size(12), draw.choice([*FLOATS, torch.int64, *FLOATS[2:] * 6])
    scores = (draw.whole if draw.chance(0.3) else draw.real)([count], -3, 3).to(dtype)
    threshold = draw.choice([0, 1, 0.3, 0.45, 0.7, -0.5, 2.0, draw.number(0.5), draw.number(0.25)])
    return {
        "boxes": some_boxes(draw, count, dtype),
        "scores": draw.layout(draw.spoiled(scores) if draw.chance(0.1) else scores),
        "iou_threshold": threshold,
    }


def batched_nms_arguments(draw):
    named = nms_arguments(draw)
    groups = draw.whole(named["scores"].shape, draw.choice([0, 0, -1]), 2)
    dtype = draw.choice([torch.int64] * 5 + [*FLOATS, *INTEGERS[1:], torch.bool])
    return named | {"idxs": draw.layout(groups.to(dtype))}


def deform_arguments(draw):
    dtype = draw.choice([*FLOATS, *FLOATS[2:] * 3])
    batch, groups, offset_groups = draw.size(2), draw.randint(1, 2), draw.randint(1, 2)
    channels, filters = groups * offset_groups * draw.randint(1, 2), groups * draw.randint(1, 2)
    kernel, stride, dilation = ([draw.randint(1, n) for _ in "hw"] for n in (3, 2, 2))
    padding, out = [draw.randint(0, 1) for _ in "hw"], [draw.randint(1, 3) for _ in "hw"]
    named = {"stride": stride, "padding": padding, "dilation": dilation}
    for name, pair in named.items():
        if draw.chance(0.3):
            pair[1] = pair[0]
            named[name] = draw.integer(pair[0])
        else:
            named[name] = draw.choice([tuple, list])(map(draw.integer, pair))
    image = [
        max((out[i] - 1) * stride[i] + dilation[i] * (kernel[i] - 1) + 1 - 2 * padding[i], 1)
        for i in range(2)
    ]
    out = [
        (image[i] + 2 * padding[i] - dilation[i] * (kernel[i] - 1) - 1) // stride[i] + 1
        for i in range(2)
    ]
    taps = offset_groups * kernel[0] * kernel[1]
    offset = draw.whole([batch, 2 * taps, *out], -8, 8) / draw.choice([4, 4, 1])
    tensors = {
        "input": draw.real([batch, channels, *image]),
        # A NaN makes torchvision read out of bounds.
        "offset": draw.spoiled(offset, ("inf", "-inf")) if draw.chance(0.05) else offset,
        "weight": draw.real([filters, channels // groups, *kernel]),
    }
    if draw.chance(0.5):
        tensors["bias"] = draw.real([filters])
    if draw.chance(0.5):
        tensors["mask"] = draw.real([batch, taps, *out])
    return named | {name: draw.layout(tensor.to(dtype)) for name, tensor in tensors.items()}


def roi_arguments(draw):
    """Eighths make positions exact, and so put samples on pixel centres and edges."""
    dtype, images = draw.choice(FLOATS[2:]), draw.randint(1, 3)
    shape = [images, draw.size(20), draw.randint(1, 24), draw.randint(1, 24)]

    def corners(count):
        low, extent = draw.real([count, 2], -6, 24), draw.real([count, 2], -2, 24)
        boxes = torch.cat([low, low + extent], 1)
        return ((boxes * 8).round() / 8 if draw.chance(0.5) else boxes).to(dtype)

    boxes = [corners(draw.size(3)) for _ in range(images)]
    if draw.chance(0.7):
        numbers = draw.whole([len(boxes[0]), 1], 0, images - 1).to(dtype)
        boxes = draw.layout(torch.cat([numbers, boxes[0]], 1))
    generator = torch.Generator().manual_seed(draw.getrandbits(32))
    return {
        "input": draw.layout(torch.randint(-9, 9, shape, generator=generator).to(dtype)),
        "boxes": boxes,
        "output_size": draw.choice([1, 3, (2, 4), [7, 2]]),
        "spatial_scale": draw.choice([1, 0.5, 0.3, 2.0]),
    }


def align_arguments(draw):
    options = {"sampling_ratio": draw.choice([-1, 0, 1, 2, 10]), "aligned": draw.chance(0.5)}
    return roi_arguments(draw) | options


def focal_arguments(draw):
    dtype, shape = draw.choice(FLOATS[2:]), [draw.size(5) for _ in range(draw.randint(0, 3))]
    targets = draw.whole(shape, 0, 1) if draw.chance(0.7) else draw.real(shape, 0, 1)
    return {
        "inputs": draw.layout(draw.real(shape, -6, 6).to(dtype)),
        "targets": draw.layout(targets.to(dtype)),
        "alpha": draw.choice([0.25, -1, 0, 1]),
        "gamma": draw.choice([2, 0, 1, 0.5, 3.5]),
        "reduction": draw.choice(["none", "sum", "mean"]),
    }


def comparison(name, arguments, *differentiable):
    old, new = getattr(torchvision.ops, name), getattr(ops, name)
    return Comparison(name, old, new, arguments, differentiable)


def meets_rounded_threshold(call):
    if call.boxes is None or call.boxes.dtype != torch.float32:
        return False
    rounded = torch.tensor(float(call.iou_threshold)).item()
    ious = torchvision.ops.box_iou(call.boxes.reshape(-1, 4), call.boxes.reshape(-1, 4))
    return rounded != float(call.iou_threshold) and bool((ious == rounded).any())


DIFFERENCES = [
    Difference(
        "The threshold of `nms` on float32 boxes",
        "An IoU of 3 / 10 should not exceed 0.3, and does not in the old code on a GPU.",
        "result",
        meets_rounded_threshold,
    ),
    Difference(
        "turns a NaN or infinite offset into NaN",
        "Such a sample lies outside the image, like any other that is far away.",
        "result gradient",
        lambda c: c.offset is not None and not c.offset.isfinite().all(),
    ),
    Difference(
        "A NaN score in `nms`",
        "It has no rank, and would suppress good boxes.",
        "refusal",
        lambda c: c.scores is not None and bool(c.scores.isnan().any()),
    ),
    Difference(
        "A NaN or infinite corner in `nms`",
        "Such a box has no IoU, so it would survive everything.",
        "refusal",
        lambda c: c.boxes is not None and not c.boxes.isfinite().all(),
    ),
    Difference(
        "`batched_nms` with negative coordinates",
        "The old code moves groups apart by the greatest coordinate, which is then too little.",
        "result",
        lambda c: c.idxs is not None and bool((c.boxes < 0).any()),
    ),
    Difference(
        "or a negative threshold",
        "The old code only moves groups apart, and an IoU of 0 exceeds this threshold.",
        "result",
        lambda c: c.idxs is not None and c.iou_threshold < 0,
    ),
    Difference(
        "uint8 boxes",
        "The old code subtracts their corners in uint8, where a gap wraps around.",
        "result",
        lambda c: c.name == "box_iou" and torch.uint8 in (c.boxes1.dtype, c.boxes2.dtype),
    ),
    Difference(
        "`box_iou` with only `boxes2` in float64",
        "Released C programs allocate the result by the dtype of the first argument.",
        "result gradient",
        lambda c: c.name == "box_iou" and c.boxes1.dtype != c.boxes2.dtype == torch.float64,
    ),
    Difference(
        "The gradient of `box_iou` for a NaN or infinite box",
        "Without a pair there is no IoU, so nothing depends on the box.",
        "gradient",
        lambda c: (
            c.name == "box_iou"
            and 0 in (c.boxes1.numel(), c.boxes2.numel())
            and not (c.boxes1.isfinite().all() and c.boxes2.isfinite().all())
        ),
    ),
    Difference(
        "`box_iou(..., fmt=)`",
        "Every box operator here takes corners.",
        "refusal",
        lambda c: c.fmt is not None,
    ),
]


class TestTorchvision(Suite):
    comparisons = (
        comparison("box_iou", iou_arguments, "boxes1", "boxes2"),
        comparison("nms", nms_arguments),
        comparison("batched_nms", batched_nms_arguments),
        comparison("deform_conv2d", deform_arguments, "input", "offset", "weight", "bias", "mask"),
        comparison("roi_align", align_arguments, "input"),
        comparison("roi_pool", roi_arguments, "input"),
        comparison("sigmoid_focal_loss", focal_arguments, "inputs", "targets"),
    )
    differences = DIFFERENCES
    trials = 1200
