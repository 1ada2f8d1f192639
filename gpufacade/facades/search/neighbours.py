"""Part the houses that stand in one plane: at gaps, and where a fitted model sees a party wall."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpufacade.facades.search.elevation import Elevation, rows_between
from gpufacade.facades.search.fitted import FITTED, weighted
from gpufacade.facades.search.labelled import GLAZING, OBSTACLE, OTHER, ROOF, WALL, Parts
from gpufacade.facades.search.storeys import WindowRows, find_rows
from gpufacade.geometry.lenses import Floats

# Shares of the wall in a full column.
_GAP = 0.15  # a column with less wall lies between buildings
_TREE = 0.6  # unless it has more of an obstacle than that
_ALLEY = 0.25  # the reach, to each side of a notch
_SKY, _LOW = 0.1, 0.5  # with a notch of that much sky, it needs this much wall
# Widths, in heights of a storey.
NEAR, _FAR = 0.3, 2.0  # to each side, over which two houses are compared
_LEAST_HOUSE, _LONG = 1.5, 12
_EDGE = 0.08  # the least change of lightness at a drainpipe or a corner
_STRAY = 0.2  # of the windows at the fullest height: fewer are as good as none
_LEAST_ODDS = 0.75  # of a party wall, as a logarithm
_CLEAR_ODDS = 0.5  # from those: any nearer is a close call
_LENGTH_ODDS = 4  # added, times the logarithm of how much a wall is longer than _LONG
_NOTCH_ODDS = 4  # added for each storey that the skyline dips, which the fit's photos seldom show


def find_blocks(plane: Elevation) -> list[Elevation]:
    """What stands between the gaps, from left to right."""
    walls = (plane.parts >= WALL).sum(axis=0)
    full = np.sort(walls)[len(walls) * 9 // 10]
    is_hidden = (walls > 0) & ((plane.parts == OBSTACLE).sum(axis=0) > _TREE * full)
    shows_sky = _notches(plane.parts, plane.in_columns(_ALLEY * full)) > _SKY * full
    is_built = np.where(shows_sky, walls > _LOW * full, (walls > _GAP * full) | is_hidden)
    runs = np.flatnonzero(np.diff(is_built, prepend=False, append=False)).reshape(-1, 2)
    return [plane.columns(left, right) for left, right in runs.tolist()]


def find_houses(block: Elevation) -> list[tuple[Elevation, bool]]:
    """From left to right, each as high as the block, and whether its parting was a close call."""
    if not len(block.windows):
        return [(block, False)]
    rows = find_rows(block)
    storey = block.in_columns(rows.pitch)
    odds = weighted(party_wall_signs(block, rows), FITTED["party_wall"]) - _LEAST_ODDS
    odds[:-1] += _NOTCH_ODDS * _notches(block.parts, _LEAST_HOUSE * storey) / rows.pitch
    places = np.arange(len(odds))
    odds[np.minimum(places, places[::-1]) < NEAR * storey] = -np.inf

    def parted(left: int, right: int, clearness: float) -> list[tuple[Elevation, bool]]:
        best = left + int(odds[left:right].argmax())
        length = (right - left) / (_LONG * storey)
        own = odds[best] + _LENGTH_ODDS * max(math.log(length), 0)
        if own <= 0:
            return [(block.columns(left, right), bool(min(clearness, -own) < _CLEAR_ODDS))]
        clearness = min(clearness, odds[best])
        odds[abs(places - best) < _LEAST_HOUSE * storey] = -np.inf
        return parted(left, best, clearness) + parted(best, right, clearness)

    return parted(0, block.parts.shape[1], np.inf)


def party_wall_signs(block: Elevation, rows: WindowRows) -> dict[str, Floats]:
    """For each line between two columns and at both ends, how the wall differs on its two sides."""
    storey, full = block.in_columns(rows.pitch), rows.are_full
    margin = rows.pitch / 3
    band = rows_between(rows.tops[full][0] - margin, rows.bottoms[full][-1] + margin)
    parts, tones = block.parts[band], block.tones[band]
    is_plain = parts == WALL
    eaves = (block.parts >= WALL).argmax(axis=0)
    shows_eaves = (eaves > 0) & (block.parts[eaves - 1, np.arange(len(eaves))] >= OTHER)
    sums = np.vstack(
        [(tones * is_plain[..., None]).sum(axis=0).T, eaves * shows_eaves / rows.pitch]
    )
    counts = np.vstack([*[is_plain.sum(axis=0)] * 3, shows_eaves])
    # Between two houses, a change is both sudden and lasting.
    sudden, lasting = (_change(sums, counts, reach * storey) for reach in (NEAR, _FAR))
    light, red, yellow, step = np.sqrt((sudden * lasting).clip(0, 1))

    is_edge = abs(tones[:, 2:, 0] - tones[:, :-2, 0]) > _EDGE
    edges = np.zeros(len(light) + 1)
    edges[2:-2] = (is_edge & is_plain[:, 2:] & is_plain[:, :-2]).mean(axis=0)
    return {
        "lightness": np.sqrt(light),
        "colour": np.sqrt(np.hypot(red, yellow)),
        "eaves": step,
        "rows": np.sqrt(_row_mismatch(block.parts[::3], _FAR * storey)),
        "edge": np.maximum(edges[1:], edges[:-1]),
    }


def _notches(parts: Parts, reach: float) -> Floats:
    """For each column, the rows of sky that lie lower than a building within reach on each side."""
    is_built, rows = parts >= ROOF, np.arange(len(parts))[:, None]
    tops = np.where(is_built.any(axis=0), is_built.argmax(axis=0), len(parts))
    steps = np.arange(round(reach) + 1)[:, None]
    left, right = (tops.take(np.arange(len(tops)) + it, mode="clip") for it in (-steps, steps))
    rim = np.maximum(left.min(axis=0), right.min(axis=0))
    return np.asarray(((rows >= rim) & (rows < tops) & (parts == OTHER)).sum(axis=0))


def _beside(values: NDArray[Any], reach: float) -> tuple[Floats, Floats]:
    """From (k, n) values, their (k, n + 1) sums before and after each line, within reach."""
    steps = min(max(round(reach), 1), values.shape[1])
    padded = np.zeros((len(values), values.shape[1] + 2 * steps + 1))
    padded[:, steps + 1 : -steps] = values
    sums = padded.cumsum(axis=1)
    within = sums[:, steps:] - sums[:, :-steps]
    return within[:, :-steps], within[:, steps:]


def _change(sums: Floats, counts: NDArray[Any], reach: float) -> Floats:
    """Of the means, from before each line to after it."""
    (before, after), (first, second) = _beside(sums, reach), _beside(counts, reach)
    return np.asarray((after * first - before * second) / np.maximum(first * second, 1))


def _row_mismatch(parts: Parts, reach: float) -> Floats:
    """The share of one side's windows at heights where the other has wall alone.

    The side with the smaller share counts, so that windows which were missed make no mismatch.
    """
    windows, walls = _beside(parts == GLAZING, reach), _beside(parts >= WALL, reach)
    shares = []
    for own, other, wall in zip(windows, windows[::-1], walls[::-1], strict=True):
        is_blank = (wall > 0) & (other <= _STRAY * other.max(axis=0))
        shares.append((own * is_blank).sum(axis=0) / np.maximum(own.sum(axis=0), 1))
    return np.asarray(np.minimum(*shares))
