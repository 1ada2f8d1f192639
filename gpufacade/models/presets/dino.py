"""A frozen network's tokens, scored by a small head, and averaged over watershed regions."""

import re
from typing import Any

import numpy as np

from gpufacade import backend
from gpufacade.backend.contract import MAX_SIGMA, Array
from gpufacade.backend.stacks import Frames, Stack
from gpufacade.facades.objects import WindowScores
from gpufacade.features.exposure import evened
from gpufacade.geometry.resizing import resized
from gpufacade.geometry.spheres import FEW_VIEWS, MANY_VIEWS
from gpufacade.models.model_file import Arrays, is_whole, require, under
from gpufacade.models.presets import MAX_WORKING_PIXELS
from gpufacade.networks import head
from gpufacade.networks.backbone import Identity, find_backbone
from gpufacade.networks.dinov2 import PATCH
from gpufacade.networks.layers import PIXEL_LEVELS, Weights
from gpufacade.networks.looks import Budget, batches_of, in_patches, refitted, sights
from gpufacade.networks.runtimes import Program
from gpufacade.regions.partition import partitions

_SIGMA = 1.4
_REGION_WEIGHT = 50  # percent of the final score
_MAP_STEP = 2  # pixels for each score, along a side
_MOST_PATCHES = MAX_WORKING_PIXELS // PATCH**2
_RENAMED_SINCE_VERSION_2 = {"mean": "tokens.mean", "deviation": "tokens.deviation"}


class Labeller:
    side_step = PATCH
    window_scores = WindowScores(least=0.6, sure=0.68)

    def __init__(self, settings: dict[str, Any], arrays: Arrays, n_classes: int) -> None:
        self._sigma: float = settings["sigma"]
        self._region_weight: int = settings["region_weight"]
        require(0 < self._sigma <= MAX_SIGMA and is_whole(self._region_weight, 0, 100), "pooling")
        identity, self._budget, weights = parts_of(settings, arrays)
        require(re.fullmatch("[0-9a-f]{64}", identity.sha256), "backbone")
        self._backbone = find_backbone(identity)
        require(all(is_whole(count, 1, _MOST_PATCHES) for count in self._budget or ()), "budget")
        self.rig = FEW_VIEWS if self._budget else MANY_VIEWS
        width = self._backbone.token_width
        shapes = head.weight_shapes(width, n_classes, looks_twice=bool(self._budget))
        require({name: it.shape for name, it in weights.items()} == shapes, "head")
        require(all(np.isfinite(it).all() for it in weights.values()), "head")
        self._guide = guide_of(weights)
        self._head = Program(head.probabilities, {**weights, **PIXEL_LEVELS})

    def scores(self, images: Stack) -> Stack:
        xp, images = backend.xp, evened(images)
        points = self._in_batches(images)
        maps, regions = images.frames.in_cells(_MAP_STEP), partitions(images, [self._sigma])
        means = backend.tallies.totals(regions, points) // regions.areas[:, None]
        places = backend.resize.nearest_pixels(images.frames, maps, False)
        pooled = xp.take(means, xp.take(regions.labels[0], places) - 1, axis=0)
        own = resized(points, maps, cubic=False).values.astype(np.int32)
        blend = own + ((pooled - own) * self._region_weight + 50) // 100
        return Stack(maps, blend.astype(np.uint8))

    def _in_batches(self, images: Stack) -> Stack:
        batches = batches_of(images.frames)
        if len(batches) == 1:
            return self._at_points(images)
        pictures = images.pictures()
        found: dict[int, Array] = {}
        for places in batches:
            points = self._at_points(Stack.of([pictures[place] for place in places]))
            found |= dict(zip(places, points.pictures(), strict=True))
        return Stack.of([found[place] for place in range(len(pictures))])

    def _at_points(self, images: Stack) -> Stack:
        """The head's probabilities, out of 255."""
        seen = sights(self._backbone, self._budget, self._guide, images)
        found = self._head(*seen.inputs, present=seen.present)
        found *= np.float32(255)  # in place, as a padded batch's are large
        found += np.float32(0.5)
        levels = found.astype(np.uint8)
        pictures, height, width, classes = levels.shape
        padded = Stack(Frames([(height, width)] * pictures), levels.reshape(-1, classes))
        return refitted(padded, in_patches(seen.grids, head.POINTS))


def guide_of(weights: Weights) -> Program:
    return Program(head.need, {n: it for n, it in weights.items() if n.startswith("guide.")})


def parts_of(settings: dict[str, Any], arrays: Arrays) -> tuple[Identity, Budget | None, Weights]:
    """The backbone, the budget and the head that a model's file records."""
    weights = {
        _RENAMED_SINCE_VERSION_2.get(name, name): array.astype(np.float32)
        for name, array in under("head", arrays).items()
    }
    budget = Budget(**settings["budget"]) if settings.get("budget") else None
    return Identity(**settings["backbone"]), budget, weights


def settings_of(backbone: Identity, budget: Budget | None) -> dict[str, Any]:
    """For a model's file."""
    return {
        "backbone": backbone._asdict(),
        "budget": budget and budget._asdict(),
        "sigma": _SIGMA,
        "region_weight": _REGION_WEIGHT,
    }
