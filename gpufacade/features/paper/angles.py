"""Trigonometry from + - * / and sqrt alone, since libraries' last bits differ between machines."""

from math import pi

from gpufacade import backend
from gpufacade.backend.contract import Array


def cosine_and_sine(turns: float) -> tuple[float, float]:
    """Of an angle given as a share of the full circle, by their Taylor series."""
    angle = 2 * pi * (turns - round(turns))
    totals, term = [0.0, 0.0], 1.0
    for power in range(32):
        totals[power % 2] += term if power % 4 < 2 else -term
        term *= angle / (power + 1)
    return totals[0], totals[1]


def turns_of(x: Array, y: Array, length: Array) -> Array:
    """The angles of float64 vectors as shares of the full circle, to 1e-10; 0 for a null vector."""
    xp = backend.xp
    # Halve the first-quadrant angle three times, so that a short series of the arctangent serves.
    tangent = xp.abs(y) / xp.maximum(length + xp.abs(x), 1e-300)
    for _ in range(2):
        tangent = tangent / (1 + xp.sqrt(1 + tangent * tangent))
    square, series = tangent * tangent, 1 / 11
    for odd in (9, 7, 5, 3, 1):
        series = 1 / odd - square * series
    turns = tangent * series * (4 / pi)
    turns = xp.where(x < 0, 0.5 - turns, turns)
    return xp.where(y < 0, 1 - turns, turns)
