"""examples/ssd.py and its reader of Pascal VOC folders."""

import pytest
import torch
from PIL import Image

import ssd
import voc
from tests.support import threads

pytestmark = pytest.mark.any_isa


def test_learns_generated_shapes(tmp_path):
    options = ["--size=40", "--pictures=150", "--steps=70", "--batch-size=8", "--device=cpu"]
    with threads(1):  # The layers are tiny, and threads would only wait for each other.
        assert ssd.main([*options, f"--out={tmp_path}"]) > 0.2
    assert (tmp_path / "detections.png").exists()


def test_average_precision():
    boxes = torch.tensor([[0.0, 0, 1, 1, 0], [2, 2, 3, 3, 0], [4, 4, 5, 5, 0], [6, 6, 7, 7, 0]])
    sample = ssd.Sample("", torch.empty(0), boxes, torch.tensor([False, False, False, True]))
    hit_difficult_repeat_hit = boxes[[0, 3, 0, 1], :4]
    found = torch.cat([torch.tensor([[0.9], [0.8], [0.7], [0.6]]), hit_difficult_repeat_hit], 1)
    assert ssd.average_precision([sample], found[None, None], 0) == pytest.approx((1 + 2 / 3) / 3)
    assert ssd.average_precision([sample], found[None, None] * 0, 0) == 0


_ANNOTATION = """<annotation><size><width>80</width><height>40</height></size>
<object><name> cat </name><bndbox><xmin>8</xmin><ymin>10.0</ymin><xmax>40</xmax><ymax>30</ymax>
</bndbox></object></annotation>"""
_CHANGES = {
    "good": ("", "", None),
    "namespace": ("<annotation>", '\n<annotation xmlns="urn:voc">', None),
    "point": ("<xmax>40", "<xmax>8", "object 0: box (0.1, 0.25, 0.1, 0.75) has no area"),
    "cut": ("</annotation>", "", "not valid XML"),
    "comma": ("10.0", "10,0", "object 0: <bndbox/ymin> is '10,0'"),
    "nameless": ("cat", "", "object 0: <name> is missing"),
    "resized": ("<width>80", "<width>160", "it describes 160 x 40 pixels"),
    "alone": ("", "", "there is no picture"),
    "garbled": ("", "", "garbled.png cannot be read"),
}


def test_each_broken_file_gets_one_line(tmp_path, capsys):
    for folder in ("Annotations", "JPEGImages"):
        (tmp_path / folder).mkdir()
    for name, (old, new, _) in _CHANGES.items():
        (tmp_path / f"Annotations/{name}.xml").write_text(_ANNOTATION.replace(old, new))
        Image.new("L", (80, 40)).save(tmp_path / f"JPEGImages/{name}.png")
    (tmp_path / "JPEGImages/alone.png").unlink()
    (tmp_path / "JPEGImages/garbled.png").write_text("not a picture")

    samples, classes = ssd.read_voc(tmp_path, 48)
    ssd.drop_bad_boxes(samples, 2)
    expected = torch.tensor([[0.1, 0.25, 0.5, 0.75, 0]]).tolist()
    assert ([s.target.tolist() for s in samples], classes) == ([expected, expected, []], ["cat"])
    complaints = capsys.readouterr().err
    reasons = [f"{name}.xml: {reason}" for name, (*_, reason) in _CHANGES.items() if reason]
    assert len(complaints.splitlines()) == len(reasons)
    assert all(reason in complaints for reason in reasons)
    with pytest.raises(SystemExit, match="found no XML files"):
        ssd.main([f"--voc={tmp_path / 'missing'}"])


@pytest.mark.parametrize(
    ("annotations", "pictures"),
    [("annotations", "images"), ("ANNOTS", "Images"), (".", "jpegimages"), ("images", "images")],
)
@pytest.mark.parametrize(
    ("declared", "encoding"),
    [("GBK", "gbk"), ("Shift_JIS", "sjis"), ("utf-16", "utf-16"), ("utf-16", "utf-8")],
)
def test_other_folders_and_encodings(tmp_path, annotations, pictures, declared, encoding):
    for folder in (annotations, pictures):
        (tmp_path / folder).mkdir(exist_ok=True)
    text = f'<?xml version="1.0" encoding="{declared}"?>\n' + _ANNOTATION.replace("cat", "猫")
    (tmp_path / annotations / "a.XML").write_bytes(text.encode(encoding))
    Image.new("L", (80, 40)).save(tmp_path / pictures / "a.JPG")
    (path,), found = voc.find_files(tmp_path)
    assert [thing.name for thing in voc.read(path, found, 48)[1]] == ["猫"]


def test_an_undeclared_encoding_matters_only_in_a_name(tmp_path):
    Image.new("L", (80, 40)).save(tmp_path / "a.png")
    path, pictures = tmp_path / "a.xml", {"a": tmp_path / "a.png"}
    path.write_bytes(_ANNOTATION.replace("<size>", "<path>D:/图片</path><size>").encode("gbk"))
    assert [thing.name for thing in voc.read(path, pictures, 48)[1]] == ["cat"]
    path.write_bytes(_ANNOTATION.replace("cat", "vélo").encode("cp1252"))
    with pytest.raises(voc.BrokenFileError, match="encoding that the file does not declare"):
        voc.read(path, pictures, 48)
