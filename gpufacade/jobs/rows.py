"""Each photo's figures, as every table and the page show them."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpufacade.facades.objects import DOOR, WINDOW
from gpufacade.facades.roles import Roles
from gpufacade.io.exif import Shot
from gpufacade.jobs.layout import RECTIFIED, facade_kind, picture_path
from gpufacade.jobs.ledger import FacadeRecord, Ledger

_DECIMALS = 6


class FacadeRow(NamedTuple):
    number: int
    main: bool
    windows: int | None
    doors: int | None
    storeys: int | None
    ratio: float | None
    warning: str
    corners: list[float]
    picture: str | None


class Row(NamedTuple):
    name: str
    width: int
    height: int
    rectified: bool
    windows: int | None
    doors: int | None
    ratio: float | None
    shares: list[float]
    warning: str
    path: str  # the photo, below one folder for them all
    image: str  # likewise, the picture that its positions refer to
    shot: Shot
    facades: list[FacadeRow] | None  # None if they were not searched for
    pictures: list[str]  # the kinds that the folder holds

    @property
    def storeys(self) -> int | None:
        return next((facade.storeys for facade in self.facades or () if facade.main), None)


def rows_of(ledger: Ledger, roles: Roles) -> list[Row]:
    """In the order of the photos' names."""
    rows = list(_rows(ledger, roles))
    photos = [(row.path, row.name) for row in rows]
    images = [
        (str(ledger.picture(RECTIFIED, name)), f"{RECTIFIED}/{name}")
        if row.rectified
        else (path, name)
        for row, (path, name) in zip(rows, photos, strict=True)
    ]
    return [
        # A file's name need not be valid Unicode, which a table's text must be.
        row._replace(path=path.encode(errors="backslashreplace").decode(), image=image)
        for row, path, image in zip(rows, _below_root(photos), _below_root(images), strict=True)
    ]


def _rows(ledger: Ledger, roles: Roles) -> Iterator[Row]:
    """With absolute paths, and without their images."""
    for source, sizes, record in ledger.entries():
        name, kinds = source.name, [annotation["category_id"] for annotation in record.objects]
        shown, warning = max(sum(record.pixels), 1), " ".join(record.warnings)
        pictures = [
            kind
            for kind in sizes
            if os.path.exists(f"{ledger.out}/{picture_path(kind, name)}")  # noqa: PTH110
        ]
        facades = []
        for number, facade in enumerate(record.facades or (), 1):
            kind = RECTIFIED if record.rectified else facade_kind(number)
            picture = picture_path(kind, name) if kind in pictures else None
            facades.append(_facade_row(number, facade, picture, roles))
        yield Row(
            name,
            record.width,
            record.height,
            record.rectified,
            kinds.count(WINDOW) if roles.window and not warning else None,
            kinds.count(DOOR) if roles.door and not warning else None,
            _rounded(record.ratio),
            [round(pixels / shown, _DECIMALS) for pixels in record.pixels],
            warning,
            source.path,
            "",
            Shot(**record.shot or {}),
            None if record.facades is None else facades,
            pictures,
        )


def _facade_row(number: int, facade: FacadeRecord, picture: str | None, roles: Roles) -> FacadeRow:
    return FacadeRow(
        number,
        facade["main"],
        facade["windows"] if roles.window else None,
        facade["doors"] if roles.door else None,
        facade["storeys"],
        _rounded(facade["ratio"]),
        " ".join(facade["warnings"]),
        facade["corners"],
        picture,
    )


def _rounded(ratio: float | None) -> float | None:
    return None if ratio is None else round(ratio, _DECIMALS)


def _below_root(files: Sequence[tuple[str, str]]) -> list[str]:
    """Paths, each given with a name, from the deepest folder that leaves all as long as those."""
    roots = {file.rsplit(os.sep, name.count("/") + 1)[0] + os.sep for file, name in files}
    drives = {os.path.splitdrive(root)[0] for root in roots}
    # Windows's drives have no folder in common, which leaves the paths absolute.
    start = len(os.path.commonpath(list(roots)).rstrip(os.sep)) + 1 if len(drives) == 1 else 0
    return [file[start:].replace(os.sep, "/") for file, _ in files]
