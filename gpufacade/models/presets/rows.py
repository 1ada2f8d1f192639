"""The default preset's training rows, photo by photo."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.features.scene.appearance import appearance
from gpufacade.features.scene.context import context
from gpufacade.features.scene.description import describe_scene
from gpufacade.geometry.resizing import nearest
from gpufacade.learning.trees import Trees
from gpufacade.models.corpus import Rows, TrainingPhoto
from gpufacade.models.presets.stages import Layout, first_stage
from gpufacade.models.presets.variants import draw_rows, draws, variant


@dataclass(frozen=True)
class Sampler:
    """Draws rows in proportion to their area times their class's weight: for the first stage, or
    for the second once it has the first one's folds."""

    layout: Layout
    pixels: int
    numbers: NDArray[np.int16]  # as in Corpus
    class_weights: NDArray[np.float64]
    variants: int  # of each photo
    quota: int  # of rows from each variant
    folds: Sequence[Trees] = ()  # fold k has not seen the photos whose number leaves k

    def load(self, photo: TrainingPhoto) -> tuple[NDArray[np.uint8], NDArray[np.int16], int]:
        return photo.sample.read_image(), photo.sample.read_annotation().class_map, photo.number

    def compute(self, batch: list[Any]) -> list[Rows]:
        return [self._of_photo(*loaded) for loaded in batch]

    def _of_photo(self, image: Array, class_map: NDArray[np.int16], photo: int) -> Rows:
        image, parts = backend.device.upload(image), []
        # The first stage meets every view's scale, the second only that of the photo.
        smallest = 0.7 if self.folds else min(self.layout.views) / 120
        for number, chance in enumerate(draws(self.variants, photo)):
            scale = smallest + (1.25 - smallest) * chance * chance if number else 1
            pixels = max(1, int(self.pixels * scale))
            varied, classes = variant(image, class_map, pixels, photo, number)
            rows = self._points if self.folds else self._regions
            table, labels, weights = rows(varied, self.numbers[classes], photo, number)
            parts.append((table, labels.astype(np.int32), weights))
        table, labels, weights = map(np.concatenate, zip(*parts, strict=True))
        return Rows(table, labels, weights, np.full(len(table), photo, np.int32))

    def _regions(self, image: Array, classes: NDArray[np.int16], *seed: int) -> tuple[Any, ...]:
        device, scene = backend.device, describe_scene(image, self.layout.sigmas)
        counts = backend.sums.class_counts(
            scene.regions, device.upload(classes), len(self.class_weights)
        )
        [counts] = device.download(counts[scene.layers[0]])
        labels = counts.argmax(axis=1)
        weights = counts.sum(axis=1) / classes.size * self.class_weights[labels]
        drawn, weights = draw_rows(weights, self.quota, *seed)
        [table] = device.download(appearance(scene)[device.upload(drawn)])
        return table, labels[drawn], weights

    def _points(self, image: Array, classes: NDArray[np.int16], *seed: int) -> tuple[Any, ...]:
        rows, columns = map(nearest, classes.shape, self.layout.grid_shape(classes.shape))
        labels = classes[rows][:, columns].ravel()
        weights = np.append(self.class_weights, 0)[labels] / len(labels)
        drawn, weights = draw_rows(weights, self.quota, *seed)
        scene, shares = first_stage(image, self.folds[seed[0] % len(self.folds)], self.layout)
        points = backend.device.upload(self.layout.points(classes.shape)[drawn])
        [table] = backend.device.download(context(scene, shares, points))
        return table, labels[drawn], weights
