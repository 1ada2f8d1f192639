"""The CMP facade database's XML: a box for each object, in fractions of the photo."""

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
from gpufacade.io.text import parsing

_KIND = "CMP's XML"
_DECLARATION = re.compile(r"\s*<\?xml.*?\?>")


def find(listing: Listing, photos: list[str]) -> Export:
    export = Export(_KIND, list(BUILT_IN["cmp"].names))
    files = sidecars(listing.root, photos, listing.texts["xml"])
    # Other formats, such as Pascal VOC's, also keep an XML file for each photo.
    if any(_is_ours(listing.root / file) for file in list(files.values())[:16]):
        for photo, file in files.items():
            export.entries[photo] = Entry(photo, DrawingFile(listing.root / file, parse))
    return export


def _is_ours(path: Path) -> bool:
    with parsing(path, _KIND):
        return b"<labelname>" in path.read_bytes()


def parse(path: Path) -> Drawing:
    objects = []
    with parsing(path, _KIND):
        text = _DECLARATION.sub("", path.read_text("utf-8-sig"), count=1)
        for element in ElementTree.fromstring(f"<root>{text}</root>").iter("object"):  # it has none
            # Its x is the row.
            (top, bottom), (left, right) = (
                sorted(float(value.text or "") for value in element.iter(axis)) for axis in "xy"
            )
            label = element.findtext("labelname", "").strip()
            objects.append(Drawn(label, [partial(_box, left, top, right, bottom)]))
    return Drawing(path, objects)


def _box(left: float, top: float, right: float, bottom: float, canvas: Canvas) -> Runs:
    """The fractions are of the first and last pixels' numbers, counted from 1."""
    height, width = canvas.shape
    outline = box(left * width - 1, top * height - 1, right * width, bottom * height)
    return polygon_runs(outline, canvas.shape)
