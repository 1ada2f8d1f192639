"""Emulate a GPU that has less shared memory for a block."""

from contextlib import contextmanager
from importlib import import_module

from tests.emulator import machine


@contextmanager
def granting(size):
    """The launcher remembers what a GPU has, so it must forget on the way in and on the way out."""
    launcher = import_module("gpufacade.backend.cuda._launch")

    def forget():
        launcher._attribute.cache_clear()
        launcher._grant_shared.cache_clear()

    forget()
    try:
        with machine.configured(shared_limit=size):
            yield
    finally:
        forget()
