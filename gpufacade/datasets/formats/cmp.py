"""The CMP facade database's XML: a box for each object, in fractions of the photo."""

import io
import re
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from gpufacade.datasets.annotation import Canvas
from gpufacade.datasets.classes import BUILT_IN
from gpufacade.datasets.drawing import Drawing, DrawingFile, Drawn
from gpufacade.datasets.formats import Entry, Export
from gpufacade.datasets.pairing import sidecars
from gpufacade.geometry.shapes import Runs, box, polygon_runs
from gpufacade.io.listing import Listing
from gpufacade.io.text import parsing, read_text

_KIND = "CMP's XML"
_DECLARATION = re.compile(r"\A\s*<\?xml.*?\?>")
_DEEPEST = 32  # levels of elements; CMP's own files have 3


def find(listing: Listing, photos: list[str]) -> Export:
    export = Export(_KIND, list(BUILT_IN["cmp"].names))
    files = sidecars(listing.root, photos, listing.texts["xml"])
    # Other formats, such as Pascal VOC's, also keep an XML file for each photo.
    if any(_is_ours(listing.root / file) for file in list(files.values())[:16]):
        for photo, file in files.items():
            export.entries[photo] = Entry(photo, DrawingFile(listing.root / file, parse))
        unused = set(listing.texts["xml"]).difference(files.values())
        export.orphans = sorted(file for file in unused if _is_ours(listing.root / file))
    return export


def _is_ours(path: Path) -> bool:
    with parsing(path, _KIND):
        return b"<labelname>" in path.read_bytes()


def parse(path: Path) -> Drawing:
    objects = []
    with parsing(path, _KIND):
        for element in _objects(_DECLARATION.sub("", read_text(path))):
            # Its x is the row.
            (top, bottom), (left, right) = (
                sorted(float(value.text or "") for value in element.iter(axis)) for axis in "xy"
            )
            label = element.findtext("labelname", "").strip()
            objects.append(Drawn(label, [partial(_box, left, top, right, bottom)]))
    return Drawing(path, objects)


def _objects(text: str) -> list[ElementTree.Element]:
    found, depth = [], -1
    rooted = io.StringIO(f"<root>{text}</root>")  # it has no root of its own
    for event, element in ElementTree.iterparse(rooted, ("start", "end")):
        depth += 1 if event == "start" else -1
        if depth > _DEEPEST:
            raise ValueError(f"its elements are nested deeper than the limit of {_DEEPEST}")
        if event == "start" and element.tag == "object":
            found.append(element)
    return found


def _box(left: float, top: float, right: float, bottom: float, canvas: Canvas) -> Runs:
    """The fractions are of the first and last pixels' numbers, counted from 1."""
    height, width = canvas.shape
    outline = box(left * width - 1, top * height - 1, right * width, bottom * height)
    return polygon_runs(outline, canvas.shape)
