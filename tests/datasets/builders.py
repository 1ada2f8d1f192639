"""Small files for the tests of reading to write."""

import json
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

SHARED = Path(__file__).resolve().parents[3] / "shared" / "data"

SHAPE = (8, 12)
CLASSES = "name,index,r,g,b\nvoid,0,0,0,0\nwall,1,200,0,0\nwindow,2,0,0,200\n"
PALETTE = np.array([(0, 0, 0), (200, 0, 0), (0, 0, 200)], np.uint8)


def place(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def photo(path, shape=SHAPE, **options):
    """Noise that differs from path to path."""
    random = np.random.default_rng(zlib.crc32(ascii(path.parts[-3:]).encode()))
    Image.fromarray(random.integers(0, 256, (*shape, 3), np.uint8)).save(place(path), **options)
    return path


def indices(shape=SHAPE):
    """A window in a wall, below a row of void."""
    values = np.ones(shape, np.uint8)
    values[0], values[2:5, 3:7] = 0, 2
    return values


def mask(path, values=None, palette=None):
    image = Image.fromarray(indices() if values is None else values)
    if palette is not None:
        image.putpalette(np.ravel(palette).tolist())
    image.save(place(path))
    return path


def write(path, content):
    place(path).write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return path


def masked(root, *names):
    for name in names:
        photo(root / f"images/{name}.jpg")
        mask(root / f"masks/{name}.png")
    write(root / "classes.csv", CLASSES)
    return root


def names(data):
    return [sample.name for sample in data.samples]


def letters(data, position=0):
    """A sample's class map as rows of its classes' initials; `.` is background, `?` void."""
    initials = ["." if name == "background" else name[0] for name in data.class_names] + ["?"]
    class_map = data.samples[position].read_annotation().class_map
    return ["".join(initials[index] for index in row) for row in class_map]
