"""A small reader for each annotation format, and a writer for those that `predict` exports."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from gpufacade.datasets.annotation import Source


class Outline(NamedTuple):
    """A polygon to be written."""

    class_index: int
    points: list[list[float]]  # (x, y) in pixels


class OutlinedPhoto(NamedTuple):
    """A photo to be written. Later outlines lie on top."""

    file: str  # below the folder of photos
    height: int
    width: int
    outlines: list[Outline]


class Entry(NamedTuple):
    """One annotated photo, as an export names it."""

    photo: str
    source: Source
    embedded: bool = False  # the annotation file holds a copy of the photo


@dataclass
class Export:
    """What one format says about the photos below a root."""

    kind: str
    names: list[str] = field(default_factory=list)
    entries: dict[str, Entry] = field(default_factory=dict)  # by the photo's path below the root
    splits: dict[str, set[str]] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)  # read besides those of the entries
    orphans: list[str] = field(default_factory=list)  # files of annotations that have no photo
    notes: list[str] = field(default_factory=list)  # why files of this format gave no entry
