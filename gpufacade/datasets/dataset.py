"""Annotated photos: choose among them, and rename or unite their classes."""

import logging
import operator
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import SupportsIndex, overload

import numpy as np
from numpy.typing import NDArray

from gpufacade.datasets.annotation import Annotation as Annotation
from gpufacade.datasets.classes import VOID, Colour, class_key, distinct_colours, unite
from gpufacade.datasets.finding import Photo
from gpufacade.datasets.sample import Sample as Sample
from gpufacade.datasets.splits import repeats
from gpufacade.datasets.survey import Survey, take_survey
from gpufacade.errors import DatasetError, InputError
from gpufacade.io.listing import fold, some

log = logging.getLogger(__name__)

MAX_CLASSES = 255  # with void, they fit a palette PNG


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Annotated photos and their classes, from `open_dataset` or `make_dataset`; immutable."""

    path: Path
    class_names: tuple[str, ...]  # without void
    colours: NDArray[np.uint8]  # (K, 3)
    samples: Sequence[Sample]
    unannotated: Sequence[Photo] = ()
    split: str | None = None  # the one that was chosen
    splits: Mapping[str, Collection[str]] = field(default_factory=dict)  # until one is chosen
    files: tuple[Path, ...] = ()  # of classes and lists; each sample knows its own
    lists: tuple[Path, ...] = ()  # those of the files that only pick photos
    # Reads its own splits, where a list or `split="all"` chose photos regardless of them.
    read_splits: Callable[[], Mapping[str, Collection[str]]] = dict

    def __len__(self) -> int:
        return len(self.samples)

    def __iter__(self) -> Iterator[Sample]:
        return iter(self.samples)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Sample: ...

    @overload
    def __getitem__(self, index: slice) -> "Dataset": ...

    def __getitem__(self, index: SupportsIndex | slice) -> "Sample | Dataset":
        """A sample, or for a slice the `subset` of those samples."""
        if isinstance(index, slice):
            return self.subset(self.samples[index])
        place = operator.index(index)
        if not -len(self) <= place < len(self):
            raise IndexError(f"there is no sample {place}: the data set has {len(self)}")
        return self.samples[place]

    def __repr__(self) -> str:
        return f"<Dataset of {len(self)} photos in {self.path}: {', '.join(self.class_names)}>"

    def survey(self, progress: Callable[[str, int, int], None] | None = None) -> Survey:
        """Read and check every annotation, and count each class's pixels."""
        unannotated = [photo.name for photo in self.unannotated]
        return take_survey(self.samples, self.class_names, unannotated, progress)

    def subset(self, samples: Iterable[Sample]) -> "Dataset":
        """Just these of its samples, whatever their splits."""
        return replace(self, samples=list(samples), unannotated=(), splits={})

    def for_training(self) -> "Dataset":
        """Its own training split, unless photos were chosen already or it has no splits."""
        return self.take_split("train") if self.splits else self

    def for_testing(self) -> "Dataset":
        """Its own test split, or else its validation split; see `for_training`."""
        if not self.splits:
            return self
        annotated = {sample.name for sample in self.samples}
        for split in ("test", "val"):
            if not annotated.isdisjoint(self.splits.get(split, ())):
                return self.take_split(split)
        raise DatasetError(
            f"{self.path} has no annotated test split: choose photos with --list or --split"
        )

    def renamed(self, mapping: Mapping[str, str] | None) -> "Dataset":
        """With classes renamed; those given one name are merged, and `void` drops a class."""
        if not mapping:
            return self
        new = {class_key(old): name for old, name in mapping.items()}
        known = set(map(class_key, self.class_names))
        for old, name in mapping.items():
            if class_key(old) not in known or not isinstance(name, str) or not name.strip():
                raise DatasetError(
                    f"cannot map {old!r} to {name!r}: the classes are {', '.join(self.class_names)}"
                )
        names = [new.get(class_key(name), name) for name in self.class_names]
        classes, lookup = unite(names)
        if not classes:
            raise DatasetError("the mapping leaves no class")
        own = self._colour_of()
        # A class that others are merged into keeps its colour.
        wishes = {name: own[name] for name in own if class_key(name) not in new}
        for name, colour in zip(names, own.values(), strict=True):
            wishes.setdefault(name, colour)
        samples = self._relabelled([lookup[name] for name in names])
        colours = distinct_colours(classes, wishes)
        return replace(self, class_names=classes, colours=colours, samples=samples)

    def _colour_of(self) -> dict[str, Colour]:
        return dict(zip(self.class_names, map(tuple, self.colours.tolist()), strict=True))

    def _relabelled(self, indices: list[int]) -> list[Sample]:
        table = [*indices, VOID]
        shared = {id(sample.lookup): sample.lookup for sample in self.samples}
        new = {key: {n: table[i] for n, i in lookup.items()} for key, lookup in shared.items()}
        return [replace(sample, lookup=new[id(sample.lookup)]) for sample in self.samples]

    def take_split(self, split: str) -> "Dataset":
        """One of its own splits. Training is left without the photos that another split has."""
        everything: list[Sample | Photo] = [*self.samples, *self.unannotated]
        others = {name for key, names in self.splits.items() if key != split for name in names}
        names = set(self.splits.get(split) or {p.name for p in everything} - others)
        if split == "train":
            training = {p.path: p.name for p in everything if p.name in names}
            held_out = [p.path for p in everything if p.name in others]
            if repeated := sorted(training[path] for path in repeats(training, held_out)):
                log.warning(
                    "Left out of training, because they or copies or crops of them are in another "
                    "split: %s",
                    some(repeated),
                )
                names.difference_update(repeated)
        samples = [sample for sample in self.samples if sample.name in names]
        if self.samples and not samples:
            raise DatasetError(
                f"{self.path} has no annotated photo for its {split} split alone: "
                "choose photos with --list or --split"
            )
        log.info(
            "Using the %s split of %s: %d of %d annotated photos",
            split,
            self.path,
            len(samples),
            len(self),
        )
        unannotated = [photo for photo in self.unannotated if photo.name in names]
        return replace(self, samples=samples, unannotated=unannotated, split=split, splits={})


def merge(datasets: Iterable[Dataset]) -> Dataset:
    """One data set of several, with classes united by name. Each keeps its own splits."""
    parts = list(datasets)
    if not parts:
        raise InputError("there is no data set to merge")
    if len(parts) == 1:
        return parts[0]
    class_names, lookup = unite(name for part in parts for name in part.class_names)
    if len(class_names) > MAX_CLASSES:
        raise DatasetError(f"the data have {len(class_names)} classes; the limit is {MAX_CLASSES}")
    titles = [part.path.name for part in parts]
    if len(set(map(fold, titles))) < len(titles):
        titles = [f"{number}-{title}" for number, title in enumerate(titles, 1)]

    samples, unannotated = [], []
    wishes: dict[str, Colour] = {}
    splits: dict[str, set[str]] = {}
    for title, part in zip(titles, parts, strict=True):
        relabelled = part._relabelled([lookup[name] for name in part.class_names])
        samples += [replace(sample, name=f"{title}/{sample.name}") for sample in relabelled]
        unannotated += [Photo(path, f"{title}/{name}") for path, name in part.unannotated]
        wishes |= {name: c for name, c in part._colour_of().items() if name not in wishes}
        if any(other.splits for other in parts):
            whole = {
                part.split if part.split in ("val", "test") else "train": [s.name for s in part]
            }
            for split, names in (part.splits or whole).items():
                splits.setdefault(str(split), set()).update(f"{title}/{name}" for name in names)
    return Dataset(
        parts[0].path,
        class_names,
        distinct_colours(class_names, wishes),
        samples,
        unannotated,
        parts[0].split if len({part.split for part in parts}) == 1 else None,
        splits,
        tuple(file for part in parts for file in part.files),
        tuple(file for part in parts for file in part.lists),
    )
