"""Write a small detection data set in COCO's layout: coloured rectangles on noise.

It lets a detector's training script take its first steps without a download:

    python examples/mmdetection/toy_coco.py data/coco
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np

HEIGHT, WIDTH = 128, 160
# COCO's own first classes, so that a configuration for COCO needs no change.
COLOURS = {"person": (230, 40, 40), "bicycle": (40, 200, 60), "car": (50, 80, 240)}


def draw_box(rng: np.random.Generator, pixels: np.ndarray[Any, Any]) -> dict[str, Any]:
    """Paint a rectangle, and return its annotation."""
    w, h = rng.integers(24, 64, 2).tolist()
    x, y, label = rng.integers([WIDTH - w, HEIGHT - h, len(COLOURS)]).tolist()
    pixels[y : y + h, x : x + w] = list(COLOURS.values())[label]
    outline = [x, y, x + w, y, x + w, y + h, x, y + h]
    shape = {"bbox": [x, y, w, h], "segmentation": [outline], "area": w * h}
    return shape | {"category_id": label + 1, "iscrowd": 0}


def write_split(root: Path, split: str, count: int, rng: np.random.Generator) -> None:
    for folder in (split, "annotations"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    images: list[dict[str, Any]] = []
    boxes: list[dict[str, Any]] = []
    for number in range(1, count + 1):
        pixels = rng.integers(90, 160, (HEIGHT, WIDTH, 3), np.uint8)
        for _ in range(rng.integers(1, 4)):
            boxes.append(draw_box(rng, pixels) | {"id": len(boxes) + 1, "image_id": number})
        name = f"{number:012}.ppm"  # A format that needs no library to write.
        (root / split / name).write_bytes(b"P6 %d %d 255\n" % (WIDTH, HEIGHT) + pixels.tobytes())
        images.append({"id": number, "file_name": name, "height": HEIGHT, "width": WIDTH})
    categories = [{"id": i, "name": name} for i, name in enumerate(COLOURS, 1)]
    content = {"info": {}, "images": images, "annotations": boxes, "categories": categories}
    (root / "annotations" / f"instances_{split}.json").write_text(json.dumps(content))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="where to write; it must be new or empty")
    parser.add_argument(
        "--images", type=int, default=8, help="for training; a quarter more to test"
    )
    options = parser.parse_args(arguments)
    if options.folder.exists() and (options.folder.is_file() or any(options.folder.iterdir())):
        parser.error(f"{options.folder} is not an empty folder, and may hold the real data set")
    rng = np.random.default_rng(0)
    write_split(options.folder, "train2017", options.images, rng)
    write_split(options.folder, "val2017", max(options.images // 4, 1), rng)


if __name__ == "__main__":
    main()
