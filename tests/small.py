"""Tiny photos and models for the tests of whole runs."""

import tempfile
from functools import cache
from pathlib import Path

from PIL import Image

import gpufacade as gf
from gpufacade.datasets.synthetic import draw_facade, write_dataset

SHAPE = (48, 64)


@cache
def model(seed=0):
    with tempfile.TemporaryDirectory() as folder:
        write_dataset(folder, 4, 1, seed, SHAPE)
        return gf.train(gf.open_dataset(folder), "paper")


@cache
def _facade(seed):
    return Image.fromarray(draw_facade(seed, SHAPE)[0])


def photo(path, seed):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    _facade(seed % 8).rotate(0, translate=(seed // 8, 0)).save(path)
    return path


def photos(folder, count):
    return [photo(Path(folder, f"p{number:03}.jpg"), number) for number in range(count)]


def files(folder):
    """What a user sees in a folder: each file's bytes, without the folder of records."""
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in paths
        if path.parent.name != ".gpufacade"
    }


def interrupt_after(count):
    """A progress function that presses Ctrl-C."""

    def progress(title, done, _):
        if title != "Checking" and done == count:
            raise KeyboardInterrupt

    return progress
