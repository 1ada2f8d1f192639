"""Open a folder or an annotation file as a data set."""

import logging
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from gpufacade.datasets.class_files import read_class_file
from gpufacade.datasets.classes import BUILT_IN, ClassSet, distinct_colours, unite
from gpufacade.datasets.dataset import MAX_CLASSES, Dataset
from gpufacade.datasets.discovery import discover
from gpufacade.datasets.finding import Photo, unique_names
from gpufacade.datasets.formats import Export
from gpufacade.datasets.locator import Locator
from gpufacade.datasets.sample import Sample
from gpufacade.datasets.splits import checked_split, list_files, own_splits, read_list
from gpufacade.errors import DatasetError, InputError, PhotoError
from gpufacade.io.files import PathLike
from gpufacade.io.listing import fold, some

log = logging.getLogger(__name__)

_NO_ANNOTATION = (
    ", by a mask of its name (see --masks) or in COCO, LabelMe, YOLO, VIA or CMP's format"
)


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

    Parameters
    ----------
    path : path
        The folder or the annotation file.
    classes : str or path, optional
        What masks' values mean: `etrims`, `cmp`, `ecp` or a file. An export that names its own
        classes needs none.
    list_file : path, optional
        A file that picks photos, one a line, relative to the data.
    split : {"train", "val", "test", "all"}, optional
        Without it or a list, `train` and `evaluate` each take their own split, if the data has any.
    masks : path, optional
        The folder of masks, where the layout is not a usual one.
    mapping : dict, optional
        New names for classes, which may merge them; `void` drops one.
    exclude : list of paths
        Folders that are not entered.
    need_annotations : bool
        Whether to refuse photos of which none is annotated.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> import gpufacade as gf
    >>> from gpufacade.datasets.synthetic import write_dataset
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
    if export.kind != "masks" and found.classes and found.classes.title not in BUILT_IN:
        files.append(Path(found.classes.title))
    if list_file is not None:
        lists.append(_existing(list_file, (root, Path())))
        if not (photos := sorted(read_list(lists[-1], locator))):
            raise DatasetError(f"{lists[-1]} names no photo of {root}")
    read_splits = partial(_named_splits, own_lists, locator, export.splits, names)
    follows_splits = split != "all" and (split or list_file is None)
    splits = read_splits() if follows_splits else {}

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
        causes = f": {some(export.notes)}" if export.notes else _NO_ANNOTATION
        raise DatasetError(
            f"none of the {len(photos):,} photos in {lists[-1] if list_file else path} is "
            f"annotated{causes}"
        )
    if found.classes and found.classes.may_have_heading:
        _check_heading(found.classes, export, root)
    colours = distinct_colours(class_names, found.classes.colours() if found.classes else {})
    data = Dataset(
        path,
        class_names,
        colours,
        samples,
        unannotated,
        split,
        splits,
        (*files, *lists),
        tuple(lists),
        dict if follows_splits else read_splits,
    )
    if split and split != "all":
        data = data.take_split(checked_split(split, splits, str(path)))
    elif _divide_nothing(data):
        data = replace(data, splits={})
    return data.renamed(mapping)


def _check_heading(classes: ClassSet, export: Export, root: Path) -> None:
    """A heading that is counted as a class leaves the last class without a pixel."""
    first, last = classes.names[0], classes.names[-1]
    if export.kind not in ("masks", "YOLO"):  # the others name their classes themselves
        return
    lookup = {name: int(name == last) for name in export.names}
    is_read = False
    for photo, entry in export.entries.items():
        with suppress(DatasetError, PhotoError):  # reported when the photo is used
            if (
                Sample(photo, root / photo, entry.source, lookup).read_annotation().class_map.max()
                > 0
            ):
                return
            is_read = True
    if is_read:
        raise DatasetError(
            f"is {first!r} in {classes.title} a heading or the class 0? As a class, it leaves "
            f"{last!r} without a pixel. Put the heading 'name' in its place, or else above it"
        )


def _named_splits(
    lists: Mapping[str, str],
    locator: Locator,
    exported: Mapping[str, set[str]],
    names: Mapping[str, str],
) -> dict[str, set[str]]:
    """The names of the photos in each of the data's own splits."""
    splits = {**own_splits(lists, locator), **exported}
    if "val" in splits and splits["val"] == splits.get("train"):  # YOLO insists on a `val`
        del splits["val"]
    return {split: {names[photo] for photo in photos} for split, photos in splits.items()}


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
