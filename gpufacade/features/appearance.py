"""What a region, its ancestors and its surroundings look like."""

import numpy as np

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.features.boxes import ALL, COLUMN, ROW, arms, around, joined, ring, table_of
from gpufacade.features.scene import Scene

_SQUARES = table_of(*(around(reach, reach) for reach in (5, 12, 28, 64)))
_ROWS = table_of(around(3, ALL), around(3, 48))
_COLUMNS = table_of(around(ALL, 3), around(40, 3), *arms(ALL, 16)[:2], around(ALL, ALL))
_RINGS = table_of(*ring(10, 4), *ring(24, 9), *ring(56, 20))


def appearance(scene: Scene) -> Array:
    """A float32 table with a row for each region of the finest layer."""
    xp = backend.xp
    height, width = scene.owners.shape
    anchors, own = scene.layers[0].anchors, scene.layers[0].means[:, None, :8]
    row, column = anchors[:, ROW], anchors[:, COLUMN]
    parts = [row / height, column / width, xp.abs(2 * column - width) / width, height - row, row]
    for layer in scene.layers:
        paper = layer.features[layer.ancestors]
        parts += [layer.means[layer.ancestors], paper[:, :18], paper[:, 156:]]
    squares, rows = scene.sums.means(anchors, _SQUARES), scene.sums.means(anchors, _ROWS)
    columns, rings = scene.sums.means(anchors, _COLUMNS, 12), scene.sums.means(anchors, _RINGS, 12)
    whole = columns[:, -1:, :8]
    parts += [squares, rows, columns[:, :-1], rings]
    parts += [own - squares[:, 1:, :8], own - whole, rows[:, :, :8] - whole]
    parts += [squares[:, 1, :8] - squares[:, 3, :8], squares[:, 1:2, :8] - whole]
    parts.append(squares[:, :3, 4:11] / (squares[:, :3, 3:4] + np.float32(4)))
    return joined(parts)
