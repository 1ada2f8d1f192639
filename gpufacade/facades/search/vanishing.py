"""Find the directions that straight edges share: their vanishing points, as rays."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade.backend.jit import jit
from gpufacade.geometry.lenses import Floats, cross, unit

DOWN = np.array([1.0, 0, 0])

_PROPOSERS = 20  # the longest lines, of which each pair proposes a direction
_LEVEL_PROPOSERS = 60  # those that each propose the place where they meet the horizon
_JUDGES = 200  # the longest lines, which choose among the proposals
_TOLERANCE = math.radians(2)  # of a line's own direction
_MOST_LEAN = math.radians(40)  # of a line that may be upright
_MOST_ROLL, _MOST_PITCH = math.radians(25), math.radians(60)
_OFF_HORIZON = math.radians(15)  # where an unknown lens, or a crop, may put a level direction
_REFINEMENTS = 8


class Lines(NamedTuple):
    """Straight edges as the camera sees them, the longest first."""

    normals: Floats  # (n, 3): unit, of the plane through each edge and the camera
    middles: Floats  # (n, 3): unit rays
    lengths: Floats  # in radians

    @classmethod
    def between(cls, ends: Floats) -> "Lines":
        """From the (n, 2, 3) rays to their ends."""
        first, second = unit(ends).swapaxes(0, 1)
        normals = cross(first, second)
        lengths = np.linalg.norm(normals, axis=1)
        lines = cls(normals / lengths[:, None], unit(first + second), lengths)
        return lines.take(np.argsort(-lengths, kind="stable"))

    def take(self, wanted: NDArray[Any] | slice) -> "Lines":
        return Lines(*(column[wanted] for column in self))

    def agreement(self, directions: Floats, tolerance: float = _TOLERANCE) -> Floats:
        """(..., n): 1 for a line that points at a unit direction, and 0 if off by the tolerance."""
        off = np.square(directions @ self.normals.T)
        off /= tolerance**2 * (1.0001 - np.square(directions @ self.middles.T))
        return np.asarray(np.maximum(1 - off, 0))


def find_down(lines: Lines) -> Floats:
    """The unit ray along which upright edges run down. Without any, the camera counts as level."""
    lines = lines.take(abs(lines.normals @ DOWN) < math.sin(_MOST_LEAN))
    proposals = np.vstack([DOWN, _crossings(lines)])
    down, right, ahead = abs(proposals.T)
    proposals = proposals[(right <= math.tan(_MOST_ROLL) * down) & (ahead <= math.sin(_MOST_PITCH))]
    judges = lines.take(slice(_JUDGES))
    best = refined(proposals[np.argmax(judges.agreement(proposals) @ judges.lengths)], lines)
    return best if best[0] > 0 else -best


def find_levels(lines: Lines, down: Floats, most: int, least_turn: float) -> Floats:
    """(k, 3) level directions. Each is the best for the lines that the earlier ones have left.

    They are at least that many radians apart.
    """
    levels: list[Floats] = []
    for _ in range(most):
        if len(lines.lengths) < 2:
            break
        on_horizon = unit(cross(lines.normals[:_LEVEL_PROPOSERS], down))
        proposals = np.vstack([on_horizon, _crossings(lines)])
        proposals = proposals[abs(proposals @ down) < math.sin(_OFF_HORIZON)]
        judges = lines.take(slice(_JUDGES))
        best = proposals[np.argmax(judges.agreement(proposals) @ judges.lengths)]
        best = refined(best, lines)
        if all(abs(best @ level) < math.cos(least_turn) for level in levels):
            levels.append(best)
        lines = lines.take(lines.agreement(best, 1.5 * _TOLERANCE) == 0)
    return np.reshape(levels, (-1, 3))


def refined(direction: Floats, lines: Lines) -> Floats:
    """The direction nearby, not its opposite, that the agreeing lines fit best."""
    better = direction.copy()
    normals, middles, lengths = map(np.ascontiguousarray, lines)
    _refine(better, normals, middles, lengths, np.empty((3, 3)))
    return better


@jit
def _refine(
    direction: Floats,  # IN and OUT
    normals: Floats,  # IN, like the next two: as in `Lines`
    middles: Floats,
    lengths: Floats,
    scatter: Floats,  # room for a (3, 3) matrix
) -> None:
    """Reweighted least squares: long lines, and those that agree well, count most."""
    for _ in range(_REFINEMENTS):
        x, y, z = direction[0], direction[1], direction[2]
        for cell in range(9):
            scatter[cell // 3, cell % 3] = 0
        for line in range(len(lengths)):
            off = normals[line, 0] * x + normals[line, 1] * y + normals[line, 2] * z
            along = middles[line, 0] * x + middles[line, 1] * y + middles[line, 2] * z
            agreement = 1 - off * off / (_TOLERANCE * _TOLERANCE * (1.0001 - along * along))
            if agreement > 0:
                weight = agreement * agreement * lengths[line] / (1.01 - along * along)
                for cell in range(9):
                    row, column = cell // 3, cell % 3
                    scatter[row, column] += weight * normals[line, row] * normals[line, column]
        # A step of inverse iteration, towards the eigenvector of the least eigenvalue. What the
        # lines leave open, as when they all lie on one, stays as it was.
        shift = 1e-6 * (scatter[0, 0] + scatter[1, 1] + scatter[2, 2]) + 1e-12
        a, b, c = scatter[0, 0] + shift, scatter[0, 1], scatter[0, 2]
        d, e, f = scatter[1, 1] + shift, scatter[1, 2], scatter[2, 2] + shift
        x, y, z = (  # the adjugate times the direction
            (d * f - e * e) * x + (c * e - b * f) * y + (b * e - c * d) * z,
            (c * e - b * f) * x + (a * f - c * c) * y + (b * c - a * e) * z,
            (b * e - c * d) * x + (b * c - a * e) * y + (a * d - b * b) * z,
        )
        length = math.sqrt(x * x + y * y + z * z)
        direction[0], direction[1], direction[2] = x / length, y / length, z / length


def _crossings(lines: Lines) -> Floats:
    normals = lines.normals[:_PROPOSERS]
    crossings = cross(normals[:, None], normals)[np.tri(len(normals), k=-1, dtype=bool)]
    return unit(crossings[abs(crossings).max(axis=1, initial=0) > 1e-6])
