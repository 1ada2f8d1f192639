"""Read one grid of patches at the places of another, as tables for `Layers.blend`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade.backend.stacks import Shape

_SHARPNESS = -0.75  # of the cubic filter, as in PyTorch, with which DINOv2 was trained


class Taps(NamedTuple):
    """For each place, k cells of a grid in raster order, and how much each counts."""

    rows: NDArray[np.int32]
    shares: NDArray[np.float32]


def taps(source: Shape, target: Shape, *, cubic: bool = False) -> Taps:
    """(h, w, k) taps that stretch the source over the target, linearly or by a cubic."""
    down, across = (_along(own, other, cubic) for own, other in zip(source, target, strict=True))
    cells = down.rows[:, None, :, None] * source[1] + across.rows[None, :, None, :]
    shares = down.shares[:, None, :, None] * across.shares[None, :, None, :]
    return Taps(cells.reshape(*target, -1), shares.reshape(*target, -1))


def _along(source: int, target: int, cubic: bool) -> Taps:
    places = (np.arange(target)[:, None] + 0.5) * source / target - 0.5
    cells = np.floor(places) + (np.arange(-1, 3) if cubic else np.arange(2))
    away = np.abs(cells - places)
    shares = 1 - away
    if cubic:
        near = ((_SHARPNESS + 2) * away - (_SHARPNESS + 3)) * away**2 + 1
        shares = np.where(away <= 1, near, _SHARPNESS * (away - 1) * (away - 2) ** 2)
    return Taps(cells.clip(0, source - 1).astype(np.int32), shares.astype(np.float32))
