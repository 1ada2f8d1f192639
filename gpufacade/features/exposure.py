"""Brighten dark photos, so that a facade at dusk looks to a model like one by day."""

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.stacks import Frames, Stack

_SAMPLE_SHAPE = 32, 32
_MEAN_LEVEL = 107  # out of 255; a photo that is at least this bright is left as it is
_SAME_SATURATION = 64

# For each gain g from 1 to 8, in eighths, the curve g x / (1 + (g - 1) x) on x from 0 to 1. It
# lifts the shadows by that gain, and clips no highlight.
_GAINS, _LEVELS = np.arange(8, 65)[:, None], np.arange(256)
_CURVES = (255 * _GAINS * _LEVELS // (8 * 255 + (_GAINS - 8) * _LEVELS)).astype(np.uint8)


def evened(images: Stack) -> Stack:
    """RGB images, each with the least gain that makes it as bright as a usual photo."""
    samples = Frames([_SAMPLE_SHAPE] * len(images.frames))
    places = backend.resize.nearest_pixels(images.frames, samples, False)
    sampled = backend.xp.take(images.values, places, axis=0)
    [levels] = backend.device.download(sampled)  # waits for the device
    curves = [_curve_for(own) for own in samples.split(levels)]
    tones = np.repeat(np.stack(curves)[:, :, None], 3, axis=2)
    return backend.warps.recolour(images, np.full(len(curves), _SAME_SATURATION, np.int32), tones)


def _curve_for(levels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    totals = _CURVES @ np.bincount(levels.ravel(), minlength=256)
    curve: NDArray[np.uint8] = _CURVES[np.count_nonzero(totals[:-1] < _MEAN_LEVEL * levels.size)]
    return curve
