"""A frozen network's tokens, scored by a small head, and averaged over watershed regions."""

import re
from typing import Any

import numpy as np

from gpufacade import backend
from gpufacade.backend.contract import MAX_SIGMA, Array
from gpufacade.backend.stacks import Stack
from gpufacade.facades.objects import WindowScores
from gpufacade.features.exposure import evened
from gpufacade.geometry.resizing import resized
from gpufacade.geometry.spheres import FEW_VIEWS, MANY_VIEWS
from gpufacade.models.model_file import Arrays, is_whole, require, under
from gpufacade.models.presets import MAX_WORKING_PIXELS
from gpufacade.networks import head
from gpufacade.networks.backbone import Identity, find_backbone
from gpufacade.networks.dinov2 import PATCH
from gpufacade.networks.layers import PIXEL_LEVELS
from gpufacade.networks.looks import Budget, Sight, sights
from gpufacade.networks.runtimes import runtime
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
        self.identity = Identity(**settings["backbone"])
        require(re.fullmatch("[0-9a-f]{64}", self.identity.sha256), "backbone")
        self._backbone = find_backbone(self.identity)
        self.budget = Budget(**settings["budget"]) if settings.get("budget") else None
        require(all(is_whole(count, 1, _MOST_PATCHES) for count in self.budget or ()), "budget")
        self.rig = FEW_VIEWS if self.budget else MANY_VIEWS
        self.weights = {
            _RENAMED_SINCE_VERSION_2.get(name, name): array.astype(np.float32)
            for name, array in under("head", arrays).items()
        }
        width = self._backbone.token_width
        shapes = head.weight_shapes(width, n_classes, looks_twice=bool(self.budget))
        require({name: it.shape for name, it in self.weights.items()} == shapes, "head")
        require(all(np.isfinite(it).all() for it in self.weights.values()), "head")
        self._guide = runtime()(head.need, self.weights)
        self._head = runtime()(head.probabilities, self.weights | PIXEL_LEVELS)

    def scores(self, images: Stack) -> Stack:
        xp, images = backend.xp, evened(images)
        seen = sights(self._backbone, self.budget, self._guide, images)
        points = Stack.of([self._at_points(sight) for sight in seen])
        maps, regions = images.frames.in_cells(_MAP_STEP), partitions(images, [self._sigma])
        means = backend.tallies.totals(regions, points) // regions.areas[:, None]
        places = backend.resize.nearest_pixels(images.frames, maps, False)
        pooled = xp.take(means, xp.take(regions.labels[0], places) - 1, axis=0)
        own = resized(points, maps, cubic=False).values.astype(np.int32)
        blend = own + ((pooled - own) * self._region_weight + 50) // 100
        return Stack(maps, blend.astype(np.uint8))

    def _at_points(self, sight: Sight) -> Array:
        """The head's probabilities, out of 255."""
        rows, shares = map(backend.device.upload, sight.taps)
        found = self._head(sight.detail[None], rows[None], shares[None], *sight.tokens)
        return (found[0] * np.float32(255) + np.float32(0.5)).astype(np.uint8)


def settings_of(backbone: Identity, budget: Budget | None) -> dict[str, Any]:
    """For a model's file."""
    return {
        "backbone": backbone._asdict(),
        "budget": budget and budget._asdict(),
        "sigma": _SIGMA,
        "region_weight": _REGION_WEIGHT,
    }
