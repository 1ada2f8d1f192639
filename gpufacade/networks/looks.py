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
from gpufacade.networks.backbone import Backbone
from gpufacade.networks.dinov2 import PATCH
from gpufacade.networks.grids import Taps, taps
from gpufacade.networks.head import DETAIL
from gpufacade.networks.runtimes import Program

# Between the areas that a second look may have. With few of them, the runtimes' rounding seldom
# makes them choose differently.
_SCALE_STEP = 1.25


class Budget(NamedTuple):
    """How many patches each look takes of a photo at the model's scale, which has `whole`."""

    whole: int
    first: int
    second: int

    def for_shape(self, shape: Shape) -> "Budget":
        """A smaller picture, such as a panorama's view of the sky, gets fewer."""
        tenths = max(round(10 * prod(shape) / PATCH**2 / self.whole), 1)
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


def sights(backbone: Backbone, budget: Budget | None, guide: Program, images: Stack) -> list[Sight]:
    """Of RGB images whose sides are multiples of PATCH. `guide` runs `head.need`.

    Without a budget, there is only one look, at all of each image as it is.
    """
    shapes = images.frames.shapes
    if budget is None:
        grids = [(height // PATCH, width // PATCH) for height, width in shapes]
        seen = [[only] for only in look(backbone, images, grids)]
    else:
        budgets = [budget.for_shape(shape) for shape in shapes]
        grids = [shape_with(it.first, shape) for it, shape in zip(budgets, shapes, strict=True)]
        firsts = look(backbone, images, grids)
        needs = backend.device.download(  # waits for the device
            *(guide(first.tokens).reshape(first.grid) for first in firsts)
        )
        plans = map(_plan, needs, shapes, budgets)
        seconds = look(backbone, images, *zip(*plans, strict=True))
        seen = [[second, first] for second, first in zip(seconds, firsts, strict=True)]
    details = resized(images, _in_patches([own[0].grid for own in seen], DETAIL), cubic=False)
    return [
        Sight(detail, _taps_of(*own), [it.tokens for it in own])
        for detail, own in zip(details.pictures(), seen, strict=True)
    ]


def look(
    backbone: Backbone,
    images: Stack,
    grids: Sequence[Shape],
    picks: Sequence[NDArray[np.int64]] = (),
) -> list[Look]:
    """At the picked patches, or at all, of the images resized to those grids."""
    program, picks = backbone.program(), picks or [np.arange(prod(it)) for it in grids]
    pictures = resized(images, _in_patches(grids, PATCH)).pictures()
    batches = defaultdict(list)
    for place, picked in enumerate(picks):
        batches[len(picked) if program.takes_batches else place].append(place)
    tokens: dict[int, Array] = {}
    for places in batches.values():
        inputs = (_patches(pictures[at], picks[at], backbone.build.side) for at in places)
        found = program(*(backend.xp.stack(parts) for parts in zip(*inputs, strict=True)))
        tokens |= {place: found[row] for row, place in enumerate(places)}
    return [Look(grid, picks[place], tokens[place]) for place, grid in enumerate(grids)]


def _patches(picture: Array, picked: NDArray[np.int64], positions_side: int) -> list[Array]:
    """One picture's inputs for `dinov2.tokens`."""
    rows, columns = grid = picture.shape[0] // PATCH, picture.shape[1] // PATCH
    patches = picture.reshape(rows, PATCH, columns, PATCH * 3).transpose(0, 2, 1, 3)
    upload = backend.device.upload
    pixels = backend.xp.take(patches.reshape(prod(grid), -1), upload(picked), axis=0)
    places = taps((positions_side, positions_side), grid, cubic=True)
    return [pixels, *(upload(it.reshape(prod(grid), -1)[picked]) for it in places)]


def _in_patches(grids: Sequence[Shape], side: int) -> Frames:
    return Frames((rows * side, columns * side) for rows, columns in grids)


def _plan(need: NDArray[Any], shape: Shape, budget: Budget) -> tuple[Shape, NDArray[np.int64]]:
    """The grid of the second look, and its neediest patches."""
    patches, share = float(budget.whole), need.clip(0, 1).mean()
    while patches * share > budget.second:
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
