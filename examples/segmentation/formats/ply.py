"""The vertices of a PLY file."""

import io
import re
from pathlib import Path

import numpy as np
from trimesh.exchange.ply import load_ply

from segmentation.cloud import CloudError, Table

_TYPES = {"i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort", "i4": "int", "u4": "uint"}
_TYPES |= {"f4": "float", "f8": "double"}
_KNOWN_TYPE = re.compile(r"u?(char|short|int(8|16|32|64)?)|float(16|32|64)?|double")


def _standard_form(data: bytes) -> tuple[bytes, int]:
    """Return the file without what trimesh stumbles over, and its number of points."""
    if data[:3].lower() != b"ply":
        raise CloudError("it does not start with 'ply', as a PLY file does")
    end = re.search(rb"^end_header[ \t\r]*(\n|\Z)", data, re.MULTILINE)
    if not end:
        raise CloudError("its header has no 'end_header'; is it cut short?")
    lines = [line.split() for line in data[: end.end()].decode("latin-1").split("\n")]
    lines = [words for words in lines if words and words[0] not in ("comment", "obj_info")]
    body, count = data[end.end() :], 0
    for words in lines:
        if words[:2] == ["element", "vertex"] and words[-1].isdecimal():
            count = int(words[-1])
        elif words[:2] == ["property", "bool"]:  # As pyntcloud writes it.
            words[1] = "uchar"
            if "ascii" in lines[1]:
                body = body.replace(b"True", b"1").replace(b"False", b"0")
        elif words[0] == "property" and len(words) == 3 and not _KNOWN_TYPE.fullmatch(words[1]):
            raise CloudError(f"its property {words[2]} has the unknown type {words[1]!r}")
    if count == 0:
        raise CloudError("it has no points")
    return "".join(" ".join(words) + "\n" for words in lines).encode() + body, count


def read(path: Path) -> Table:
    data, count = _standard_form(path.read_bytes())
    mismatch = CloudError(f"its header promises {count} points, but it is cut short or damaged")
    try:
        vertex = load_ply(io.BytesIO(data), skip_materials=True)["metadata"]["_ply_raw"]["vertex"]
        names = [name for name, kind in vertex["properties"].items() if "LIST" not in kind]
        columns = [np.asarray(vertex["data"][name]).reshape(-1) for name in names]
    except Exception as error:  # The reader raises whatever its parsing runs into.
        if isinstance(error, KeyError) and error.args[0] in ("x", "y", "z"):
            raise CloudError(f"its points have no property {error.args[0]}") from None
        raise mismatch from None
    if any(len(column) != count or column.dtype == object for column in columns):
        raise mismatch
    return Table(names, columns)


def write(path: Path, table: Table) -> None:
    """trimesh would round map coordinates to float32."""
    kinds = [column.dtype.str[1:] for column in table.columns]
    kinds = [kind if kind in _TYPES else "f8" for kind in kinds]
    fields = list(zip(table.names, kinds, strict=True))
    records = np.rec.fromarrays(table.columns, [(name, f"<{kind}") for name, kind in fields])
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(records)}\n"
    header += "".join(f"property {_TYPES[kind]} {name}\n" for name, kind in fields)
    path.write_bytes(f"{header}end_header\n".encode() + records.tobytes())
