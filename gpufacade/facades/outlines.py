"""A class map as polygons that people can correct: few vertices, and no gaps between neighbours."""

from collections.abc import Sequence
from math import sqrt
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage

from gpufacade.datasets.formats import Outline
from gpufacade.facades.objects import LEAST_SHARE, sampling_step

# Of the side of a square as large as the model's view. A vertex goes if the triangle that it spans
# with its neighbours is smaller than a square of about this side.
_TOLERANCE = 1 / 150

_CLASS_VALUES = 256  # a parted window's pixels hold its class plus a multiple of this


def outlines_of(
    class_map: NDArray[Any],
    window_classes: Sequence[int] = (),
    windows: Sequence[Any] = (),
    view_share: float = 1,
) -> list[Outline]:
    """The outer boundary of each connected area of one class, the largest first. Void is left out.

    Painted in that order they give the map back, since whatever lies in a hole comes later.
    An area that holds several of the whole `windows`, each x, y, x, y ..., is parted among them.
    `view_share` is how much of the photo the model saw at once.
    """
    step = sampling_step((len(class_map), class_map.shape[1]), round(class_map.size * view_share))
    sample = class_map[step // 2 :: step, step // 2 :: step].astype(np.int32)
    _part_windows(sample, window_classes, [np.divide(window, step) for window in windows])
    view_area = sample.size * view_share
    areas, classes = _without_specks(*_areas(sample), LEAST_SHARE * view_area)
    # A border that two areas share is simplified once, for both.
    areas = shapely.coverage_simplify(areas, _TOLERANCE * sqrt(view_area), simplify_boundary=False)
    filled = shapely.polygons(shapely.get_exterior_ring(areas))
    scale = np.divide(class_map.shape, sample.shape)[::-1]
    outlines = []
    for index in np.argsort(-shapely.area(filled), kind="stable"):
        if classes[index] >= 0:
            points = (shapely.get_coordinates(filled[index])[:-1] * scale).round(1)
            outlines.append(Outline(int(classes[index]) % _CLASS_VALUES, points.tolist()))
    return outlines


def _part_windows(
    sample: NDArray[np.int32], window_classes: Sequence[int], windows: Sequence[NDArray[Any]]
) -> None:
    """Where windows have merged, give each pixel a value that stands for the nearest of them."""
    canvas = Image.new("I", sample.shape[::-1])
    for number, corners in enumerate(windows, 1):
        ImageDraw.Draw(canvas).polygon((corners - 0.5).tolist(), number)
    is_window = np.isin(sample, window_classes)
    owners = np.asarray(canvas) * is_window
    sizes = np.bincount(owners.ravel())
    areas, _ = ndimage.label(is_window)
    for number, box in enumerate(ndimage.find_objects(areas), 1):
        inside = areas[box] == number
        own = owners[box] * inside
        lies_here = 2 * np.bincount(own.ravel(), minlength=len(sizes)) > sizes
        lies_here[0] = False
        if lies_here.sum() > 1:
            _, nearest = ndimage.distance_transform_edt(~lies_here[own], return_indices=True)
            sample[box] += _CLASS_VALUES * own[tuple(nearest)] * inside


def _areas(sample: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each connected area as an exact polygon, and its class."""
    borders = np.concatenate([_level_borders(sample), _level_borders(sample.T)[..., ::-1]])
    areas = shapely.get_parts(shapely.polygonize(shapely.linestrings(borders)))
    x, y = shapely.get_coordinates(shapely.point_on_surface(areas)).astype(int).T
    return areas, sample[y, x]


def _level_borders(sample: NDArray[Any]) -> NDArray[np.float64]:
    """(n, 2, 2): the (x, y) ends of the level borders, each cut where an upright one meets it."""
    level = np.pad(sample[1:] != sample[:-1], ((1, 1), (0, 0)), constant_values=True)
    upright = np.pad(sample[:, 1:] != sample[:, :-1], ((0, 0), (1, 1)), constant_values=True)
    met = np.pad(upright, ((1, 0), (0, 0))) | np.pad(upright, ((0, 1), (0, 0)))
    starts, ends = np.argwhere(level & met[:, :-1]), np.argwhere(level & met[:, 1:])
    ends[:, 1] += 1
    return np.stack([starts, ends], axis=1)[..., ::-1].astype(np.float64)


def _without_specks(
    areas: NDArray[Any], classes: NDArray[Any], least_area: float
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each speck joins its largest neighbour."""
    sizes, joined = shapely.area(areas), classes.copy()
    specks = np.flatnonzero(sizes < least_area)
    speck, neighbour = shapely.STRtree(areas).query(areas[specks], "intersects")
    for pair in np.argsort(sizes[neighbour], kind="stable"):  # so that the largest comes last
        joined[specks[speck[pair]]] = classes[neighbour[pair]]
    present = np.unique(joined)
    parts, owners = shapely.get_parts(
        [shapely.union_all(areas[joined == index]) for index in present], return_index=True
    )
    return parts, present[owners]
