"""How time and memory grow with the input, and what awkward images cost."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import gpufacade as gf
from bench.harness import Result, compare, run_python
from bench.inputs import awkward_images, mosaic, stump_table

# ru_maxrss would start from the parent's peak; VmHWM starts anew with the program.
_PEAK = """
import re, sys, time, numpy as np, gpufacade as gf
image = np.load(sys.argv[1])
gf.extract(image[:99, :99])
start = time.perf_counter()
gf.extract(image)
print(time.perf_counter() - start)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def growth(photos: list[np.ndarray], rows: int) -> Iterator[Result]:
    height, width = photos[0].shape[:2]
    others = {"ten times the pixels": [mosaic(photos, 2 * height, 5 * width)]}
    others |= {name: [image] for name, image in awkward_images(height, width).items()}

    def extract_all(images: list[np.ndarray]) -> None:
        for image in images:
            gf.extract(image)

    result = compare("extract, a photo", partial(extract_all, photos), {}, len(photos))
    for name, images in others.items():
        result.peers[name] = compare(name, partial(extract_all, images), {}).ours
    yield result

    fit = gf.AdaBoost(n_estimators=200).fit
    larger = {"ten times the rows": partial(fit, *stump_table(10 * rows))}
    yield compare(f"200 stumps on {rows:,} rows", partial(fit, *stump_table(rows)), larger)


def memory(photos: list[np.ndarray]) -> Iterator[Result]:
    images = {"mosaic": mosaic(photos, 4000, 6000), "noise": awkward_images(4000, 6000)["noise"]}
    for name, image in images.items():
        with tempfile.TemporaryDirectory() as folder:
            np.save(file := Path(folder, "image.npy"), image)
            seconds, kibibytes = map(float, run_python("-c", _PEAK, file).split())
        yield Result(f"extract, 24-megapixel {name}", seconds, unit="s")
        yield Result("its process's peak memory", kibibytes * 1024 / 1e6, unit="MB")
