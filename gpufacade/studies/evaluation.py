"""Score a model on annotated photos."""

import logging
import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade.backend.stacks import Stack
from gpufacade.datasets.annotation import SMALLEST_OBJECT, AnnotatedRegions, Annotation, regions_of
from gpufacade.datasets.classes import BACKGROUND, class_key, distinct_colours
from gpufacade.datasets.dataset import Dataset, Sample
from gpufacade.datasets.survey import Survey
from gpufacade.errors import DatasetError, InputError, ModelError
from gpufacade.execution.runner import Failure, Job, Progress, run
from gpufacade.facades.objects import Objects
from gpufacade.facades.result import FacadeResult
from gpufacade.facades.roles import Roles, roof_classes
from gpufacade.io.listing import some
from gpufacade.io.photos import Decoded, decoded
from gpufacade.learning import metrics
from gpufacade.models.model import FacadeModel
from gpufacade.regions import sets
from gpufacade.studies.failures import without_folders
from gpufacade.studies.scores import Evaluation, ObjectCounts, PhotoScore

log = logging.getLogger(__name__)

SIZEABLE_SHARE = 0.01


class _Loaded(NamedTuple):
    photo: Decoded
    annotation: Annotation

    @property
    def image(self) -> NDArray[np.uint8]:
        return np.asarray(self.photo.image)


class _Measured(NamedTuple):
    result: FacadeResult
    class_map: NDArray[np.int16]
    annotated: AnnotatedRegions
    is_drawn: bool  # as objects, not only as a mask
    seen_in_training: bool


class _Scored(NamedTuple):
    confusion: metrics.Confusion
    score: PhotoScore


def evaluate(
    model: FacadeModel,
    data: Dataset,
    *,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Score a model on a data set, or on its test split if it has splits of its own.

    Classes are matched by name. One that the model lacks is refused if it covers 1 % of the
    annotated pixels or more, and otherwise counts as wrong. If the data have no class for roofs,
    the model's roofs count as wall.

    Parameters
    ----------
    model : FacadeModel
    data : Dataset
    scheduler, progress : optional
        As for `train`.

    Returns
    -------
    Evaluation
        Scores of pixels, of whole objects and of the window-to-wall ratio.

    Examples
    --------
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
    roles, from_model = model.roles, np.arange(len(model.class_names), dtype=np.uint8)
    walls, roofs = [k for k in roles.plain_wall if k in from_data], roof_classes(model.class_names)
    if walls and roofs and not roof_classes(data.class_names):
        log.info("The data have no class for roofs, so the model's count as %s", names[walls[0]])
        from_model[roofs] = walls[0]
    if not walls:
        roles = roles._replace(wall=())  # only openings are annotated, so there is no true ratio
    if set(roles.window).isdisjoint(from_data.tolist()):
        roles = roles._replace(window=())  # nobody marked windows, so none that is found is wrong
    score = partial(_score, roles, from_data, from_model, names)
    job = Job("Scoring", partial(_load, model.working_pixels), partial(_measure, model), score)
    confusion = np.zeros((len(names), len(names)), np.int64)
    photos: list[PhotoScore] = []
    failures: list[Failure] = []
    scored = run(job, data.samples, scheduler=scheduler, progress=progress, failures=failures)
    for sample, (counts, photo) in scored:
        confusion += counts
        photos.append(replace(photo, sample=sample))  # not the copy that a Dask worker had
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
    wishes = dict(zip(model.class_names, map(tuple, model.overlay_colours.tolist()), strict=True))
    colours = distinct_colours(names, wishes)
    skipped = without_folders(failures, data)
    return Evaluation(names, colours, confusion, from_data, from_model, tuple(photos), skipped)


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


def _load(working_pixels: int, sample: Sample) -> _Loaded:
    return _Loaded(decoded(sample.photo, working_pixels), sample.read_annotation())


def _measure(model: FacadeModel, batch: list[_Loaded]) -> list[_Measured]:
    photos, annotations = zip(*batch, strict=True)
    images, drawn = (
        Stack.of([it.image for it in photos]),
        [bool(it.find_objects) for it in annotations],
    )
    every_class = range(len(model.class_names))
    results = model.measure_batch(
        photos, images, model.framings(photos), objects_of=every_class if any(drawn) else ()
    )
    class_maps = [annotation.class_map for annotation in annotations]
    columns = results, class_maps, regions_of(annotations), drawn, model.recognises(images)
    return list(map(_Measured, *columns))


def _score(
    roles: Roles,
    from_data: NDArray[np.int16],
    from_model: NDArray[np.uint8],
    names: tuple[str, ...],
    sample: Sample,
    measured: _Measured,
) -> _Scored:
    result, (regions, region_classes) = measured.result, measured.annotated
    true, found = from_data[measured.class_map], from_model[result.classes]
    confusion = metrics.confusion_matrix(true, found, len(names))
    large = sets.areas(regions) >= SMALLEST_OBJECT
    boxes, classes = sets.boxes(regions)[large], from_data[region_classes][large]

    windows = ObjectCounts()
    if roles.window:
        windows = _matched(result.windows, boxes[np.isin(classes, roles.window)])
    objects = {}
    for index, name in enumerate(names if measured.is_drawn else ()):
        if name not in result.class_names:
            objects[name] = ObjectCounts(annotated=int((classes == index).sum()))
        elif name != BACKGROUND:  # which is whatever nobody drew
            objects[name] = _matched(result.objects(name), boxes[classes == index])
    # Both over the pixels that are not void, so that they can be compared.
    ratios = (roles.window_to_wall_ratio(confusion.sum(axis)) for axis in (1, 0))
    true_ratio, predicted_ratio = (math.nan if ratio is None else ratio for ratio in ratios)
    predicted_ratio = math.nan if result.warnings else predicted_ratio
    pixels = int(confusion.sum()), metrics.pixel_accuracy(confusion)
    seen = measured.seen_in_training
    return _Scored(
        confusion,
        PhotoScore(
            sample, *pixels, windows, true_ratio, predicted_ratio, seen, objects, result.warnings
        ),
    )


def _matched(found: Objects, annotated: NDArray[np.int32]) -> ObjectCounts:
    surest_first = found.boxes[np.argsort(-found.scores, kind="stable")]
    return ObjectCounts(len(annotated), len(found), metrics.count_matches(surest_first, annotated))
