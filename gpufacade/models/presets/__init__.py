"""The ways to train and label. Each has a module with its `Labeller`."""

from importlib import import_module
from types import ModuleType

PRESETS = ("default", "paper", "dino")

MAX_CLASSES = 255
MAX_WORKING_PIXELS = 1 << 20


def preset_module(preset: str) -> ModuleType:
    return import_module(f"{__name__}.{preset}")
