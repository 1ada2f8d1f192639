"""Switch back ends inside one process: `numpy`, `emulated` (CUDA on the CPU) and `gpu`."""

import dataclasses
import os
import sys
from contextlib import contextmanager
from functools import cache
from unittest import mock

import numpy as np
import pytest

import gpufacade as gf
from gpufacade import backend
from gpufacade.backend.choice import Choice, choose
from gpufacade.backend.stacks import Frames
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


def on_host(result):
    """A result with its arrays on the host, and its tuples and data classes as lists."""
    if isinstance(result, Frames):
        return np.array(result.shapes)
    if dataclasses.is_dataclass(result):
        result = [getattr(result, field.name) for field in dataclasses.fields(result)]
    if isinstance(result, tuple | list):
        return [on_host(part) for part in result]
    return gf.to_numpy(result)


def assert_identical(found, expected):
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_identical(*pair)
    else:
        np.testing.assert_array_equal(found, expected, strict=True)
        assert found.tobytes() == expected.tobytes()


def same_as_cpu(work, *arrays):
    """Assert that `work` gives the same bits here as on the CPU; it gets the arrays uploaded."""
    with using("numpy"):
        expected = on_host(work(*(backend.device.upload(array.copy()) for array in arrays)))
    assert_identical(on_host(work(*map(backend.device.upload, arrays))), expected)
    return expected
