"""The command line as whole processes, and the time that a first run spends compiling."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from bench import inputs
from bench.harness import Result, milliseconds, run_python

FOLDER_SIZE = 96
LARGE_FOLDER_SIZE = 48
_STREET = "predict --model street"


def _seconds(*arguments: Any, runs: bool = True, **environment: str) -> float:
    def run() -> None:
        if "--out" in arguments:  # or the command would resume
            shutil.rmtree(arguments[arguments.index("--out") + 1], ignore_errors=True)
        run_python("-m", "gpufacade", *arguments, **environment)

    return milliseconds(run, budget=8 if runs else 1e-9, warm_up=runs) / 1000


def _write_folder(folder: Path, photos: list[np.ndarray], count: int) -> Path:
    folder.mkdir()
    for at in range(count):
        Image.fromarray(photos[at % len(photos)]).save(folder / f"{at}.jpg", quality=95)
    return folder


def _on_folder(command: str, folder: Path, out: Path) -> Result:
    words, count = command.split(), len(list(folder.iterdir()))
    two, single = (
        _seconds(*words, folder, "--out", out, runs=False, GPUFACADE_THREADS=threads)
        * 1000 / count
        for threads in "21"
    )  # fmt: skip
    work = f"{command}, a photo in a folder of {count}, {folder.name}, two cores"
    return Result(work, two, {"one core": single})


def commands(photos: list[np.ndarray]) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, out = (
            _write_folder(Path(scratch, "one size"), photos, FOLDER_SIZE),
            Path(scratch, "out"),
        )
        yield Result("gpufacade --help", _seconds("--help"), unit="s")
        one = (*_STREET.split(), folder / "0.jpg", "--out", out)
        two, single = (
            _seconds(
                *one, runs=False, NUMBA_CACHE_DIR=f"{scratch}/{cores}", GPUFACADE_THREADS=cores
            )
            for cores in "21"
        )
        yield Result(f"{_STREET}, one photo, compiling, two cores", two, {"one core": single}, "s")
        yield Result(f"{_STREET}, one photo", _seconds(*one), unit="s")
        _seconds("extract", folder, "--out", out, runs=False)  # compiles
        yield _on_folder("extract", folder, out)
        yield _on_folder(_STREET, folder, out)
        yield _on_folder(f"{_STREET} --no-facades", folder, out)
        yield _on_folder(f"{_STREET} --export coco", folder, out)
        mixed = inputs.of_mixed_sizes([photos[at % len(photos)] for at in range(FOLDER_SIZE)])
        yield _on_folder(
            _STREET, _write_folder(Path(scratch, "mixed sizes"), mixed, FOLDER_SIZE), out
        )
        large = [inputs.as_from_a_camera(photo, (3000, 4000)) for photo in photos]
        folder = _write_folder(Path(scratch, "12 megapixels"), large, LARGE_FOLDER_SIZE)
        yield _on_folder(_STREET, folder, out)


def default_model(photos: list[np.ndarray]) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, out = (
            _write_folder(Path(scratch, "one size"), photos, FOLDER_SIZE),
            Path(scratch, "out"),
        )
        one = _seconds("predict", folder / "0.jpg", "--out", out)
        yield Result("predict, one photo", one, unit="s")
        yield _on_folder("predict", folder, out)
        large = [inputs.as_from_a_camera(photo, (3000, 4000)) for photo in photos]
        folder = _write_folder(Path(scratch, "12 megapixels"), large, LARGE_FOLDER_SIZE)
        yield _on_folder("predict", folder, out)
