"""The Gaussian scale space and the relief of a layer."""

from collections.abc import Iterable
from decimal import Context, Decimal, localcontext
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend import arrays
from gpufacade.backend.contract import MAX_SIGMA, Array
from gpufacade.backend.stacks import Frames
from gpufacade.errors import InputError
from gpufacade.io.photos import as_image

_ONE = 1 << 16  # the sum of a blur's taps
_DECIMALS = Context(prec=24)  # `decimal` gives the same digits on every machine; libm does not

SIGMAS: tuple[float, ...] = (
    0.0,
    *(float(_DECIMALS.power(2, _DECIMALS.divide(step, 10))) / 2 for step in range(41)),
)
"""σ of the 42 layers: the photo itself, then ten steps an octave from 0.5 to 8."""


@lru_cache(maxsize=256)
def tap_table(sigmas: tuple[float, ...]) -> NDArray[np.int32]:
    """A row of fixed-point weights for each σ, from the centre out to 4σ."""
    table = np.zeros((len(sigmas), int(4 * max(sigmas) + 0.5) + 1), np.int32)
    for taps, sigma in zip(table, sigmas, strict=True):
        with localcontext(_DECIMALS):
            distances = range(1, int(4 * sigma + 0.5) + 1)
            side = [(-((distance / Decimal(sigma)) ** 2) / 2).exp() for distance in distances]
            total = 1 + 2 * sum(side)
            exact = np.array([float(weight * _ONE / total) for weight in (Decimal(1), *side)])
        taps[: len(exact)] = exact
        # Round up the taps that lost most, so that a flat image stays exactly as it is.
        pairs, odd = divmod(_ONE - 2 * int(taps.sum()) + int(taps[0]), 2)
        taps[1 + np.argsort(-(exact[1:] % 1), kind="stable")[:pairs]] += 1
        taps[0] += odd
    return table


def floors_of(reliefs: Array, frames: Frames) -> Array:
    """The (layers, photos) 0.3 quantiles of (layers, pixels) reliefs.

    Lower values count as equal, so that noise splits no flat area.
    """
    ranks = [3 * (height * width - 1) // 10 for height, width in frames.shapes]
    return backend.scale.order_statistics(reliefs, frames, ranks)


@arrays.on_callers_device
def scale_space(image: Any, sigmas: Iterable[float] = SIGMAS) -> Array:
    """Blur a photo with Gaussians, with mirrored borders.

    Parameters
    ----------
    image : photo
        An (H, W, 3) array, a path, bytes, a file object or a PIL image.
    sigmas : list of float
        Each from 0 to 64. By default the 42 of `SIGMAS`.

    Returns
    -------
    (len(sigmas), H, W, 3) float32 array
        Grey levels from 0 to 255.

    Examples
    --------
    >>> import numpy as np, gpufacade as gf
    >>> layers = gf.scale_space(np.full((20, 30, 3), 99, np.uint8))
    >>> layers.shape, float(layers.max())
    ((42, 20, 30, 3), 99.0)
    """
    checked = as_image(image)
    try:
        wanted = tuple(float(sigma + 0) for sigma in sigmas)  # adding refuses text
    except (TypeError, ValueError) as error:
        raise InputError(f"sigmas must be a list of numbers, not {sigmas!r}") from error
    if not wanted or not all(0 <= sigma <= MAX_SIGMA for sigma in wanted):
        raise InputError(f"sigmas must be one or more numbers from 0 to {MAX_SIGMA}, not {wanted}")
    layers = backend.scale.blur(backend.device.upload(checked), tap_table(wanted))
    return arrays.in_kind(layers, image)


@arrays.on_callers_device
def relief(layer: Any) -> Array:
    """The squared gradient of a layer, raised to at least its 0.3 quantile.

    Parameters
    ----------
    layer : (H, W, 3) array
        Grey levels from 0 to 255, such as one layer of `scale_space`.

    Returns
    -------
    (H, W) int64 array
        A central difference of one grey level in one channel gives 2³².

    Examples
    --------
    >>> import numpy as np, gpufacade as gf
    >>> layer = np.zeros((1, 6, 3), np.float32)
    >>> layer[:, 3:, 0] = 2
    >>> (gf.relief(layer) >> 32).tolist()
    [[0, 0, 4, 4, 0, 0]]
    """
    levels = arrays.view(layer, "layer")
    if levels.ndim != 3 or levels.shape[2] != 3:
        raise InputError(f"layer must have shape (H, W, 3), not {tuple(levels.shape)}")
    arrays.check_size(tuple(levels.shape), "layer")
    low, high = float(levels.min()), float(levels.max())  # waits for the device
    if not 0 <= low <= high <= 256:
        found = "NaN" if low != low or high != high else f"values from {low:g} to {high:g}"
        raise InputError(f"layer must hold grey levels from 0 to 255, but has {found}")
    heights = backend.scale.relief(backend.device.upload(levels).astype(np.float32, copy=False))
    floor = floors_of(heights.reshape(1, -1), Frames([heights.shape]))
    backend.xp.maximum(heights, floor, out=heights)
    return arrays.in_kind(heights, layer)
