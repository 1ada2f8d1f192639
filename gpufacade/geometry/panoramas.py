"""Tell a 360° picture from a flat photo, and find what part of the sphere it shows.

Its left and right edges join: they show the same colours, and the same changes from top to bottom.
If it reaches a pole, the row there shows a single point, and so has one colour.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade.backend.arrays import to_numpy
from gpufacade.geometry.borders import Box
from gpufacade.geometry.profiles import Profile, deviations, distances, profile
from gpufacade.io.photos import Decoded
from gpufacade.io.photosphere import MOST_SPHERE_ASPECT, Coverage, is_two_to_one

_LEAST_ROWS = 100
_BLOCKS = 64
_EVEN = 8  # levels, within which a line has one colour
_ALIKE = 32  # levels, between the pixels on either side of a join
_VIDEO_ASPECT = 16 / 9  # into which a whole sphere is often squeezed
# Of `_mismatch`. Real panoramas have up to 0.6, and flat photos 0.9 or more.
_JOINED, _UNRELATED, _MORE_BESIDE = 0.72, 1.3, 0.15
_BESIDE = 1 / 150  # of the width
_AT_HORIZON = 0.015  # of the height
_LEAST_BARE_SPAN = 70  # degrees: a longer picture with bare edges is a row of houses


class _Edges(NamedTuple):
    mismatch: float = math.nan  # of left and right; NaN if they show nothing to go by
    beside: float = math.nan  # the same, a little way in
    has_zenith: bool = False
    has_nadir: bool = False
    sharpest_step: float = math.nan  # in colour, from 0 to 1 down the edges

    @property
    def join(self) -> bool:
        return self.mismatch <= _JOINED

    @property
    def cut_through_things(self) -> bool:
        """Edges also match where both are bare sky and ground, or in a symmetrical drawing."""
        return self.join and self.beside >= self.mismatch + _MORE_BESIDE


def find_coverage(
    photo: Decoded, box: Box, corners: NDArray[np.uint8], is_known: bool
) -> Coverage | None:
    """What that box of the photo's image shows; None if it is no panorama.

    `corners` are the image's, on the host. `is_known`: the user says that it is a panorama.
    """
    shape, aspect = photo.image.shape[:2], box.shape[1] / box.shape[0]
    if photo.coverage:
        if photo.coverage[:3] == (90, -90, 360) and not is_known:
            edges = _edges(photo, box)
            if edges.mismatch > _UNRELATED and not edges.has_zenith:
                return None  # a flat view, saved with its panorama's tags
        return _part(photo.coverage, shape, box)
    # Bars may pad a whole sphere, or else stand for its sky and ground.
    if is_two_to_one(box.shape):
        return Coverage() if is_known or _is_sphere(_edges(photo, box)) else None
    if is_two_to_one(shape) and box.shape[1] == shape[1]:
        is_sphere = is_known or _is_sphere(_edges(photo, box))
        return _part(Coverage(), shape, box) if is_sphere else None
    if aspect > MOST_SPHERE_ASPECT:
        return _band(_edges(photo, box), 360 / aspect, is_known)
    is_video = math.isclose(aspect, _VIDEO_ASPECT, rel_tol=0.01)
    if not is_known and is_video and distances(corners[:, 0], corners[:, -1]).max() <= _ALIKE:
        edges = _edges(photo, box)
        is_known = edges.cut_through_things and edges.has_zenith
    return Coverage() if is_known else None


def _is_sphere(edges: _Edges) -> bool:
    if edges.has_zenith and edges.has_nadir:  # it may be badly stitched just at the edges
        return edges.mismatch <= _UNRELATED
    return edges.cut_through_things or (edges.join and edges.has_zenith)


def _band(edges: _Edges, span: float, is_known: bool) -> Coverage | None:
    """A whole turn of that many degrees from top to bottom. Most often the car was cut off."""
    choices = (90, edges.has_zenith), (span - 90, edges.has_nadir), (span / 2, True)
    tops = [top for top, is_possible in choices if is_possible and 0 < top < span]
    if not edges.cut_through_things:  # then they are bare, and show the horizon
        level = [top for top in tops if abs(top / span - edges.sharpest_step) <= _AT_HORIZON]
        if level and edges.join and span >= _LEAST_BARE_SPAN:
            tops = level
        elif not is_known:
            return None
    return Coverage(tops[0], tops[0] - span)


def _part(whole: Coverage, shape: tuple[int, int], box: Box) -> Coverage:
    """What a box shows of a picture of that shape."""
    top, bottom = (whole.top - (whole.top - whole.bottom) * row / shape[0] for row in box[::2])
    left, right = (whole.width * (column / shape[1] - 0.5) for column in box[1::2])
    middle = whole.middle + (left + right) / 2
    return whole._replace(top=top, bottom=bottom, width=right - left, middle=middle)


def _edges(photo: Decoded, box: Box) -> _Edges:
    if min(box.shape) < _LEAST_ROWS:
        return _Edges()
    image, beside = to_numpy(photo.image)[box.slices], max(round(_BESIDE * box.shape[1]), 3)
    first, last = (profile(image[row], _BLOCKS) for row in (0, -1))
    has_zenith, has_nadir = _ends_in_a_point(image), _ends_in_a_point(image[::-1])
    columns = image[:, [0, -1, beside, -1 - beside]].swapaxes(0, 1)
    sides = np.array([profile(column, _BLOCKS) for column in columns])
    if has_zenith and has_nadir and distances(first, last).mean() <= _EVEN:
        # It may be a frame, which both edges of any photo would share.
        across = profile(image[:, :: image.shape[1] // _BLOCKS].reshape(len(image), -1), _BLOCKS)
        off = distances(across.reshape(_BLOCKS, -1, 3), first[0]).max(axis=1)
        has_nadir, inside = False, np.flatnonzero(off > _EVEN)
        sides = sides[:, inside[0] + 1 : inside[-1]] if len(inside) else sides
    reach = len(image) // _LEAST_ROWS + 1
    steps = distances(columns[:2, reach:], columns[:2, :-reach]).sum(axis=0)
    sharpest = (steps.argmax() + (reach + 1) / 2) / len(image)
    mismatches = _mismatch(*sides[:2]), _mismatch(*sides[2:])
    return _Edges(*mismatches, has_zenith, has_nadir, float(sharpest))


def _ends_in_a_point(image: NDArray[np.uint8]) -> bool:
    """Whether the first row has one colour, or varies far less than a row a little further in."""
    rows = image[0], image[len(image) // 32]
    first, further = (np.quantile(deviations(profile(row, _BLOCKS)), 0.9) for row in rows)
    return bool(first <= max(_EVEN, min(further / 2, _ALIKE)))


def _mismatch(left: Profile, right: Profile) -> float:
    """How much the colours differ, and how much their changes do, each beside how much they vary.

    It is 0 for equal lines, and about 2 for unrelated ones.
    """
    variety = min(deviations(it).mean() for it in (left, right)) if len(left) > 1 else 0
    if variety < _EVEN:
        return math.nan
    first, second = np.diff([left, right], axis=1)
    changes = abs(first - second).sum() / (abs(first) + abs(second)).sum()
    return float(distances(left, right).mean() / variety + changes)
