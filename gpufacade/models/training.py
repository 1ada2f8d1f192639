"""Train a model on annotated photos."""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpufacade.datasets.classes import class_key
from gpufacade.datasets.dataset import Dataset, merge
from gpufacade.errors import InputError
from gpufacade.execution.runner import Progress
from gpufacade.models.class_list import ClassList, class_list
from gpufacade.models.corpus import Corpus, read_corpus
from gpufacade.models.model import DEFAULT_MODEL, FacadeModel
from gpufacade.models.model_file import VERSION, pack
from gpufacade.models.presets import PRESETS, preset_module

log = logging.getLogger(__name__)


def train(
    data: Dataset | Sequence[Dataset],
    preset: str | None = None,
    *,
    start: FacadeModel | str | os.PathLike[str] | None = None,
    roles: Mapping[str, Sequence[str]] | None = None,
    backbone: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> FacadeModel:
    """Train a model on one or more data sets, whose classes are united by name.

    The same data give the same model, byte for byte, except with `dino`. A data set with splits of
    its own gives only its training split.

    Parameters
    ----------
    data : Dataset, or a list of them
    preset : {"default", "paper", "dino"}, optional
        `default` is boosted trees; `paper` is AdaBoost on the 164 features of stable regions;
        `dino` labels best, with a pretrained network, and its training needs the extra `dino`.
        Without `start`, the default is `default`.
    start : FacadeModel, or a model's name or path, optional
        A `dino` model, such as `"street-dino"`, to go on from. The new model keeps its classes,
        colours and roles, and gains the classes that only the data have. With few photos, this is
        far better than to start from nothing.
    roles : dict of lists of class names, optional
        The classes that are `window`, `door` and `wall`, where their names do not say so.
    backbone : str or path, optional
        For `dino`: a DINOv2 network's name on the Hugging Face hub, or a folder that has its
        config.json and model.safetensors. The default is `facebook/dinov2-small`.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then do the work on each photo.
    progress : callable, optional
        Called with a stage's title, the steps done and the steps in all.

    Returns
    -------
    FacadeModel

    Examples
    --------
    >>> import gpufacade as gf
    >>> from gpufacade.datasets.synthetic import write_dataset
    >>> write_dataset("few", n_train=2, n_test=1, shape=(48, 64))
    >>> model = gf.train(gf.open_dataset("few"), preset="paper")
    >>> [model.class_names[index] for index in model.roles.window]
    ['window']
    """
    start = None if start is None else starting_model(start)
    preset = _checked_preset(preset, start, backbone)
    parts = data if isinstance(data, Sequence) else [data]
    if not all(isinstance(part, Dataset) for part in parts):
        raise InputError(f"train needs data sets from open_dataset or make_dataset, not {data!r}")
    united = merge(part.for_training() for part in parts)
    classes = class_list(united, roles, start)

    module = preset_module("dino_training" if preset == "dino" else preset)
    # Before the long work, so that a missing extra or backbone is reported at once.
    identity = module.ready_to_train(backbone, start) if preset == "dino" else None
    n_labels = len(united.class_names)
    corpus = read_corpus(united.samples, n_labels, module.MAX_PHOTOS, scheduler, progress)
    if start:
        return _gone_on(start, corpus, classes, united.class_names)
    options = (identity, classes) if preset == "dino" else ()
    pixels, settings, arrays = module.fit(corpus, *options)
    header = {
        "preset": preset,
        **_described(classes, corpus.classes),
        "working_pixels": pixels,
        "aspect": round(corpus.median_aspect, 6),
        "settings": settings,
    }
    return FacadeModel(pack(header, {**arrays, "signatures": corpus.signatures}))


def starting_model(start: FacadeModel | str | os.PathLike[str]) -> FacadeModel:
    model = start if isinstance(start, FacadeModel) else FacadeModel.load(start)
    if model.preset != "dino":
        raise InputError(
            f"training can go on only from a `dino` model, such as {DEFAULT_MODEL}, and this is a "
            f"`{model.preset}` model, which has no head"
        )
    return model


def _checked_preset(preset: str | None, start: FacadeModel | None, backbone: object) -> str:
    if start and (preset not in (None, start.preset) or backbone is not None):
        raise InputError("a model that goes on from another keeps its preset and its backbone")
    preset = start.preset if start else PRESETS[0] if preset is None else preset
    if preset not in PRESETS:
        raise InputError(f"unknown preset {preset!r}: the presets are {', '.join(PRESETS)}")
    if backbone is not None and preset != "dino":
        raise InputError(f"only the preset dino has a backbone, not {preset}")
    return preset


def _gone_on(
    start: FacadeModel, corpus: Corpus, classes: ClassList, labels: Sequence[str]
) -> FacadeModel:
    """`start`, taught the corpus. `labels` are the names of the data's classes."""
    from gpufacade.models.presets.dino_training import go_on

    header, arrays = start.unpacked()
    known = np.flatnonzero([it["learnt"] for it in header["classes"]])
    shown = {class_key(labels[index]) for index in corpus.classes}
    learnt = np.union1d(known, np.flatnonzero([class_key(it) in shown for it in classes.names]))
    meanings = classes.meanings(labels)[[*corpus.classes, -1]][:, learnt]
    places = np.searchsorted(learnt, known).tolist()
    settings, head = go_on(corpus, header, arrays, places, meanings, classes.windows_among(learnt))
    header |= {"version": VERSION, **_described(classes, learnt), "settings": settings}
    signatures = np.unique(np.concatenate([arrays["signatures"], corpus.signatures]), axis=0)
    return FacadeModel(pack(header, {**head, "signatures": signatures}))


def _described(classes: ClassList, learnt: NDArray[np.int64]) -> dict[str, Any]:
    """For the header of a model's file."""
    if absent := [name for index, name in enumerate(classes.names) if index not in learnt]:
        log.warning("Never predicted, as no training photo shows them: %s", ", ".join(absent))
    return {
        "classes": [
            {"name": name, "colour": colour, "learnt": name not in absent}
            for name, colour in zip(classes.names, classes.colours.tolist(), strict=True)
        ],
        "roles": classes.roles._asdict(),
    }
