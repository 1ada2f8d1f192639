"""Average any per-pixel values over regions."""

from typing import Any

import numpy as np

from gpufacade import backend
from gpufacade.backend import arrays
from gpufacade.backend.contract import Array
from gpufacade.errors import InputError
from gpufacade.regions import sets


@arrays.on_callers_device
def pool(values: Any, labels: Any, *, background: int | None = None) -> Array:
    """The (n, C) means of (h, w, C) values over each region of an (H, W) label image.

    Rows are as in `region_features`. A map coarser than the labels is stretched over them: each
    pixel reads the cell under its centre. Means are float32 unless the values need float64.

    >>> import numpy as np, gpufacade as gf
    >>> coarse = np.array([[[1.0], [3.0]]])
    >>> gf.pool(coarse, [[5, 5, 5, 9], [5, 9, 9, 9]]).tolist()
    [[1.5], [2.5]]
    """
    grid, plane = arrays.view(values, "values"), arrays.checked_labels(labels, "labels")
    shape = tuple(grid.shape)
    if len(shape) != 3 or 0 in shape:
        cure = ": for one channel pass values[..., None]" if len(shape) == 2 else ""
        raise InputError(f"values must have shape (H, W, C), not {shape}{cure}")
    channels_first = shape[1:] == plane.shape and shape[:2] != plane.shape
    if channels_first or shape[0] > plane.shape[0] or shape[1] > plane.shape[1]:
        raise InputError(
            f"values of shape {shape} do not fit labels of shape {plane.shape}: they must be "
            "(h, w, C) and no finer; for channels first pass values.transpose(1, 2, 0)"
        )
    precision = np.float32 if np.can_cast(grid.dtype, np.float32) else np.float64
    grid = backend.device.upload(grid)
    regions, _ = sets.from_labels(plane, background)
    sums = backend.sums.pooled_sums(
        regions, grid if grid.dtype == np.uint8 else grid.astype(precision, copy=False)
    )
    if not backend.xp.isfinite(sums).all():  # waits for the device
        raise InputError("values hold NaN or infinity inside a region")
    means = sums / sets.areas(regions)[:, None]
    means = backend.coding.narrowed(means) if precision == np.float32 else means
    return arrays.in_kind(means, values, labels)
