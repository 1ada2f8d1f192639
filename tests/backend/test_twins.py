"""Both back ends offer the same primitives."""

import inspect
from importlib import import_module
from pathlib import Path

import pytest

from gpufacade import backend
from tests.backends import using

FOLDER = Path(backend.__file__).parent
STAGES = sorted({path.stem for path in FOLDER.glob("*/[a-z]*.py")})


def primitives(module):
    return {
        name: str(inspect.signature(value))
        for name, value in vars(module).items()
        if not name.startswith("_") and getattr(value, "__module__", None) == module.__name__
        if callable(value)
    }


@pytest.mark.parametrize("stage", STAGES)
def test_twins_have_the_same_names_and_signatures(stage):
    on_cpu = primitives(import_module(f"gpufacade.backend.numpy.{stage}"))
    with using("emulated"):
        assert primitives(import_module(f"gpufacade.backend.cuda.{stage}")) == on_cpu
    assert on_cpu
