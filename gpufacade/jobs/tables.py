"""Write summary.csv and the COCO file from the ledger, a photo at a time."""

import json
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

from gpufacade.facades.objects import DOOR, KINDS, WINDOW
from gpufacade.io.files import write_atomically, write_csv
from gpufacade.jobs.ledger import Ledger
from gpufacade.models.model import FacadeModel

_DECIMALS = 6


def write_summary(path: Path, ledger: Ledger, model: FacadeModel) -> None:
    def row(name: str, result: dict[str, Any]) -> list[object]:
        kinds = [annotation["category_id"] for annotation in result["objects"]]
        area, ratio = result["height"] * result["width"], result["ratio"]
        return [
            name,
            result["width"],
            result["height"],
            int(result["rectified"]),
            kinds.count(WINDOW) if model.roles.window else None,
            kinds.count(DOOR) if model.roles.door else None,
            None if ratio is None else round(ratio, _DECIMALS),
            *(round(pixels / area, _DECIMALS) for pixels in result["pixels"]),
        ]

    header = ["photo", "width", "height", "rectified", "windows", "doors", "window_to_wall_ratio"]
    header += [f"share_{name}" for name in model.class_names]
    write_csv(path, header, (row(*entry) for entry in ledger.results()))


def write_objects(path: Path, ledger: Ledger) -> None:
    def images() -> Iterator[dict[str, Any]]:
        for number, (name, result) in enumerate(ledger.results(), 1):
            folder, slash, _ = name.rpartition("/")
            file = (
                f"rectified/{name}.jpg" if result["rectified"] else folder + slash + result["file"]
            )
            size = {"width": result["width"], "height": result["height"]}
            yield {"id": number, "file_name": file, "name": name, **size}

    def annotations() -> Iterator[dict[str, Any]]:
        numbers = count(1)
        for image, (_, result) in enumerate(ledger.results(), 1):
            for annotation in result["objects"]:
                yield {"id": next(numbers), "image_id": image, **annotation}

    with write_atomically(path) as file:
        file.write(b'{"info": {"description": "Model-labelled by gpufacade"}')
        _write_list(file, "categories", ({"id": k, "name": n} for k, n in enumerate(KINDS, 1)))
        _write_list(file, "images", images())
        _write_list(file, "annotations", annotations())
        file.write(b"}\n")


def _write_list(file: BinaryIO, key: str, entries: Iterable[dict[str, Any]]) -> None:
    file.write(f',\n"{key}": ['.encode())
    for index, entry in enumerate(entries):
        file.write(f"{',' if index else ''}\n{json.dumps(entry)}".encode())
    file.write(b"\n]")
