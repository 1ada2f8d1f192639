"""Part objects that have merged along an upright seam of lower confidence."""

from collections.abc import Sequence

import numpy as np

from gpufacade.backend.contract import Array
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
    for own, weights, (above, aside) in zip(
        frames.split(out), frames.split(confidence), reaches, strict=True
    ):
        height, width = own.shape
        if width <= 2 * aside:
            continue
        is_kind = own == kind
        running = np.zeros((height + 2 * above + 1, width), np.int32)
        running[above + 1 : above + 1 + height] = weights * is_kind
        np.cumsum(running, axis=0, out=running)
        strips = running[-height:] - running[:height]
        flanks = np.minimum(strips[:, : -2 * aside], strips[:, 2 * aside :])
        inner = np.s_[:, aside:-aside]
        own[inner] *= ~(is_kind[inner] & (strips[inner] * 100 < flanks * percent))
    return Stack(frames, out)
