import json

import numpy as np
import pytest

from mmdetection import toy_coco

pytestmark = [pytest.mark.any_isa, pytest.mark.cpu_only]


def test_boxes_lie_on_their_rectangles_and_nothing_is_overwritten(tmp_path):
    toy_coco.main([str(tmp_path), "--images", "3"])
    content = json.loads((tmp_path / "annotations/instances_train2017.json").read_text())
    image, box = content["images"][-1], content["annotations"][-1]  # Nothing covers the last.
    data = (tmp_path / "train2017" / image["file_name"]).read_bytes().partition(b"\n")[2]
    pixels = np.frombuffer(data, np.uint8).reshape(image["height"], image["width"], 3)
    x, y, w, h = box["bbox"]
    colour = toy_coco.COLOURS[content["categories"][box["category_id"] - 1]["name"]]
    assert (pixels[y : y + h, x : x + w] == colour).all()
    with pytest.raises(SystemExit):
        toy_coco.main([str(tmp_path)])
