"""One wall of a building, with what was measured in its plane."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from gpufacade.facades.explanations import NOT_FOUND
from gpufacade.facades.objects import Objects
from gpufacade.geometry.framing import Framing
from gpufacade.geometry.rectangles import Rectangle

CORNER_COLUMNS = tuple(f"{axis}{corner}" for corner in "1234" for axis in "xy")
# In facades.csv, after the photo's own. Each is the attribute of that name.
LAST_COLUMNS = ("ratio_margin", "storeys_at_least", "bearing", "facing")


@dataclass(frozen=True, eq=False, repr=False)
class Facade:
    """One wall of a building, from the ground to the eaves. `FacadeResult.facades` lists them.

    Attributes
    ----------
    windows, doors : Objects
        Those of the photo that are seen on this wall, in the photo's pixels.
    storeys : int or None
        Below the eaves, with the ground floor and without cellars.
    window_to_wall_ratio : float or None
        Window area over that of the gross wall, in the wall's plane and without what is hidden.
    main : bool
        True for one facade of a photo: the largest near its middle.
    warnings : tuple of str
        Short codes that say why a figure is None, or covers only a part of the wall.
    ratio_margin : float or None
        The error that the ratio stays within nine times in ten. Only `street-dino` and models that
        go on from it have one.
    storeys_at_least : int or None
        The storeys that show, where the frame cuts off the top or the foot.
    bearing, facing : float or None
        From the camera to the wall's middle, and out of the wall: in degrees clockwise from the
        north of the photo's heading, which may be magnetic.

    Examples
    --------
    >>> import gpufacade as gf
    >>> from gpufacade.datasets.synthetic import draw_facade
    >>> result = gf.FacadeModel.load("street").measure(draw_facade(0)[0])
    >>> [facade] = [facade for facade in result.facades if facade.main]
    >>> facade.corners.shape, facade.homography.shape
    ((4, 2), (3, 3))
    """

    windows: Objects
    doors: Objects
    storeys: int | None
    storeys_at_least: int | None
    window_to_wall_ratio: float | None
    ratio_margin: float | None
    bearing: float | None
    facing: float | None
    main: bool
    warnings: tuple[str, ...]
    _rectangle: Rectangle
    _reduction: int  # of the image that its upright picture is taken from

    def __repr__(self) -> str:
        ratio = self.window_to_wall_ratio
        return (
            f"<Facade{' (main)' * self.main}: {self.storeys} storeys, {len(self.windows)} windows, "
            f"{len(self.doors)} doors, ratio {ratio if ratio is None else round(ratio, 3)}"
            f"{'' if self.ratio_margin is None else f' ± {self.ratio_margin}'}"
            f"{''.join(f', {code}' for code in self.warnings)}>"
        )

    @property
    def has_whole_counts(self) -> bool:
        """False if the frame cuts it off, or its windows have merged: it then has more than
        `windows` and `doors` show, and `facades.csv` leaves those numbers blank."""
        return not any(code.startswith(("cut_", "merged_")) for code in self.warnings)

    @cached_property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of its upright picture, which `FacadeResult.rectified` gives."""
        return self._rectangle.shape(self._reduction)

    @property
    def corners(self) -> NDArray[np.float64]:
        """(4, 2): the (row, column) of the top-left, top-right, bottom-right and bottom-left ones.

        They may lie outside the photo. Across a panorama's join, columns run past the right edge.
        """
        return self._rectangle.corners

    @property
    def outline(self) -> NDArray[np.float64]:
        """(n, 2) points to draw: the corners, and more between them where a panorama bends."""
        return self._rectangle.outline

    @property
    def homography(self) -> NDArray[np.float64]:
        """(3, 3): from (row, column, 1) in the photo to the same in the upright picture.

        For a panorama it starts from a point's direction, as (down, right, ahead), where ahead is
        the middle column on the horizon.
        """
        return self._rectangle.homography(self.shape)

    def has_corners(self, points: NDArray[np.float64]) -> bool:
        """Whether four points are its `corners`, in any order, as precisely as a table has them."""
        distances = abs(self.corners[:, None] - points).max(axis=2)
        return bool(distances.min(axis=1).max() < 0.051)


def main_columns(photo: Mapping[str, Any]) -> dict[str, Any]:
    """What a photo's row says of its main facade, from its `warning` and its `facades`' rows."""
    rows = photo["facades"]
    main: Mapping[str, Any] = next((row for row in rows or () if row["main"]), {})
    is_unfound = rows == [] and not photo["warning"]
    return {
        "storeys": main.get("storeys"),
        "facade_ratio": main.get("window_to_wall_ratio"),
        "facade_ratio_margin": main.get("ratio_margin"),
        "facade_warning": NOT_FOUND if is_unfound else main.get("warning"),
    }


def table_places(points: NDArray[np.float64]) -> list[float]:
    """(row, column) points as a table has them: x, y, x, y and so on, to a tenth of a pixel."""
    return list((points[:, ::-1].round(1) + 0.0).ravel().tolist())  # never -0.0


def table_share(share: float | None) -> float | None:
    return None if share is None else round(share, 6)


def draw_outlines(
    picture: NDArray[np.uint8], facades: Sequence[Facade], framing: Framing
) -> NDArray[np.uint8]:
    """A copy of a picture of the whole photo, at any size. The main facade's line is thicker."""
    canvas = Image.fromarray(picture)
    draw, scale = ImageDraw.Draw(canvas), np.divide(picture.shape[:2], framing.shape)
    thin = max(round(math.sqrt(math.prod(picture.shape[:2])) / 500), 1)
    for facade in sorted(facades, key=lambda facade: facade.main):
        closed = np.concatenate([facade.outline, facade.outline[:2]])
        width = thin * (1 + facade.main)
        for shift in (0, framing.box.shape[1])[: 1 + framing.wraps]:
            points = ((closed - (0, shift)) * scale)[:, ::-1].ravel().tolist()
            draw.line(points, "black", width + 2 * thin, joint="curve")
            draw.line(points, "white", width, joint="curve")
    return np.array(canvas)
