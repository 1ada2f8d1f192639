"""Average any per-pixel values over regions."""

import math
from typing import Any

import numpy as np

from gpufacade import backend
from gpufacade.backend import arrays
from gpufacade.backend.contract import Array
from gpufacade.backend.stacks import Shape
from gpufacade.errors import InputError
from gpufacade.features.extraction import StableRegions
from gpufacade.regions import sets

_OTHER_AXES = (1, 2), (0, 2), (0, 1)


def pool(
    values: Any, labels: Any, *, background: int | None = None, channel_axis: int | None = -1
) -> Array:
    """The means of a map's channels over each region.

    Parameters
    ----------
    values : (h, w, C) array
        A map that is coarser than the regions' photo is stretched over it: each pixel reads the
        cell under its centre. One whose proportions fit only with its channels on another axis is
        refused.
    labels : (H, W) integer array, or StableRegions
        A label image, with a region for each value present, or what `extract` gave.
    background : int, optional
        A value of the label image to leave out.
    channel_axis : int or None
        The axis of `values` that holds the channels: 0 for a (C, h, w) map, as PyTorch has them.
        With None, `values` is (h, w).

    Returns
    -------
    (n, C) array, or (n,) without a channel axis
        A row for each label, ascending, or for each stable region. It is float32, unless the
        values need float64.

    Examples
    --------
    >>> import numpy as np, gpufacade as gf
    >>> coarse = np.array([[[1.0], [3.0]]])
    >>> gf.pool(coarse, [[5, 5, 5, 9], [5, 9, 9, 9]]).tolist()
    [[1.5], [2.5]]
    """
    is_stable = isinstance(labels, StableRegions)
    if is_stable and background is not None:
        raise InputError("background is for a label image: stable regions have none")
    given = labels.regions.runs if is_stable else labels
    with backend.device.holding(values, given):
        plane = None if is_stable else arrays.checked_labels(labels, "labels")
        shape = labels.regions.shape if plane is None else tuple(plane.shape)
        grid = _channels_last(arrays.view(values, "values"), channel_axis, shape)
        if plane is None:
            regions = sets.to_backend(labels.regions)
        else:
            regions, _ = sets.from_labels(plane, background)
        precision = np.float32 if np.can_cast(grid.dtype, np.float32) else np.float64
        grid = backend.device.upload(grid)
        sums = backend.sums.pooled_sums(
            regions, grid if grid.dtype == np.uint8 else grid.astype(precision, copy=False)
        )
        if not backend.xp.isfinite(sums).all():  # waits for the device
            raise InputError("values hold NaN or infinity inside a region")
        means = sums / sets.areas(regions)[:, None]
        means = backend.coding.narrowed(means) if precision == np.float32 else means
        return arrays.in_kind(means[:, 0] if channel_axis is None else means, values, given)


def _channels_last(grid: Array, channel_axis: int | None, photo: Shape) -> Array:
    """A view of the map as (h, w, C), once it is clear that it is meant that way."""
    shape = tuple(grid.shape)
    if channel_axis not in (None, *range(-3, 3)):
        raise InputError(f"channel_axis must be from -3 to 2, or None, not {channel_axis!r}")
    if 0 in shape or len(shape) != (2 if channel_axis is None else 3):
        wanted = "(H, W)" if channel_axis is None else "(H, W, C)"
        cure = ": for one channel pass values[..., None]" if len(shape) == 2 else ""
        raise InputError(f"values must have shape {wanted}, not {shape}{cure}")
    axis = 2 if channel_axis is None else int(channel_axis) % 3
    grid = grid[..., None] if channel_axis is None else grid.transpose(*_OTHER_AXES[axis], axis)
    own = grid.shape[:2]
    other_axis, other = (-1, shape[:2]) if axis == 0 else (0, shape[1:])
    if channel_axis is not None and _fits_clearly_better(other, own, photo):
        raise InputError(
            f"values of shape {shape} fit labels of shape {photo} only with their channels "
            f"{'last' if other_axis else 'first'}: pass channel_axis={other_axis}. If the channels "
            "are where you said, resize the map to the labels' proportions"
        )
    if not _is_no_finer(own, photo):
        raise InputError(f"values of shape {shape} are finer than labels of shape {photo}")
    return grid


def _is_no_finer(cells: Shape, photo: Shape) -> bool:
    return cells[0] <= photo[0] and cells[1] <= photo[1]


def _fits_clearly_better(other: Shape, own: Shape, photo: Shape) -> bool:
    def fits(rows: int, columns: int) -> bool:
        """To within a cell, as when a network rounds each side to whole patches."""
        height, width = photo
        not_too_tall = (rows - 1) * width <= (columns + 1) * height
        return not_too_tall and (columns - 1) * height <= (rows + 1) * width

    def distortion(rows: int, columns: int) -> float:
        return abs(math.log(rows * photo[1] / (columns * photo[0])))

    if not _is_no_finer(other, photo) or own == photo:
        return False
    if not _is_no_finer(own, photo) or other == photo:
        return True
    # Networks also square their input, so a map may fit in neither way and still be plain to read.
    is_far_off = distortion(*own) > max(math.log(2), 2 * distortion(*other))
    return not fits(*own) and (fits(*other) or is_far_off)
