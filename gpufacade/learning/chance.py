"""Random draws that are the same on every machine, and in every version of NumPy."""

import hashlib

import numpy as np
from numpy.typing import NDArray


def draws(count: int, *seed: object) -> NDArray[np.float64]:
    """Numbers in 0..1 from a hash, since NumPy's generators may change."""
    stream = hashlib.shake_128(repr(seed).encode()).digest(4 * count)
    return np.frombuffer(stream, "<u4").astype(np.float64) / (1 << 32)


def some_of(total: int, most: int, *seed: object) -> NDArray[np.int64]:
    """All indices below `total`, or `most` of them at random, in order.

    Even steps would not do: of photos that alternate front and back, they can take only backs.
    """
    return np.sort(draws(total, "some", *seed).argsort(kind="stable")[:most])
