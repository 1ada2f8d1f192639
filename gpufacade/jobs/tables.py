"""Write summary.csv and the COCO file from the ledger, a photo at a time."""

import os
from collections import Counter
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from gpufacade.datasets.formats import coco
from gpufacade.facades.objects import DOOR, WINDOW
from gpufacade.facades.result import COCO_CATEGORIES, COCO_INFO
from gpufacade.io.files import write_atomically, write_csv
from gpufacade.jobs.ledger import Ledger, Record
from gpufacade.models.model import FacadeModel

_DECIMALS = 6


def write_summary(path: Path, ledger: Ledger, model: FacadeModel) -> Counter[str]:
    """Gives the number of photos that have each warning, and with "" of those that have none."""
    warned = Counter[str]()

    def row(name: str, record: Record) -> list[object]:
        kinds = [annotation["category_id"] for annotation in record.objects]
        shown, ratio = max(sum(record.pixels), 1), record.ratio
        warning = " ".join(record.warnings)
        warned[warning] += 1
        return [
            name,
            record.width,
            record.height,
            int(record.rectified),
            kinds.count(WINDOW) if model.roles.window and not warning else None,
            kinds.count(DOOR) if model.roles.door and not warning else None,
            None if ratio is None else round(ratio, _DECIMALS),
            *(round(pixels / shown, _DECIMALS) for pixels in record.pixels),
            warning or None,
        ]

    header = ["photo", "width", "height", "rectified", "windows", "doors", "window_to_wall_ratio"]
    header += [f"share_{name}" for name in model.class_names]
    header += ["warning"]
    write_csv(path, header, (row(*entry) for entry in ledger.records()))
    return warned


def write_objects(path: Path, ledger: Ledger) -> None:
    def images() -> Iterator[dict[str, Any]]:
        files = zip(ledger.records(), _image_files(ledger), strict=True)
        for number, ((name, record), file) in enumerate(files, 1):
            size = {"width": record.width, "height": record.height}
            yield {"id": number, "file_name": file, "name": name, **size}

    def annotations() -> Iterator[dict[str, Any]]:
        numbers = count(1)
        for image, (_, record) in enumerate(ledger.records(), 1):
            for annotation in record.objects:
                yield {"id": next(numbers), "image_id": image, **annotation}

    with write_atomically(path) as file:
        file.writelines(coco.document(COCO_INFO, COCO_CATEGORIES, images(), annotations()))


def _image_files(ledger: Ledger) -> list[str]:
    """For each record, the picture that its positions refer to, below one folder for them all.

    That is the deepest folder from which every photo's path is at least as long as its name.
    """
    files, roots = [], set()
    for source in ledger.sources():
        file, depth = source.path, source.name.count("/") + 1
        if source.recipe:  # it has corners
            file, depth = str(ledger.picture("rectified", source.name)), depth + 1
        files.append(file)
        roots.add(file.rsplit(os.sep, depth)[0] + os.sep)
    drives = {os.path.splitdrive(root)[0] for root in roots}
    # Windows's drives have no folder in common, which leaves the paths absolute.
    start = len(os.path.commonpath(list(roots)).rstrip(os.sep)) + 1 if len(drives) == 1 else 0
    return [file[start:].replace(os.sep, "/") for file in files]
