"""The instructions that both back ends follow to fill a table of features.

Such a table is (slots, n) float32: each slot holds one column, with a value for each of n rows.
"""

from typing import NamedTuple

from gpufacade.backend.contract import Array

# The operations of a `Step`, as in kernels/columns.cu.
LOOK_UP, COPY, ADD, SUBTRACT, MULTIPLY, DIVIDE, MINIMUM, ABSOLUTE, SQUARE_ROOT = range(9)
CONSTANT = -1  # in place of a slot

MOST_KEYS = 8
MOST_VALUES = 16
# A forest is padded with empty classes and trees to whole groups, whose scores are added at once.
CLASS_GROUP = TREE_GROUP = 8


class Step(NamedTuple):
    """One float32 operation for every row. That of LOOK_UP reads slot `left` of another table."""

    operation: int
    slot: int  # of the result
    left: int
    right: int  # for an operation with one operand, the same as `left`
    constant: int  # the bits of the float32 for which CONSTANT stands


class BoxMean(NamedTuple):
    """A box as offsets from a point, and where the means of the first `depth` channels go."""

    top: int
    left: int
    bottom: int  # like `right`, past the last
    right: int
    depth: int
    first_slot: int


class Likeness(NamedTuple):
    """Which slots say how alike two rows are, which are summed over like rows, and into which."""

    first_key: int
    keys: int  # at most MOST_KEYS
    first_value: int
    values: int  # at most MOST_VALUES
    first_sum: int


class Forest(NamedTuple):
    """Complete binary trees that compare codes, not floats. All are host tables.

    A value's code is the number of its feature's edges that lie below it.
    """

    edges: Array  # (features, 8 to 256: a power of 2) float32, ascending to the largest float
    nodes: Array  # (trees, 2**depth - 1) int32: feature << 8 | cut; a code above the cut goes right
    leaves: Array  # (groups of classes, trees, 2**depth, CLASS_GROUP) int32
    classes: int
