"""The types and constants that the boosting primitives of both back ends share."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from gpufacade.backend.contract import Array

TILE = 8  # features in a tile: a row's codes for them lie side by side, and are read at once
LANES = 8  # sums in a bin of a tree's histogram: seven of gradients, then the curvature
NO_SPLIT = 255  # as a tree's cut: no code is above it, so every row goes left
SCORE_BITS = 12  # fractional bits of the trees' scores
EXP_BITS = 8  # the table of exp(-x) has 2**EXP_BITS entries for each unit of x
CERTAIN = 1 << 15  # a probability of one


@dataclass(frozen=True)
class Codes:
    """A table in which each value is replaced by the number of its feature's thresholds below it.

    Cut c of a feature is its threshold number c, and sends the rows with a code above c right.
    Feature f is `tiles[f % len(tiles), :, f // len(tiles)]`. So neighbouring features, which tend
    to be alike, go to different tiles, and a tree that searches a few tiles sees varied features.
    """

    tiles: Array  # (tiles, rows, TILE) uint8, or uint32 if there are more than 256 bins
    cuts: Array  # (tiles * TILE,) int32: each feature's number of thresholds; 0 for the padding
    bins: int  # the bins in a feature's histogram: more than any code


@dataclass(frozen=True)
class Gradients:
    """The rows drawn for one tree, in any order. Entries from `count` on are undefined."""

    count: Array  # (1,) int32
    rows: Array  # (at least count,) int32
    lanes: Array  # (at least count, LANES) int32; the magnitudes of all gradients sum to < 2**31
    scale: Array  # (1,) float64: the value in `lanes` of a curvature of 1 at a weight of 1


class ColumnSummary(NamedTuple):
    """What coding needs to know of C columns, with each value as its key.

    A key is a float32's bits without the sign, negated for a negative float, as int32. Keys sort as
    the floats do, and 0.0 and -0.0 have the same key. Comparing keys tells denormals (values below
    1.2e-38) apart, whereas a GPU's float comparisons take them all for zero.
    """

    counts: Array  # (C,) int32: how many entries of each row of `distinct` are filled
    distinct: Array  # (C, most) int32: the lowest distinct keys, ascending
    quantiles: Array  # (C, Q) int32
    top: Array  # (C, 2) int32: the second highest distinct key (or the only one), and the highest

    @classmethod
    def empty(cls, xp: Any, n_columns: int, most: int, n_quantiles: int) -> "ColumnSummary":
        widths = (), (most,), (n_quantiles,), (2,)
        return cls(*(xp.empty((n_columns, *width), "int32") for width in widths))
