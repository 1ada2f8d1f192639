"""Find and classify the parts of buildings in facade photos, on CUDA or on the CPU.

Public names load on first use, so that importing the package stays quick.
"""

from gpufacade import cli as cli  # first, for Ctrl-C while the command starts

# isort: split
import logging
from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpufacade import backend as backend
from gpufacade.errors import BackendError as BackendError
from gpufacade.errors import DatasetError as DatasetError
from gpufacade.errors import GpuFacadeError as GpuFacadeError
from gpufacade.errors import InputError as InputError
from gpufacade.errors import ModelError as ModelError
from gpufacade.errors import OutputError as OutputError
from gpufacade.errors import PhotoError as PhotoError

if TYPE_CHECKING:
    from gpufacade.backend.arrays import to_numpy as to_numpy
    from gpufacade.datasets.in_memory import make_dataset as make_dataset
    from gpufacade.datasets.opening import open_dataset as open_dataset
    from gpufacade.facades.facade import Facade as Facade
    from gpufacade.facades.objects import Objects as Objects
    from gpufacade.facades.result import FacadeResult as FacadeResult
    from gpufacade.features.extraction import StableRegions as StableRegions
    from gpufacade.features.extraction import extract as extract
    from gpufacade.features.extraction import extract_many as extract_many
    from gpufacade.features.paper.names import FEATURE_NAMES as FEATURE_NAMES
    from gpufacade.features.paper.table import region_features as region_features
    from gpufacade.features.pooling import pool as pool
    from gpufacade.geometry.rectification import rectify as rectify
    from gpufacade.io.photos import read_image as read_image
    from gpufacade.learning.estimator import AdaBoost as AdaBoost
    from gpufacade.models.model import FacadeModel as FacadeModel
    from gpufacade.models.training import train as train
    from gpufacade.regions.layers import SIGMAS as SIGMAS
    from gpufacade.regions.layers import relief as relief
    from gpufacade.regions.layers import scale_space as scale_space
    from gpufacade.regions.partition import label as label
    from gpufacade.regions.partition import watershed as watershed
    from gpufacade.studies.evaluation import evaluate as evaluate
    from gpufacade.studies.selection import select_features as select_features

__version__ = "0.4.0"

_HOMES = {
    "AdaBoost": "learning.estimator",
    "FEATURE_NAMES": "features.paper.names",
    "Facade": "facades.facade",
    "FacadeModel": "models.model",
    "FacadeResult": "facades.result",
    "Objects": "facades.objects",
    "SIGMAS": "regions.layers",
    "StableRegions": "features.extraction",
    "evaluate": "studies.evaluation",
    "extract": "features.extraction",
    "extract_many": "features.extraction",
    "label": "regions.partition",
    "make_dataset": "datasets.in_memory",
    "open_dataset": "datasets.opening",
    "pool": "features.pooling",
    "read_image": "io.photos",
    "rectify": "geometry.rectification",
    "region_features": "features.paper.table",
    "relief": "regions.layers",
    "scale_space": "regions.layers",
    "select_features": "studies.selection",
    "to_numpy": "backend.arrays",
    "train": "models.training",
    "watershed": "regions.partition",
}

logging.getLogger(__name__).addHandler(logging.NullHandler())

if not TYPE_CHECKING:  # a type checker should still catch misspelt names

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
