"""Jobs for the tests of workers, which must be able to import them."""

import logging
import os
import signal
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import gpufacade as gf
from gpufacade.datasets.finding import Photo
from gpufacade.execution.runner import Job


class Loaded(NamedTuple):
    image: np.ndarray
    reader: int  # the process


class Finished(NamedTuple):
    total: int
    reader: int
    finisher: int


def items(*names):
    return [Photo(Path(f"{name}.jpg"), str(name)) for name in names]


def misbehave(step, name):
    """A photo's name says what happens to it, and in which step."""
    if name == f"deadly {step}" or (name == f"unlucky {step}" and not Path(name).exists()):
        Path(name).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    if name == f"noisy {step}":
        os.write(1, b"the chatter of a library\n")
        logging.getLogger("gpufacade.steps").warning("%s is odd", name)
    if name == f"bad {step}":
        raise gf.PhotoError(f"{name} is empty")
    if name == f"fatal {step}":
        raise gf.DatasetError("the mask is too small")
    if name == f"endless {step}":
        Path(f"{os.getpid()}.pid").touch()
        time.sleep(600)


def load(item):
    misbehave("load", item.name)
    level = int(item.name) % 256 if item.name.isdecimal() else 0
    return Loaded(np.full((300, 400, 3), level, np.uint8), os.getpid())


def compute(batch):
    return batch


def finish(item, loaded):
    misbehave("finish", item.name)
    return Finished(int(loaded.image.sum()), loaded.reader, os.getpid())


JOB = Job("", load, compute, finish)
