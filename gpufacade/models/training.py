"""Train a model on annotated photos."""

import logging
import os
from collections.abc import Mapping, Sequence

from gpufacade.datasets.dataset import Dataset, merge
from gpufacade.errors import InputError
from gpufacade.execution.runner import Progress
from gpufacade.facades.roles import find_roles
from gpufacade.models.corpus import read_corpus
from gpufacade.models.model import FacadeModel
from gpufacade.models.model_file import pack
from gpufacade.models.presets import PRESETS, preset_module

log = logging.getLogger(__name__)


def train(
    data: Dataset | Sequence[Dataset],
    preset: str = "default",
    *,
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
    preset : {"default", "paper", "dino"}
        `default` is boosted trees; `paper` is AdaBoost on the 164 features of stable regions;
        `dino` labels best, with a pretrained network, and needs the extra of that name.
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
    if preset not in PRESETS:
        raise InputError(f"unknown preset {preset!r}: the presets are {', '.join(PRESETS)}")
    if backbone is not None and preset != "dino":
        raise InputError(f"only the preset dino has a backbone, not {preset}")
    parts = data if isinstance(data, Sequence) else [data]
    if not all(isinstance(part, Dataset) for part in parts):
        raise InputError(f"train needs data sets from open_dataset or make_dataset, not {data!r}")
    united = merge(part.for_training() for part in parts)
    names = united.class_names
    played = find_roles(names, roles)
    module = preset_module(preset)
    # Before the long work, so that a missing network is reported at once.
    options = {"backbone": module.identify(backbone)} if preset == "dino" else {}
    corpus = read_corpus(united.samples, len(names), module.MAX_PHOTOS, scheduler, progress)
    if absent := [name for index, name in enumerate(names) if index not in corpus.classes]:
        log.warning("Never predicted, as no training photo shows them: %s", ", ".join(absent))

    pixels, settings, arrays = module.fit(corpus, **options)
    header = {
        "preset": preset,
        "classes": [
            {"name": name, "colour": colour, "learnt": name not in absent}
            for name, colour in zip(names, united.colours.tolist(), strict=True)
        ],
        "roles": played._asdict(),
        "working_pixels": pixels,
        "aspect": round(corpus.median_aspect, 6),
        "settings": settings,
    }
    return FacadeModel(pack(header, {**arrays, "signatures": corpus.signatures}))
