"""The paper's classifier: stumps on the 164 features of stable regions."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.backend.stacks import Stack
from gpufacade.backend.tables import CERTAIN
from gpufacade.datasets.annotation import Annotation, regions_of
from gpufacade.execution.runner import Job, as_computed
from gpufacade.facades.objects import WindowScores
from gpufacade.features import extraction
from gpufacade.features.paper.names import FEATURE_NAMES
from gpufacade.features.paper.table import (
    describe_pixels,
    measure,
)
from gpufacade.geometry.resizing import frames_with, resized, resized_regions
from gpufacade.geometry.spheres import MANY_VIEWS
from gpufacade.learning.chance import some_of
from gpufacade.learning.coding import code_table
from gpufacade.learning.stumps import VOTE_UNIT, Stumps, fit_stumps
from gpufacade.learning.trees import SCORE_UNIT, softmax
from gpufacade.models.corpus import Corpus, Rows, TrainingPhoto, counter
from gpufacade.models.model_file import Arrays, prefixed, require, under
from gpufacade.models.presets import MAX_WORKING_PIXELS
from gpufacade.regions import sets
from gpufacade.regions.stability import find_stable
from gpufacade.regions.targets import target_classes

ROUNDS = 30
MAX_ROWS = 250_000
MAX_PHOTOS = 10_000

# A model's file has another name for one of them, and also records the features' names.
_SETTINGS = {
    "window" if name == "stability_layers" else name: value
    for name, value in extraction.SETTINGS.items()
} | {"features": list(FEATURE_NAMES)}


class _Loaded(NamedTuple):
    image: NDArray[np.uint8]
    annotation: Annotation
    number: int  # of the photo in the corpus


class Labeller:
    """The smallest stable region over a pixel gives it its scores; else its region at σ = 8."""

    side_step = 1
    window_scores = WindowScores()
    rig = MANY_VIEWS

    def __init__(self, settings: dict[str, Any], arrays: Arrays, n_classes: int) -> None:
        for name, value in _SETTINGS.items():
            require(settings[name] == value, name)
        self._stumps = Stumps.from_arrays(under("stumps", arrays))
        require(self._stumps.n_features == len(FEATURE_NAMES), "number of features")
        require(self._stumps.n_classes == n_classes, "number of classes")

    def scores(self, images: Stack) -> Stack:
        xp = backend.xp
        stable, pixels = find_stable(images), describe_pixels(images)
        coarsest, count = stable.coarsest, len(stable.regions)
        both = (stable.regions, sets.from_partitions(coarsest))
        table = xp.concatenate([measure(pixels, regions).features for regions in both])
        canvas = Stack(images.frames, coarsest.labels[0] + (count - 1))
        owners = sets.paint(stable.regions, xp.arange(count, dtype=np.int32), canvas)
        shares = _shares(self._stumps.scores(table))
        return Stack(images.frames, xp.take(shares, owners.values, axis=0))


def _shares(votes: Array) -> Array:
    """Σ αh is half a log-odds. The highest gets one more, so that rounding leaves it the winner."""
    xp = backend.xp
    behind = (votes.max(axis=1, keepdims=True) - votes) // (VOTE_UNIT // (2 * SCORE_UNIT))
    shares = softmax(-behind.astype(np.int32)).astype(np.int32) * 254 // CERTAIN
    return (shares + (votes.argmax(axis=1)[:, None] == xp.arange(votes.shape[1]))).astype(np.uint8)


def fit(corpus: Corpus) -> tuple[int, dict[str, Any], Arrays]:
    """The working pixels, the settings and the arrays of a model."""
    pixels = min(corpus.median_pixels, MAX_WORKING_PIXELS)
    quota = MAX_ROWS // len(corpus.photos)
    compute = partial(_rows, pixels, corpus.numbers, quota)
    rows = corpus.gather(Job("Regions", _load, compute, as_computed), MAX_ROWS)
    done = counter(corpus.progress, "Boosting", 1)
    stumps = fit_stumps(code_table(rows.table, None), rows.labels, len(corpus.classes), ROUNDS)
    done()
    return pixels, _SETTINGS, prefixed("stumps", stumps.to_arrays())


def _load(photo: TrainingPhoto) -> _Loaded:
    return _Loaded(*photo.sample.read(), photo.number)


def _rows(pixels: int, numbers: NDArray[np.int16], quota: int, batch: list[_Loaded]) -> list[Rows]:
    photos, annotations, photo_numbers = zip(*batch, strict=True)
    originals = Stack.of(photos)
    images = resized(originals, frames_with(pixels, originals.frames))
    stable = find_stable(images)
    [table] = backend.device.download(measure(describe_pixels(images), stable.regions).features)
    by_photo = sets.unstacked(sets.to_host(stable.regions), images.frames)

    tables, drawn, annotated = [], [], []
    for place, (truth, classes) in enumerate(regions_of(annotations)):
        chosen = some_of(len(by_photo[place]), quota, photo_numbers[place])
        tables.append(table[stable.photo == place][chosen])
        drawn.append(sets.take(by_photo[place], chosen))
        scaled, left = resized_regions(truth, images.frames.shapes[place])
        annotated.append((scaled, numbers[classes[left]]))
    targets = target_classes(drawn, annotated)
    return [
        Rows(own, labels.astype(np.int32), np.ones(len(own)), np.full(len(own), number, np.int32))
        for own, labels, number in zip(tables, targets, photo_numbers, strict=True)
    ]
