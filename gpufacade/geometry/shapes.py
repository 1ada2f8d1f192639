"""Polygons and bitmaps as row runs. A pixel belongs to a polygon if its centre does.

Points are (x, y) as in every labelling tool: the photo's top-left corner is (0, 0), and the
centre of its first pixel (0.5, 0.5).
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Points: TypeAlias = NDArray[np.float64]
Runs: TypeAlias = NDArray[np.int32]  # (m, 3): row, first column, column after the last


def polygon(coordinates: Any) -> Points:
    """From pairs, or from x, y, x, y and so on."""
    points = np.asarray(coordinates, np.float64)
    if points.size % 2 or not (np.abs(points) < 1e9).all():
        raise ValueError(f"{str(coordinates)[:60]} are not pairs of coordinates")
    return points.reshape(-1, 2)


def box(left: float, top: float, right: float, bottom: float) -> Points:
    return polygon([left, top, right, top, right, bottom, left, bottom])


def ellipse(x: float, y: float, radius_x: float, radius_y: float, angle: float = 0) -> Points:
    steps = 2 * np.pi * np.arange(128) / 128
    outline = np.column_stack([x + radius_x * np.cos(steps), y + radius_y * np.sin(steps)])
    return turned(polygon(outline), angle)


def turned(points: Points, angle: float) -> Points:
    """Clockwise on the screen, by radians, about the mean of the points."""
    if not angle:
        return points
    centre, cos, sin = points.mean(axis=0), np.cos(angle), np.sin(angle)
    return polygon((points - centre) @ [[cos, sin], [-sin, cos]] + centre)


def polygon_runs(points: Points, shape: tuple[int, int]) -> Runs:
    """By the even-odd rule, clipped to the shape. Runs may be empty or touch: see `union`."""
    (x0, y0), (x1, y1) = points.T, np.concatenate([points[1:], points[:1]]).T
    first, stop = np.ceil(np.sort([y0, y1], axis=0) - 0.5).clip(0, shape[0]).astype(np.int64)
    counts = stop - first
    edge = np.repeat(np.arange(len(points)), counts)
    rows = np.arange(len(edge)) + (stop - np.cumsum(counts))[edge]
    crossings = x0[edge] + (rows + 0.5 - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
    columns = np.ceil(crossings - 0.5).clip(0, shape[1]).astype(np.int64)
    order = np.lexsort((columns, rows))
    return np.column_stack([rows[order[::2]], columns[order].reshape(-1, 2)]).astype(np.int32)


def bitmap_runs(bitmap: NDArray[np.bool_]) -> Runs:
    padded = np.pad(bitmap, ((0, 0), (1, 1)))
    changes = np.flatnonzero(padded[:, 1:] != padded[:, :-1])
    rows, columns = np.divmod(changes, bitmap.shape[1] + 1)
    return np.column_stack([rows[::2], columns.reshape(-1, 2)]).astype(np.int32)


def union(parts: Sequence[Runs], width: int) -> Runs:
    """The runs of one region: in raster order, none empty, no two touching."""
    runs = np.concatenate([np.empty((0, 3), np.int64), *parts])
    runs = runs[runs[:, 1] < runs[:, 2]]
    if not len(runs):
        return runs.astype(np.int32)
    starts, stops = np.sort(runs[:, :1] * (width + 1) + runs[:, 1:], axis=0).T
    gaps = starts[1:] > stops[:-1]
    rows, first = np.divmod(starts[np.append(True, gaps)], width + 1)
    last = stops[np.append(gaps, True)] % (width + 1)
    return np.column_stack([rows, first, last]).astype(np.int32)
