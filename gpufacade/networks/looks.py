"""Spend the backbone's work where it counts.

A first look sees the whole photo, small. The second sees a fixed number of patches: those that the
first takes for buildings and borders, magnified as far as that number allows.
"""

from collections import defaultdict
from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.backend.stacks import Frames, Shape, Stack
from gpufacade.geometry.resizing import resized, shape_with
from gpufacade.networks import head
from gpufacade.networks.backbone import Backbone
from gpufacade.networks.dinov2 import PATCH
from gpufacade.networks.grids import Taps, taps
from gpufacade.networks.layers import Weights
from gpufacade.networks.runtimes import runtime

# Between the areas that a second look may have. With few of them, the runtimes' rounding seldom
# makes them choose differently.
_SCALE_STEP = 1.25


class Budget(NamedTuple):
    """How many patches a photo at the model's scale has, and how many each look takes."""

    whole: int
    first: int
    second: int

    def for_patches(self, patches: int) -> "Budget":
        """A smaller picture, such as a panorama's view of the sky, gets fewer."""
        tenths = max(round(10 * patches / self.whole), 1)
        return Budget(*(max(count * tenths // 10, 1) for count in self))


class Look(NamedTuple):
    grid: Shape  # the patches of the picture, at this look's scale
    picked: NDArray[np.int64]  # those that were seen, in raster order
    tokens: Array  # (picked, width)


class Sight(NamedTuple):
    """What `head.log_odds` takes, for one picture of h × w patches."""

    detail: Array  # (DETAIL h, DETAIL w, 3) uint8
    taps: Taps  # (h, w, k)
    tokens: list[Array]  # for each look, the last one first


class Observer:
    """Without a budget, it has one look at all of the picture, as it is given."""

    def __init__(
        self, backbone: Backbone, depths: Sequence[int], budget: Budget | None, guide: Weights
    ) -> None:
        self._budget, self._positions = budget, (backbone.build.side,) * 2
        self._tokens, self._need = backbone.program(depths), runtime()(head.need, guide)

    def sights(self, images: Stack) -> list[Sight]:
        """Of RGB images whose sides are multiples of PATCH."""
        if self._budget is None:
            grids = [(height // PATCH, width // PATCH) for height, width in images.frames.shapes]
            looks = [[look] for look in self.look(images, grids)]
        else:
            firsts = self.first_looks(images, self._budget)
            needs = backend.device.download(  # waits for the device
                *(self._need(first.tokens).reshape(first.grid) for first in firsts)
            )
            plans = [
                _plan(need.clip(0, 1), shape, self._budget.for_patches(prod(shape) // PATCH**2))
                for need, shape in zip(needs, images.frames.shapes, strict=True)
            ]
            seconds = self.look(images, *zip(*plans, strict=True))
            looks = [[second, first] for second, first in zip(seconds, firsts, strict=True)]
        small = _in_patches([own[0].grid for own in looks], head.DETAIL)
        return [
            Sight(detail, _taps_of(*own), [look.tokens for look in own])
            for detail, own in zip(
                resized(images, small, cubic=False).pictures(), looks, strict=True
            )
        ]

    def first_looks(self, images: Stack, budget: Budget) -> list[Look]:
        grids = [
            shape_with(budget.for_patches(prod(shape) // PATCH**2).first, shape)
            for shape in images.frames.shapes
        ]
        return self.look(images, grids)

    def look(
        self, images: Stack, grids: Sequence[Shape], picks: Sequence[NDArray[np.int64]] = ()
    ) -> list[Look]:
        """At the picked patches, or all, of the images resized to those grids."""
        picks = picks or [np.arange(prod(grid)) for grid in grids]
        pictures = resized(images, _in_patches(grids, PATCH)).pictures()
        batches = defaultdict(list)
        for place, picked in enumerate(picks):
            batches[len(picked) if self._tokens.takes_batches else place].append(place)
        tokens: dict[int, Array] = {}
        for places in batches.values():
            inputs = (self._inputs(pictures[place], picks[place]) for place in places)
            found = self._tokens(*(backend.xp.stack(it) for it in zip(*inputs, strict=True)))
            tokens |= {place: found[row] for row, place in enumerate(places)}
        return [Look(grid, picks[place], tokens[place]) for place, grid in enumerate(grids)]

    def _inputs(self, picture: Array, picked: NDArray[np.int64]) -> list[Array]:
        """For `dinov2.tokens`."""
        rows, columns = grid = picture.shape[0] // PATCH, picture.shape[1] // PATCH
        patches = picture.reshape(rows, PATCH, columns, PATCH * 3).transpose(0, 2, 1, 3)
        upload = backend.device.upload
        pixels = backend.xp.take(patches.reshape(prod(grid), -1), upload(picked), axis=0)
        places = taps(self._positions, grid, cubic=True)
        return [pixels, *(upload(it.reshape(prod(grid), -1)[picked]) for it in places)]


def _in_patches(grids: Sequence[Shape], side: int) -> Frames:
    return Frames((rows * side, columns * side) for rows, columns in grids)


def _plan(need: NDArray[Any], shape: Shape, budget: Budget) -> tuple[Shape, NDArray[np.int64]]:
    """The grid of the second look, and its neediest patches."""
    patches = float(budget.whole)
    while patches * need.mean() > budget.second:
        patches /= _SCALE_STEP
    grid = shape_with(max(round(patches), budget.second), shape)
    cells, shares = taps((need.shape[0], need.shape[1]), grid)
    order = np.argsort(-(need.ravel()[cells] * shares).sum(axis=2), axis=None, kind="stable")
    return grid, np.sort(order[: budget.second])


def _taps_of(last: Look, first: Look | None = None) -> Taps:
    """A patch has its own token, if it was picked, and those of the first look around it."""
    rows, shares = np.zeros(prod(last.grid), np.int32), np.zeros(prod(last.grid), np.float32)
    rows[last.picked], shares[last.picked] = np.arange(len(last.picked)), 1
    own = Taps(rows.reshape(*last.grid, 1), shares.reshape(*last.grid, 1))
    if first is None:
        return own
    around = taps(first.grid, last.grid)
    return Taps(
        np.dstack([own.rows, around.rows + len(last.picked)]),
        np.dstack([own.shares, around.shares]),
    )
