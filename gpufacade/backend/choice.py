"""Choose the back end without importing CuPy or initialising CUDA."""

import os
from typing import NamedTuple


class Choice(NamedTuple):
    name: str | None  # None: what was asked for cannot run, and `reason` names the cure
    reason: str
    hint: str | None = None


def choose() -> Choice:
    return Choice("numpy", f"GPUFACADE_BACKEND={os.environ.get('GPUFACADE_BACKEND')}")
