"""The VGG Image Annotator's JSON: an export or a saved project, of version 1 or 2."""

import logging
from pathlib import Path
from typing import Any

from gpufacade.datasets.classes import label_of
from gpufacade.datasets.drawing import Drawing, Drawn
from gpufacade.datasets.formats import Entry
from gpufacade.geometry.shapes import Points, box, ellipse, polygon

log = logging.getLogger(__name__)

KIND = "VIA"

_CLASS_ATTRIBUTES = ("class", "label", "category", "type", "name")


def claims(document: Any) -> bool:
    records = _records(document)
    return bool(records) and isinstance(records[0], dict) and "regions" in records[0]


def read(document: Any, path: Path) -> tuple[list[str], list[Entry]]:
    """The classes in use, and the photos that have any region."""
    photos = [
        (str(record["filename"]), regions)
        for record in _records(document)
        if (
            regions := [
                r for r in _items(record["regions"]) if r["shape_attributes"]["name"] != "point"
            ]
        )
    ]
    attribute = _class_attribute([region for _, regions in photos for region in regions], path)
    entries, labels = [], []
    for photo, regions in photos:
        objects = [Drawn(_label(r, attribute), [_outline(r["shape_attributes"])]) for r in regions]
        labels += [drawn.label for drawn in objects]
        entries.append(Entry(photo, Drawing(path, objects)))
    if unnamed := labels.count("void"):
        log.warning("%s: %d regions have no class, and are void", path, unnamed)
    return labels, entries


def _items(collection: Any) -> list[Any]:
    return list(collection.values()) if isinstance(collection, dict) else collection


def _records(document: Any) -> list[Any]:
    if isinstance(document, dict):
        return _items(document.get("_via_img_metadata", document))
    return document if isinstance(document, list) else []


def _class_attribute(regions: list[Any], path: Path) -> str | None:
    """Users name the attributes themselves."""
    used = sorted({key for r in regions for key, value in r["region_attributes"].items() if value})
    if len(used) < 2:
        return used[0] if used else None
    for wanted in _CLASS_ATTRIBUTES:
        for key in used:
            if key.lower() == wanted:
                log.warning("%s: of the attributes %s, %r is taken for the class", path, used, key)
                return str(key)
    raise ValueError(f"any of the attributes {used} could be the class; rename that one to 'class'")


def _label(region: Any, attribute: str | None) -> str:
    if attribute is None:
        return "object"
    value = region["region_attributes"].get(attribute, "")
    if isinstance(value, dict):  # check boxes
        ticked = [option for option, is_ticked in value.items() if is_ticked]
        if len(ticked) > 1:
            raise ValueError(f"a region has several classes: {ticked}")
        value = "".join(ticked)
    return label_of(value).strip() or "void"


def _outline(shape: Any) -> Points:
    kind = shape["name"]
    if kind in ("polygon", "polyline"):
        return polygon(list(zip(shape["all_points_x"], shape["all_points_y"], strict=True)))
    if kind == "rect":
        left, top, width, height = (float(shape[key]) for key in ("x", "y", "width", "height"))
        return box(left, top, left + width, top + height)
    if kind == "circle":
        return ellipse(*(float(shape[key]) for key in ("cx", "cy", "r", "r")))
    if kind == "ellipse":
        x, y, across, down = (float(shape[key]) for key in ("cx", "cy", "rx", "ry"))
        return ellipse(x, y, across, down, float(shape.get("theta", 0)))
    raise ValueError(f"shapes of the type {kind!r} are not read")
