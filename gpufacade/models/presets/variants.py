"""Varied copies of a training photo, and draws of rows, that are the same on every machine."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.geometry.resizing import nearest, resized, shape_with


def draws(count: int, *seed: object) -> NDArray[np.float64]:
    """Numbers in 0..1 from a hash, since NumPy's generators may change."""
    stream = hashlib.shake_128(repr(seed).encode()).digest(4 * count)
    return np.frombuffer(stream, "<u4").astype(np.float64) / (1 << 32)


def variant(
    image: Array, class_map: NDArray[np.int16], pixels: int, photo: int, number: int
) -> tuple[Array, NDArray[np.int16]]:
    """An image on the back end and its host class map, both resized to about that many pixels.

    All but number 0 are cropped, stretched and recoloured, and the odd ones are mirrored.
    """
    chance, mirrored = draws(11, photo, number), number % 2 == 1
    height, width = class_map.shape
    stretch = 100
    if number:
        margins = chance[:4] * [0.05 * height, 0.03 * height, 0.2 * width, 0.2 * width]
        top, bottom, left, right = margins.astype(int).tolist()
        kept = np.s_[top : height - bottom, left : width - right]
        image, class_map = image[kept].copy(), class_map[kept]
        stretch = 85 + int(33 * chance[4])
    shape = shape_with(pixels, (class_map.shape[0] * stretch, class_map.shape[1] * 100))
    rows, columns = map(nearest, class_map.shape, shape)
    class_map = class_map[rows].take(columns[::-1] if mirrored else columns, axis=1)
    image = resized(image, shape, mirrored=mirrored)
    return _recoloured(image, chance[5:]) if number else image, class_map


def _recoloured(image: Array, chance: NDArray[np.float64]) -> Array:
    """With another saturation, tone curve, exposure and white balance."""
    xp = backend.xp
    wide = image.astype(np.int32)
    grey = (wide[..., :1] + 2 * wide[..., 1:2] + wide[..., 2:]) >> 2
    levels = xp.clip(grey + ((wide - grey) * (32 + int(64 * chance[0])) >> 6), 0, 255)
    tone = np.arange(256) / 255
    tone = tone + (1.6 * chance[1] - 0.8) * tone * (1 - tone)
    gains = (0.75 + 0.4 * chance[2]) * (0.9 + 0.2 * chance[3:])
    table = np.rint(np.minimum(tone[:, None] * gains, 1) * 255).astype(np.uint8)
    return xp.take(backend.device.upload(table.ravel()), 3 * levels + xp.arange(3, dtype=np.int32))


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
