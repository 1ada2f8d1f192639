"""Train the preset `dino`, from nothing or from another model's head."""

import os
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.stacks import Frames, Stack, nearest
from gpufacade.execution.runner import Job, as_computed, run
from gpufacade.features.exposure import evened
from gpufacade.geometry.resizing import shape_with
from gpufacade.learning.chance import draws, some_of
from gpufacade.models.class_list import ClassList
from gpufacade.models.corpus import Corpus, TrainingPhoto, counter
from gpufacade.models.model_file import Arrays, prefixed
from gpufacade.models.presets.dino import guide_of, parts_of, settings_of
from gpufacade.models.presets.variants import Original, in_gap, on_border, point_weights, variants
from gpufacade.networks import head, runtimes
from gpufacade.networks.backbone import Identity, find_backbone, identify
from gpufacade.networks.dinov2 import PATCH
from gpufacade.networks.head import POINTS
from gpufacade.networks.layers import Weights
from gpufacade.networks.lessons import Example, Lesson, Sight, Taps, first_weights, with_classes
from gpufacade.networks.looks import Budget, look, sights

Found = TypeVar("Found")

WORKING_PIXELS = 470_000
MAX_PHOTOS = 2400  # and copies of photos: the tokens of each take about 3 MB

_FIRST_LOOK, _SECOND_LOOK = 230, 720  # patches
_GUIDE_PHOTOS, _GUIDE_STIFFNESS = 200, 0.05

_RARITY = 0.2  # a class weighs its share of the pixels to minus this power
_GAP_WEIGHT = 4  # of a point between two close windows, which would merge without it
_MOST_COPIES = 4  # of a photo
_STEPS_FOR_AN_EXAMPLE, _LEAST_STEPS, _MOST_STEPS = 2.5, 100, 3000
_RATE, _RATE_TO_GO_ON = 5e-3, 6e-5
_KEEPING = 1.0  # the weight of void, where the head that goes on learns its own former answers


@dataclass(frozen=True)
class _Describer:
    """Turns a training photo into examples."""

    identity: Identity
    budget: Budget | None
    guide: runtimes.Program
    pixels: int
    windows: list[int]  # among the labels
    void_weight: float = 0

    def examples(
        self, copies: int, class_weights: NDArray[np.float64], photo: Original
    ) -> list[Example]:
        backbone = find_backbone(self.identity)
        photo, examples = photo._replace(image=backend.device.upload(photo.image)), []
        for number in range(copies):
            scale = 0.6 + 0.5 * draws(number + 1, photo.number)[number] if number else 1
            images, [class_map] = variants([photo], [int(self.pixels * scale)], number, PATCH)
            seen = sights(backbone, self.budget, self.guide, evened(images))
            [detail], [rows], [shares], *tokens = backend.device.download(*seen.inputs)
            sight = Sight(detail, Taps(rows, shares), [it.astype(np.float16) for it in tokens])
            labels = _at_points(class_map, rows.shape[:2])
            weights = point_weights(labels, class_weights) + self.void_weight * (labels < 0)
            weights[in_gap(np.isin(labels, self.windows))] *= _GAP_WEIGHT
            examples.append(Example(sight, labels, weights.astype(np.float16)))
        return examples


def ready_to_train(backbone: str | os.PathLike[str] | None, start: object) -> Identity | None:
    """Import PyTorch, and get the backbone for a model that goes on from none."""
    runtimes.fitting()
    return None if start else identify(backbone)


def fit(
    corpus: Corpus, identity: Identity, classes: ClassList
) -> tuple[int, dict[str, Any], Arrays]:
    """The working pixels, the settings and the arrays of a new model.

    Its second look is spent on the parts of buildings; without any, it is spread evenly.
    """
    backbone, n_classes = find_backbone(identity), len(corpus.classes)
    pixels = min(WORKING_PIXELS, 3 * corpus.median_pixels)
    budget, guide = None, {}
    if (patches := pixels // PATCH**2) > _FIRST_LOOK + _SECOND_LOOK:
        budget = Budget(patches, _FIRST_LOOK, _SECOND_LOOK)
        some = [corpus.photos[index] for index in some_of(len(corpus.photos), _GUIDE_PHOTOS)]
        is_building = np.isin(corpus.classes, classes.building_parts() or corpus.classes)
        glance = partial(_first_look, identity, is_building)
        guide = _fit_guide(_for_each("First looks", corpus, some, glance))
    windows = classes.windows_among(corpus.classes)
    examples = _examples(corpus, _Describer(identity, budget, guide_of(guide), pixels, windows))
    shapes = head.weight_shapes(backbone.token_width, n_classes, looks_twice=bool(budget))
    weights = first_weights(shapes, examples) | guide
    meanings = np.eye(n_classes + 1, n_classes, dtype=bool)
    lesson = Lesson(_steps(examples), _RATE, meanings, windows)
    return pixels, settings_of(identity, budget), _taught(weights, examples, lesson, corpus)


def go_on(
    corpus: Corpus,
    header: dict[str, Any],
    arrays: Arrays,
    places: Sequence[int],
    meanings: NDArray[np.bool_],
    windows: list[int],
) -> tuple[dict[str, Any], Arrays]:
    """The settings and the head's arrays, once the model of that file has learnt the corpus too.

    `meanings` and `windows` are as in `Lesson`. `places` are the columns that the model had.
    """
    identity, budget, start = parts_of(header["settings"], arrays)
    pixels = header["working_pixels"]
    # A label is a window if it can mean nothing else.
    labelled = np.flatnonzero(~np.delete(meanings, windows, axis=1).any(axis=1)).tolist()
    examples = _examples(
        corpus, _Describer(identity, budget, guide_of(start), pixels, labelled, _KEEPING)
    )
    weights = with_classes(start, places, meanings.shape[1])
    new_classes = [place for place in range(meanings.shape[1]) if place not in places]
    lesson = Lesson(_steps(examples), _RATE_TO_GO_ON, meanings, windows, new_classes)
    return settings_of(identity, budget), _taught(weights, examples, lesson, corpus)


def _first_look(
    identity: Identity, is_building: NDArray[np.bool_], photo: Original
) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """The tokens of the annotated patches, and the share of each that is building or border."""
    rows, columns = grid = shape_with(_FIRST_LOOK, photo.class_map.shape)
    first = look(find_backbone(identity), evened(Stack.of([photo.image])), Frames([grid]))
    labels = _at_points(photo.class_map, grid)
    known, needy = (
        marks.reshape(rows, POINTS, columns, POINTS).sum(axis=(1, 3)).ravel()
        for marks in (labels >= 0, np.append(is_building, False)[labels] | on_border(labels))
    )
    [[tokens]] = backend.device.download(first)
    return tokens[known > 0].astype(np.float32), needy[known > 0] / known[known > 0]


def _fit_guide(first_looks: Sequence[tuple[Any, Any]]) -> dict[str, NDArray[np.float32]]:
    from sklearn.linear_model import Ridge

    tokens, needs = map(np.concatenate, zip(*first_looks, strict=True))
    ridge = Ridge(_GUIDE_STIFFNESS * len(tokens) * tokens.var(axis=0).mean()).fit(tokens, needs)
    return {
        "guide.weight": np.array([ridge.coef_], np.float32),
        "guide.bias": np.array([ridge.intercept_], np.float32),
    }


def _examples(corpus: Corpus, describer: _Describer) -> list[Example]:
    copies = min(MAX_PHOTOS // len(corpus.photos), _MOST_COPIES)
    describe = partial(describer.examples, copies, np.maximum(corpus.shares, 0.005) ** -_RARITY)
    return [it for own in _for_each("Network", corpus, corpus.photos, describe) for it in own]


def _steps(examples: Sequence[Example]) -> int:
    return min(max(round(_STEPS_FOR_AN_EXAMPLE * len(examples)), _LEAST_STEPS), _MOST_STEPS)


def _taught(start: Weights, examples: Sequence[Example], lesson: Lesson, corpus: Corpus) -> Arrays:
    on_step = counter(corpus.progress, "Head", lesson.steps)
    weights = runtimes.fitting().fit_head(start, examples, lesson, on_step)
    return prefixed("head", {name: it.astype(np.float16) for name, it in weights.items()})


def _for_each(
    title: str, corpus: Corpus, photos: Sequence[TrainingPhoto], work: Callable[[Original], Found]
) -> list[Found]:
    job = Job(title, partial(_load, corpus.numbers), partial(_one_by_one, work), as_computed)
    done = run(job, photos, scheduler=corpus.scheduler, progress=corpus.progress)
    return [found for _, found in done]


def _load(numbers: NDArray[np.int16], photo: TrainingPhoto) -> Original:
    image, annotation = photo.sample.read()
    return Original(image, numbers[annotation.class_map], zlib.crc32(os.fsencode(photo.name)))


def _one_by_one(work: Callable[[Original], Found], batch: list[Original]) -> list[Found]:
    return list(map(work, batch))


def _at_points(class_map: NDArray[np.int16], grid: Sequence[int]) -> NDArray[np.int16]:
    rows, columns = map(nearest, class_map.shape, (POINTS * grid[0], POINTS * grid[1]))
    return class_map[rows][:, columns]
