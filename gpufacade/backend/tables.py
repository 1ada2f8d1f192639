"""The types and constants that the boosting primitives of both back ends share."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from gpufacade.backend.contract import Array

TILE = 8  # features whose codes lie side by side
LANES = 8  # sums in a bin of a tree's histogram: seven of gradients, then the curvature
NO_SPLIT = 255  # as a tree's cut: no code is above it, so every row goes left
SCORE_BITS = 12  # fractional bits of the trees' scores
EXP_BITS = 8  # the table of exp(-x) has 2**EXP_BITS entries for each unit of x
CERTAIN = 1 << 15  # a probability of one


@dataclass(frozen=True)
class Codes:
    """A table in which each value is replaced by the number of its feature's thresholds below it.

    Features are dealt out to the tiles like cards, so that a tile holds unrelated ones: feature f
    is `tiles[f % len(tiles), :, f // len(tiles)]`. Cut c sends the rows with a code above c right.
    """

    tiles: Array  # (tiles, rows, TILE) uint8, or uint32 if there are more than 256 bins
    cuts: Array  # (tiles * TILE,) int32: each feature's number of thresholds; 0 for the padding
    bins: int  # more than any code


@dataclass(frozen=True)
class Gradients:
    """The rows drawn for one tree, in any order. Past `count`, the arrays hold nothing."""

    count: Array  # (1,) int32
    rows: Array  # (at least count,) int32
    lanes: Array  # (at least count, LANES) int32; the magnitudes of all gradients sum to < 2**31
    scale: Array  # (1,) float64: what a weight of one, times a curvature of one, is in the lanes


class ColumnSummary(NamedTuple):
    """What coding needs to know of C columns, with each value as its key.

    A key is a float32's bits without the sign, negated for a negative float, as int32. Keys are in
    the floats' order. They keep denormals apart, which a GPU's comparisons do not, and make the two
    zeros equal.
    """

    counts: Array  # (C,) int32: how many entries of each row of `distinct` are filled
    distinct: Array  # (C, most) int32: the lowest distinct keys, ascending
    quantiles: Array  # (C, Q) int32
    top: Array  # (C, 2) int32: the second highest distinct key (or the only one), and the highest

    @classmethod
    def empty(cls, xp: Any, n_columns: int, most: int, n_quantiles: int) -> "ColumnSummary":
        widths = (), (most,), (n_quantiles,), (2,)
        return cls(*(xp.empty((n_columns, *width), "int32") for width in widths))
