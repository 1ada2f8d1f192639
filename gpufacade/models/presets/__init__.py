"""The ways to train and label. Each has a module with a `fit` and a `Labeller`."""

from importlib import import_module
from types import ModuleType

from gpufacade.errors import UnmetNeedError

PRESETS = ("default", "paper", "dino")

MAX_CLASSES = 255
MAX_WORKING_PIXELS = 1 << 20


def preset_module(preset: str) -> ModuleType:
    try:
        return import_module(f"{__name__}.{preset}")
    except ImportError as error:
        if preset != "dino":
            raise
        raise UnmetNeedError(
            "a `dino` model needs PyTorch and transformers: install gpufacade with its extra, "
            f"as in pip install '.[dino]' ({error})"
        ) from error
