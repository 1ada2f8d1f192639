"""What the joined photos lack: facades from aside, from afar, and out of sight."""

import random
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import map_coordinates
from street_data import CLASSES, likeliest
from street_judge import Judge, describe

import gpufacade as gf
from gpufacade.datasets.dataset import Dataset
from gpufacade.datasets.sample import Sample
from gpufacade.geometry.rectification import rectifying_warp
from gpufacade.learning.chance import draws

Labelled = tuple[NDArray[np.uint8], NDArray[np.int32]]

_BLUE_SKY, _WHITE_SKY = np.array([110, 155, 225]), np.array([235, 238, 242])
_CAPTIONS = (
    *("20##-##-## ##:##:##", "##/##/20## ##:## PM", "'## # ##", "N##.##### E#.##### ## km/h"),
    *("Lat ##.######° Long ##.######°", "Altitude: ###.# m  Index number: ###", "IMG_####"),
)

_PITCHES, _VIEW_SIDE = (-75, -50, -40, -25, 60), 448  # of a panorama's views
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


def stamped(sample: Sample) -> Sample:
    """With a time stamp, or with the banner that surveying apps and dashboard cameras add."""
    image, annotation = sample.read()
    chance = random.Random(sample.name)
    photo, labels = Image.fromarray(image), Image.fromarray(annotation.class_map.astype(np.int32))
    pen, font_size = ImageDraw.Draw(photo, "RGBA"), max(photo.size) * chance.uniform(0.02, 0.05)
    is_banner = chance.random() < 0.5
    lines = chance.randint(1, 5) if is_banner else 1
    text = "\n".join(_caption(chance) for _ in range(lines))
    style = {"font": ImageFont.load_default(font_size), "stroke_width": chance.choice((0, 0, 1))}
    *_, width, height = pen.multiline_textbbox((0, 0), text, **style)
    left = chance.choice((0.03, 0.5, 0.97)) * max(photo.width - width, 0)
    top = chance.choice((0.02, 0.85, 0.92, 0.98, 0.98)) * max(photo.height - height, 0)
    margin = font_size * (0.6 if is_banner else 0.1)
    box = [left - margin, top - margin, left + width + margin, top + height + margin]
    ink = chance.choice(("white", "white", "white", "yellow", "orange", "red"))
    if is_banner:
        if chance.random() < 0.6:
            box[::2] = 0, photo.width
        paper = chance.choice([(0, 0, 0)] * 3 + [(60, 60, 60), (20, 40, 110), (255, 255, 255)])
        ink = "black" if paper[0] > 200 else ink
        pen.rectangle(box, (*paper, chance.randint(110, 255)))
    pen.multiline_text((left, top), text, ink, **style)
    ImageDraw.Draw(labels).rectangle(box, CLASSES.index("other"))
    return _with_pixels(sample, np.array(photo), np.array(labels))


def _caption(chance: random.Random) -> str:
    pattern = chance.choice(_CAPTIONS)
    return "".join(chance.choice("0123456789") if mark == "#" else mark for mark in pattern)


def looking_down(sample: Sample) -> Sample:
    """A close view of the foot of a street photo."""
    image, annotation = sample.read()
    (height, width), (share, place) = annotation.class_map.shape, draws(2, "down", sample.name)
    rows = round(height * (0.15 + 0.2 * share))
    columns = min(round(1.6 * rows), width)
    left = round(place * (width - columns))
    foot = np.s_[height - rows :, left : left + columns]
    return _with_pixels(sample, image[foot], annotation.class_map[foot].astype(np.int32))


def around_the_street(panorama: Path, judge: Judge) -> Iterator[Sample]:
    """Views of a panorama's ground and sky. Nothing well below the horizon is a building."""
    sphere = gf.read_image(panorama)
    chances = draws(2 * len(_PITCHES), panorama.name).reshape(-1, 2)
    for number, (pitch, (turn, zoom)) in enumerate(zip(_PITCHES, chances, strict=True)):
        steps = np.linspace(-1, 1, _VIEW_SIDE) * (0.6 + 0.8 * zoom)
        right, up = np.meshgrid(steps, -steps)
        cosine, sine = np.cos(np.radians(pitch)), np.sin(np.radians(pitch))
        up, ahead = up * cosine + sine, cosine - up * sine
        latitudes = np.degrees(np.arctan2(up, np.hypot(right, ahead)))
        turns = turn + np.arctan2(right, ahead) / (2 * np.pi)
        places = [(0.5 - latitudes / 180) * (len(sphere) - 1), turns % 1 * (sphere.shape[1] - 1)]
        image = np.dstack([map_coordinates(it, places, order=1) for it in sphere.transpose(2, 0, 1)])
        scores = judge.scores(describe(image), image.shape)
        labels = np.select(
            [latitudes < _RIG, latitudes < _GROUND],
            [CLASSES.index("other"), likeliest(_ON_THE_GROUND, scores)],
            likeliest(_IN_THE_OPEN, scores),
        )
        [made] = gf.make_dataset([image], [labels], CLASSES)
        yield replace(made, name=f"{panorama.stem}-{number}")
