"""Class masks: palette, grey or colour pictures with a value for each pixel."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade.datasets.annotation import AnnotatedRegions, Annotation, Canvas, Source
from gpufacade.datasets.classes import BUILT_IN, VOID, ClassSet, Colour, class_key
from gpufacade.errors import DatasetError, PhotoError
from gpufacade.io.decoding import decode, open_picture, upright_shape

# Unknown values are blended edges if they are this rare, and none has this many inner pixels.
_MOST_BLENDED = 0.1
_SOLID_AREA = 9
_BLACK = (0, 0, 0)


@dataclass(frozen=True, slots=True)
class MaskFile:
    path: Path
    classes: ClassSet
    objects: Source | None = None  # where the set draws its objects apart from its masks

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.path, *(self.objects.files if self.objects else ()))

    def read(self, canvas: Canvas, lookup: Mapping[str, int]) -> Annotation:
        mask = _Mask(self.path, canvas)
        names = mask.interpret(self.classes)
        indices = np.array([VOID if name is None else lookup[name] for name in names], np.int16)
        blended = int(mask.areas[[name is None for name in names] & mask.opaque].sum())
        objects = partial(_objects, self.objects, canvas, lookup) if self.objects else None
        return Annotation(mask.spread(indices), blended, objects)


def _objects(source: Source, canvas: Canvas, lookup: Mapping[str, int]) -> AnnotatedRegions:
    annotation = source.read(canvas, lookup)
    return AnnotatedRegions(annotation.regions, annotation.region_classes)


def class_file(class_names: Sequence[str], colours: Sequence[Sequence[int]]) -> bytes:
    """CVAT's labelmap.txt."""
    lines = ["# label:color_rgb:parts:actions"]
    for name, (red, green, blue) in zip(class_names, colours, strict=True):
        lines.append(f"{name}:{red},{green},{blue}::")
    return "".join(f"{line}\n" for line in lines).encode()


def fitting_sets(paths: list[Path]) -> list[str]:
    """The built-in class sets that explain all these masks."""
    masks = [_Mask(path) for path in paths]
    return [name for name, known in BUILT_IN.items() if all(mask.fit(known) for mask in masks)]


def meanings(paths: list[Path], first: ClassSet, second: ClassSet) -> dict[object, tuple[str, str]]:
    """What each value is by two sets of classes, in those of the masks that both explain."""
    found: dict[object, tuple[str, str]] = {}
    for path in paths:
        with suppress(DatasetError):  # reported when the mask is read
            mask = _Mask(path)
            for value, *names in zip(mask.spelt(), mask.fit(first), mask.fit(second), strict=False):
                if names[0] and names[1]:
                    found[value] = names[0], names[1]
    return found


def with_one_reading(paths: list[Path], classes: ClassSet) -> ClassSet:
    """Where a grey is one class's colour and another's index, choose once for all the masks."""
    greys = {c: name for c, name in classes.by_colour.items() if min(c) == max(c)}
    if all(class_key(classes.by_index.get(c[0], n)) == class_key(n) for c, n in greys.items()):
        return classes
    colours = {c: name for c, name in classes.by_colour.items() if c not in greys}
    by_index, by_colour = replace(classes, by_colour=colours), replace(classes, by_index={})
    doubtful = None
    for path in paths:
        with suppress(DatasetError):  # reported when the mask is read
            mask = _Mask(path)
            first, second = mask.fit(by_index), mask.fit(by_colour)
            if bool(first) != bool(second):
                return by_index if first else by_colour
            readings = zip(mask.spelt(), first, second, strict=False)
            doubtful = doubtful or next(((path, *r) for r in readings if r[1] != r[2]), None)
    if doubtful:
        raise _two_readings(*doubtful, classes)
    return by_colour


def _two_readings(
    path: Path, value: object, by_index: str | None, by_colour: str | None, classes: ClassSet
) -> DatasetError:
    return DatasetError(
        f"the value {value} of {path} is {by_index} by its index and {by_colour} by its colour in "
        f"{classes.title}: give a file of classes with only one of the two"
    )


def check_palettes(paths: list[Path], classes: ClassSet) -> None:
    """Indices alone mean nothing where a program has renumbered each mask's palette."""
    if classes.by_colour:
        return
    seen: dict[int, tuple[list[int], Path]] = {}
    for mask in map(_Mask, paths):
        palette = mask.palette or []
        colours = {
            value: palette[3 * value : 3 * value + 3] for value in mask.values.tolist() if palette
        }
        if all(len(set(colour)) < 2 for colour in colours.values()):
            continue
        for value, colour in colours.items():
            if seen.setdefault(value, (colour, mask.path))[0] != colour:
                raise DatasetError(
                    f"the index {value} has one colour in {seen[value][1]} and another in "
                    f"{mask.path}: give the classes' colours in {classes.title}"
                )


class _Reading(NamedTuple):
    """One way to understand a mask: what stands for each of its distinct values."""

    kind: str
    keys: list[Any]
    meanings: Mapping[Any, str]


class _Mask:
    """A mask as runs of equal value, so that each distinct value is looked up once."""

    def __init__(self, path: Path, canvas: Canvas | None = None) -> None:
        self.path = path
        try:
            with open_picture(path) as picture:
                if picture.format in ("JPEG", "MPO"):
                    raise DatasetError(
                        f"the mask {path} is a JPEG, which alters values: export it as PNG"
                    )
                if canvas:
                    canvas.check(path, upright_shape(picture))
                is_deep = ";16" in str(picture.tile)
                image = decode(picture)
                self.palette = image.getpalette() if image.mode == "P" else None
                self.bilevel, self.banded = image.mode == "1", len(image.getbands()) > 1
                self.pixels = np.asarray(image.convert("RGBA") if self.banded else image)
        except PhotoError as error:
            raise DatasetError(f"the mask {error}") from error
        if self.banded:
            if is_deep and not self.pixels[..., :3].any():  # Pillow keeps only the high bytes
                raise DatasetError(
                    f"the mask {path} has 16-bit channels with no value above 255, which cannot "
                    "be read: save it with one channel, or with 8 bits"
                )
            self.pixels = self.pixels.view("<u4")[..., 0]
        flat = self.pixels.ravel()
        starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
        self.lengths = np.diff(starts, append=flat.size)
        self.values, self.run_values = np.unique(flat[starts], return_inverse=True)
        self.areas = np.bincount(self.run_values, self.lengths)
        self.opaque = np.ones(len(self.values), bool)
        # An alpha channel that is zero throughout is padding, unless nothing is drawn at all.
        if self.banded and (self.values[-1] >> 24 or not self.values[-1]):
            self.opaque = self.values >> 24 > 0
        elif self.palette and image.has_transparency_data:
            alpha = np.asarray(image.convert("RGBA").getchannel("A")).ravel()[starts]
            self.opaque = np.bincount(self.run_values, alpha) > 0

    def spread(self, by_value: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(by_value[self.run_values], self.lengths).reshape(self.pixels.shape)

    def spelt(self) -> list[Any]:
        """Its distinct values: numbers, or colours if it has several channels."""
        values = (self.values * 1).tolist()
        return [(v & 255, v >> 8 & 255, v >> 16 & 255) if self.banded else v for v in values]

    def fit(self, classes: ClassSet) -> list[str | None]:
        """As `interpret`, but empty if the classes do not explain the mask."""
        try:
            return self.interpret(classes)
        except DatasetError:
            return []

    def interpret(self, classes: ClassSet) -> list[str | None]:
        """The class of each distinct value; None for blended and unnamed transparent ones."""
        readings = [reading for reading in self._readings(classes) if reading.meanings]
        if not readings:
            raise DatasetError(f"{self.path} is a colour mask, but {classes.title} has no colours")
        names = [[reading.meanings.get(key) for key in reading.keys] for reading in readings]
        unknown = [np.array([name is None for name in found]) & self.opaque for found in names]
        missed = [self.areas[values].sum() for values in unknown]
        best = missed.index(min(missed))
        if self._has_stock_palette() and len(names) > 1 and not any(missed):
            self._check_agreement(names[0], names[1], classes)
        if missed[best] and (worst := self._real_area(unknown[best])) is not None:
            kind, key = readings[best].kind, readings[best].keys[worst]
            cure = "add it to a file of classes, named void if it is to be left out"
            if self.palette and kind == "colour":
                cure += ", or give a file with indices alone to have the palette ignored"
            raise DatasetError(
                f"{self.path} has {int(self.areas[worst]):,} pixels of the {kind} {key}, "
                f"which is no class of {classes.title}: {cure}"
            )
        return names[best]

    def _readings(self, classes: ClassSet) -> Iterator[_Reading]:
        """The likeliest comes first."""
        values: list[int] = (self.values * 1).tolist()
        colours: list[Colour]
        if self.banded:
            colours = self.spelt()
        elif self.palette is not None:
            palette = np.array(self.palette + [0] * (768 - len(self.palette))).reshape(-1, 3)
            colours = [(red, green, blue) for red, green, blue in palette[values].tolist()]
        else:
            colours = [(255 * v,) * 3 if self.bilevel else (v, v, v) for v in values]
        # What is transparent counts as black, unless something is drawn in black.
        blank = None if _BLACK in compress(colours, self.opaque) else _BLACK
        seen = [c if opaque else blank for c, opaque in zip(colours, self.opaque, strict=True)]
        by_colour = _Reading("colour", seen, classes.by_colour)
        by_index = _Reading("value", values, classes.by_index)
        by_grey = _Reading("value", [colour and colour[0] for colour in seen], classes.by_index)
        is_grey = all(min(colour) == max(colour) for colour in seen if colour)

        if not self.banded and self.palette is None:
            yield from (by_index, by_grey, by_colour)
        elif self._has_stock_palette():
            yield from (by_index, by_colour)
        else:
            # Programs that shrink a PNG renumber its palette, so the colours are what counts.
            yield by_colour
            if is_grey:
                yield by_grey
            if self.palette and not classes.by_colour:
                yield by_index

    def _has_stock_palette(self) -> bool:
        """Whether it has Pascal VOC's colours, which tools attach to indices of any meaning."""
        palette = self.palette or []
        return len(palette) > 6 and palette == _voc_palette()[: len(palette)]

    def _check_agreement(
        self, by_index: list[str | None], by_colour: list[str | None], classes: ClassSet
    ) -> None:
        readings = zip(self.values, by_index, by_colour, strict=True)
        for value, first, second in compress(readings, self.opaque):
            if first != second:
                raise _two_readings(self.path, value, first, second, classes)

    def _real_area(self, unknown: NDArray[np.bool_]) -> int | None:
        """The largest of the unknown values, unless they all are slivers along edges."""
        ids = self.spread(np.where(unknown, np.arange(len(unknown), dtype=np.int32), -1))
        centre = ids[1:-1, 1:-1]
        inner = centre >= 0
        for neighbour in (ids[:-2, 1:-1], ids[2:, 1:-1], ids[1:-1, :-2], ids[1:-1, 2:]):
            inner &= neighbour == centre
        solid = np.bincount(centre[inner], minlength=len(unknown)) >= _SOLID_AREA
        if not solid.any() and self.areas[unknown].sum() <= _MOST_BLENDED * ids.size:
            return None
        return int(np.argmax(self.areas * (solid if solid.any() else unknown)))


@cache
def _voc_palette() -> list[int]:
    """The bits of an index, dealt out to red, green and blue from the top bit down."""
    return [
        sum((index >> (3 * bit + channel) & 1) << (7 - bit) for bit in range(3))
        for index in range(256)
        for channel in range(3)
    ]
