"""Find the upright planes in which a photo's walls lie.

All walls share the direction of upright edges. Seen from above, each fills a sector around the
camera, in which its own level direction explains most of the other edges.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade.backend.jit import jit
from gpufacade.facades.search.labelled import ROOF, LabelledPhoto
from gpufacade.facades.search.segments import find_segments
from gpufacade.facades.search.vanishing import Lines, find_down, find_levels, refined
from gpufacade.geometry.borders import Box
from gpufacade.geometry.lenses import FlatLens, Floats, SphereLens, cross, lens_of, unit
from gpufacade.geometry.rectangles import Rectangle

_POINTS = 2500  # at which the photo is searched for wall
_LEAST_POINTS = 12
_UPRIGHT = math.radians(10)  # lines that are so close to it tell nothing of level directions
# The most level directions, and the least angle between two. In a flat photo, a small one is often
# only a lens that bends lines.
_LEVELS, _LEVELS_ALL_ROUND = (2, math.radians(25)), (5, math.radians(8))
_VOTERS = 300  # the longest lines
_SLICES = 160  # into which the walls' sectors are cut
_BLUR = 1 / (1 + np.subtract.outer(np.arange(_SLICES), np.arange(_SLICES)) ** 2)
# The share of the level edges that one more plane must explain.
_TURN_COST, _TURN_COST_ALL_ROUND = 0.08, 0.03
_MOST_ASIDE = math.radians(78)  # from straight ahead of a wall; beyond, too little of it shows
_MOST_UP = math.radians(72)


class _Compass(NamedTuple):
    """Unit rays. Bearings are angles around `down`, from `ahead` towards `right`."""

    down: Floats
    right: Floats
    ahead: Floats

    @classmethod
    def around(cls, down: Floats) -> "_Compass":
        right = unit(cross(np.array([0.0, 0, 1]), down))
        return cls(down, right, cross(down, right))

    def bearings(self, rays: Floats) -> Floats:
        return np.asarray(np.arctan2(rays @ self.right, rays @ self.ahead))

    def ray(self, bearing: float) -> Floats:
        return self.right * math.sin(bearing) + self.ahead * math.cos(bearing)


class _Sector(NamedTuple):
    start: float
    width: float
    level: Floats  # the wall's direction, to the right

    def holds(self, bearings: Floats) -> NDArray[np.bool_]:
        return np.asarray((bearings - self.start) % math.tau < self.width)


def find_planes(photo: LabelledPhoto, box: Box, least_area: float) -> Iterator[Rectangle]:
    """Rectangles that each hold all the wall of one plane, with its roofs and its neighbours.

    Only the box is searched. Planes with fewer pixels than `least_area` are left out.
    """
    lens = lens_of(photo.framing) if box == photo.framing.box else FlatLens(box)
    step = math.sqrt(math.prod(box.shape) / _POINTS)
    grid = np.mgrid[box.top + step / 2 : box.bottom : step, box.left + step / 2 : box.right : step]
    places = grid.reshape(2, -1).T
    is_sphere = isinstance(lens, SphereLens)
    places = places[photo.parts_at(places) >= ROOF]
    if len(places) < _LEAST_POINTS or not photo.roles.wall:
        return
    edges = _edges(photo, places.min(axis=0) - 2 * step, places.max(axis=0) + 2 * step)
    lines = Lines.between(lens.rays(edges))
    compass = _Compass.around(find_down(lines))
    lines = lines.take(lines.agreement(compass.down, _UPRIGHT) == 0).take(slice(_VOTERS))
    levels = find_levels(lines, compass.down, *(_LEVELS_ALL_ROUND if is_sphere else _LEVELS))
    if not len(levels):
        return

    rays = unit(lens.rays(places))
    bearings, line_bearings = compass.bearings(rays), compass.bearings(lines.middles)
    spacing = float(np.linalg.norm(unit(lens.rays(places[0] + (step, 0))) - rays[0]))
    span = (bearings.min() - 2 * spacing, bearings.max() + 2 * spacing)
    wraps = is_sphere and photo.framing.wraps
    for sector in _sectors(lines, levels, compass, (-math.pi, math.pi) if wraps else span, wraps):
        own = rays[sector.holds(bearings)]
        if len(own) * step**2 < least_area:
            continue
        level = refined(sector.level, lines.take(sector.holds(line_bearings)))
        to_rays = _around(own, spacing, sector._replace(level=level), compass)
        if to_rays is not None:
            yield Rectangle(lens, to_rays)


def _edges(photo: LabelledPhoto, low: Floats, high: Floats) -> Floats:
    """The (n, 2, 2) ends of the straight edges between those two corners of the photo."""
    box = photo.framing.image_box
    top, left = np.maximum(low // photo.reduction, box[:2]).astype(int)
    bottom, right = np.minimum(high // photo.reduction + 1, box[2:]).astype(int)
    ends = find_segments(photo.image[top:bottom, left:right]) + np.array([top, left])
    return np.asarray(ends * photo.reduction)


def _sectors(
    lines: Lines, levels: Floats, compass: _Compass, span: tuple[float, float], wraps: bool
) -> list[_Sector]:
    """Share out the bearings among the level directions."""
    start, width = span[0], (span[1] - span[0]) / _SLICES
    middles = start + (np.arange(_SLICES) + 0.5) * width
    # Each line's length is spread over the slices that it crosses.
    halves = cross(lines.normals, lines.middles) * lines.lengths[:, None] / 2
    one_end, other_end = (compass.bearings(lines.middles + step) for step in (halves, -halves))
    sweeps = (other_end - one_end + math.pi) % math.tau - math.pi
    reaches = np.maximum(abs(sweeps) / 2, width / 2)
    crosses = abs(middles - (one_end + sweeps / 2)[:, None]) <= reaches[:, None]
    votes = (lines.agreement(levels) * lines.lengths / reaches) @ crosses  # (levels, slices)
    # Blurred a little, so that a corner is put midway between the edges on either side of it.
    votes = votes @ _BLUR
    # A wall lies wholly on one side of its vanishing point: each side is a choice of its own.
    levels, votes = np.vstack([levels, -levels]), np.vstack([votes, votes])
    is_possible = np.sin(compass.bearings(levels)[:, None] - middles) > 0
    votes = np.where(is_possible, votes, -votes.max() / 100)
    cost = (_TURN_COST_ALL_ROUND if wraps else _TURN_COST) * votes.max(axis=0).sum()

    # A closed panorama is gone round three times, and a round is taken from a turn in the second.
    rounds = 3 if wraps else 1
    choices = np.empty(_SLICES * rounds, np.intp)
    _best_path(np.tile(votes, rounds).T.copy(), cost, choices)
    turns = (np.flatnonzero(np.diff(choices)) + 1).tolist()
    first = next((turn for turn in turns if _SLICES <= turn < 2 * _SLICES), 0)
    ends = [first, *(turn for turn in turns if first < turn < first + _SLICES), first + _SLICES]
    return [
        _Sector(start + left * width, (right - left) * width, levels[choices[left]])
        for left, right in pairwise(ends)
    ]


@jit
def _best_path(
    totals: Floats,  # IN: (slices, choices) votes. OUT: the most that a path to each can have
    cost: float,  # of each change of choice
    path: NDArray[np.intp],  # OUT: each slice's choice, for the most votes less costs (Viterbi)
) -> None:
    floor = 0.0
    for at in range(len(totals)):
        path[at] = 0
        for choice in range(totals.shape[1]):
            stay = totals[at - 1, choice] if at else floor
            totals[at, choice] += stay if stay > floor else floor
            if totals[at, choice] > totals[at, path[at]]:
                path[at] = choice
        floor = totals[at, path[at]] - cost
    for at in range(len(totals) - 2, -1, -1):
        if totals[at, path[at + 1]] >= totals[at, path[at]] - cost:
            path[at] = path[at + 1]


def _around(rays: Floats, spacing: float, sector: _Sector, compass: _Compass) -> Floats | None:
    """`Rectangle.to_rays` within the sector, around rays that are that far apart."""
    axes = np.array([compass.down, sector.level, unit(cross(compass.down, sector.level))])
    to_axes, limits = np.linalg.inv(axes), np.tan([_MOST_UP, _MOST_ASIDE])
    points = to_axes.T @ rays.T  # (3, n)
    points = points.compress((abs(points[:2]) < limits[:, None] * points[2]).all(axis=0), 1)
    if points.shape[1] < _LEAST_POINTS:
        return None
    on_plane, margins = points[:2] / points[2], 2 * spacing / points[2] ** 2
    top, left = np.maximum((on_plane - margins).min(axis=1), -limits)
    bottom, right = np.minimum((on_plane + margins).max(axis=1), limits)
    (_, first, first_ahead), (_, last, last_ahead) = (
        compass.ray(bearing) @ to_axes for bearing in (sector.start, sector.start + sector.width)
    )
    left = max(left, first / first_ahead) if first_ahead > 0 else left
    right = min(right, last / last_ahead) if last_ahead > 0 else right
    if right <= left or bottom <= top:
        return None
    return np.asarray(axes.T @ [(bottom - top, 0, top), (0, right - left, left), (0, 0, 1)])
