"""Part objects that have merged along an upright seam of lower confidence."""

from collections.abc import Sequence

import numpy as np

from gpufacade.backend.contract import Array
from gpufacade.backend.jit import jit
from gpufacade.backend.stacks import Stack


def cut_seams(
    kinds: Stack, confidence: Array, kind: int, reaches: Sequence[tuple[int, int]], percent: int
) -> Stack:
    """uint8 `kinds`, with 0 on the seams in the areas of that kind.

    `reaches` has `above` and `aside`, at least 1, for each picture. A pixel's strip is the sum of
    the (pixels,) uint8 `confidence` of that kind's pixels in its column, from `above` rows above
    it to as many below. On a seam the strip is under that percentage of both of the strips `aside`
    columns away, which lie in the picture.
    """
    frames, out = kinds.frames, kinds.values.copy()
    planes = kinds.pictures(), frames.split(confidence), frames.split(out)
    for own, weights, cut, (above, aside) in zip(*planes, reaches, strict=True):
        _cut(own, weights, kind, above, aside, percent, np.zeros(own.shape[1], np.int32), cut)
    return Stack(frames, out)


@jit
def _cut(
    kinds: Array,
    weights: Array,
    kind: int,
    above: int,
    aside: int,
    percent: int,
    strips: Array,
    out: Array,
) -> None:
    """The strips of all columns slide down together."""
    height, width = kinds.shape
    for y in range(-above, height):
        for row, sign in ((y + above, 1), (y - above - 1, -1)):
            if 0 <= row < height:
                for x in range(width):
                    strips[x] += sign * weights[row, x] * (kinds[row, x] == kind)
        for x in range(aside, width - aside if y >= 0 else 0):
            flank = min(strips[x - aside], strips[x + aside])
            if kinds[y, x] == kind and strips[x] * 100 < flank * percent:
                out[y, x] = 0
