"""`python -m bench.endurance`: a long run, killed twice, must match an unbroken one. Linux only."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

import gpufacade as gf
from gpufacade.backend import threads
from gpufacade.datasets.synthetic import draw_facade
from gpufacade.jobs import store

_SCENES = 100
_PER_FOLDER = 500


class Run(NamedTuple):
    seconds: float
    peak: int  # bytes
    peak_halfway: int
    said: str


def make_photos(folder: Path, count: int, shape: tuple[int, int]) -> None:
    """Synthetic facades, no two alike: each is a scene shifted sideways by its own amount."""

    def write_scene(scene: int) -> None:
        image, _ = draw_facade(scene, shape)
        for number in range(scene, count, _SCENES):
            path = folder / f"{number // _PER_FOLDER:03}/{number:06}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.roll(image, number // _SCENES, 1)).save(path, quality=90)

    threads.each(write_scene, range(min(count, _SCENES)))


def finished(command: str, out: Path) -> int:
    """How many photos have results on disk."""
    if command == "predict":
        return sum(name.endswith(".png") for *_, names in os.walk(out / "labels") for name in names)
    numbers = store.part_numbers(out) if out.exists() else []
    return sum(len(store.read_part(out, number).photos) for number in numbers)


def peak_memory(process: int) -> int:
    """The bytes of its own peak and of its workers', added up."""
    try:
        children = "".join(
            it.read_text() for it in Path(f"/proc/{process}/task").glob("*/children")
        )
        found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process}/status").read_text())
    except OSError:  # it has just ended
        return 0
    return 1024 * int(found[1] if found else 0) + sum(map(peak_memory, map(int, children.split())))


def run(arguments: list[str], out: Path, count: int, kill_at: int | None = None) -> Run:
    """Run a command to its end, or `kill -9` it once that many photos are finished."""
    line = [sys.executable, "-m", "gpufacade", *arguments, "--out", str(out)]
    started, peak, halfway, done, counted = time.monotonic(), 0, 0, 0, 0.0
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            peak = max(peak, peak_memory(process.pid))
            if time.monotonic() - counted > count / 1000:  # counting must not slow the run
                done, counted = finished(arguments[0], out), time.monotonic()
            if 2 * done < count:
                halfway = peak
            if kill_at is not None and done >= kill_at:
                process.kill()
            time.sleep(0.05)
        said = process.communicate()[0]
    if process.returncode != (0 if kill_at is None else -9):
        sys.exit(f"{' '.join(line)} ended with status {process.returncode}")
    return Run(time.monotonic() - started, peak, halfway, said.partition(". ")[0])


def contents(command: str, out: Path) -> Iterator[Any]:
    """Each file's name and bytes, or each photo's rows, in order."""
    if command == "predict":
        for path in sorted(out.rglob("*")):
            if path.is_file() and path.parent.name != ".gpufacade":
                yield path.relative_to(out), path.read_bytes()
        return
    for number in store.part_numbers(out):
        rows = store.read_rows(out, number)
        start = 0
        for size in rows["photo"].value_counts().field("counts").to_pylist():
            yield rows.slice(start, size)
            start += size


def check(arguments: list[str], work: Path, count: int) -> bool:
    command = arguments[0]
    whole, broken = work / f"{command}-unbroken", work / f"{command}-killed"
    unbroken = run(arguments, whole, count)
    kills = []
    for share in (0.2, 0.45):
        run(arguments, broken, count, max(round(share * count), finished(command, broken) + 1))
        kills.append(finished(command, broken))
    last = run(arguments, broken, count)
    pairs = zip_longest(contents(command, whole), contents(command, broken))
    same = finished(command, whole) == count and all(one == other for one, other in pairs)
    print(
        f"{command}: {count / unbroken.seconds:.1f} photos a second ({unbroken.seconds:.0f} s), "
        f"peak memory {unbroken.peak / 1e6:.0f} MB ({unbroken.peak_halfway / 1e6:.0f} MB halfway)\n"
        f"  killed after {kills[0]} and {kills[1]} photos; last run: {last.said}\n"
        f"  {'the same as' if same else 'DIFFERS from'} the unbroken run",
        flush=True,
    )
    return same


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=5000)
    parser.add_argument(
        "--size", type=int, nargs=2, default=(683, 512), metavar=("WIDTH", "HEIGHT")
    )
    parser.add_argument("--only", choices=("extract", "predict"))
    parser.add_argument("--model", default="street")
    options = parser.parse_args()
    width, height = options.size
    print(f"{options.photos} synthetic photos of {width}×{height}", end=", ")
    print(f"back end {gf.backend.name}, {gf.backend.device.describe()}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        work, same = Path(folder), True
        make_photos(work / "photos", options.photos, (height, width))
        make_photos(work / "warm", 2, (height, width))
        for command, *extra in (["extract"], ["predict", "--model", options.model]):
            if options.only in (None, command):
                run([command, str(work / "warm"), *extra], work / f"{command}-warm", 2)  # compiles
                same &= check([command, str(work / "photos"), *extra], work, options.photos)
    sys.exit(0 if same else 1)


if __name__ == "__main__":
    main()
