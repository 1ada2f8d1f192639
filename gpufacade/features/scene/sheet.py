"""Named columns, and the arithmetic between them, written once for both back ends.

A `Sheet` is like a spreadsheet's header: it gives each column a name, a slot and perhaps a formula.
It is filled in once. Its formulas become steps, which one launch then follows for a whole batch.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend import steps
from gpufacade.backend.contract import Array

Steps: TypeAlias = NDArray[np.int32]
Operand: TypeAlias = "Formula | float"


class Formula:
    """A column, or float32 arithmetic on columns and numbers."""

    def __add__(self, other: Operand) -> "Formula":
        return _Operation(steps.ADD, self, other)

    def __sub__(self, other: Operand) -> "Formula":
        return _Operation(steps.SUBTRACT, self, other)

    def __rsub__(self, other: float) -> "Formula":
        return _Operation(steps.SUBTRACT, other, self)

    def __mul__(self, other: Operand) -> "Formula":
        return _Operation(steps.MULTIPLY, self, other)

    def __truediv__(self, other: Operand) -> "Formula":
        return _Operation(steps.DIVIDE, self, other)

    def __abs__(self) -> "Formula":
        return _Operation(steps.ABSOLUTE, self, None)


@dataclass(frozen=True)
class Column(Formula):
    slot: int


Columns: TypeAlias = dict[str, Column]


@dataclass(frozen=True)
class _Operation(Formula):
    code: int
    left: Operand
    right: "Operand | None"


def minimum(left: Formula, right: Formula) -> Formula:
    return _Operation(steps.MINIMUM, left, right)


def square_root(formula: Formula) -> Formula:
    return _Operation(steps.SQUARE_ROOT, formula, None)


def looked_up(column: Column) -> Formula:
    """A column of another sheet. `derive` is told that sheet's table, and which rows to read."""
    return _Operation(steps.LOOK_UP, column, None)


class Sheet:
    """The first `n_features` slots are the features, in the order of their definition. Scratch
    columns follow. A column without a formula is left for a primitive to fill.

    >>> sheet = Sheet(n_features=1)
    >>> height, width = sheet.scratch(), sheet.scratch()
    >>> _ = sheet.feature("aspect", height / width)
    >>> table = sheet.new_table(rows=2)
    >>> table[slots_of([height, width])] = backend.device.upload(np.float32([[3, 1], [2, 4]]))
    >>> derive(table, sheet.take_steps())
    >>> sheet.names, table[0].tolist()
    (['aspect'], [1.5, 0.25])
    """

    _INTERIM = 4  # slots for the interim results of a formula

    def __init__(self, n_features: int = 0) -> None:
        self.names: list[str] = []
        self._interim = range(n_features, n_features + self._INTERIM)
        self._slots = self._interim.stop
        self._steps: list[steps.Step] = []

    def feature(self, name: str, formula: Formula | None = None) -> Column:
        self.names.append(name)
        return self._defined(len(self.names) - 1, formula)

    def features(self, prefix: str, formulas: Mapping[str, Formula | None]) -> Columns:
        """A feature `prefix.name` for each formula, returned under its plain name."""
        return {name: self.feature(f"{prefix}.{name}", each) for name, each in formulas.items()}

    def scratch(self, formula: Formula | None = None) -> Column:
        self._slots += 1
        return self._defined(self._slots - 1, formula)

    def take_steps(self) -> Steps:
        """The steps of the formulas given since the last call."""
        taken, self._steps = self._steps, []
        return np.array(taken, np.int32)

    def new_table(self, rows: int) -> Array:
        """An unfilled (slots, rows) float32 table on the back end."""
        return backend.xp.empty((self._slots, rows), np.float32)

    def _defined(self, slot: int, formula: Formula | None) -> Column:
        if isinstance(formula, _Operation):
            self._record(formula, slot, self._interim)
        elif formula is not None:
            self._record(_Operation(steps.COPY, formula, None), slot, self._interim)
        return Column(slot)

    def _record(self, operation: _Operation, slot: int, free: range) -> None:
        """Add the steps of the operands, which may use the free slots, and then its own."""
        sources, constant = [], 0
        for operand in (operation.left, operation.right):
            if isinstance(operand, Column):
                sources.append(operand.slot)
            elif isinstance(operand, _Operation):
                self._record(operand, free[0], free)
                sources.append(free[0])
                free = free[1:]
            elif isinstance(operand, int | float):
                sources.append(steps.CONSTANT)
                constant = int(np.float32(operand).view(np.int32))
        self._steps.append(steps.Step(operation.code, slot, sources[0], sources[-1], constant))


def slots_of(columns: Iterable[Column]) -> slice:
    """Of columns that were defined one after another."""
    first, *others = (column.slot for column in columns)
    return slice(first, first + 1 + len(others))


def derive(table: Array, taken: Steps, source: Array = None, rows: Array = None) -> None:
    """Work out formulas. For row i, `looked_up` reads row `rows[i]` of `source`, or else row i."""
    backend.columns.derive(table, taken, source, rows)
