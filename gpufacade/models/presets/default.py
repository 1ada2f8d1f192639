"""Two stages of boosted trees: one scores regions, the next a grid of points among those scores."""

import threading
from dataclasses import replace
from decimal import Context, Decimal
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import MAX_SIGMA
from gpufacade.backend.stacks import Stack
from gpufacade.execution.runner import Job, as_computed
from gpufacade.facades.objects import WindowScores
from gpufacade.features.exposure import evened
from gpufacade.features.scene import appearance, context
from gpufacade.geometry.resizing import resized
from gpufacade.geometry.spheres import MANY_VIEWS
from gpufacade.learning.coding import code_table
from gpufacade.learning.trees import SCORE_UNIT, Trees, TreeSettings, fit_trees
from gpufacade.models.corpus import Corpus, counter
from gpufacade.models.model_file import Arrays, is_whole, prefixed, require, under
from gpufacade.models.presets.sampling import Sampler
from gpufacade.models.presets.stages import Layout, first_stage, grid_points, shares_of

WORKING_PIXELS = 170_000
MAX_PHOTOS = 20_000
TABLE_BYTES = 2 << 30  # the most that a stage's training rows take

_FEATURE_SET = 2  # which is set 1, of a photo whose exposure has been evened
_FULLY_VARIED = 520  # photos; of more, each gets fewer varied copies
_FOLDS = 3
_CODES = 32
_FIRST = TreeSettings(1700, 6, 0.1, l2=30, min_leaf_weight=25, feature_share=0.03)
_SECOND = TreeSettings(600, 6, 0.08, l2=30, min_leaf_weight=50, feature_share=0.08)
_FIRST_WEIGHT = 35  # percent of the final score
_WINDOW_SCORES = WindowScores(least=0.5, sure=0.62)  # models of feature set 1 keep every window
_LEAF_STEP = 16  # leaves are stored as int8 multiples of it


class Labeller:
    rig = MANY_VIEWS
    side_step = 1

    def __init__(self, settings: dict[str, Any], arrays: Arrays, n_classes: int) -> None:
        require(is_whole(settings["feature_set"], 1, _FEATURE_SET), "feature set")
        self._evens_exposure: bool = settings["feature_set"] > 1
        self.window_scores = (
            _WINDOW_SCORES if self._evens_exposure else _WINDOW_SCORES._replace(least=0)
        )
        self._layout = layout = Layout(**settings["layout"])
        require(len(layout.sigmas) == 3 and all(0 < s <= MAX_SIGMA for s in layout.sigmas), "σ")
        require(0 < len(layout.views) <= 16 and layout.views[0] == 100, "views")
        sizes = *layout.views, layout.map_step, layout.grid_step, settings["first_weight"]
        require(all(is_whole(size, 1, 100) for size in sizes), "layout")
        self._first_weight: int = settings["first_weight"]
        self._first = _unpacked(under("first", arrays), appearance.N_FEATURES, n_classes)
        self._second = _unpacked(under("second", arrays), context.n_features(n_classes), n_classes)
        self._offsets = np.array(settings["offsets"], np.int16)
        require(self._offsets.shape == (n_classes,), "offsets")

    def scores(self, images: Stack) -> Stack:
        resident, layout = backend.device.resident, self._layout
        images = evened(images) if self._evens_exposure else images
        grids = images.frames.in_cells(layout.grid_step)
        scene, shares = first_stage(images, self._first, layout)
        columns = context.context(scene, shares, grid_points(shares.frames, grids))
        second = self._second.scores(columns).astype(np.int64)
        # With few photos the second stage is too sure of itself: the first keeps a say.
        first = backend.xp.take(resident(_logarithms()), resized(shares, grids, cubic=False).values)
        blend = second + (first - second) * self._first_weight // 100 + resident(self._offsets)
        return Stack(grids, shares_of(blend.astype(np.int32)))


def _score(odds: float) -> int:
    """The logarithm in SCORE_UNITs, by `decimal` since library logarithms differ."""
    exact = Context(prec=12)
    return round(exact.multiply(exact.ln(Decimal.from_float(odds)), SCORE_UNIT))


@cache
def _logarithms() -> NDArray[np.int32]:
    """The score for each share out of 255."""
    return np.array([_score(share + 0.5) for share in range(256)], np.int32)


def _offsets(shares: NDArray[np.float64]) -> list[int]:
    """Undo most of training's class weights, and put in their place those that are best for pixel
    accuracy plus 0.7 times class accuracy. The floor keeps specks from being favoured further."""
    floored = np.maximum(shares, 0.005).tolist()
    return [_score(s) * 35 // 100 + _score(1 + 0.7 / (len(shares) * s)) for s in floored]


def fit(corpus: Corpus) -> tuple[int, dict[str, Any], Arrays]:
    """The working pixels, the settings and the arrays of a model."""
    layout, photos = Layout(), len(corpus.photos)
    pixels = min(WORKING_PIXELS, corpus.median_pixels * 3 // 2)
    class_weights = 1 / np.sqrt(corpus.shares)

    def sampler(width: int, variants: int, rows: int, folds: list[Trees]) -> Sampler:
        """With up to that many variants of each photo, and rows of each variant."""
        variants = max(1, min(variants, _FULLY_VARIED * variants // photos))
        quota = min(rows, TABLE_BYTES // (4 * width * photos * variants))
        return Sampler(layout, pixels, corpus.numbers, class_weights, variants, quota, folds)

    regions = sampler(appearance.N_FEATURES, 8, 400, [])
    first, *folds = _boost(corpus, "Regions", regions, _FIRST, _FOLDS)
    points = sampler(context.n_features(len(class_weights)), 3, 1000, folds)
    [second] = _boost(corpus, "Context", points, _SECOND, 0)
    settings = {
        "feature_set": _FEATURE_SET,
        "layout": layout._asdict(),
        "first_weight": _FIRST_WEIGHT,
        "offsets": _offsets(corpus.shares),
    }
    return pixels, settings, prefixed("first", _packed(first)) | prefixed("second", _packed(second))


def _boost(
    corpus: Corpus, title: str, sampler: Sampler, settings: TreeSettings, folds: int
) -> list[Trees]:
    """Trees on all photos, then on all but each fold. Few photos get fewer, smaller steps."""
    most_rows = len(corpus.photos) * sampler.variants * sampler.quota
    table, labels, weights, photos = corpus.gather(
        Job(title, sampler.load, sampler.compute, as_computed), most_rows
    )
    coded = code_table(table, _CODES)
    del table
    settings = replace(
        settings,
        rounds=settings.rounds * min(len(corpus.photos) + 3, 100) // 100,
        rows_per_tree=min(max(15_000, len(labels) // 24), 1 + len(labels) // 8),
        min_leaf_weight=min(settings.min_leaf_weight, len(labels) / 4000),
    )
    step = counter(corpus.progress, f"Trees: {title.lower()}", settings.rounds * (folds + 1))
    abandoned = threading.Event()

    def on_round() -> None:
        if abandoned.is_set():  # by Ctrl-C, which only the caller's thread sees
            raise InterruptedError
        step()

    def fit_without(fold: int) -> Trees:
        kept = weights * (photos % _FOLDS != fold)
        kept = kept if kept.any() else weights  # a lone photo cannot be left out
        own = replace(settings, seed=fold)
        return fit_trees(coded, labels, len(corpus.classes), kept, own, on_round)[0]

    try:
        return backend.coding.side_by_side(fit_without, range(-1, folds))
    finally:
        abandoned.set()


def _packed(trees: Trees) -> Arrays:
    return {
        "features": trees.features.astype(np.int16),
        "thresholds": trees.thresholds,
        "leaves": ((trees.leaves + _LEAF_STEP // 2) // _LEAF_STEP).clip(-127, 127).astype(np.int8),
    }


def _unpacked(arrays: Arrays, n_features: int, n_classes: int) -> Trees:
    features, leaves = (arrays[name].astype(np.int32) for name in ("features", "leaves"))
    trees = Trees(n_features, features, arrays["thresholds"].copy(), leaves * _LEAF_STEP)
    trees.check()
    require(trees.n_classes == n_classes, "number of classes")
    return trees
