"""Tell the pictures of a whole scene that cannot be measured: cube maps and round fisheyes.

Most photos are cleared by their shape, their corners and four short lines of pixels.
"""

import math

import numpy as np
from numpy.typing import NDArray

from gpufacade.backend.arrays import to_numpy
from gpufacade.backend.contract import Array
from gpufacade.geometry.profiles import deviations, distances, profile

CUBE_MAP = "cube_map"
FISHEYE = "fisheye"

Pixels = NDArray[np.uint8]

# Cells along the short side and along the long one, by the picture's proportions.
_CROSS, _BLOCK, _STRIP = (3, 4), (2, 3), (1, 6)
_LAYOUTS = (4 / 3, _CROSS), (3 / 2, _BLOCK), (16 / 9, _BLOCK), (6, _STRIP)
_LEAST_SIDE = 96  # pixels, and the samples along the short side
_SAME, _BLANK, _DARK = 3, 12, 40  # levels
_BLOCKS = 16  # along an edge of a cube
_CLOSE_FIT, _LOOSE_FIT = 0.3, 0.8  # how much two edges differ, beside how much they vary
_MIDDLES = np.array([(0, 0.5), (0.5, 1), (1, 0.5), (0.5, 0)])  # of a face's edges
_RADII = np.arange(0.9, 1.15, 0.02)  # of a lens's circle, in halves of the room that it has


def middle_lines(image: Array) -> Array:
    """A few pixels of two lines on either side of the one that halves the short side."""
    wide = _wide(image)
    first = max(len(wide) // 2 - 5, 0)
    return wide[first : first + 10 : 3, :: wide.shape[1] // 48 + 1].copy()


def unstitched_kind(image: Array, corners: Pixels, middle: Pixels) -> str | None:
    """The warning's code, if any. The image's corners and `middle_lines` are on the host."""
    short, long = sorted(image.shape[:2])
    if short < _LEAST_SIDE:
        return None
    apart = distances(corners.reshape(4, 1, 3), corners.reshape(4, 3))
    fitting = (it for aspect, it in _LAYOUTS if math.isclose(long / short, aspect, rel_tol=0.01))
    grid = next(fitting, None)
    if grid == _CROSS:  # even as a T, it has two blank corners
        may_be_cube = bool(np.triu(apart <= _SAME, 1).any())
    else:
        may_be_cube = grid == _STRIP or (grid == _BLOCK and _is_broken(middle))
    if grid and may_be_cube and _is_cube(_wide(to_numpy(image)), grid):
        return CUBE_MAP
    may_be_round = corners.max() <= _DARK or apart.max() <= _SAME
    return FISHEYE if may_be_round and _is_round(_wide(to_numpy(image))) else None


def _wide(image: Array) -> Array:
    return image.swapaxes(0, 1) if len(image) > image.shape[1] else image


def _is_broken(lines: Pixels) -> bool:
    """Whether the picture changes far more between the middle two of four lines than beside."""
    before, across, after = distances(lines[1:], lines[:-1]).mean(axis=1)
    return bool(across > before + after + _SAME)


def _is_cube(image: Pixels, grid: tuple[int, int]) -> bool:
    """Whether six cells have edges that all join one another, though not all as they lie."""
    height, width = len(image) // grid[0], image.shape[1] // grid[1]
    origins = np.array(list(np.ndindex(grid))) * image.shape[:2] // grid
    cells = [image[y : y + height, x : x + width] for y, x in origins]
    faces = _not_blank(cells) if grid == _CROSS else list(range(6))
    borders = [image[y : y + height, x - 5 : x + 5 : 3].swapaxes(0, 1) for y, x in origins if x]
    borders += [image[y - 5 : y + 5 : 3, x : x + width] for y, x in origins if y]
    if not faces or sum(_is_broken(lines[:, :: height // 32]) for lines in borders) < 2:
        return False
    # Each goes clockwise round its face, so two that join run in opposite ways.
    turned = [np.rot90(cells[face], turn) for face in faces for turn in range(4)]
    # Compression may have spoilt the outermost line, and the next is further from the join.
    edges = np.array([[profile(face[line], _BLOCKS) for face in turned] for line in (0, 1)])
    gaps = distances(edges[:, :, None], edges[:, None, :, ::-1]).mean(axis=3).min(axis=0)
    gaps[np.kron(np.eye(6, dtype=bool), np.ones((4, 4), bool))] = np.inf  # within one face
    variety = deviations(edges[1]).mean(axis=1)
    misfits, partners = gaps.min(axis=1) / (_BLANK + variety), gaps.argmin(axis=1)
    # Edges of one colour, and those that lie side by side, would join in any picture.
    middles = (origins[faces, None] + _MIDDLES * (height, width)).reshape(-1, 2)
    lie_apart = distances(middles, middles[partners]) > height / 4
    proofs = lie_apart & (variety > _BLANK) & (misfits < _CLOSE_FIT)
    least = 3 if grid == _BLOCK else 1  # a block cannot have the four sides in one line
    return bool(misfits.max() <= _LOOSE_FIT and proofs.sum() >= least)


def _not_blank(cells: list[Pixels]) -> list[int]:
    """Six of a cross's cells; none unless the others all have the colour of a corner's."""
    step = len(cells[0]) // 8
    samples = np.array([cell[step // 2 :: step, step // 2 :: step] for cell in cells])
    for corner in 0, 3, 8:
        off = distances(samples, samples[corner, 0, 0]).mean(axis=(1, 2))
        if np.sort(off)[5] <= _SAME:
            return sorted(np.argsort(off)[6:].tolist())
    return []


def _is_round(image: Pixels) -> bool:
    """Whether all that is not blank fills two circles side by side, or one in the dark."""
    step = len(image) // _LEAST_SIDE
    small = image[::step, ::step]
    is_dark = bool(image[0, 0].max() <= _DARK)
    off = small.max(axis=2) if is_dark else distances(small, image[0, 0])
    filled = off > min(off[:4, :4].max(), _DARK) + _BLANK / 2  # above the noise in a corner
    rows, columns = (np.flatnonzero(filled.mean(axis=axis) > 0.08) for axis in (1, 0))
    if min(len(rows), len(columns)) < _LEAST_SIDE // 2:
        return False
    filled = filled[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    if filled.shape[1] > 1.6 * len(filled):
        return all(map(_is_disc, np.array_split(filled, 2, axis=1)))
    return is_dark and _is_disc(filled)


def _is_disc(filled: NDArray[np.bool_]) -> bool:
    """The frame may cut off its top and bottom, and some of the scene may look blank."""
    height, width = filled.shape
    down, across = np.ogrid[:height, :width]
    radii = np.hypot(down - (height - 1) / 2, across - (width - 1) / 2) / (max(height, width) / 2)
    for radius in _RADII:
        outside = filled[radii > radius + 0.03]
        if outside.size > 0.04 * filled.size and outside.mean() < 0.02:
            return bool(filled[(radii > radius - 0.1) & (radii < radius - 0.03)].mean() > 0.6)
    return False
