"""Open annotated photos, choose among them, and rename or unite their classes."""

import logging
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gpufacade.data.annotation import Annotation as Annotation
from gpufacade.data.class_files import read_class_file
from gpufacade.data.classes import BUILT_IN, VOID, Colour, class_key, distinct_colours, unite
from gpufacade.data.discovery import discover
from gpufacade.data.files import PathLike
from gpufacade.data.listing import fold, some
from gpufacade.data.locator import Locator
from gpufacade.data.photos import Photo, unique_names
from gpufacade.data.sample import Sample as Sample
from gpufacade.data.splits import checked_split, list_files, own_splits, read_list, repeats
from gpufacade.data.survey import Survey, take_survey
from gpufacade.errors import DatasetError, InputError

log = logging.getLogger(__name__)

MAX_CLASSES = 255  # with void, they fit a palette PNG


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Annotated photos and their classes. `open_dataset` makes one; it never changes."""

    path: Path
    class_names: tuple[str, ...]  # without void
    colours: NDArray[np.uint8]  # (K, 3)
    samples: Sequence[Sample]
    unannotated: Sequence[Photo] = ()
    split: str | None = None  # the one that was chosen
    splits: Mapping[str, Collection[str]] = field(default_factory=dict)  # until one is chosen
    files: tuple[Path, ...] = ()  # of classes and lists; each sample knows its own
    lists: tuple[Path, ...] = ()  # those of the files that only pick photos

    def __len__(self) -> int:
        return len(self.samples)

    def __iter__(self) -> Iterator[Sample]:
        return iter(self.samples)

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
        return self._take("train") if self.splits else self

    def for_testing(self) -> "Dataset":
        """Its own test split, or else its validation split; see `for_training`."""
        if not self.splits:
            return self
        annotated = {sample.name for sample in self.samples}
        for split in ("test", "val"):
            if not annotated.isdisjoint(self.splits.get(split, ())):
                return self._take(split)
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
        return [Sample(s.name, s.path, s.source, new[id(s.lookup)]) for s in self.samples]

    def _take(self, split: str) -> "Dataset":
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


def open_dataset(
    path: PathLike,
    classes: PathLike | None = None,
    list_file: PathLike | None = None,
    split: str | None = None,
    masks: PathLike | None = None,
    mapping: Mapping[str, str] | None = None,
    *,
    exclude: Iterable[PathLike] = (),
    need_annotations: bool = True,
) -> Dataset:
    """Open a folder of annotated photos, or an annotation file with its photos near it.

    classes: what masks' values mean: `etrims`, `cmp`, `ecp` or a file. An export that names its
        own classes needs none.
    list_file: a file that picks photos, one a line, relative to the data.
    split: `train`, `val`, `test` or `all`. Without it or a list, `train` and `evaluate` each take
        their own split, if the data has any.
    masks: the folder of masks, where the layout is not a usual one.
    mapping: new names for classes, which may merge them; `void` drops one.
    exclude: folders that are not entered.

    >>> import gpufacade as gf
    >>> from gpufacade.data.synthetic import write_dataset
    >>> write_dataset("drawn", n_train=2, n_test=1, shape=(48, 64))
    >>> data = gf.open_dataset("drawn", split="train", mapping={"door": "window"})
    >>> len(data), data.class_names[:3]
    (2, ('building', 'car', 'window'))
    >>> data.samples[0].read_annotation().class_map.shape
    (48, 64)
    """
    for option, value in (
        ("path", path),
        ("classes", classes),
        ("list_file", list_file),
        ("masks", masks),
    ):
        if not isinstance(value, str | os.PathLike) and (value is not None or option == "path"):
            raise InputError(f"{option} must be one path or name, not {type(value).__name__}")
    if not Path(path).exists():
        raise DatasetError(f"{path} does not exist")
    path = Path(path)
    folder = (path if path.is_dir() else path.parent).resolve()
    path = folder if path.is_dir() else folder / path.name
    class_set = BUILT_IN.get(fold(str(classes))) if classes else None
    if classes is not None and class_set is None:
        hint = f", and the built-in class sets are {', '.join(BUILT_IN)}"
        class_set = read_class_file(_existing(classes, (Path(), folder), hint))
    mask_folder = None if masks is None else _existing(masks, (Path(), folder)).resolve()
    found = discover(path, class_set, mask_folder, [Path(other) for other in exclude])
    root, export, photos = found.listing.root, found.export, found.photos
    if not photos:
        raise DatasetError(f"{path} holds no photos")

    locator = Locator(root, photos)
    names = dict(zip(photos, unique_names(photos, photos), strict=True))
    own_lists = list_files(found.listing, photos)
    files, lists = export.files, [root / file for file in own_lists]
    if found.classes and found.classes.title not in BUILT_IN:
        files.append(Path(found.classes.title))
    if list_file is not None:
        lists.append(_existing(list_file, (root, Path())))
        if not (photos := sorted(read_list(lists[-1], locator))):
            raise DatasetError(f"{lists[-1]} names no photo of {root}")
    splits: dict[str, set[str]] = {}
    if split != "all" and (split or list_file is None):
        splits = own_splits(own_lists, locator) | export.splits

    class_names, lookup = unite(export.names)
    if len(class_names) > MAX_CLASSES:
        raise DatasetError(f"{path} has {len(class_names):,} classes; the limit is {MAX_CLASSES}")
    samples, unannotated = [], []
    for photo in photos:
        if entry := export.entries.get(photo):
            samples.append(Sample(names[photo], root / photo, entry.source, lookup))
        else:
            unannotated.append(Photo(root / photo, names[photo]))
    if need_annotations and not samples:
        raise DatasetError(
            f"none of the {len(photos):,} photos in {lists[-1] if list_file else path} is "
            "annotated, by a mask of its name (see --masks) or in COCO, LabelMe, YOLO, VIA or "
            "CMP's format"
        )
    colours = distinct_colours(class_names, found.classes.colours() if found.classes else {})
    named = {key: {names[photo] for photo in members} for key, members in splits.items()}
    data = Dataset(
        path,
        class_names,
        colours,
        samples,
        unannotated,
        split,
        named,
        (*files, *lists),
        tuple(lists),
    )
    if split and split != "all":
        data = data._take(checked_split(split, splits, str(path)))
    elif _divide_nothing(data):
        data = replace(data, splits={})
    return data.renamed(mapping)


def _divide_nothing(data: Dataset) -> bool:
    """As when every photo is listed for training, or the file of one split is all the data."""
    annotated = {sample.name for sample in data}
    counts = {len(annotated.intersection(names)) for names in data.splits.values()}
    if data.path.is_file():
        return counts <= {len(data), 0}
    return counts in ({len(data)}, {0})  # Ultralytics keeps its charts in runs/train/


def _existing(path: PathLike, folders: tuple[Path, Path], hint: str = "") -> Path:
    """The path as seen from the first of the folders that has it."""
    found = [(folder / path).absolute() for folder in folders if (folder / path).exists()]
    if not found:
        raise DatasetError(f"{path} is neither in the working folder nor with the data{hint}")
    if not found[0].samefile(found[-1]):
        log.warning("Taking %s, not %s", *found)
    return found[0]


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
