import csv
import gzip

import numpy as np
import pytest

import edge_lists

pytestmark = [
    pytest.mark.any_isa,
    pytest.mark.cpu_only,
    pytest.mark.filterwarnings("ignore::DeprecationWarning"),
]
NUMBERS = [(10, 2), (2, 30), (30, 10)]
NAMES = [("Zoë", "Bo Li"), ("Bo Li", "#x"), ("#x", "Zoë")]


@pytest.fixture(scope="module")
def graphsage():
    return pytest.importorskip("graphsage")


def test_it_learns_from_features(graphsage, tmp_path, capsys):
    options = ["--nodes", "3000", "--steps", "50", "--batch", "64", "--channels", "32"]
    assert graphsage.main([*options, "--out", str(tmp_path)]) > 0.85
    assert "3,000 nodes" in capsys.readouterr().out


def test_it_learns_from_an_edge_list(graphsage, tmp_path):
    rng = np.random.default_rng(0)
    pairs = [(a, a // 15 * 15 + b) for a in range(150) for b in rng.integers(15, size=5)]
    (tmp_path / "e.csv").write_text("from;to\n" + "".join(f"n{a};n{b}\n" for a, b in pairs))
    options = ["--steps", "25", "--batch", "64", "--out", str(tmp_path), "--save-embeddings"]
    assert graphsage.main([str(tmp_path / "e.csv"), *options]) > 0.8
    _, *rows = csv.reader((tmp_path / "embeddings.csv").read_text().splitlines())
    assert {row[0] for row in rows} == {f"n{a}" for a in range(150)}


def edges_in(path, **options):
    found = edge_lists.read(path, **options)
    return [(found.names[a], found.names[b]) for a, b in found.edges.T]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("10 2\n2  30\n\n30\t10", NUMBERS),
        ("# Nodes: 3\n# FromNodeId\tToNodeId\n10\t2\n2\t30\n30\t10\n", NUMBERS),
        (
            "\ufeffMy graph\r\n;;\r\nWeight;Target;Source\r\n1,5;2;10\r\n2;30;2,0\r\n1;10;30",
            NUMBERS,
        ),
        (',user,item\n0,10,2\n1,"2",30\n,user,item\n2,30,010\n', NUMBERS),
        ("10 2 {}\n2 30 {'weight': 2, 'kind': 'a'}\n30 10 {}\n", NUMBERS),
        ("1.00e+01 2.00e+00\n2.00e+00 3.00e+01\n3.00e+01 1.00e+01\n", NUMBERS),
        ("%%MatrixMarket matrix coordinate pattern general\n30 30 3\n10 2\n2 30\n30 10\n", NUMBERS),
        ("Zoë,Bo Li\nBo Li,#x\n#x,Zoë\n", NAMES),
        ("Friends\nnode_1\tnode_2\nZoë\tBo Li\nBo Li\t#x\n#x\tZoë\n", NAMES),
    ],
)
def test_forms_of_text(tmp_path, text, expected):
    (tmp_path / "e.txt").write_bytes(text.encode())
    assert edges_in(tmp_path / "e.txt") == expected


def test_other_files_and_options(tmp_path):
    np.save(tmp_path / "e.npy", NUMBERS)
    assert edges_in(tmp_path / "e.npy") == NUMBERS
    text = "day,cited,citing\n" + "".join(f"7,{b},{a}\n" for a, b in NUMBERS)
    (tmp_path / "e.gz").write_bytes(gzip.compress(text.encode("utf-16")))
    for columns in (["Citing", "cited"], ["3", "2"]):
        assert edges_in(tmp_path / "e.gz", columns=columns, encoding="utf-16") == NUMBERS
    with pytest.raises(edge_lists.EdgeListError, match="--encoding"):
        edges_in(tmp_path / "e.gz")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1;2\n2;3\n1.234;3\n", "line 3 has '1.234'.*thousands"),
        ("1,2\n2,3\n1.23E+11,3\n", "line 3.*all digits"),
        ("1,2\n2,3\nTotal,3\n", "line 3 has 'Total'"),
        ("1,x\n2,3\n4,3\n", "line 1 has 'x'"),
        ("a,b\nb,c\n#N/A,c\n", "line 3 has no node"),
        ("Rome Oslo\nOslo Bern\nNew York Rome\n", "line 3 has 3 words"),
        ('a,b\nb,"c\nc,a\n', "line 2 opens a quotation"),
        ("source,target\n", "no edges"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, text, words):
    (tmp_path / "e.csv").write_text(text)
    with pytest.raises(edge_lists.EdgeListError, match=words):
        edge_lists.read(tmp_path / "e.csv")


PACKED = gzip.compress(b"1 2\n" * 100)


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("e.gz", PACKED[:-12], "cut short or damaged"),
        ("e.gz", PACKED[:10] + b"\xff" + PACKED[11:], "cut short or damaged"),
        ("e.npy", b"1 2\n", "not an NPY file"),
        ("e.npy", b"PK\x05\x06" + bytes(18), "not an NPY file"),  # An empty .npz.
    ],
    ids=["short", "damaged", "text", "archive"],
)
def test_a_damaged_or_misnamed_file_is_named(tmp_path, name, data, words):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(edge_lists.EdgeListError, match=words):
        edge_lists.read(tmp_path / name)
