"""Check each result on the GPU, then time it beside its peers. A part that fails stops no other."""

import argparse
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from statistics import mean

import numpy as np
import pynvml
from PIL import Image

import gpufacade as gf
from bench import gpu_peers, harness, inputs
from bench.harness import Result, check
from gpufacade import backend, cli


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


def _folder(command: str, photos: list[np.ndarray], size: int) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        for name, count in ("warm-up", len(photos)), ("timed", size):
            folder = Path(scratch, name)
            folder.mkdir()
            for at in range(count):
                Image.fromarray(photos[at % len(photos)]).save(folder / f"{at}.jpg", quality=95)
            with _busy_shares() as shares:
                start = time.perf_counter()
                status = cli.run([command, str(folder), "--out", f"{folder}-out"])
                seconds = time.perf_counter() - start
            check(status == 0, f"{command} succeeds")
    yield Result(f"{command}, a photo of {size} in a folder", 1000 * seconds / size)
    yield Result("the GPU is busy meanwhile", mean(shares) if shares else None, unit="%")


def _large_and_awkward(photos: list[np.ndarray], large: tuple[int, int]) -> Iterator[Result]:
    awkward = inputs.awkward_images(*photos[0].shape[:2])
    others = {name: partial(gf.extract, image) for name, image in awkward.items()}
    yield harness.compare("extract, a lone photo", partial(gf.extract, photos[0]), others)
    pool, image = backend.xp.get_default_memory_pool(), inputs.mosaic(photos, *large)
    pool.free_all_blocks()
    yield harness.compare(f"extract, {large[1]}×{large[0]}", partial(gf.extract, image), {})
    yield Result("the memory pool after that", pool.total_bytes() / 1e6, unit="MB")


def _first_call(photo: np.ndarray) -> Iterator[Result]:
    took = harness.milliseconds(partial(gf.extract, photo), budget=1e-9, warm_up=False)
    yield Result("the first extract, with start-up and any compiling", took)


def _surviving(parts: dict[str, Iterator[Result]], failed: list[str]) -> Iterator[Result]:
    for name, part in parts.items():
        try:
            for result in part:
                print(result, file=sys.stderr)  # in case time runs out before the table
                yield result
                failed += [f"{name}: {peer}" for peer in result.peers if gpu_peers.FAILED in peer]
        except (Exception, SystemExit):
            traceback.print_exc()
            failed.append(name)
            yield Result(f"{name}: failed", None)


def _blank(result: Result) -> Result:
    return Result(result.work, None, dict.fromkeys(result.peers), result.unit)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="photos; synthetic ones by default")
    parser.add_argument("--json", type=Path, help="write the JSON here, not after the table")
    parser.add_argument("--rehearse", action="store_true", help="on the emulator; no figures")
    options = parser.parse_args()
    setting = nullcontext
    if options.rehearse:
        from tests.emulator.rehearsal import rehearsing

        setting = rehearsing
        photos = [np.ascontiguousarray(inputs.load_photos(options.folder, 1)[0][::32, ::32])]
        rows, rounds, folder_size, large = 300, 20, 2, (20, 30)
    elif backend.name == "cuda":
        photos = inputs.load_photos(options.folder, 62)
        rows, rounds, folder_size, large = 1_000_000, 200, 620, (4000, 6000)
    else:
        parser.exit(1, f"There is no GPU to measure: {backend.reason}\n")
    parts: dict[str, Iterator[Result]] = {
        "first call": _first_call(photos[0]),
        "extraction": gpu_peers.extraction(photos),
        "blurring": gpu_peers.blurring(photos),
        "labelling": gpu_peers.labelling(photos),
        "measuring": gpu_peers.measuring(photos),
        "large and awkward photos": _large_and_awkward(photos, large),
        "boosting": gpu_peers.boosting(rows, rounds),
        "extract on a folder": _folder("extract", photos, folder_size),
        "predict on a folder": _folder("predict", photos, folder_size),
    }
    failed: list[str] = []
    with setting():
        if options.rehearse:
            parts = {name: map(_blank, part) for name, part in parts.items()}
        notes = {"photos": str(options.folder or "synthetic"), "failed": failed}
        harness.report(_surviving(parts, failed), notes, options.json)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
