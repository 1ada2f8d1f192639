"""Every public array function on a small and on a large image, to show where the next gap is."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import gpufacade as gf
from bench.harness import Result, milliseconds
from bench.inputs import mosaic


def _calls(image: np.ndarray, file: Path) -> dict[str, Callable[[], Any]]:
    Image.fromarray(image).save(file, quality=90)
    model = gf.FacadeModel.load("street")
    result = model.measure(image)
    (layer,) = gf.scale_space(image, [2])
    relief = gf.relief(layer)
    labels = gf.watershed(relief)
    coarse = np.random.default_rng(0).random((*np.floor_divide(labels.shape, 14), 384), np.float32)
    corners = np.array([(0.1, 0.1), (0, 0.9), (1, 1), (0.9, 0)]) * labels.shape
    return {
        "read_image": lambda: gf.read_image(file),
        "scale_space, σ = 2": lambda: gf.scale_space(image, [2]),
        "relief": lambda: gf.relief(layer),
        "watershed": lambda: gf.watershed(relief),
        "label": lambda: gf.label(labels),
        "region_features": lambda: gf.region_features(image, labels),
        "pool, 3 channels": lambda: gf.pool(layer, labels),
        "pool, 384 coarse channels": lambda: gf.pool(coarse, labels),
        "rectify": lambda: gf.rectify(image, corners),
        "predict": lambda: model.predict(image),
        "predict_proba": lambda: model.predict_proba(image),
        "measure": lambda: model.measure(image),
        "overlay": result.overlay,
    }


def width(photos: list[np.ndarray]) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        small = _calls(mosaic(photos, 256, 384), Path(folder, "small.jpg"))
        large = _calls(mosaic(photos, 3000, 4000), Path(folder, "large.jpg"))
        for name, call in small.items():
            beside = {"4000×3000": milliseconds(large[name], budget=1)}
            yield Result(f"{name}, 384×256", milliseconds(call, budget=1), beside)
