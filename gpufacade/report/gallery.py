"""The page for checking a run of `predict` by eye."""

from collections.abc import Sequence
from typing import NamedTuple

from gpufacade.execution.runner import Failure
from gpufacade.io.files import PathLike
from gpufacade.report.page import write_page
from gpufacade.report.thumbnails import DOOR_COLOUR, WINDOW_COLOUR


class Wall(NamedTuple):
    """A facade. `gallery.js` reads these fields, and those of `Card`, by their order."""

    main: bool
    windows: int | None
    doors: int | None
    storeys: int | None
    ratio: float | None
    warning: str  # codes, with spaces between them
    picture: str | None  # a path from the page's folder


class Card(NamedTuple):
    """A photo."""

    name: str
    windows: int | None
    doors: int | None
    storeys: int | None
    ratio: float | None
    warning: str
    pictures: Sequence[int]  # the kinds that it has, as places in the page's `pictures`
    walls: Sequence[Wall] | None  # None if they were not searched for


def write_gallery(
    out: PathLike,
    cards: Sequence[Card],
    pictures: Sequence[tuple[str, str]],
    skipped: Sequence[Failure] = (),
) -> None:
    """`pictures` has the folder and the extension of thumbnails, overlays and labels.

    The page holds only the figures, and loads the pictures that are in sight from those folders.
    """
    write_page(
        "gallery.html",
        out,
        cards=cards,
        pictures=pictures,
        skipped=skipped,
        window_colour=WINDOW_COLOUR,
        door_colour=DOOR_COLOUR,
    )
