"""The command line as whole processes, and the time that a first run spends compiling."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from bench.harness import Result, milliseconds, run_python

FOLDER_SIZE = 96


def _seconds(*arguments: Any, runs: bool = True, **environment: str) -> float:
    def run() -> None:
        if "--out" in arguments:  # or the command would resume
            shutil.rmtree(arguments[arguments.index("--out") + 1], ignore_errors=True)
        run_python("-m", "gpufacade", *arguments, **environment)

    return milliseconds(run, budget=8 if runs else 1e-9, warm_up=runs) / 1000


def commands(photos: list[np.ndarray]) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, out = Path(scratch, "photos"), Path(scratch, "out")
        folder.mkdir()
        for at in range(FOLDER_SIZE):
            Image.fromarray(photos[at % len(photos)]).save(folder / f"{at}.jpg", quality=95)
        yield Result("gpufacade --help", _seconds("--help"), unit="s")
        one = ("predict", folder / "0.jpg", "--out", out)
        cold = _seconds(*one, runs=False, NUMBA_CACHE_DIR=str(Path(scratch, "empty-cache")))
        yield Result("predict, one photo", _seconds(*one), {"first run, compiling": cold}, "s")
        _seconds("extract", folder, "--out", out, runs=False)  # compiles
        for command in ("predict", "extract"):
            two, single = (
                _seconds(command, folder, "--out", out, runs=False, GPUFACADE_THREADS=threads)
                * 1000 / FOLDER_SIZE
                for threads in "21"
            )  # fmt: skip
            work = f"{command}, a photo of {FOLDER_SIZE} in a folder, two cores"
            yield Result(work, two, {"one core": single})
