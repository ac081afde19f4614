"""Reads a Pascal VOC folder: XML files in Annotations/ and pictures in JPEGImages/, or the like."""

import codecs
import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from PIL import Image, UnidentifiedImageError

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_ANNOTATION_FOLDERS = ("annotations", "annotation", "annots", "xmls", "xml", "labels")
_PICTURE_FOLDERS = ("jpegimages", "images", "image", "imgs", "img", "pngimages")
_PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff"}


class BrokenFileError(Exception):
    """The message is one line that names the file."""


@dataclass
class Thing:
    name: str
    box: list[float]  # As fractions of the picture.
    difficult: bool


def _number(element: ElementTree.Element, path: str) -> float:
    text = (element.findtext(path) or "").strip()
    if not text:
        raise ValueError(f"<{path}> is missing")
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"<{path}> is {text!r}; expected a number such as 12 or 12.5") from None


def _thing(element: ElementTree.Element, row: int, size: tuple[int, int]) -> Thing:
    name = " ".join((element.findtext("name") or "").split())
    try:
        if not name:
            raise ValueError("<name> is missing")
        if "\N{REPLACEMENT CHARACTER}" in name:
            raise ValueError(
                "<name> is in an encoding that the file does not declare; save as UTF-8"
            )
        box = [_number(element, f"bndbox/{tag}") / size[i % 2] for i, tag in enumerate(_CORNERS)]
    except ValueError as error:
        raise ValueError(f"object {row}: {error}") from None
    return Thing(name, box, (element.findtext("difficult") or "").strip().lower() in ("1", "true"))


def _decode(data: bytes) -> str:
    """ElementTree itself refuses encodings such as GBK and Shift JIS."""
    declared = re.match(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""", data)
    encoding = declared[1].decode() if declared else "utf-8-sig"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif encoding.lower() == "utf-16":  # .NET declares that, and then saves UTF-8.
        encoding = "utf-8"
    try:
        # Such bytes are usually in <path>, which is not read. _thing() refuses them in a name.
        return data.decode(encoding, errors="replace")
    except LookupError:
        raise ValueError(f"it declares the unknown encoding {encoding!r}") from None


def _root(path: Path) -> ElementTree.Element:
    root = ElementTree.fromstring(_decode(path.read_bytes()).strip())
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()  # Without a namespace.
    if root.tag != "annotation":
        raise ValueError(f"it holds <{root.tag}>; expected <annotation>")
    return root


def _picture(root: ElementTree.Element, path: Path, pictures: dict[str, Path]) -> Image.Image:
    """Files get renamed after labelling, so the annotation's own name comes before <filename>."""
    named = Path((root.findtext("filename") or "").strip().replace("\\", "/")).stem
    found = pictures.get(path.stem) or pictures.get(named)
    if found is None:
        raise ValueError(f"there is no picture named {path.stem}")
    try:
        with Image.open(found) as file:
            picture = file.convert("RGB")
    except UnidentifiedImageError:
        raise ValueError(f"{found.name} cannot be read: it is not a picture") from None
    except (OSError, Image.DecompressionBombError) as error:
        raise ValueError(f"{found.name} cannot be read: {error}") from None
    stated = [(root.findtext(f"size/{tag}") or "").strip() for tag in ("width", "height")]
    if all(stated) and "0" not in stated:
        width, height = _number(root, "size/width"), _number(root, "size/height")
        if (width, height) != picture.size:
            raise ValueError(
                f"it describes {width:g} x {height:g} pixels, but {found.name} has "
                f"{picture.width} x {picture.height}; was the picture resized or rotated?"
            )
    return picture


def find_files(folder: Path) -> tuple[list[Path], dict[str, Path]]:
    """Return the annotations, and the pictures by stem. Both may also lie in `folder` itself."""

    def listed(subfolders: tuple[str, ...], suffixes: set[str]) -> list[Path]:
        entries = sorted(folder.glob("*"))
        places = [path for name in subfolders for path in entries if path.name.lower() == name]
        for place in (*places, folder):
            paths = sorted(place.glob("[!.]*"))
            if found := [path for path in paths if path.suffix.lower() in suffixes]:
                return found
        return []

    annotations = listed((*_ANNOTATION_FOLDERS, *_PICTURE_FOLDERS), {".xml"})
    if not annotations:
        raise BrokenFileError(f"{folder}: found no XML files there or in Annotations/")
    return annotations, {path.stem: path for path in listed(_PICTURE_FOLDERS, _PICTURE_SUFFIXES)}


def read(path: Path, pictures: dict[str, Path], side: int) -> tuple[Image.Image, list[Thing]]:
    """Return one annotation's picture, resized to a square, and its objects."""
    try:
        root = _root(path)
        picture = _picture(root, path, pictures)
        things = [_thing(item, row, picture.size) for row, item in enumerate(root.iter("object"))]
    except ElementTree.ParseError as error:
        raise BrokenFileError(f"{path}: not valid XML: {error}") from None
    except OSError as error:
        raise BrokenFileError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise BrokenFileError(f"{path}: {error}") from None
    return picture.resize((side, side)), things
