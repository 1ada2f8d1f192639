"""The page on which a run of `predict` is reviewed."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from itertools import islice
from typing import Any, NamedTuple

from gpufacade.execution.runner import Failure
from gpufacade.facades.explanations import EXPLANATIONS
from gpufacade.facades.objects import DOOR, WINDOW
from gpufacade.io.files import PathLike
from gpufacade.report.page import deflated, write_page
from gpufacade.report.thumbnails import DOOR_COLOUR, WINDOW_COLOUR

_PHOTOS_IN_A_PACK = 200
_FIGURES = ("windows", "doors", "storeys", "window_to_wall_ratio")

_compact = json.JSONEncoder(separators=(",", ":")).encode

Record = Mapping[str, Any]


class Run(NamedTuple):
    """What the page says of the run as a whole."""

    model: str  # a name, never a path; it and the fingerprint are empty if unknown
    fingerprint: str
    labelled: date  # the day of the newest result
    tables: Sequence[str]  # the names of those that lie beside the page
    skipped: Sequence[Failure] = ()


def write_gallery(out: PathLike, run: Run, photos: Iterable[Record]) -> None:
    """`photos` come in the order of their names; docs/internals/pages.md lists their keys.

    What the cards show is stored column by column. The rest is far larger, and is stored in
    compressed packs, of which the page unpacks one when a photo is opened.
    """
    cards: dict[str, list[Any]] = defaultdict(list, photo=[])
    # As text at once: a pack of photos' objects would keep the garbage collector busy.
    packs, parts = [], ((_card(photo), _compact(_details(photo))) for photo in photos)
    while pack := list(islice(parts, _PHOTOS_IN_A_PACK)):
        for card, _ in pack:
            for column, value in card.items():
                cards[column].append(value)
        packs.append(deflated(f"[{','.join(details for _, details in pack)}]".encode()))
    write_page(
        "gallery.html",
        out,
        run=run,
        data={
            "fingerprint": run.fingerprint,
            "cards": cards,
            "pack_size": _PHOTOS_IN_A_PACK,
            "explanations": [{"code": code, **it._asdict()} for code, it in EXPLANATIONS.items()],
        },
        packs=packs,
        window_colour=WINDOW_COLOUR,
        door_colour=DOOR_COLOUR,
    )


def _card(photo: Record) -> dict[str, Any]:
    pictures = photo["pictures"]
    main: Record = next((facade for facade in photo["facades"] or () if facade["main"]), {})
    return {
        **{key: photo[key] for key in ("photo", *_FIGURES, "facade_ratio", "facade_ratio_margin")},
        "warning": photo["warning"] or "",
        "facade_warning": photo["facade_warning"] or "",
        "storeys_at_least": main.get("storeys_at_least"),
        "picture": pictures.get("thumbnail") or pictures.get("overlay") or pictures.get("labels"),
    }


def _details(photo: Record) -> dict[str, Any]:
    def boxes(kind: int) -> list[list[int]]:
        return [it["bbox"] for it in photo["objects"] if it["category_id"] == kind]

    return {
        **{key: photo[key] for key in ("width", "height", "pictures")},
        "boxes": {"window": boxes(WINDOW), "door": boxes(DOOR)},
        "facades": list(map(_facade, photo["facades"] or ())),
    }


def _facade(facade: Record) -> dict[str, Any]:
    outline = facade.get("outline") or [facade[axis + corner] for corner in "1234" for axis in "xy"]
    return {
        **{key: facade[key] for key in ("facade", "main", "windows", "doors", "picture")},
        **{key: facade[key] for key in ("storeys", "storeys_at_least")},
        "facade_ratio": facade["window_to_wall_ratio"],
        "facade_ratio_margin": facade["ratio_margin"],
        "warning": facade["warning"] or "",
        "outline": [(round(x), round(y)) for x, y in zip(outline[::2], outline[1::2], strict=True)],
    }
