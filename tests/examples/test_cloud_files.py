import io
import sys

import laspy
import numpy as np
import pypcd4
import pytest

from segmentation.cloud import CloudError
from segmentation.files import read_cloud
from segmentation.saving import check_destination, save_labels
from segmentation.scene import generate_scene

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
BOOL_PLY = PLY_HEADER.format("ascii").replace("end_", "property bool kept\nend_")
BOOL_PLY += PLAIN.replace(",", " ").partition("\n")[2].replace("\n", " True\n")


def las_bytes(classification=(7, 0, 2), compressed=False):
    header = laspy.LasHeader(point_format=3)
    header.scales, header.offsets = [1 / 64] * 3, [0, 0, 0]
    header.vlrs.append(laspy.VLR("survey", 1, "notes", b"kept"))
    scan, file = laspy.LasData(header), io.BytesIO()
    scan.x, scan.y, scan.z = np.array(POINTS).T
    scan.classification, scan.intensity = classification, [10, 20, 30]
    scan.write(file, do_compress=compressed)
    return file.getvalue()


def pcd_bytes(encoding, copies=1):
    rows, file = np.tile(records("<"), copies), io.BytesIO()
    names = rows.dtype.names
    scan = pypcd4.PointCloud.from_points([rows[n] for n in names], names, ["f8"] * 3 + ["i4"])
    scan.save(file, pypcd4.Encoding(encoding))
    return file.getvalue()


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
        ("cloudcompare.ply", ASCII_PLY.replace("int label", "float scalar_Classification")),
        ("bool.ply", BOOL_PLY),
        ("remark.ply", ASCII_PLY.replace("element", "comment Straße\n\nelement").encode("cp1252")),
        ("windows.ply", ASCII_PLY.replace("\n", "\r\n")),
        ("records.npy", records("<")),
        ("survey.las", las_bytes()),
        ("survey.LAZ", las_bytes(compressed=True)),
        ("ascii.pcd", pcd_bytes("ascii")),
        ("binary.pcd", pcd_bytes("binary")),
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


def test_a_compressed_pcd(tmp_path):
    content = pcd_bytes("binary_compressed", copies=50)
    assert b"DATA binary_compressed" in content
    assert read(tmp_path, "a.pcd", content).points.tolist() == POINTS * 50


@pytest.mark.parametrize("value", [0, 1])
def test_a_scan_that_nobody_classified_has_no_labels(tmp_path, value):
    assert read(tmp_path, "a.las", las_bytes([value] * 3)).classes == []


def test_points_that_are_not_finite_are_skipped_and_keep_their_lines(tmp_path):
    cloud = read(tmp_path, "a.csv", PLAIN.replace("5.125", "nan") + "inf,0,0,5\n")
    assert (cloud.points.tolist(), cloud.classes, cloud.skipped) == (POINTS[::2], ["2", "7"], 2)
    save_labels(tmp_path / "labels.txt", cloud, np.array([1, 0]), ["low", "high"])
    assert (tmp_path / "labels.txt").read_text().split() == ["high", "-1", "low", "-1"]


@pytest.mark.parametrize("width", range(3, 9))
@pytest.mark.parametrize("name", ["scan.bin", "scan.pcd.bin"])
def test_the_width_of_a_bin_is_worked_out(tmp_path, name, width):
    count = 840  # So that every width divides the file.
    random, points = np.random.default_rng(0), generate_scene(count=count).points
    others = random.random((count, 5)) * [1, 32, 0.05, 255, 1]
    rows = np.column_stack([points - points.mean(0), others])[:, :width].astype("<f4")
    assert np.array_equal(read(tmp_path, name, rows.tobytes()).points, rows[:, :3])
    with pytest.raises(CloudError, match=f"not rows of {width} float32"):
        read(tmp_path, name, rows.tobytes()[:-4])


def test_a_bin_that_could_have_several_widths_needs_to_be_told(tmp_path):
    rows = np.random.default_rng(0).random((400, 5), "f4")
    with pytest.raises(CloudError, match="--bin-width"):
        read(tmp_path, "a.bin", rows.tobytes())
    assert np.array_equal(read(tmp_path, "a.bin", rows.tobytes(), bin_width=5).points, rows[:, :3])


SOURCES = {"a.csv": PLAIN, "a.ply": BINARY_PLY, "a.las": las_bytes(), "a.pcd": pcd_bytes("binary")}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("suffix", [".ply", ".las", ".laz", ".pcd", ".NPY", ".csv"])
def test_saved_labels_keep_the_other_fields(tmp_path, source, suffix):
    cloud = read(tmp_path, source, SOURCES[source])
    for path in (tmp_path / "new" / f"first{suffix}", tmp_path / f"second{suffix}"):
        save_labels(path, cloud, np.array([0, 1, 1]), ["3", "40"])
        cloud = read_cloud(path, "prediction")
        np.testing.assert_allclose(cloud.points, POINTS, rtol=0, atol=1e-3)
        assert (cloud.labels.tolist(), cloud.classes) == ([0, 1, 1], ["3", "40"])
        kept = read_cloud(path, "intensity" if source == "a.las" else "label")
        assert kept.classes == (["10", "20", "30"] if source == "a.las" else ["2", "7"])
    assert path.read_bytes().startswith(b"LASF") == (suffix in (".las", ".laz"))


def test_a_las_keeps_its_header(tmp_path):
    cloud = read(tmp_path, "a.las", las_bytes())
    line = save_labels(tmp_path / "b.laz", cloud, np.array([0, 1, 1]), ["tree", "roof"])
    scan = laspy.read(tmp_path / "b.laz")
    assert "0 is tree, 1 is roof" in line
    assert (scan.header.are_points_compressed, scan.header.point_format.id) == (True, 3)
    assert [vlr.record_data for vlr in scan.header.vlrs if vlr.user_id == "survey"] == [b"kept"]
    assert (list(scan.classification), scan.prediction.tolist()) == ([7, 0, 2], [0, 1, 1])


def test_formats_without_names_get_the_prediction_last(tmp_path):
    cloud = read(tmp_path, "a.csv", PLAIN)
    for name, options in [("b.xyz", {}), ("b.bin", {"bin_width": 5})]:
        save_labels(tmp_path / name, cloud, np.array([0, 1, 1]), ["3", "40"])
        saved = read_cloud(tmp_path / name, "5", **options)
        assert (saved.points.tolist(), saved.classes) == (POINTS, ["3", "40"])


def test_a_destination_is_checked_first(tmp_path):
    (scan := tmp_path / "a.ply").write_bytes(BINARY_PLY)
    for path, reason in [(scan, "the scan itself"), (tmp_path / "a.e57", "not written")]:
        with pytest.raises(CloudError, match=reason):
            check_destination(path, scan)


def test_a_missing_library_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "laspy", None)
    with pytest.raises(CloudError, match="pip install laspy"):
        read(tmp_path, "a.las", SOURCES["a.las"])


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
        ("header.ply", ASCII_PLY[:40], "no 'end_header'"),
        ("flat.ply", ASCII_PLY.replace("double z", "double h"), "no property z"),
        ("type.ply", ASCII_PLY.replace("int label", "string label"), "unknown type 'string'"),
        ("none.ply", PLY_HEADER.format("ascii").replace("3", "0"), "no points"),
        ("text.npy", PLAIN, "not an NPY"),
        ("flat.npy", np.zeros(9), r"shape \(9,\)"),
        ("wide.npy", np.zeros((3, 50)), "transpose"),
        ("objects.npy", np.array([{}]), "Python objects"),
        ("nan.npy", np.array([[0, np.nan, 0]]), "none of its 1 points has finite"),
        ("short.bin", bytes(30), "30 bytes"),
        ("doubles.bin", np.random.default_rng(0).random(400).tobytes(), "float64"),
        ("scan.e57", "ASTM", "not read"),
        ("text.las", PLAIN, "does not start with 'LASF'"),
        ("short.las", las_bytes()[:-34], "cut short"),
        ("short.laz", las_bytes(compressed=True)[:-60], "cut short"),
        ("text.pcd", PLAIN, "no header"),
        ("short.pcd", pcd_bytes("binary")[:-28], "promises 3 points, but it has 2"),
        ("shorter.pcd", pcd_bytes("binary")[:-30], "cut short"),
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
    assert "Error" not in str(caught.value)
