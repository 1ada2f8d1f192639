"""Find out whether going on from a model makes it better, on photos that training has not seen."""

import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gpufacade.datasets.classes import class_key
from gpufacade.datasets.dataset import Dataset
from gpufacade.errors import DatasetError
from gpufacade.execution.runner import Progress
from gpufacade.learning import metrics
from gpufacade.learning.chance import some_of
from gpufacade.models.model import FacadeModel
from gpufacade.models.training import train
from gpufacade.studies.evaluation import evaluate
from gpufacade.studies.scores import Evaluation

log = logging.getLogger(__name__)

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.3, 50


class Trial(NamedTuple):
    old: Evaluation
    new: Evaluation
    window_classes: tuple[int, ...]

    def window_iou(self, scores: Evaluation) -> float:
        is_window = np.isin(np.arange(len(scores.confusion)), self.window_classes)
        both = scores.confusion[np.outer(is_window, is_window)].sum()
        either = scores.confusion[np.logical_or.outer(is_window, is_window)].sum()
        return float(metrics.share(both, either))


def held_out_trial(
    start: FacadeModel,
    data: Dataset,
    *,
    roles: Mapping[str, Sequence[str]] | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Trial | None:
    """Score `start`, and a model that goes on from it, on the classes that both have.

    None if the photos are too few, or too bare, to be divided.
    """
    places = some_of(len(data), min(round(_HELD_OUT_SHARE * len(data)), _MOST_HELD_OUT)).tolist()
    if not places:
        return None
    log.info("To compare the two models, training again without some of the photos")
    rest = data.subset(sample for place, sample in enumerate(data) if place not in places)
    known = set(map(class_key, start.class_names))
    unknown = {name: "void" for name in data.class_names if class_key(name) not in known}
    try:
        held_out = data.subset(data.samples[place] for place in places).renamed(unknown)
        trained = train(rest, start=start, roles=roles, scheduler=scheduler, progress=progress)
        old, new = (
            evaluate(model, held_out, scheduler=scheduler, progress=progress)
            for model in (start, trained)
        )
    except DatasetError as error:
        log.info("%s", error)
        return None
    return Trial(old, new, start.roles.window)
