"""Varied copies of a training photo, and draws of rows, that are the same on every machine."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.backend.stacks import Frames, Stack, nearest
from gpufacade.geometry.resizing import resized, shape_with
from gpufacade.learning.chance import draws

_BORDER_WEIGHT = 3  # of a point beside another class, where objects part or merge


class Original(NamedTuple):
    image: Array
    class_map: NDArray[np.int16]  # on the host
    number: int  # which decides its random draws


def variants(
    photos: Sequence[Original], sizes: Sequence[int], number: int, step: int = 1
) -> tuple[Stack, list[NDArray[np.int16]]]:
    """The images and their host class maps, each resized to about as many pixels as `sizes` says.

    All but variant number 0 are cropped, stretched and recoloured, and the odd ones are mirrored.
    Their sides are multiples of `step`.
    """
    chances, mirrored = [draws(11, photo.number, number) for photo in photos], number % 2 == 1
    crops, class_maps = [], []
    for (image, class_map, _), pixels, chance in zip(photos, sizes, chances, strict=True):
        height, width = class_map.shape
        stretch = 100
        if number:
            margins = chance[:4] * [0.05 * height, 0.03 * height, 0.2 * width, 0.2 * width]
            top, bottom, left, right = margins.astype(int).tolist()
            kept = np.s_[top : height - bottom, left : width - right]
            image, class_map = image[kept], class_map[kept]
            stretch = 85 + int(33 * chance[4])
        shape = shape_with(pixels, (class_map.shape[0] * stretch, class_map.shape[1] * 100), step)
        rows, columns = map(nearest, class_map.shape, shape)
        class_maps.append(class_map[rows].take(columns[::-1] if mirrored else columns, axis=1))
        crops.append(image)
    frames = Frames(class_map.shape for class_map in class_maps)
    images = resized(Stack.of(crops), frames, mirrored=mirrored)
    if number:
        saturations = np.array([32 + int(64 * chance[5]) for chance in chances], np.int32)
        tones = np.stack([_tones(chance[6:]) for chance in chances])
        images = backend.warps.recolour(images, saturations, tones)
    return images, class_maps


def _tones(chance: NDArray[np.float64]) -> NDArray[np.uint8]:
    """(256, 3): another tone curve, exposure and white balance."""
    tone = np.arange(256) / 255
    tone = tone + (1.6 * chance[0] - 0.8) * tone * (1 - tone)
    gains = (0.75 + 0.4 * chance[1]) * (0.9 + 0.2 * chance[2:])
    return np.asarray(np.rint(np.minimum(tone[:, None] * gains, 1) * 255), np.uint8)


def point_weights(
    points: NDArray[np.int16], class_weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """How much each point of a grid of classes counts in training; void counts for nothing."""
    weights = np.append(class_weights, 0)[points]
    return np.asarray(weights * np.where(on_border(points), _BORDER_WEIGHT, 1))


def on_border(points: NDArray[np.int16]) -> NDArray[np.bool_]:
    """Which points of a grid of classes lie beside another class."""
    found = np.zeros(points.shape, bool)
    for classes, marks in (points, found), (points.T, found.T):
        differs = (classes[:-1] != classes[1:]) & (classes[:-1] >= 0) & (classes[1:] >= 0)
        marks[:-1] |= differs
        marks[1:] |= differs
    return found


def in_gap(marks: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The other points of a grid that have a mark within two points on opposite sides."""
    found = np.zeros(marks.shape, bool)
    for own, gaps in (marks, found), (marks.T, found.T):
        padded = np.pad(own, ((2, 2), (0, 0)))
        gaps |= (padded[:-4] | padded[1:-3]) & (padded[3:-1] | padded[4:])
    return found & ~marks


def draw_rows(
    weights: NDArray[np.float64], quota: int, *seed: object
) -> tuple[NDArray[Any], NDArray[np.float64]]:
    """Up to `quota` indices, drawn in proportion to weight, and the weight each stands for."""
    heaviest = weights.max(initial=0)
    if not heaviest:
        return np.zeros(0, np.int64), np.zeros(0)
    running = np.cumsum(np.ceil(weights / heaviest * (1 << 24)).astype(np.int64))
    step = running[-1] / quota
    marks = ((np.arange(quota) + draws(quota, *seed)) * step).astype(np.int64)
    rows, times = np.unique(np.searchsorted(running, marks, side="right"), return_counts=True)
    return rows, times * (step * heaviest / (1 << 24))
