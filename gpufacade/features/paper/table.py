"""Turn the sums over regions into the paper's 164 features."""

from math import pi
from typing import Any, NamedTuple

import numpy as np

from gpufacade import backend
from gpufacade.backend import arrays
from gpufacade.backend.contract import Array, Polygons, RegionSet
from gpufacade.backend.stacks import Stack
from gpufacade.errors import InputError
from gpufacade.features.paper.angles import cosine_and_sine, turns_of
from gpufacade.features.paper.names import FEATURE_NAMES
from gpufacade.io.photos import as_image
from gpufacade.regions import sets

POLYGON_TOLERANCE = 1.5
MERGE_TOLERANCE = 2.25

_SQUARED_EDGES = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128], np.int32) ** 2
_SINE_SQUARED = cosine_and_sine(10 / 360)[1] * cosine_and_sine(10 / 360)[1]
_HUE, _HUE_STEPS, _HUE_UNIT = 3, 255, 1 << 30
_HUE_VECTORS = np.rint(
    _HUE_UNIT * np.array([cosine_and_sine(step / _HUE_STEPS) for step in range(_HUE_STEPS)])
).astype(np.int32)


class Measurements(NamedTuple):
    """What is measured on a set of regions, on the back end and in the set's coordinates."""

    features: Array  # (n, 164) float32
    boxes: Array  # (n, 4) int32: top, left, row after the last, column after the last
    polygons: Polygons


def describe_pixels(images: Stack) -> Any:
    """The colours and gradients of RGB images, for any number of calls to `measure`."""
    return backend.sums.describe_pixels(images, _SQUARED_EDGES)


def _major_axes(shape: Array) -> Array:
    """Unit vectors at twice the angle of each major axis; horizontal where there is none."""
    xp = backend.xp
    area, firsts = shape[:, :1], shape[:, 2:4]
    # Moving the origin to the centre's pixel in integers keeps symmetric shapes exact ties.
    centre = firsts // area
    rest = firsts - centre * area
    squares = shape[:, 4:6] - centre * (firsts + rest)
    mixed = shape[:, 6] - centre[:, 0] * firsts[:, 1] - centre[:, 1] * rest[:, 0]
    rests = rest * rest
    cosine = (squares[:, 1] - squares[:, 0]) - (rests[:, 1] - rests[:, 0]) / area[:, 0]
    sine = 2 * (mixed - rest[:, 0] * rest[:, 1] / area[:, 0])
    cosine = xp.where((cosine == 0) & (sine == 0), 1.0, cosine)
    return xp.stack([cosine, sine], axis=1) / xp.sqrt(cosine * cosine + sine * sine)[:, None]


def _colours(sums: Array, area: Array, means: Array, variances: Array) -> None:
    xp = backend.xp
    averages = sums / area[:, None, None]
    means[...] = averages[:, :, 0]
    variances[...] = xp.maximum(averages[:, :, 1] - averages[:, :, 0] * averages[:, :, 0], 0)
    x, y = averages[:, _HUE, 0], averages[:, _HUE, 1]
    length = xp.sqrt(x * x + y * y)
    means[:, _HUE] = turns_of(x, y, length) * _HUE_STEPS
    # 2 (1 - R) radians² is the ordinary variance for a narrow spread. Table entries are up to
    # one unit short, which must not give a plain colour a variance.
    radian = _HUE_STEPS / (2 * pi)
    variances[:, _HUE] = xp.maximum(_HUE_UNIT - 1 - length, 0) * (2 * radian * radian / _HUE_UNIT)


def measure(pixels: Any, regions: RegionSet) -> Measurements:
    """Measure regions on the back end, on the pixels that `describe_pixels` gave."""
    xp, count = backend.xp, len(regions)
    sums = backend.sums.region_sums(pixels, regions, _HUE_VECTORS)
    polygons = backend.polygons.trace(regions, POLYGON_TOLERANCE, MERGE_TOLERANCE)
    edges = backend.polygons.tally_edges(polygons, _major_axes(sums.shape), _SINE_SQUARED)

    table = xp.empty((count, len(FEATURE_NAMES)), np.float32)
    area, circumference = sums.shape[:, 0], sums.shape[:, 1]
    extents = sums.boxes[:, 2:] - sums.boxes[:, :2]
    table[:, :2] = sums.shape[:, :2]
    table[:, 2] = 4 * pi * area / (circumference * circumference)
    table[:, 3:5] = extents
    table[:, 5] = area / (extents[:, 0] * extents[:, 1])
    _colours(sums.colour, area, table[:, 6:12], table[:, 12:18])
    table[:, 18:108] = sums.magnitudes.reshape(count, 90) / area[:, None]
    # The first magnitude bin holds exactly the zero gradients, which have no orientation.
    oriented = xp.maximum(area[:, None, None] - sums.magnitudes[:, :, :1], 1)
    table[:, 108:156] = (sums.orientations / oriented).reshape(count, 48)
    shares = edges[:, 1:] / edges[:, :1]
    table[:, 156:162] = shares[:, :3].reshape(count, 6)
    table[:, 162:] = shares[:, 3, ::-1]
    return Measurements(table, sums.boxes, polygons)


@arrays.on_callers_device
def region_features(image: Any, labels: Any, *, background: int | None = None) -> Array:
    """The paper's 164 features of each region of a label image.

    Parameters
    ----------
    image : photo
        An (H, W, 3) array, a path, bytes, a file object or a PIL image.
    labels : (H, W) integer array
        Labels may be sparse, negative or in several pieces.
    background : int, optional
        A label to leave out. Without it, 0 is a region like any other.

    Returns
    -------
    (n, 164) float32 array
        A row for each label present, ascending. `FEATURE_NAMES` names the columns.

    Examples
    --------
    >>> import numpy as np, gpufacade as gf
    >>> labels = np.zeros((8, 8), int)
    >>> labels[2:4, 1:6] = 7
    >>> table = gf.region_features(np.zeros((8, 8, 3), np.uint8), labels)
    >>> table[:, gf.FEATURE_NAMES.index("area")].tolist()
    [54.0, 10.0]
    """
    photo, plane = as_image(image), arrays.checked_labels(labels, "labels")
    if photo.shape[:2] != plane.shape:
        raise InputError(f"labels have shape {plane.shape}, but the image has {photo.shape}")
    regions, _ = sets.from_labels(plane, background)
    pixels = describe_pixels(Stack.of([photo]))
    return arrays.in_kind(measure(pixels, regions).features, image, labels)
