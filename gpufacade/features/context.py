"""What the first stage's class scores say around a point."""

import numpy as np

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.features.boxes import ALL, Sums, arms, around, joined, ring, table_of
from gpufacade.features.scene import Scene

_SQUARES = table_of(*(around(reach, reach) for reach in (2, 5, 10, 24, 56)))
_BANDS = table_of(around(1, ALL), around(ALL, 1), around(ALL, ALL))
_OTHERS = table_of(
    *(around(1, reach) for reach in (14, 64)),
    *(around(reach, 1) for reach in (14, 64)),
    *(around(2, ALL, down) for down in (-16, -6, 6, 16)),
    *arms(8, 3),
    *arms(24, 3),
    *arms(ALL, 4),
    *ring(30, 9),
)
_EDGES = table_of(around(1, 1), around(1, 12), around(12, 1), around(0, ALL), around(ALL, 0))


def context(scene: Scene, shares: Array, points: Array) -> Array:
    """A float32 table for (n, 2) int32 points, from the finest regions' (m, K) uint8 scores."""
    xp = backend.xp
    height, width = scene.owners.shape
    anchors = xp.concatenate([points, points + 1, points], axis=1)
    sums = Sums(xp.take(shares, scene.owners, axis=0), 1)
    squares, bands = sums.means(anchors, _SQUARES), sums.means(anchors, _BANDS)
    lifts = bands[:, :2] / (bands[:, 2:] + np.float32(2))
    parts = [squares, bands[:, :2], sums.means(anchors, _OTHERS), lifts, lifts[:, 0] * bands[:, 1]]
    parts.append(Sums(scene.channels[:, :, :8].copy(), 1).means(anchors, _EDGES))
    parts += [points[:, 0] / height, xp.abs(2 * points[:, 1] - width) / width]
    return joined(parts)
