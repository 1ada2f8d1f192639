"""Spend the backbone's work where it counts.

A first look sees the whole photo, small. The second sees a fixed number of patches: those that the
first takes for buildings and borders, magnified as far as that number allows.

Each look at a batch is one pass of the backbone. The pictures' patches are padded to one number for
that, and their grids to one shape for the head. Patches are given by their "cells": their numbers
in raster order, or -1 for padding.
"""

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
from gpufacade.networks.head import DETAIL
from gpufacade.networks.runtimes import Program, runtime

# Between the areas that a second look may have. With few of them, the runtimes' rounding seldom
# makes them choose differently.
_SCALE_STEP = 1.25
_PADDING_STEP = 8  # patches; cuDNN plans anew for each shape, so batches should have few
_MOST_ELONGATED = 4  # of the pictures that share a batch, which bounds the padding


class Budget(NamedTuple):
    """How many patches each look takes of a photo at the model's scale, which has `whole`."""

    whole: int
    first: int
    second: int

    def for_shape(self, shape: Shape) -> "Budget":
        """A smaller picture, such as a panorama's view of the sky, gets fewer."""
        tenths = max(round(10 * prod(shape) / PATCH**2 / self.whole), 1)
        return Budget(*(max(count * tenths // 10, 1) for count in self))


class Sights(NamedTuple):
    """What `head.log_odds` takes, for n pictures that are padded to h × w patches."""

    grids: Frames  # each picture's own patches
    present: Array | None  # (n, h, w) bool; None if nothing is padded
    detail: Array  # (n, DETAIL h, DETAIL w, 3) uint8
    rows: Array  # (n, h, w, k)
    shares: Array
    tokens: list[Array]  # a table for each look, the last one first

    @property
    def inputs(self) -> list[Array]:
        return [self.detail, self.rows, self.shares, *self.tokens]


def batches_of(frames: Frames) -> list[list[int]]:
    """The pictures that may go through the networks together."""
    takes_batches, shared, alone = runtime().takes_batches, [], []
    for place, shape in enumerate(frames.shapes):
        if takes_batches and max(shape) <= _MOST_ELONGATED * min(shape):
            shared.append(place)
        else:
            alone.append([place])
    return [shared, *alone] if shared else alone


def sights(backbone: Backbone, budget: Budget | None, guide: Program, images: Stack) -> Sights:
    """Of one of `batches_of` RGB images, whose sides are multiples of PATCH.

    `guide` runs `head.need`. Without a budget, there is only one look, at all of each image.
    """
    if budget:
        return _after_two_looks(backbone, budget, guide, images)
    grids = images.frames.in_cells(PATCH)
    tokens, cells = look(backbone, images, grids), _padded_cells(grids)
    return _sights(images, grids, cells, _own_taps(cells, tokens.shape[1]), [tokens])


def look(backbone: Backbone, images: Stack, grids: Frames, cells: Array | None = None) -> Array:
    """(n, patches, width) tokens of those cells, or of all, of the images resized to the grids."""
    if cells is None:
        cells = _leading([prod(grid) for grid in grids.shapes])
    pixels = backend.patches.cut(resized(images, in_patches(grids, PATCH)), cells, PATCH)
    positions = Frames([(backbone.build.side,) * 2] * len(grids))
    taps = backend.patches.taps(positions, grids, cells, True)
    return backbone.program(pixels, *taps, present=cells >= 0 if len(grids) > 1 else None)


def in_patches(grids: Frames, side: int) -> Frames:
    """With a square of that side for each patch."""
    return Frames((rows * side, columns * side) for rows, columns in grids.shapes)


def refitted(values: Stack, frames: Frames) -> Stack:
    """Pictures padded or cropped to those shapes."""
    if values.frames.shapes == frames.shapes:
        return values
    return backend.patches.refit(values, frames)


def _after_two_looks(backbone: Backbone, budget: Budget, guide: Program, images: Stack) -> Sights:
    xp, shapes = backend.xp, images.frames.shapes
    budgets = [budget.for_shape(shape) for shape in shapes]
    first_grids = Frames(map(shape_with, (it.first for it in budgets), shapes))
    first = look(backbone, images, first_grids)
    need = guide(_table(first)).reshape(len(shapes), -1)
    [on_host] = backend.device.download(need)  # waits for the device
    needs = [own[: prod(grid)] for own, grid in zip(on_host, first_grids.shapes, strict=True)]
    grids = Frames(map(_second_grid, needs, shapes, budgets))

    cells = _padded_cells(grids)
    flat_cells = cells.reshape(len(shapes), -1)
    rows, shares = backend.patches.taps(first_grids, grids, flat_cells, False)
    rows += _first_rows(*need.shape)[:, :, None]
    terms = xp.take(need, rows) * shares
    stretched = terms[..., 0] + terms[..., 1] + terms[..., 2] + terms[..., 3]
    counts = [min(it.second, prod(grid)) for it, grid in zip(budgets, grids.shapes, strict=True)]
    picked, slots = _neediest(stretched, flat_cells, counts)
    second = look(backbone, images, grids, picked)

    # A patch has its own token, if it was picked, and those of the first look around it.
    own_rows, own_shares = _own_taps(slots, max(counts))
    rows = xp.concatenate([own_rows, rows + picked.size], axis=2)
    shares = xp.concatenate([own_shares, shares], axis=2)
    return _sights(images, grids, cells, (rows, shares), [second, first])


def _second_grid(need: NDArray[Any], shape: Shape, budget: Budget) -> Shape:
    """The finest on which the budget covers the needy share of the picture."""
    patches, share = float(budget.whole), need.clip(0, 1).mean(dtype=np.float32)
    while patches * share > budget.second:
        patches /= _SCALE_STEP
    return shape_with(max(round(patches), budget.second), shape)


def _neediest(need: Array, cells: Array, counts: Sequence[int]) -> tuple[Array, Array]:
    """Of (n, places) cells, so many of each picture, in raster order. Also, for each place, which
    of those it is, or -1."""
    xp, slots, (pictures, places) = backend.xp, _leading(counts), cells.shape
    lack = xp.where(cells >= 0, -need, np.float32(np.inf))
    order = xp.argsort(lack, axis=1, kind="stable")  # waits for the device
    # Padding goes to a spare place after the last, so that sorting leaves it at the end.
    chosen = xp.sort(xp.where(slots >= 0, order[:, : slots.shape[1]], places), axis=1)
    chosen += _first_rows(pictures, places + 1)
    slots_by_place = xp.full(pictures * (places + 1), -1, np.int32)
    slots_by_place[chosen] = slots
    with_spare = xp.concatenate([cells, xp.full((pictures, 1), -1, np.int32)], axis=1)
    return xp.take(with_spare, chosen), slots_by_place.reshape(pictures, -1)[:, :places]


def _leading(counts: Sequence[int]) -> Array:
    """(n, most) int32: for each count the numbers below it, and then -1."""
    numbers = backend.xp.arange(max(counts), dtype=np.int32)
    ends = backend.device.upload(np.array(counts, np.int32)[:, None])
    return backend.xp.where(numbers < ends, numbers, np.int32(-1))


def _padded_cells(grids: Frames) -> Array:
    """(n, h, w) int32: each grid's cells, at the top left of one shape."""
    xp, shapes = backend.xp, np.array(grids.shapes, np.int32)
    step = _PADDING_STEP if len(grids) > 1 else 1
    y, x = (xp.arange(-(-int(side) // step) * step, dtype=np.int32) for side in shapes.max(axis=0))
    sides = backend.device.upload(shapes.T[:, :, None, None])
    is_inside = (y[:, None] < sides[0]) & (x < sides[1])
    return xp.where(is_inside, y[:, None] * sides[1] + x, np.int32(-1))


def _first_rows(pictures: int, each: int) -> Array:
    """(pictures, 1): where each begins in a table that has so many rows for each."""
    return backend.xp.arange(0, pictures * each, each, dtype=np.int32)[:, None]


def _own_taps(slots: Array, each: int) -> tuple[Array, Array]:
    """(n, places, 1) rows and shares that read those of each picture's tokens, and none for -1."""
    slots = slots.reshape(len(slots), -1, 1)
    rows = backend.xp.maximum(slots, 0) + _first_rows(len(slots), each)[:, :, None]
    return rows, (slots >= 0).astype(np.float32)


def _sights(
    images: Stack, grids: Frames, cells: Array, taps: tuple[Array, Array], looks: list[Array]
) -> Sights:
    pictures, height, width = cells.shape
    padded = Frames([(height * DETAIL, width * DETAIL)] * pictures)
    detail = refitted(resized(images, in_patches(grids, DETAIL), cubic=False), padded)
    rows, shares = (part.reshape(*cells.shape, -1) for part in taps)
    return Sights(
        grids,
        cells >= 0 if pictures > 1 else None,
        detail.values.reshape(pictures, *padded.shapes[0], 3),
        rows,
        shares,
        list(map(_table, looks)),
    )


def _table(tokens: Array) -> Array:
    return tokens.reshape(-1, tokens.shape[2])
