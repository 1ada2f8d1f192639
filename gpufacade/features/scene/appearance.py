"""What a region, its ancestors and its surroundings look like.

Every number here is part of what stored models mean: see "Changing the features" in
docs/models.md.
"""

import numpy as np

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.features.scene.boxes import ALL, Sums, arms, around, joined, ring, table_of
from gpufacade.features.scene.description import Scene, among_similar, constant

N_FEATURES = 802

_SQUARES = table_of(*(around(reach, reach) for reach in (4, 10, 24, 56)))
_ROWS = table_of(around(3, ALL), around(3, 40))
_COLUMNS = table_of(around(ALL, 3), around(36, 3), *arms(ALL, 14)[:2], around(ALL, ALL))
_RINGS = table_of(*ring(9, 3), *ring(21, 8), *ring(48, 18))
_ON_THE_WALL = table_of(
    *(around(reach, reach) for reach in (4, 10, 24)),
    *ring(9, 3),
    *ring(21, 8),
    *(around(2, reach) for reach in (12, 40, ALL)),
    *(around(reach, 2) for reach in (12, 36, ALL)),
)


def appearance(scene: Scene) -> Array:
    """An (n, N_FEATURES) float32 table for the regions of the finest of three layers."""
    places = (scene.centres.astype(np.float32) + 0.5) / constant(*scene.owners.shape)
    parts = _regions(scene, places) + _surroundings(scene) + _colour_in_photo(scene, places)
    return joined(parts)


def _regions(scene: Scene, places: Array) -> list[Array]:
    xp, own, boxes = backend.xp, scene.layers[0], scene.boxes
    height = scene.owners.shape[0]
    sides = boxes[:, 2:] - boxes[:, :2]
    tall, wide = sides[:, :1], sides[:, 1:]
    shapes = [sides, tall / wide, scene.areas, scene.areas / (tall * wide), scene.runs / tall]
    table = xp.concatenate([scene.means, *shapes, boxes[:, ::2] / height], axis=1)
    rows = scene.centres[own, :1].astype(np.float32)
    parts = [places[own], xp.abs(places[own, 1] - 0.5), rows, height - rows, table[own]]
    for ancestors in scene.ancestors:
        parts += [table[ancestors], (rows - boxes[ancestors, :1]) / tall[ancestors]]
    return parts


def _surroundings(scene: Scene) -> list[Array]:
    """Means over boxes, and the differences and ratios that thresholds could not make of them."""
    xp, sums = backend.xp, Sums(scene.channels, 3)
    centres, own = scene.centres[scene.layers[0]], scene.means[scene.layers[0], None]
    squares, rows = sums.means(centres, _SQUARES), sums.means(centres, _ROWS)
    columns, rings = sums.means(centres, _COLUMNS, 12), sums.means(centres, _RINGS, 8)
    parts = [squares, rows, columns[:, :-1], rings, rings[:, :8, :3] - own[:, :, :3]]

    whole = columns[:, -1:, :8]
    wide = xp.concatenate([squares[:, 1:, :8], rows[:, :1, :8], columns[:, :1, :8], whole], axis=1)
    contrasts = own[:, :, :8] - wide
    bands = xp.concatenate([squares[:, 1:2, :8], rows[:, :, :8], columns[:, :2, :8]], axis=1)
    parts += [contrasts, bands - whole, wide[:, 0] - wide[:, 2]]
    parts += [contrasts[:, :, 0] / (wide[:, :, 0] + 20), _tint_distance(contrasts)]

    left, right = rings[:, 2:8:4], rings[:, 3:8:4]
    parts += [xp.minimum(left, right), rings[:, 0:8:4] - rings[:, 1:8:4]]

    near = xp.concatenate([own, squares[:, :3]], axis=1)
    gradient = near[:, :, 3:4] + 4
    parts += [near[:, :, 4:6] / gradient, near[:, :, 18:25] / gradient]
    parts += [near[:, :, 8:11] / (259 - near[:, :, 28:29]), near[:, :, 4] / (near[:, :, 5] + 4)]
    return parts


def _colour_in_photo(scene: Scene, places: Array) -> list[Array]:
    """How common a region's colour is and where, and how it and its surroundings differ from the
    commonest colour near the photo's middle, which is mostly the wall's."""
    xp, (own, middle) = backend.xp, scene.layers[:2]
    means, areas, at = scene.means[middle], scene.areas[middle] / scene.owners.size, places[middle]
    keys = scene.means[:, :4] / constant(30, 12, 12, 60)
    values = xp.concatenate([at, at * at, xp.sqrt(scene.areas[middle]), means[:, 3:11]], axis=1)
    share, alike = among_similar(keys[own], keys[middle], areas, values)
    spread = alike[:, 2:4] - alike[:, :2] * alike[:, :2]

    central = at * (1 - at)
    weights = areas * central[:, :1] * central[:, 1:] * at[:, :1]
    keys = scene.means[:, :3] / constant(40, 14, 14)
    common, colours = among_similar(keys[own], keys[middle], weights, means[:, :3])
    wall = xp.take(colours, common.argmax(axis=0), axis=0)
    step = scene.means[own, :3] - wall
    lighter = step[:, 0] / (wall[:, 0] + 20)
    columns = [xp.sqrt(common[:, 0] / common.max()) * 255, _tint_distance(step) * 4]
    columns += [lighter * 128 + 128, xp.abs(lighter) * 255, step[:, 2] * 2 + 128]
    marks = xp.stack([*columns, xp.sqrt(scene.areas[own, 0]) * 8], axis=1)
    plane = xp.take(xp.clip(marks, 0, 255).astype(np.uint8), scene.owners, axis=0)
    around_it = Sums(plane, 2).means(scene.centres[own], _ON_THE_WALL)
    return [share, alike[:, 0], alike[:, :2] - places[own], spread, alike[:, 4:], marks, around_it]


def _tint_distance(steps: Array) -> Array:
    return backend.xp.abs(steps[..., 1]) + backend.xp.abs(steps[..., 2])
