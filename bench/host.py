"""The host alone: folder runs in which recorded results stand in for a GPU that takes no time.

The photos are read, finished and written as they are beside a GPU, by the workers. A photo costs
one copy, as it does for its upload; downloads need none. Launching the kernels is left out.
"""

import os
import pickle
import resource
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import gpufacade as gf
from bench import inputs
from bench.harness import Result, check
from gpufacade import backend
from gpufacade.execution import runner


@contextmanager
def replaying() -> Iterator[None]:
    """Each different photo is computed once, on the CPU."""
    recorded: dict[bytes, tuple[bytes, list[pickle.PickleBuffer]]] = {}
    in_batches, staging = runner._in_batches, np.empty(1 << 27, np.uint8)

    def replay(job: runner.Job, loaded: Any) -> Any:
        key = loaded.image[::64, ::64].tobytes()
        if key not in recorded:
            arrays: list[pickle.PickleBuffer] = []
            [computed] = job.compute([loaded])
            recorded[key] = pickle.dumps(computed, 5, buffer_callback=arrays.append), arrays
        np.copyto(staging[: loaded.image.size], loaded.image.ravel())
        return pickle.loads(recorded[key][0], buffers=recorded[key][1])

    def in_replayed_batches(job: runner.Job, loaded: Any) -> Any:
        return in_batches(replace(job, compute=lambda batch: [replay(job, *batch)]), loaded)

    with (
        mock.patch.object(runner, "_in_batches", in_replayed_batches),
        mock.patch.object(backend.device, "IS_THE_CPU", False),
        mock.patch.object(backend.device, "map_batches", _one_by_one),
        mock.patch.dict(os.environ, GPUFACADE_THREADS="2", GPUFACADE_WORKERS="2"),
    ):
        yield


def _one_by_one(work: Callable[[list], list], items: Any, *_: Any) -> Iterator[Any]:
    return (work([item])[0] for item in items)


def _seconds(run: Callable[[Path, Path], Any], folder: Path, out: Path) -> np.ndarray:
    """The CPU time of this process, that of its workers, and the time that passes."""

    def now() -> np.ndarray:
        workers = resource.getrusage(resource.RUSAGE_CHILDREN)
        return np.array(
            [time.process_time(), workers.ru_utime + workers.ru_stime, time.perf_counter()]
        )

    shutil.rmtree(out, ignore_errors=True)
    start = now()
    tally = run(folder, out)
    check(tally.new == len(list(folder.iterdir())), "every photo is done")
    return now() - start


def _a_photo(
    work: str, run: Callable[[Path, Path], Any], photos: list[np.ndarray], count: int
) -> Iterator[Result]:
    """By the difference between a long run and a short one, which leaves out the start."""
    with tempfile.TemporaryDirectory() as scratch, replaying():
        few, out = 2 * len(photos), Path(scratch, "out")
        short = inputs.write_folder(Path(scratch, "short"), photos, few)
        long = inputs.write_folder(Path(scratch, "long"), photos, few + count)
        _seconds(run, short, out)  # records
        own, workers, passed = (_seconds(run, long, out) - _seconds(run, short, out)) / count * 1000
    yield Result(f"{work}: CPU time of the command's process", own)
    yield Result(f"{work}: CPU time of all processes", own + workers)
    yield Result(f"{work}: photos a second", 1000 / passed, unit="/s")


def host(photos: list[np.ndarray]) -> Iterator[Result]:
    from gpufacade.jobs.extract import extract_to_store
    from gpufacade.jobs.predict import predict_to_folder

    def extract(folder: Path, out: Path) -> Any:
        return extract_to_store(gf.open_dataset(folder, need_annotations=False), out)

    large = [inputs.as_from_a_camera(photo, (3000, 4000)) for photo in photos]
    yield from _a_photo("host alone, predict", predict_to_folder, photos, 400)
    yield from _a_photo("host alone, predict, 12 megapixels", predict_to_folder, large, 100)
    yield from _a_photo("host alone, extract", extract, photos, 400)
