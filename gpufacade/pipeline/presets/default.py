"""Two stages of boosted trees: one scores regions, and the next a grid of points."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.backend.tables import CERTAIN
from gpufacade.features.appearance import appearance
from gpufacade.features.context import context
from gpufacade.features.resizing import nearest, resized, shape_with
from gpufacade.features.scene import describe_scene
from gpufacade.learning.coding import code_table
from gpufacade.learning.trees import Trees, TreeSettings, fit_trees, softmax
from gpufacade.pipeline.corpus import Corpus, Rows, TrainingPhoto, counter, spread
from gpufacade.pipeline.model_file import Arrays, prefixed, under
from gpufacade.pipeline.runner import Job

SIGMAS = (1.4, 2.8, 5.6)
FOLDS = 3


def _shares(scores: Array) -> Array:
    return ((softmax(scores).astype(np.int32) * 255 + CERTAIN // 2) // CERTAIN).astype(np.uint8)


class Labeller:
    def __init__(self, settings: dict[str, Any], arrays: Arrays, n_classes: int) -> None:
        self._first = Trees.from_arrays(under("first", arrays))
        self._second = Trees.from_arrays(under("second", arrays))

    def scores(self, images: Array) -> list[Array]:
        height, width = images.shape[1:3]
        grid = nearest(height, -(-height // 4)), nearest(width, -(-width // 4))
        points = np.stack(np.meshgrid(*grid, indexing="ij"), axis=2).astype(np.int32)
        found = []
        for image in images:
            scene = describe_scene(image, SIGMAS)
            shares = _shares(self._first.scores(appearance(scene)))
            table = context(scene, shares, backend.device.upload(points.reshape(-1, 2)))
            shares = _shares(self._second.scores(table)).reshape(*points.shape[:2], -1)
            found.append(resized(shares, (height, width), cubic=False))
        return found


def _load(pixels: int, numbers: Any, photo: TrainingPhoto) -> tuple[Any, ...]:
    image, classes = photo.sample.read_image(), photo.sample.read_annotation().class_map
    rows, columns = map(nearest, classes.shape, shape_with(pixels, classes.shape))
    return image, numbers[classes[rows][:, columns]], photo.number


def _rows(quota: int, count: int, firsts: list[Trees], batch: list[Any]) -> list[Rows]:
    results = []
    for image, classes, number in batch:
        scene = describe_scene(resized(backend.device.upload(image), classes.shape), SIGMAS)
        table = appearance(scene)
        if firsts:
            places = np.flatnonzero(classes >= 0)
            places = places[spread(len(places), quota)]
            points = np.stack(np.divmod(places, classes.shape[1]), axis=1).astype(np.int32)
            shares = _shares(firsts[number % FOLDS].scores(table))
            table = context(scene, shares, backend.device.upload(points))
            [table] = backend.device.download(table)
            labels, weights = classes.ravel()[places], np.ones(len(places))
        else:
            regions = scene.layers[0].regions
            counts = backend.sums.class_counts(regions, backend.device.upload(classes), count)
            table, counts = backend.device.download(table, counts)
            kept = np.flatnonzero(counts.any(axis=1))
            kept = kept[spread(len(kept), quota)]
            table, labels, weights = table[kept], counts[kept].argmax(1), counts[kept].sum(1) * 1.0
        results.append(Rows(table, labels.astype(np.int32), weights, np.full(len(table), number)))
    return results


def fit(corpus: Corpus) -> tuple[int, dict[str, Any], Arrays]:
    pixels, count = min(corpus.median_pixels, 200_000), len(corpus.classes)
    quota = min(2000, 200_000 // len(corpus.photos))
    settings = TreeSettings(150, 6, 0.1, 30, 10, 0.05, 10_000)
    load, firsts, arrays = partial(_load, pixels, corpus.numbers), list[Trees](), {}
    for name, folds in ("first", FOLDS), ("second", 0):
        job: Job[TrainingPhoto, Rows] = Job("Regions", load, partial(_rows, quota, count, firsts))
        rows = corpus.gather(job, quota * len(corpus.photos))
        coded, weights = (
            code_table(rows.table, 64),
            rows.weights / np.sqrt(corpus.shares)[rows.labels],
        )
        step = counter(corpus.progress, "Boosting", settings.rounds * (folds + 1))
        fitted = []
        for fold in range(-1, folds):
            kept = weights * (rows.photos % FOLDS != fold)
            kept = kept if kept.any() else weights
            fitted.append(
                fit_trees(coded, rows.labels, count, kept, replace(settings, seed=fold), step)[0]
            )
        arrays |= prefixed(name, fitted[0].to_arrays())
        firsts = fitted[1:]
    return pixels, {}, arrays
