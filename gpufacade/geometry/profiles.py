"""Compare lines of pixels by their mean colours in blocks, in which noise and texture cancel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Profile = NDArray[np.float64]
"""(..., blocks, 3)"""


def profile(line: NDArray[np.uint8], blocks: int) -> Profile:
    """Of (n, channels) pixels, with n at least `blocks`."""
    bounds = np.arange(blocks + 1) * len(line) // blocks
    return np.asarray(np.add.reduceat(line, bounds[:-1], dtype=float) / np.diff(bounds)[:, None])


def distances(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.float64]:
    """Between colours: the most by which a channel differs."""
    return np.asarray(np.abs(np.subtract(first, second, dtype=float)).max(axis=-1))


def deviations(colours: NDArray[Any]) -> NDArray[np.float64]:
    """The distances of (..., n, 3) colours from their median."""
    return distances(colours, np.median(colours, axis=-2, keepdims=True))
