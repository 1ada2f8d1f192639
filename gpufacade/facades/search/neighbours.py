"""Part the houses that stand in one plane."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpufacade.facades.search.elevation import Elevation, rows_between
from gpufacade.facades.search.labelled import GLAZING, OBSTACLE, OTHER, WALL
from gpufacade.facades.search.storeys import find_rows
from gpufacade.geometry.lenses import Floats

_GAP = 0.15  # of the wall in a full column: columns with less lie between buildings
_TREE = 0.6  # of the same: with more of an obstacle than that, a column is no gap
# Widths, in heights of a storey.
_REACH = 2.5  # to each side, over which two houses are compared
_EDGE_REACH = 0.25  # the same, for how suddenly the colour changes
_LEAST_SLIVER, _LEAST_HOUSE = 0.6, 1.5
_SHADE = np.array([0.5, 1, 1])  # a change of lightness may be only a shadow
_LEAST_CONTRAST = 0.2  # of the change in colour, times the mismatch of the rows
_STEP_WEIGHT = 0.15  # the contrast that a step of one storey in the skyline adds
_STRAY = 0.2  # of the windows at the fullest height: fewer are as good as none
_CLEAR_MISMATCH = 0.5
_USUAL_MISMATCH = 0.1  # by which colour alone parts two houses, if it changes much


def find_houses(plane: Elevation) -> Iterator[Elevation]:
    """From left to right, each as high as the plane."""
    walls = (plane.parts >= WALL).sum(axis=0)
    full = np.sort(walls)[len(walls) * 9 // 10]
    is_hidden = (walls > 0) & ((plane.parts == OBSTACLE).sum(axis=0) > _TREE * full)
    is_built = (walls > _GAP * full) | is_hidden
    runs = np.flatnonzero(np.diff(is_built, prepend=False, append=False)).reshape(-1, 2)
    for block in (plane.columns(left, right) for left, right in runs.tolist()):
        edges = [0, *_party_walls(block), block.parts.shape[1]]
        yield from (block.columns(left, right) for left, right in pairwise(edges))


def _party_walls(block: Elevation) -> list[int]:
    """The columns at which the skyline steps, or the colour changes and with it the windows' rows.

    One of those two is common within a house: balconies have other colours, and stairs other rows.
    """
    if not len(block.windows):
        return []
    rows = find_rows(block)
    storey = rows.pitch / block.cell_aspect  # in columns
    band = rows_between(rows.tops[rows.are_full][0], rows.bottoms[rows.are_full][-1])
    tones, counts = block.wall_tones(band)
    tones_and_counts = np.column_stack([tones * _SHADE, counts])
    colour = np.minimum(
        *(_colour_change(tones_and_counts, reach * storey) for reach in (_REACH, _EDGE_REACH))
    )
    mismatch = _row_mismatch(block.parts, _REACH * storey)
    step = (
        np.minimum(
            *(_height_step(block.parts, reach * storey) for reach in (_LEAST_SLIVER, _LEAST_HOUSE))
        )
        / rows.pitch
    )
    contrast = np.minimum(colour, 1) * (np.minimum(mismatch, _CLEAR_MISMATCH) + _USUAL_MISMATCH)
    contrast += _STEP_WEIGHT * step
    contrast[:-1] *= 1 - (block.parts[band] == GLAZING).mean(axis=0)
    columns = np.arange(len(contrast))
    contrast[np.minimum(columns, columns[::-1]) < _LEAST_SLIVER * storey] = 0
    found = []
    while contrast.max() > _LEAST_CONTRAST:
        found.append(int(contrast.argmax()))
        contrast[abs(columns - found[-1]) < _LEAST_HOUSE * storey] = 0
    return sorted(found)


def _beside(values: NDArray[Any], reach: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """From (n, k) values, their (n + 1, k) sums before and after each boundary, within reach."""
    sums = np.zeros((len(values) + 1, values.shape[1]), np.float32)
    np.cumsum(values, axis=0, dtype=np.float32, out=sums[1:])
    at, steps = np.arange(len(sums)), max(round(reach), 1)
    before, after = (sums.take(at + step, axis=0, mode="clip") for step in (-steps, steps))
    return sums - before, after - sums


def _colour_change(tones_and_counts: Floats, reach: float) -> Floats:
    left, right = _beside(tones_and_counts, reach)
    change = left[:, :3] / left[:, 3:].clip(1) - right[:, :3] / right[:, 3:].clip(1)
    return np.asarray(np.linalg.norm(change, axis=1) * (left[:, 3] * right[:, 3] > 0))


def _row_mismatch(parts: NDArray[np.uint8], reach: float) -> Floats:
    """The share of one side's windows at heights where the other has wall alone.

    The side with the smaller share counts, so that windows which were missed make no mismatch.
    """
    windows, walls = _beside((parts == GLAZING).T, reach), _beside((parts >= WALL).T, reach)
    shares = []
    for own, other, wall in zip(windows, windows[::-1], walls[::-1], strict=True):
        is_blank = (wall > 0) & (other <= _STRAY * other.max(axis=1, keepdims=True))
        shares.append((own * is_blank).sum(axis=1) / own.sum(axis=1).clip(1))
    return np.asarray(np.minimum(*shares))


def _height_step(parts: NDArray[np.uint8], reach: float) -> Floats:
    """In rows, between the skylines just left and right."""
    skyline = (parts >= WALL).argmax(axis=0)
    is_clear = parts[np.maximum(skyline - 1, 0), np.arange(len(skyline))] == OTHER
    left, right = _beside(np.column_stack([skyline * is_clear, is_clear]), reach)
    step = left[:, 0] / left[:, 1].clip(1) - right[:, 0] / right[:, 1].clip(1)
    return np.asarray(abs(step) * (left[:, 1] * right[:, 1] > 0))
