"""Switch back ends inside one process: `numpy`, `emulated` (CUDA on the CPU) and `gpu`."""

import os
import sys
from contextlib import contextmanager
from functools import cache
from unittest import mock

import pytest

from gpufacade import backend
from gpufacade.backend.choice import Choice, choose
from tests.emulator import cupy as stand_in
from tests.emulator import machine

# The CUDA modules are imported once over CuPy and once over its stand-in. Neither may see the
# other's, and other libraries must not find the stand-in.
_PACKAGES = ("cupy", "cucim", "gpufacade.backend.cuda")
_modules = {True: {"cupy": stand_in, "cucim": None}, False: {}}
_emulating = False


@cache
def missing(name):
    """Why that back end cannot run here, or None."""
    if name == "gpu":
        with mock.patch.dict(os.environ, GPUFACADE_BACKEND=""):
            choice = choose()
        return None if choice.name == "cuda" else f"needs a GPU: {choice.reason}"
    return machine.missing_tool() if name == "emulated" else None


def _emulate(wanted):
    global _emulating
    if wanted != _emulating:
        prefixes = tuple(f"{package}." for package in _PACKAGES)
        names = [name for name in list(sys.modules) if f"{name}.".startswith(prefixes)]
        _modules[_emulating] = {name: sys.modules.pop(name) for name in names}
        sys.modules.update(_modules[wanted])
        _emulating = wanted


@contextmanager
def using(name, **emulator_settings):
    """Run on that back end, or skip the test. The settings are `seed`, `checked`, ..."""
    if reason := missing(name):
        pytest.skip(reason)
    choice = Choice("numpy" if name == "numpy" else "cuda", f"a test asked for {name}")
    before = _emulating
    _emulate(before if name == "numpy" else name == "emulated")
    try:
        with mock.patch.object(backend, "_choice", choice), machine.configured(**emulator_settings):
            yield name
    finally:
        _emulate(before)
