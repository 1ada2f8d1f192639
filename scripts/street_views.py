"""What the joined photos lack: facades from aside and from afar, and bare sky and ground."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import map_coordinates
from street_data import CLASSES, likeliest, with_pixels
from street_judge import Judge, describe
from street_stamps import stamped

import gpufacade as gf
from gpufacade.datasets.dataset import Dataset
from gpufacade.datasets.sample import Sample
from gpufacade.geometry.rectification import rectifying_warp
from gpufacade.learning.chance import draws

Labelled = tuple[NDArray[np.uint8], NDArray[np.int32]]

_BLUE_SKY, _WHITE_SKY = np.array([110, 155, 225]), np.array([235, 238, 242])

# A panorama's views: degrees above the horizon, and half the width at a distance of 1.
_VIEWS = (-90, 2.4), (-50, 1.0), (-30, 0.8), (0, 0.8), (75, 0.95)
_VIEW_SIDE = 448
# Degrees from the horizon, below which a panorama shows the ground, and then the vehicle that
# carries the camera, or a logo in its place.
_GROUND, _RIG = -15, -58
_ON_THE_GROUND = {"road": 1, "pavement": 1, "vegetation": 0.3, "car": 0.5, "other": 0.5}
_IN_THE_OPEN = {"sky": 1, "vegetation": 1, "car": 1, "void": 2}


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


def for_network(
    sets: Mapping[str, Dataset], data: Dataset, panoramas: Iterable[Path], judge: Judge
) -> Dataset:
    """The photos, and more pictures: facades from afar, bare sky and ground, and stamps. The head
    would otherwise take all that is plain for a wall, and letters for windows."""
    by_path = {sample.path: sample for sample in data}
    cmp, ecp, streets = (
        [by_path[sample.path] for sample in sets[name]] for name in ("cmp", "ecp", "labelmefacade")
    )
    return data.subset(
        chain(
            data,
            map(_from_elsewhere, cmp[1::4] + ecp[::4]),
            map(_looking_away, ecp[1::8]),
            map(_looking_down, streets[::5]),
            map(stamped, data.samples[::12]),
            *(_around_the_street(path, judge) for path in panoramas),
        )
    )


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
    return with_pixels(sample, image[rows], class_map[rows])


def _from_elsewhere(sample: Sample) -> Sample:
    image, annotation = sample.read()
    chances = draws(10, "elsewhere", sample.name)
    image, class_map = _tilted(image, annotation.class_map.astype(np.int32), chances[:3])
    if chances[3] < 0.75:
        image, class_map = _standing_free(image, class_map, chances[4:])
    return with_pixels(sample, image, class_map)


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


def _looking_down(sample: Sample) -> Sample:
    """A close view of the foot of a street photo."""
    image, annotation = sample.read()
    (height, width), (share, place) = annotation.class_map.shape, draws(2, "down", sample.name)
    rows = round(height * (0.15 + 0.2 * share))
    columns = min(round(1.6 * rows), width)
    left = round(place * (width - columns))
    foot = np.s_[height - rows :, left : left + columns]
    return with_pixels(sample, image[foot], annotation.class_map[foot].astype(np.int32))


def _around_the_street(panorama: Path, judge: Judge) -> Iterator[Sample]:
    """Views of a panorama's ground and sky. Nothing well below the horizon is a building."""
    sphere = gf.read_image(panorama)
    for pitch, half_width in _VIEWS:
        [turn], steps = draws(1, panorama.name, pitch), np.linspace(-1, 1, _VIEW_SIDE) * half_width
        right, up = np.meshgrid(steps, -steps)
        cosine, sine = np.cos(np.radians(pitch)), np.sin(np.radians(pitch))
        up, ahead = up * cosine + sine, cosine - up * sine
        latitudes = np.degrees(np.arctan2(up, np.hypot(right, ahead)))
        turns = turn + np.arctan2(right, ahead) / (2 * np.pi)
        places = [(0.5 - latitudes / 180) * (len(sphere) - 1), turns % 1 * (sphere.shape[1] - 1)]
        image = np.dstack(
            [map_coordinates(it, places, order=1) for it in sphere.transpose(2, 0, 1)]
        )
        scores = judge.scores(describe(image), image.shape)
        labels = np.select(
            [latitudes < _RIG, latitudes < _GROUND],
            [CLASSES.index("other"), likeliest(_ON_THE_GROUND, scores, sure=0)],
            likeliest(_IN_THE_OPEN, scores),
        )
        [made] = gf.make_dataset([image], [labels], CLASSES)
        yield replace(made, name=f"{panorama.stem}{pitch:+}")
