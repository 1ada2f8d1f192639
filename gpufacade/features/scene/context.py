"""What the class scores around a point say, and those of the places that look like it.

Every number here is part of what stored models mean: see "Changing the features" in
docs/models.md.
"""

import numpy as np

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.features.scene.boxes import ALL, Sums, arms, around, joined, ring, table_of
from gpufacade.features.scene.description import Scene, among_similar, constant
from gpufacade.geometry.resizing import resized, sampled

_SQUARES = table_of(*(around(reach, reach) for reach in (0, 2, 5, 12, 28)))
_BANDS = table_of(around(0, ALL), around(ALL, 0), around(ALL, ALL))
_OTHERS = table_of(
    *(around(0, reach) for reach in (7, 32)),
    *(around(reach, 0) for reach in (7, 32)),
    *(around(1, ALL, down) for down in (-8, -3, 3, 8)),
    *arms(5, 1),
    *arms(ALL, 2),
    *ring(11, 4),
)
_STRIPS = table_of(
    around(0, 0),
    *(around(0, 5, down) for down in (-2, 0, 2)),
    *(around(5, 0, 0, right) for right in (-2, 0, 2)),
    *(around(0, ALL, down) for down in (-2, 0, 2)),
    around(ALL, 0),
)


def n_features(n_classes: int) -> int:
    return 36 * n_classes + 90


def context(scene: Scene, shares: Array, points: Array) -> Array:
    """An (n, `n_features`) float32 table for (n, 2) int32 points of an (h, w, K) uint8 map of class
    scores, which may be coarser than the scene."""
    xp, shape = backend.xp, shares.shape[:2]
    sums = Sums(shares, 1)
    squares, bands = sums.means(points, _SQUARES), sums.means(points, _BANDS)
    lifts = bands[:, :2] / (bands[:, 2:] + 2)
    parts = [squares, bands[:, :2], sums.means(points, _OTHERS), lifts, lifts[:, 0] * bands[:, 1]]
    parts.append(squares[:, 1] - squares[:, 3])

    edges = resized(scene.channels[:, :, :8].copy(), shape, cubic=False)
    parts.append(Sums(edges, 1).means(points, _STRIPS))
    places = (points.astype(np.float32) + 0.5) / constant(*shape)
    parts += [places[:, 0], xp.abs(places[:, 1] - 0.5)]
    owners = sampled(scene.owners, shape)[points[:, 0], points[:, 1]]
    return joined([*parts, xp.take(_of_regions(scene, shares), owners, axis=0)])


def _of_regions(scene: Scene, shares: Array) -> Array:
    """For each finest region, the scores of its ancestors and of the regions that look like it."""
    xp, (own, middle) = backend.xp, scene.layers[:2]
    scores = backend.sums.pooled_sums(scene.regions, shares).astype(np.float32) / scene.areas
    parts = [scores[ancestors] for ancestors in scene.ancestors]
    looks = xp.concatenate([scene.centres.astype(np.float32), scene.means[:, :8]], axis=1)
    # How far apart two regions may be in row, column, colour and texture: all over the photo,
    # close by, and along a storey.
    for columns, reaches in (
        ([0, 2, 3, 4, 5], (150, 20, 8, 8, 40)),
        ([0, 1, 2, 3, 4, 5], (30, 40, 40, 16, 16, 80)),
        ([0, 2, 3, 4, 5, 6, 7, 8], (12, 40, 16, 16, 50, 40, 40, 40)),
    ):
        keys = looks[:, backend.device.upload(np.array(columns))] / constant(*reaches)
        parts.append(among_similar(keys[own], keys[middle], scene.areas[middle], scores[middle])[1])
    return joined(parts)
