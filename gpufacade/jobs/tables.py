"""Write summary.csv and the COCO file from the ledger, a photo at a time."""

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


def write_summary(path: Path, ledger: Ledger, model: FacadeModel) -> None:
    def row(name: str, record: Record) -> list[object]:
        kinds = [annotation["category_id"] for annotation in record.objects]
        area, ratio = record.height * record.width, record.ratio
        return [
            name,
            record.width,
            record.height,
            int(record.rectified),
            kinds.count(WINDOW) if model.roles.window else None,
            kinds.count(DOOR) if model.roles.door else None,
            None if ratio is None else round(ratio, _DECIMALS),
            *(round(pixels / area, _DECIMALS) for pixels in record.pixels),
        ]

    header = ["photo", "width", "height", "rectified", "windows", "doors", "window_to_wall_ratio"]
    header += [f"share_{name}" for name in model.class_names]
    write_csv(path, header, (row(*entry) for entry in ledger.records()))


def write_objects(path: Path, ledger: Ledger) -> None:
    def images() -> Iterator[dict[str, Any]]:
        for number, (name, record) in enumerate(ledger.records(), 1):
            folder, slash, _ = name.rpartition("/")
            file = f"rectified/{name}.jpg" if record.rectified else folder + slash + record.file
            size = {"width": record.width, "height": record.height}
            yield {"id": number, "file_name": file, "name": name, **size}

    def annotations() -> Iterator[dict[str, Any]]:
        numbers = count(1)
        for image, (_, record) in enumerate(ledger.records(), 1):
            for annotation in record.objects:
                yield {"id": next(numbers), "image_id": image, **annotation}

    with write_atomically(path) as file:
        file.writelines(coco.document(COCO_INFO, COCO_CATEGORIES, images(), annotations()))
