"""What the joined photos lack: facades from aside, from afar, and out of sight."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from street_data import CLASSES

import gpufacade as gf
from gpufacade.datasets.dataset import Dataset
from gpufacade.datasets.sample import Sample
from gpufacade.geometry.rectification import rectifying_warp
from gpufacade.learning.chance import draws

Labelled = tuple[NDArray[np.uint8], NDArray[np.int32]]

_BLUE_SKY, _WHITE_SKY = np.array([110, 155, 225]), np.array([235, 238, 242])


def for_trees(sets: Mapping[str, Dataset], data: Dataset) -> Dataset:
    """Most frontal photos are seen from aside and from afar. The two sets that show whole streets
    count several times, with other crops and colours each time."""
    etrims, labelmefacade, cmp, ecp = (
        [sample.path for sample in sets[name]] for name in ("etrims", "labelmefacade", "cmp", "ecp")
    )
    changed = {*cmp, *ecp}.difference(cmp[::3])
    own = {it.path: _from_elsewhere(it) if it.path in changed else it for it in data}
    streets = [own.pop(path) for path in etrims + labelmefacade]
    # Each repeat is a multiple of 3 long, so that a photo's copies fall in one of the three folds.
    repeats = (streets[: length // 3 * 3] for length in (len(etrims), len(streets)))
    return data.subset(chain(*repeats, streets, own.values()))


def for_network(sets: Mapping[str, Dataset], data: Dataset) -> Dataset:
    """Some frontal photos are seen from afar, and some give way to the bare sky or ground that a
    panorama's views show. The head would otherwise take all that is plain for a wall."""
    cmp, ecp = ([sample.path for sample in sets[name]] for name in ("cmp", "ecp"))
    changes = dict.fromkeys(cmp[1::4] + ecp[::2], _from_elsewhere) | dict.fromkeys(
        ecp[1::4], _looking_away
    )
    return data.subset(changes[it.path](it) if it.path in changes else it for it in data)


def _looking_away(sample: Sample) -> Sample:
    """At the sky, or at the ground with only the facade's foot in sight."""
    image, annotation = sample.read()
    chances = draws(8, "away", sample.name)
    image, class_map = _standing_free(image, annotation.class_map.astype(np.int32), chances[2:])
    side = image.shape[1]
    if chances[0] < 0.45:
        rows = np.arange(side) * (len(image) // 40) // side
    else:
        rows = (np.arange(side) + round(len(image) * (0.7 + 0.25 * chances[1]))).clip(
            0, len(image) - 1
        )
    return _with_pixels(sample, image[rows], class_map[rows])


def _with_pixels(sample: Sample, image: NDArray[np.uint8], class_map: NDArray[np.int32]) -> Sample:
    [made] = gf.make_dataset([image], [class_map], CLASSES)
    return replace(made, name=sample.name)


def _from_elsewhere(sample: Sample) -> Sample:
    image, annotation = sample.read()
    chances = draws(10, "elsewhere", sample.name)
    image, class_map = _tilted(image, annotation.class_map.astype(np.int32), chances[:3])
    if chances[3] < 0.75:
        image, class_map = _standing_free(image, class_map, chances[4:])
    return _with_pixels(sample, image, class_map)


def _tilted(
    image: NDArray[np.uint8], class_map: NDArray[np.int32], chances: NDArray[np.float64]
) -> Labelled:
    (height, width), (aside, below, side) = class_map.shape, chances
    # The part that fills the new photo, as (x, y) fractions. What is nearer shows less.
    near, foot = 0.4 * aside, 0.1 * below
    corners = np.array([(0, 0.8 * near), (foot, 1 - 0.2 * near), (1 - foot, 1), (1, 0)])
    if side < 0.5:
        corners = corners * (-1, 1) + (1, 0)
    matrix, (rows, columns) = rectifying_warp(image.shape, corners[:, ::-1] * (height, width))
    seen = (
        (columns, rows),
        Image.Transform.PERSPECTIVE,
        (matrix / matrix[2, 2]).ravel()[:8].tolist(),
    )
    photo = Image.fromarray(image).transform(*seen, Image.Resampling.BICUBIC)
    labels = Image.fromarray(class_map).transform(*seen, fillcolor=-1)
    narrower = round(rows * width / height * (1 - near)), rows
    return np.array(photo.resize(narrower)), np.array(
        labels.resize(narrower, Image.Resampling.NEAREST)
    )


def _standing_free(
    image: NDArray[np.uint8], class_map: NDArray[np.int32], chances: NDArray[np.float64]
) -> Labelled:
    """Under a plain sky, on plain ground. Else the only small facades are LabelMeFacade's, and the
    trees learn that a building with room around it has few windows."""
    (height, width), (above, below, aspect, place, cloud, grey) = class_map.shape, chances
    top = round(height * (0.05 + 0.45 * above))
    rows = top + round(height * (1.03 + 0.3 * below))
    columns = max(round(rows * (0.7 + 0.7 * aspect)), round(1.1 * width))
    left = round((columns - width) * (0.2 + 0.6 * place))
    whiteness = np.linspace(cloud, (1 + cloud) / 2, rows)[:, None, None]
    photo = np.tile(_BLUE_SKY + whiteness * (_WHITE_SKY - _BLUE_SKY), (1, columns, 1))
    labels = np.full((rows, columns), CLASSES.index("sky"), np.int32)
    horizon = top + round(0.95 * height)
    photo[horizon:], labels[horizon:] = 70 + 90 * grey, CLASSES.index("road")
    inside = np.s_[top : top + height, left : left + width]
    photo[inside], labels[inside] = image, class_map
    return photo.astype(np.uint8), labels
