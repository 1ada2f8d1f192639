"""The names of what `predict` writes in its folder.

A photo has pictures of several kinds. A kind is one of `PICTURES`, or a `facade_kind`.
"""

import hashlib
import os
import re
from collections import defaultdict
from pathlib import Path

from gpufacade.io.layout import THUMBNAILS as THUMBNAILS
from gpufacade.io.listing import fold

LABELS, OVERLAYS, RECTIFIED = "labels", "overlays", "rectified"
PICTURES = {LABELS: "png", OVERLAYS: "jpg", RECTIFIED: "jpg", THUMBNAILS: "jpg"}  # with extensions

SUMMARY, OBJECTS = "summary.csv", "objects.json"
FACADES, MAP, PAGE = "facades.csv", "photos.geojson", "index.html"
# A user's own file of such a name does not stop a run, which then goes without that table.
OPTIONAL_TABLES = (FACADES, MAP, PAGE)
TABLES = (SUMMARY, OBJECTS, *OPTIONAL_TABLES)

_FACADE_FILE = re.compile(r"(.+)_(facade[1-9]\d*)\.jpg", re.DOTALL)
_LONGEST_STEM = 236  # bytes, which leaves room for the rest within a file name's 255


def facade_kind(number: int) -> str:
    """The upright picture of a photo's facade, counted from 1."""
    return f"facade{number}"


def picture_path(kind: str, name: str) -> str:
    """From the results' folder."""
    if kind in PICTURES:
        return f"{kind}/{name}.{PICTURES[kind]}"
    return f"{RECTIFIED}/{_stem(name)}_{kind}.jpg"


class FacadePictures:
    """The files that are named like facades' pictures, whose number only the labelling tells."""

    def __init__(self, out: Path) -> None:
        self._kinds: dict[str, list[str]] = defaultdict(list)
        for folder, folders, files in os.walk(out / RECTIFIED):
            below = Path(folder).relative_to(out / RECTIFIED)
            for found in filter(None, map(_FACADE_FILE.fullmatch, [*files, *folders])):
                self._kinds[fold((below / found[1]).as_posix())].append(found[2])

    def kinds(self, name: str) -> list[str]:
        return self._kinds.get(fold(_stem(name)), [])


def _stem(name: str) -> str:
    folder, slash, last = name.encode().rpartition(b"/")
    if len(last) <= _LONGEST_STEM:
        return name
    mark = hashlib.sha256(last).hexdigest()[:12]
    return (folder + slash + last[: _LONGEST_STEM - 13]).decode(errors="ignore") + f"~{mark}"
