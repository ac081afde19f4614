import numpy as np
import pytest

from segmentation.cloud import CloudError
from segmentation.files import read_cloud

pytestmark = pytest.mark.any_isa
POINTS = [[596000.25, -2.5, 3], [4, 5.125, 6], [7, 8, 9.5]]
PLAIN = "x,y,z,label\n596000.25,-2.5,3,7\n4,5.125,6,-1\n7,8,9.5,2\n"
PLY_HEADER = (
    "ply\nformat {} 1.0\nelement vertex 3\nproperty double x\nproperty double y\n"
    "property double z\nproperty int label\nend_header\n"
)


def records(order):
    fields = [*[(axis, f"{order}f8") for axis in "xyz"], ("label", f"{order}i4")]
    return np.array([(*p, label) for p, label in zip(POINTS, (7, -1, 2), strict=True)], fields)


BINARY_PLY = PLY_HEADER.format("binary_little_endian").encode() + records("<").tobytes()
ASCII_PLY = PLY_HEADER.format("ascii") + PLAIN.replace(",", " ").partition("\n")[2]


def read(tmp_path, name, content, **options):
    path = tmp_path / name
    if isinstance(content, np.ndarray):
        np.save(path, content)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_cloud(path, **options)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.csv", PLAIN),
        ("windows.CSV", PLAIN.replace("\n", "\r\n").encode("utf-8-sig")),
        ("unicode.txt", PLAIN.replace(",", "\t").encode("utf-16")),
        ("german.csv", PLAIN.replace(",", ";").replace(".", ",")),
        ("titled.csv", "Scan of 24 12 2025,,,\n\n" + PLAIN.replace("\n4", "\n,,,\n4")),
        ("commented.xyz", "//" + PLAIN.replace(",", "   ").upper() + "# the end\n"),
        ("trailing.csv", PLAIN.replace("\n", ",\n").replace("-1,", ",")),
        ("reordered.csv", 'Class,"Z (m)",X,Y\n7,3,596000.25,-2.5\n,6,4,5.125\n2.0,9.5,7,8'),
        ("units.csv", PLAIN.replace("label\n", "label\nm,m,m,-\n")),
        ("ascii.ply", ASCII_PLY),
        ("little.ply", BINARY_PLY),
        ("big.ply", PLY_HEADER.format("binary_big_endian").encode() + records(">").tobytes()),
        ("records.npy", records("<")),
    ],
    ids=lambda value: value if "." in str(value)[-4:] else "",
)
def test_every_form_gives_the_same_cloud(tmp_path, name, content):
    cloud = read(tmp_path, name, content)
    assert cloud.points.tolist() == POINTS
    assert (cloud.labels.tolist(), cloud.classes) == ([1, -1, 0], ["2", "7"])


def test_unnamed_columns_are_labels_only_on_request(tmp_path):
    table = np.column_stack([POINTS, [1, 0, 1]])
    text = "3\n" + "\n".join(" ".join(map(str, row)) for row in table)
    for name, content in [
        ("a.npy", table),
        ("a.pts", text),
        ("a.bin", table.astype("<f4").tobytes()),
    ]:
        assert read(tmp_path, name, content).classes == []
        cloud = read(tmp_path, name, content, label_column="4")
        assert (cloud.points.tolist(), cloud.labels.tolist()) == (POINTS, [1, 0, 1])


def test_labels_may_be_words(tmp_path):
    cloud = read(tmp_path, "a.csv", "x,y,z,class\n0,0,0,tree\n1,1,1,\n2,2,2,roof\n")
    assert (cloud.labels.tolist(), cloud.classes) == ([1, -1, 0], ["roof", "tree"])


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("empty.ply", "", "empty"),
        ("text.ply", PLAIN, "does not start with 'ply'"),
        ("short.ply", BINARY_PLY[:-9], "damaged"),
        ("short_ascii.ply", ASCII_PLY.rpartition("7 8")[0], "cut short"),
        ("text.npy", PLAIN, "not an NPY"),
        ("flat.npy", np.zeros(9), r"shape \(9,\)"),
        ("wide.npy", np.zeros((3, 50)), "transpose"),
        ("nan.npy", np.array([[0, 0, 0], [0, np.nan, 0]]), "point 1 .* finite"),
        ("short.bin", bytes(30), "30 bytes"),
        ("scan.laz", "LASF", "not read"),
        ("binary.xyz", bytes(range(256)), "binary"),
        ("prose.txt", "Dear reader,\nhello.\n", "three numbers"),
        ("typo.csv", PLAIN.replace("5.125", "5.l25"), "line 3 has '5.l25'"),
        ("formula.csv", PLAIN.replace("596000.25", "#N/A"), "line 2 has '#N/A'"),
        ("first.xyz", "1 2 x\n4 5 6\n", "line 1"),
        ("ragged.xyz", "1 2 3\n4 5\n", "line 2 has 2 columns"),
        ("thousands.csv", PLAIN.replace("596000.25", '"596,000"'), "decimal mark"),
        ("unnamed.csv", PLAIN.replace("x,y,z", "a,b,c"), "a, b, c"),
        ("fraction.csv", PLAIN.replace("-1", "0.5"), "whole number"),
    ],
    ids=lambda value: value if "." in str(value)[-4:] else "",
)
def test_a_broken_file_gets_one_line(tmp_path, name, content, reason):
    with pytest.raises(CloudError, match=reason) as caught:
        read(tmp_path, name, content)
    assert name in str(caught.value)
    assert "\n" not in str(caught.value)
