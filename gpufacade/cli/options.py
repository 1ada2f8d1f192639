"""The arguments and options that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, TypeVar

import typer

Value = TypeVar("Value")

CLASSES_HELP = "What the masks' values mean: etrims, cmp, ecp, or a file of classes."
LIST_HELP = "Take only these photos: a path a line, relative to DATA."
MODEL_HELP = "A model's file, or street-dino, street or rectified."
MASKS_HELP = "The folder of masks, where the layout is not a usual one."

Data = Annotated[Path, typer.Argument(metavar="DATA", help="A folder or an annotation file.")]
Classes = Annotated[str | None, typer.Option(metavar="NAME|FILE", help=CLASSES_HELP)]
ListFile = Annotated[Path | None, typer.Option("--list", metavar="FILE", help=LIST_HELP)]
Masks = Annotated[Path | None, typer.Option(metavar="DIR", help=MASKS_HELP)]
Split = Annotated[
    str | None, typer.Option(metavar="train|val|test|all", help="Take this split of DATA.")
]
Map = Annotated[
    list[str] | None,
    typer.Option(
        "--map", metavar="OLD=NEW", help="Rename or merge a class; OLD=void drops it. Repeatable."
    ),
]
Model = Annotated[str, typer.Option("--model", metavar="MODEL", help=MODEL_HELP)]
OutFolder = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Discard the folder's earlier results and start afresh.")
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Work on the photos through this Dask scheduler."),
]


def pairs(given: Sequence[str] | None, option: str) -> list[tuple[str, str]]:
    found = []
    for text in given or ():
        left, _, right = (part.strip() for part in text.partition("="))
        if not left or not right or "=" in right:
            raise typer.BadParameter(
                f"give one NAME=NAME each time, not {text!r}", param_hint=option
            )
        found.append((left, right))
    return found


def mapping_of(given: Sequence[str] | None) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for old, new in pairs(given, "--map"):
        if mapping.setdefault(old, new) != new:
            raise typer.BadParameter(f"{old!r} is given two new names", param_hint="--map")
    return mapping


def for_each(given: Sequence[Value] | None, count: int, option: str) -> list[Value | None]:
    """An option's value for each of several data sets."""
    values: list[Value | None] = [*given] if given else [None]
    if len(values) not in (1, count):
        raise typer.BadParameter("give it once, or once for each DATA", param_hint=option)
    return values * (count // len(values))
