"""Whole jobs on photos: batches from Python, and folders through the command line."""

import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import pynvml
from PIL import Image

import gpufacade as gf
from bench import harness, inputs
from bench.gpu_kernels import kernel_times
from bench.gpu_peers import beside_peers
from bench.harness import Result, check
from gpufacade import backend, cli

Photos = list[np.ndarray]

_MIXED_TARGET = "at most 1.3×"
_STREET = "predict with street", ["predict", "--model", "street"]


def for_each_pixel(work: str, times: list[float], one_size: Photos, mixed: Photos) -> Result:
    """The ratio of two times, for as many photos of one size and of mixed sizes."""
    pixels = [sum(photo.size for photo in photos) for photos in (one_size, mixed)]
    ratio = (times[1] / pixels[1]) / (times[0] / pixels[0])
    work = f"{work}, mixed sizes against one size, for each pixel"
    return Result(work, ratio, unit="×", target=_MIXED_TARGET)


def first_call(photo: np.ndarray) -> Iterator[Result]:
    took = harness.milliseconds(partial(gf.extract, photo), budget=1e-9, warm_up=False)
    yield Result("the first extract, with start-up and any compiling", took)


def prediction(photos: Photos) -> Iterator[Result]:
    model = gf.FacadeModel.load("street")

    def predict_all() -> Photos:
        return list(model.predict_many(photos))

    alone = partial(model.predict, photos[-1])
    check(np.array_equal(predict_all()[-1], alone()), "a batch gives what a lone photo does")
    yield beside_peers("predict_many with street, a photo", predict_all, {}, len(photos), "2 ms")
    yield beside_peers("predict with street, a lone photo", alone, {})


def _batched_jobs() -> dict[str, Callable[[Photos], Any]]:
    model = gf.FacadeModel.load("street")
    return {
        "extract_many": lambda photos: list(gf.extract_many(photos)),
        "predict_many with street": lambda photos: list(model.predict_many(photos)),
    }


def kernels(photos: Photos) -> Iterator[Result]:
    """Run it after the same jobs, which warm it up."""
    for name, job in _batched_jobs().items():
        yield from kernel_times(f"{name}, a photo", partial(job, photos), len(photos))


def mixed_sizes(photos: Photos) -> Iterator[Result]:
    mixed = inputs.of_mixed_sizes(photos)
    for name, job in _batched_jobs().items():
        times = [harness.milliseconds(partial(job, these)) for these in (photos, mixed)]
        yield for_each_pixel(name, times, photos, mixed)


def large_and_awkward(photos: Photos, large: tuple[int, int]) -> Iterator[Result]:
    awkward = inputs.awkward_images(*photos[0].shape[:2])
    others = {name: partial(gf.extract, image) for name, image in awkward.items()}
    yield beside_peers(
        "extract, a lone photo", partial(gf.extract, photos[0]), others, target="at most 3×"
    )
    pool, image = backend.xp.get_default_memory_pool(), inputs.mosaic(photos, *large)
    pool.free_all_blocks()
    yield harness.compare(f"extract, {large[1]}×{large[0]}", partial(gf.extract, image), {})
    yield Result("the memory pool after that", pool.total_bytes() / 1e6, unit="MB")


@contextmanager
def _busy_shares() -> Iterator[list[int]]:
    """The driver's samples of the percentage of time in which a kernel ran, if it takes any."""
    shares: list[int] = []
    done = threading.Event()
    bus = backend.xp.cuda.Device().pci_bus_id

    def sample() -> None:
        with suppress(pynvml.NVMLError):
            pynvml.nvmlInit()
            gpu = pynvml.nvmlDeviceGetHandleByPciBusId(bus)
            while not done.wait(0.05):
                shares.append(pynvml.nvmlDeviceGetUtilizationRates(gpu).gpu)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield shares
    finally:
        done.set()
        sampler.join()


def on_a_folder(
    name: str, command: list[str], photos: Photos, copies: int, target: str = ""
) -> list[Result]:
    """A command's rate on that many JPEGs of each photo, files written, and how busy the GPU is."""
    with tempfile.TemporaryDirectory() as scratch:
        originals, timed = Path(scratch, "originals"), Path(scratch, "timed")
        originals.mkdir()
        for at, photo in enumerate(photos):
            Image.fromarray(photo).save(originals / f"{at}.jpg", quality=92)
        for copy in range(copies):
            shutil.copytree(originals, timed / str(copy))
        for folder in (originals, timed):  # the first warms up
            with _busy_shares() as shares:
                start = time.perf_counter()
                status = cli.run([*command, str(folder), "--out", f"{folder}-out"])
                seconds = time.perf_counter() - start
            check(status == 0, f"{name} succeeds")
    count, sizes = copies * len(photos), {f"{it.shape[1]}×{it.shape[0]}" for it in photos}
    work = f"{name} on {count} JPEGs of {sizes.pop() if len(sizes) == 1 else 'mixed sizes'}"
    return [
        Result(work, count / seconds, unit="a second", target=target),
        Result("the GPU is busy meanwhile", mean(shares) if shares else None, unit="%"),
    ]


def predict_on_folders(photos: Photos, copies: int) -> Iterator[Result]:
    rate, busy = on_a_folder(*_STREET, photos, copies, "300 a second")
    yield from (rate, busy)
    mixed = inputs.of_mixed_sizes(photos)
    mixed_rate, busy = on_a_folder(*_STREET, mixed, copies)
    yield from (mixed_rate, busy)
    times = [1 / rate.ours, 1 / mixed_rate.ours]
    yield for_each_pixel("predict with street on a folder", times, photos, mixed)


def predict_on_large_photos(
    photos: Photos, shape: tuple[int, int], copies: int
) -> Iterator[Result]:
    large = [inputs.as_from_a_camera(photo, shape) for photo in photos]
    yield from on_a_folder(*_STREET, large, copies, "80 a second")


def extract_on_a_folder(photos: Photos, copies: int) -> Iterator[Result]:
    yield from on_a_folder("extract", ["extract"], photos, copies)
