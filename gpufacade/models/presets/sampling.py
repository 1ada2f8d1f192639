"""The default preset's training rows, for a batch of photos."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.backend.stacks import Stack, nearest
from gpufacade.features.exposure import evened
from gpufacade.features.scene.appearance import appearance
from gpufacade.features.scene.context import context
from gpufacade.features.scene.description import describe_scene
from gpufacade.learning.chance import draws
from gpufacade.learning.trees import Trees
from gpufacade.models.corpus import Rows, TrainingPhoto
from gpufacade.models.presets.stages import Layout, first_stage, grid_points
from gpufacade.models.presets.variants import Original, draw_rows, point_weights, variants


class _Candidates(NamedTuple):
    """All rows that one variant of some photos offers."""

    columns: Array  # (features, n) on the back end
    firsts: Sequence[int]  # each photo's first row
    labels: list[NDArray[Any]]  # for each photo
    weights: list[NDArray[np.float64]]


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

    def load(self, photo: TrainingPhoto) -> Original:
        sample = photo.sample
        return Original(sample.read_image(), sample.read_annotation().class_map, photo.number)

    def compute(self, batch: list[Original]) -> list[Rows]:
        originals = [photo._replace(image=backend.device.upload(photo.image)) for photo in batch]
        parts: dict[int, list[Rows]] = {photo.number: [] for photo in batch}
        n_groups = max(len(self.folds), 1)
        for fold in sorted({photo.number % n_groups for photo in batch}):
            group = [photo for photo in originals if photo.number % n_groups == fold]
            for variant in range(self.variants):
                for photo, rows in zip(group, self._of_variant(group, fold, variant), strict=True):
                    parts[photo.number].append(rows)
        return [Rows(*map(np.concatenate, zip(*own, strict=True))) for own in parts.values()]

    def _of_variant(self, photos: list[Original], fold: int, variant: int) -> list[Rows]:
        sizes = [self._pixels_of(photo.number, variant) for photo in photos]
        images, class_maps = variants(photos, sizes, variant)
        images, classes = evened(images), [self.numbers[class_map] for class_map in class_maps]
        found = (
            self._points(images, classes, fold) if self.folds else self._regions(images, classes)
        )

        drawn = [
            draw_rows(weights, self.quota, photo.number, variant)
            for photo, weights in zip(photos, found.weights, strict=True)
        ]
        wanted = [first + rows for first, (rows, _) in zip(found.firsts, drawn, strict=False)]
        picked = backend.xp.take(
            found.columns, backend.device.upload(np.concatenate(wanted)), axis=1
        )
        [columns] = backend.device.download(picked)  # waits for the device
        tables = np.split(columns.T, np.cumsum([len(rows) for rows in wanted[:-1]], dtype=int))
        return [
            Rows(
                table,
                labels[rows].astype(np.int32),
                weights,
                np.full(len(rows), photo.number, np.int32),
            )
            for photo, table, labels, (rows, weights) in zip(
                photos, tables, found.labels, drawn, strict=True
            )
        ]

    def _pixels_of(self, photo: int, variant: int) -> int:
        # The first stage meets every view's scale, the second only that of the photo.
        smallest = 0.7 if self.folds else min(self.layout.views) / 120
        chance = draws(self.variants, photo)[variant]
        scale = smallest + (1.25 - smallest) * chance * chance if variant else 1
        return max(1, int(self.pixels * scale))

    def _regions(self, images: Stack, classes: list[NDArray[np.int16]]) -> _Candidates:
        scene = describe_scene(images, self.layout.sigmas)
        finest, firsts = scene.partitions.layers(0, 1), scene.first_rows(0)
        truth = Stack.of(classes).values
        counts = backend.tallies.class_counts(finest, truth, len(self.class_weights))
        columns = appearance(scene)
        [counts] = backend.device.download(counts)  # waits for the device
        labels, weights = [], []
        for (first, stop), class_map in zip(pairwise(firsts), classes, strict=True):
            labels.append(counts[first:stop].argmax(axis=1))
            areas = counts[first:stop].sum(axis=1) / class_map.size
            weights.append(areas * self.class_weights[labels[-1]])
        return _Candidates(columns, firsts, labels, weights)

    def _points(self, images: Stack, classes: list[NDArray[np.int16]], fold: int) -> _Candidates:
        scene, shares = first_stage(images, self.folds[fold], self.layout)
        grids = images.frames.in_cells(self.layout.grid_step)
        labels, weights = [], []
        for class_map, shape in zip(classes, grids.shapes, strict=True):
            rows, columns = map(nearest, class_map.shape, shape)
            points = class_map[rows][:, columns]
            labels.append(points.ravel())
            weights.append(point_weights(points, self.class_weights).ravel() / points.size)
        table = context(scene, shares, grid_points(shares.frames, grids))
        return _Candidates(table, grids.starts, labels, weights)
