"""Score a model on annotated photos."""

import logging
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.stacks import Frames, Stack
from gpufacade.datasets.annotation import SMALLEST_OBJECT, Annotation, regions_of
from gpufacade.datasets.classes import class_key, distinct_colours
from gpufacade.datasets.dataset import Dataset, Sample
from gpufacade.datasets.survey import Survey
from gpufacade.errors import DatasetError, InputError, ModelError
from gpufacade.execution.runner import Failure, Job, Progress, run
from gpufacade.facades.objects import WINDOW, label_photos, window_to_wall_ratio
from gpufacade.io.listing import some
from gpufacade.learning import metrics
from gpufacade.models.model import FacadeModel
from gpufacade.models.roles import Roles
from gpufacade.regions import sets
from gpufacade.studies.scores import Evaluation, PhotoScore, WindowCounts

log = logging.getLogger(__name__)

SIZEABLE_SHARE = 0.01


def evaluate(
    model: FacadeModel,
    data: Dataset,
    *,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Score a model on a data set, or on its test split if it has splits of its own.

    Classes are matched by name. One that the model lacks is refused if it covers 1 % of the
    annotated pixels or more, and otherwise counts as wrong.

    >>> import gpufacade as gf
    >>> from gpufacade.datasets.synthetic import write_dataset
    >>> write_dataset("drawn", n_train=1, n_test=2, shape=(96, 128))
    >>> scores = gf.evaluate(gf.FacadeModel.load("street"), gf.open_dataset("drawn"))
    >>> len(scores.photos), 0 <= scores.per_class["window"]["recall"] <= 1
    (2, True)
    """
    if not isinstance(model, FacadeModel) or not isinstance(data, Dataset):
        raise InputError(
            "evaluate takes a model from FacadeModel.load or train, then data from open_dataset, "
            f"not {type(model).__name__} and {type(data).__name__}"
        )
    data = data.for_testing()
    survey = data.survey(progress)
    log.info("%s", survey)
    names, from_data = _match_classes(model, survey)
    roles = model.roles
    if not set(roles.wall).difference(roles.window, roles.door).intersection(from_data.tolist()):
        roles = roles._replace(wall=())  # only openings are annotated, so there is no true ratio
    if set(roles.window).isdisjoint(from_data.tolist()):
        roles = roles._replace(window=())  # nobody marked windows, so none that is found is wrong
    score = partial(_score, roles, from_data, len(names))
    job = Job("Scoring", partial(_load, model.working_pixels), partial(_label, model), score)
    confusion = np.zeros((len(names), len(names)), np.int64)
    photos: list[PhotoScore] = []
    failures: list[Failure] = []
    scored = run(job, data.samples, scheduler=scheduler, progress=progress, failures=failures)
    for sample, (counts, scores) in scored:
        confusion += counts
        photos.append(PhotoScore(sample, **scores))
    if not confusion.any():
        cause = "all of their pixels are void" if photos else "none of them could be read"
        raise DatasetError(f"the photos of {data.path} cannot be scored: {cause}")
    if seen := [photo.name for photo in photos if photo.seen_in_training]:
        log.warning(
            "the model was trained on %d of these %d photos, so the scores are too high: %s",
            len(seen),
            len(photos),
            some(seen),
        )
    wishes = dict(zip(model.class_names, map(tuple, model.colours.tolist()), strict=True))
    colours = distinct_colours(names, wishes)
    return Evaluation(names, colours, confusion, from_data, tuple(photos), tuple(failures))


def _match_classes(model: FacadeModel, survey: Survey) -> tuple[tuple[str, ...], NDArray[np.int16]]:
    """The classes to score, and the index among them of each of the data's, then of void."""
    index = {class_key(name): k for k, name in enumerate(model.class_names)}
    shares = survey.shares
    lacking = [name for name, share in shares.items() if share and class_key(name) not in index]
    listed = ", ".join(f"{name} ({shares[name]:.1%})" for name in lacking)
    if sizeable := [name for name in lacking if shares[name] >= SIZEABLE_SHARE]:
        raise ModelError(
            f"the model lacks these classes of the data: {listed}. "
            f"Its own are {', '.join(model.class_names)}. Rename each with "
            f"--map {sizeable[0]}=CLASS, or leave it out with --map {sizeable[0]}=void"
        )
    if lacking:
        log.warning("the model lacks these classes, which count as wrong (see --map): %s", listed)
    index |= {class_key(name): k for k, name in enumerate(lacking, len(model.class_names))}
    from_data = np.array([*(index.get(class_key(name), -1) for name in shares), -1], np.int16)
    return (*model.class_names, *lacking), from_data


def _load(working_pixels: int, sample: Sample) -> tuple[NDArray[np.uint8], Annotation]:
    return sample.read_reduced(working_pixels).image, sample.read_annotation()


def _label(model: FacadeModel, batch: list[Any]) -> list[Any]:
    photos, annotations = zip(*batch, strict=True)
    images, class_maps = Stack.of(photos), [annotation.class_map for annotation in annotations]
    classes, objects = label_photos(model, images, Frames(truth.shape for truth in class_maps))
    found = backend.device.download(*classes.pictures()), objects, model.recognises(images)
    return list(zip(class_maps, regions_of(annotations), *found, strict=True))


def _score(
    roles: Roles, from_data: NDArray[np.int16], n_classes: int, _: Sample, labelled: tuple[Any, ...]
) -> tuple[metrics.Confusion, dict[str, Any]]:
    class_map, (regions, region_classes), classes, objects, seen = labelled
    is_window = np.isin(from_data[region_classes], roles.window)
    windows = sets.boxes(regions)[is_window & (sets.areas(regions) >= SMALLEST_OBJECT)]
    confusion = metrics.confusion_matrix(from_data[class_map], classes, n_classes)
    order = np.argsort(-objects.scores, kind="stable")
    found = objects.boxes[order[objects.kinds[order] == WINDOW]]
    found = found if roles.window else found[:0]
    matched = metrics.count_matches(found, windows)
    return confusion, {
        "pixels": int(confusion.sum()),
        "pixel_accuracy": metrics.pixel_accuracy(confusion),
        "windows": WindowCounts(len(windows), len(found), matched),
        "true_ratio": window_to_wall_ratio(confusion.sum(axis=1), roles),
        "predicted_ratio": window_to_wall_ratio(confusion.sum(axis=0), roles),
        "seen_in_training": seen,
    }
