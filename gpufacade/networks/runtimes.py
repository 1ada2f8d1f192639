"""Choose what runs a network: PyTorch where it can use the back end's GPU, else ONNX Runtime."""

import logging
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Protocol

from gpufacade import backend
from gpufacade.backend.arrays import on_device
from gpufacade.backend.contract import Array
from gpufacade.errors import UnmetNeedError
from gpufacade.networks.layers import Network, Weights

log = logging.getLogger(__name__)

_GET_TORCH = "install gpufacade with its extra, as in pip install '.[dino]'"


class Program(Protocol):
    """A network with its weights. It takes and gives arrays of the back end."""

    takes_batches: bool  # whether photos may share a call

    def __init__(self, network: Network, weights: Weights) -> None: ...
    def __call__(self, *inputs: Array) -> Array: ...


def runtime() -> type[Program]:
    program: type[Program] = _imported("on_torch" if is_on_gpu() else "on_onnx").Program
    return program


def is_on_gpu() -> bool:
    return on_device(backend.xp.empty(0)) and _torch_has_gpu()


def fitting() -> ModuleType:
    """The module that trains a head."""
    if not find_spec("torch"):
        raise UnmetNeedError(f"training a `dino` model needs PyTorch: {_GET_TORCH}")
    return _imported("fitting")


@cache
def _torch_has_gpu() -> bool:
    if not find_spec("torch"):
        log.warning("the network runs on the CPU, which is far slower: for the GPU, %s", _GET_TORCH)
        return False
    if not _imported("on_torch").torch.cuda.is_available():
        log.warning(
            "this PyTorch cannot use the GPU, so the network runs on the CPU, which is far slower: "
            "install a build of PyTorch for your CUDA"
        )
        return False
    return True


def _imported(name: str) -> ModuleType:
    try:
        return import_module(f"{__package__}.{name}")
    except Exception as error:  # a broken install raises OSError and RuntimeError too
        library = "ONNX Runtime" if name == "on_onnx" else "PyTorch"
        cause = f"{type(error).__name__}: {error}"
        raise UnmetNeedError(f"importing {library} failed with {cause}") from error
