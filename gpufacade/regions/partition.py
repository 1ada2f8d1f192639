"""Partition a layer into regions."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gpufacade import backend
from gpufacade.backend import arrays
from gpufacade.backend.contract import Array, Partitions
from gpufacade.backend.stacks import Frames, Stack
from gpufacade.errors import InputError
from gpufacade.regions.layers import floors_of, tap_table

_SIGN = np.iinfo(np.int64).min


def partitions(images: Stack, sigmas: Iterable[float]) -> Partitions:
    """The watersheds of RGB images: a layer for each σ."""
    reliefs = backend.scale.blurred_reliefs(images, tap_table(tuple(sigmas)))
    return backend.partition.watershed(reliefs, images.frames, floors_of(reliefs, images.frames))


def _ordered_integers(heights: Array) -> Array:
    """int64 values that compare as the heights do."""
    if heights.dtype == np.uint64:
        return heights.view(np.int64) ^ _SIGN
    if heights.dtype.kind != "f":
        return heights.astype(np.int64, copy=False)
    if backend.xp.isnan(heights).any():  # waits for the device
        raise InputError("relief holds NaN, which is neither higher nor lower than anything")
    # Compared by their bits, since a GPU takes the tiniest float32 values for zero.
    if heights.dtype != np.float32:
        heights = heights.astype(np.float64, copy=False)
    bits = heights.view(f"i{heights.itemsize}")
    return backend.xp.where(bits < 0, np.iinfo(bits.dtype).min - bits, bits).astype(np.int64)


@arrays.on_callers_device
def watershed(relief: Any) -> Array:
    """Split a relief into a 4-connected region for each of its regional minima.

    Parameters
    ----------
    relief : (H, W) array of real numbers

    Returns
    -------
    (H, W) int32 array
        Labels 1..n, in raster order of the regions' first pixels.

    Examples
    --------
    >>> import gpufacade as gf
    >>> gf.watershed([[0, 1, 5, 2, 2]]).tolist()
    [[1, 1, 1, 2, 2]]
    """
    heights = _ordered_integers(backend.device.upload(arrays.checked_plane(relief, "relief")))
    frames, floor = Frames([heights.shape]), heights.min().reshape(1, 1)
    found = backend.partition.watershed(heights.reshape(1, -1), frames, floor)
    return arrays.in_kind(found.labels.reshape(heights.shape), relief)


@arrays.on_callers_device
def label(values: Any) -> Array:
    """Label the 4-connected areas of equal value.

    To count windows or other objects, use `FacadeModel.measure`: it also parts merged windows and
    drops scraps, which count as areas here.

    Parameters
    ----------
    values : (H, W) array of integers or booleans

    Returns
    -------
    (H, W) int32 array
        0 where the value is 0, else 1..n in raster order of first pixels.

    Examples
    --------
    >>> import gpufacade as gf
    >>> gf.label([[4, 4, 0], [9, 0, 4]]).tolist()
    [[1, 1, 0], [2, 0, 3]]
    """
    plane = backend.device.upload(arrays.checked_labels(values, "values"))
    return arrays.in_kind(backend.partition.label(plane), values)
