"""The types that the panorama primitives of both back ends share. All are host float32 tables.

A ray is (down, right, ahead), of any length.
"""

from typing import NamedTuple

from gpufacade.backend.contract import Array


class Rays(NamedTuple):
    """Those of the pixels of a picture, flat or equirectangular, without a table for each pixel.

    A pixel whose row has (a, b) and whose column has (c, d) looks along (a, b c, b d).
    """

    rows: Array  # (h, 2)
    columns: Array  # (w, 2)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)


class Panorama(NamedTuple):
    """An equirectangular picture on the back end. Ahead is its middle column."""

    picture: Array  # (h, w, depth) uint8
    # The row of the equator, the rows in a radian, and the same for the middle and the columns.
    # Rows and columns count from the first pixel's centre.
    scales: Array  # (4,)
    wraps: bool  # whether its left and right edges join
