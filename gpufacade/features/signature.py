"""A 32-byte signature by which a photo is recognised after resizing or recompression."""

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.stacks import Frames, Stack
from gpufacade.geometry.resizing import resized

SIGNATURE_BYTES = 32
_DIFFERING_BITS = 12


def signatures(images: Stack) -> NDArray[np.uint8]:
    """For each image, a bit for each of 16×16 places: whether it is brighter than the mean of its
    four neighbours. Waits for the device."""
    small = resized(images, Frames([(18, 18)] * len(images.frames)), cubic=False)
    grey = (
        backend.device.download(small.values)[0].reshape(-1, 18, 18, 3).sum(axis=3, dtype=np.int32)
    )
    around = grey[:, :-2, 1:-1] + grey[:, 2:, 1:-1] + grey[:, 1:-1, :-2] + grey[:, 1:-1, 2:]
    # The margin keeps rounding from deciding the bits of a flat sky.
    return np.packbits(4 * grey[:, 1:-1, 1:-1] > around + 8).reshape(-1, SIGNATURE_BYTES)


def is_among(wanted: NDArray[np.uint8], known: NDArray[np.uint8]) -> bool:
    """Whether any of the (n, 32) known signatures is nearly the wanted one."""
    return bool((np.bitwise_count(known ^ wanted).sum(axis=1) <= _DIFFERING_BITS).any())
