"""Synthetic street scenes with exact classes, for the demo and for tests."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gpufacade.backend import threads
from gpufacade.backend.arrays import check_size
from gpufacade.datasets.classes import BUILT_IN
from gpufacade.datasets.synthetic.palette import LIGHTS
from gpufacade.datasets.synthetic.sketch import Sketch
from gpufacade.datasets.synthetic.street import draw_street
from gpufacade.io.files import PathLike, write_atomically, write_csv

_CLASSES = BUILT_IN["etrims"]
CLASS_NAMES = _CLASSES.names[1:]  # without void


def draw_facade(
    seed: int, shape: tuple[int, int] = (384, 512)
) -> tuple[NDArray[np.uint8], NDArray[np.int16]]:
    """A street of houses as (H, W, 3) uint8, and its (H, W) indices into `CLASS_NAMES`.

    >>> from gpufacade.datasets.synthetic import draw_facade
    >>> image, class_map = draw_facade(7, (96, 128))
    >>> image.shape, class_map.shape
    ((96, 128, 3), (96, 128))
    """
    check_size(shape, "shape")
    sketch = Sketch(int(seed), (int(shape[0]), int(shape[1])))
    draw_street(sketch)
    return sketch.photograph(sketch.tint(LIGHTS, 4) / np.float32(256))


def write_dataset(
    folder: PathLike, n_train: int, n_test: int, seed: int = 0, shape: tuple[int, int] = (384, 512)
) -> None:
    """Write images/, masks/, classes.csv, train.txt and test.txt. No two seeds share a scene."""
    folder = Path(folder)

    def write(number: int) -> str:
        image, class_map = draw_facade((seed << 32) + number, shape)
        mask = Image.fromarray((class_map + 1).astype(np.uint8))
        mask.putpalette([value for colour in _CLASSES.by_colour for value in colour])
        with write_atomically(folder / f"masks/facade_{number:04}.png") as file:
            mask.save(file, "PNG")
        with write_atomically(folder / (photo := f"images/facade_{number:04}.jpg")) as file:
            Image.fromarray(image).save(file, "JPEG", quality=92, subsampling=0)
        return f"{photo}\n"

    lines = threads.each(write, range(n_train + n_test))
    rows = [(name, index, *_CLASSES.colours()[name]) for index, name in _CLASSES.by_index.items()]
    write_csv(folder / "classes.csv", ("name", "index", "r", "g", "b"), rows)
    for name, part in (("train.txt", lines[:n_train]), ("test.txt", lines[n_train:])):
        with write_atomically(folder / name) as file:
            file.write("".join(part).encode())
