"""A data set made from arrays, for programs that have no files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpufacade.backend.arrays import checked_labels, to_numpy
from gpufacade.datasets.annotation import Annotation, Canvas
from gpufacade.datasets.classes import VOID, distinct_colours, unite
from gpufacade.datasets.dataset import MAX_CLASSES, Dataset
from gpufacade.datasets.sample import Sample
from gpufacade.errors import InputError
from gpufacade.io.photos import Encoded, detached, photo_shape, several


@dataclass(frozen=True, eq=False)
class _ClassMap:
    values: NDArray[np.int16]
    names: tuple[str, ...]
    files: tuple[Path, ...] = ()

    def read(self, canvas: Canvas, lookup: Mapping[str, int]) -> Annotation:
        indices = np.array([*(lookup[name] for name in self.names), VOID], np.int16)
        return Annotation(indices[self.values])


def make_dataset(
    photos: Iterable[Any], class_maps: Iterable[Any], class_names: Sequence[str]
) -> Dataset:
    """A data set for `train`, `evaluate` and `select_features`, from photos and their labels.

    Parameters
    ----------
    photos : iterable of photos
        Arrays, paths, bytes, file objects or PIL images. All but paths are copied into memory.
    class_maps : iterable of (H, W) integer arrays
        For each upright photo, indices into `class_names`, and -1 for void.
    class_names : list of str
        A class named `void` is left out too.

    Returns
    -------
    Dataset
        With no splits. Its samples are named `0`, `1` and so on.

    Examples
    --------
    >>> import gpufacade as gf, numpy as np
    >>> photo, labels = np.zeros((30, 40, 3), np.uint8), np.zeros((30, 40), int)
    >>> photo[10:20, 10:20], labels[10:20, 10:20] = 255, 1
    >>> data = gf.make_dataset([photo], [labels], ["wall", "window"])
    >>> data.survey().pixels
    {'wall': 1100, 'window': 100}
    """
    names = () if isinstance(class_names, str | Mapping) else tuple(class_names)
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(f"class_names must be a list of names, not {class_names!r:.60}")
    classes, lookup = unite(names)
    if not 0 < len(classes) <= MAX_CLASSES:
        raise InputError(f"there must be 1 to {MAX_CLASSES} classes, not {len(classes)}")
    held = [_on_host(detached(photo)) for photo in several(photos)]
    maps = [_checked(class_map, place, len(names)) for place, class_map in enumerate(class_maps)]
    if not held or len(held) != len(maps):
        raise InputError(f"there are {len(held)} photos and {len(maps)} class maps")

    samples = []
    for place, (photo, class_map) in enumerate(zip(held, maps, strict=True)):
        if class_map.shape != (shape := photo_shape(photo)):
            raise InputError(
                f"class_maps[{place}] has shape {class_map.shape}, but its upright photo {shape}"
            )
        path = photo.path if isinstance(photo, Encoded) else Path(f"photos[{place}]")
        samples.append(Sample(str(place), path, _ClassMap(class_map, names), lookup, photo))
    return Dataset(Path("arrays"), classes, distinct_colours(classes, {}), samples)


def _on_host(photo: Any) -> Any:
    if not isinstance(photo, Encoded):
        return to_numpy(photo.image)
    return photo if photo.content is not None else Encoded(photo.path.absolute())


def _checked(class_map: Any, place: int, n_classes: int) -> NDArray[np.int16]:
    values = to_numpy(checked_labels(class_map, f"class_maps[{place}]"))
    for value in (int(values.min()), int(values.max())):
        if not VOID <= value < n_classes:
            raise InputError(
                f"class_maps[{place}] holds {value}: the classes are 0 to {n_classes - 1}, "
                "and void is -1"
            )
    return values.astype(np.int16)
