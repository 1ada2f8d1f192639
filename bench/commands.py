"""The command line as whole processes, and the time that a first run spends compiling."""

import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench import inputs
from bench.harness import Result, milliseconds, run_python

FOLDER_SIZE = 96
LARGE_FOLDER_SIZE = 48
LONG_FOLDER_SIZE = 400
_STREET = "predict --model street"


def _seconds(*arguments: Any, runs: bool = True, **environment: str) -> float:
    def run() -> None:
        if "--out" in arguments:  # or the command would resume
            shutil.rmtree(arguments[arguments.index("--out") + 1], ignore_errors=True)
        run_python("-m", "gpufacade", *arguments, **environment)

    return milliseconds(run, budget=8 if runs else 1e-9, warm_up=runs) / 1000


def _large_folder(scratch: str, photos: list[np.ndarray]) -> Path:
    large = [inputs.as_from_a_camera(photo, (3000, 4000)) for photo in photos]
    return inputs.write_folder(Path(scratch, "12 megapixels"), large, LARGE_FOLDER_SIZE)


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
            inputs.write_folder(Path(scratch, "one size"), photos, FOLDER_SIZE),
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
            _STREET, inputs.write_folder(Path(scratch, "mixed sizes"), mixed, FOLDER_SIZE), out
        )
        yield _on_folder(_STREET, _large_folder(scratch, photos), out)


def default_model(photos: list[np.ndarray]) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, out = (
            inputs.write_folder(Path(scratch, "one size"), photos, FOLDER_SIZE),
            Path(scratch, "out"),
        )
        one = _seconds("predict", folder / "0.jpg", "--out", out)
        yield Result("predict, one photo", one, unit="s")
        yield _on_folder("predict", folder, out)
        yield _on_folder("predict", _large_folder(scratch, photos), out)


def beside_separate_runs(photos: list[np.ndarray]) -> Iterator[Result]:
    """Two one-core runs on half the photos each share nothing, so two cores can do no better."""
    with tempfile.TemporaryDirectory() as scratch:
        whole = inputs.write_folder(Path(scratch, "whole"), photos, LONG_FOLDER_SIZE)
        half = inputs.write_folder(Path(scratch, "half"), photos, LONG_FOLDER_SIZE // 2)

        def seconds(command: str, folder: Path, threads: str, out: str) -> float:
            arguments = *command.split(), folder, "--out", Path(scratch, out)
            return _seconds(*arguments, runs=False, GPUFACADE_THREADS=threads)

        for command in ("predict", _STREET, "extract"):
            together = seconds(command, whole, "2", "out")
            with ThreadPoolExecutor(2) as both:
                apart = max(both.map(partial(seconds, command, half, "1"), ["left", "right"]))
            work = f"{command}, a folder of {LONG_FOLDER_SIZE}, two cores"
            yield Result(work, together, {"two separate runs on its halves": apart}, "s")
