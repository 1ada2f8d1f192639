"""Choose what runs a network: PyTorch where it can use the back end's GPU, else ONNX Runtime."""

import logging
import threading
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Protocol

from gpufacade import backend
from gpufacade.backend.arrays import on_device
from gpufacade.backend.choice import CUPY_CURE
from gpufacade.backend.contract import Array
from gpufacade.errors import UnmetNeedError
from gpufacade.networks.layers import Network, Weights

log = logging.getLogger(__name__)

_trying_torch = threading.Lock()  # so that two threads do not both warn


class Runtime(Protocol):
    """A `Program` in one library."""

    takes_batches: bool  # whether pictures may share a call

    def __init__(self, network: Network, weights: Weights) -> None: ...
    def __call__(self, *inputs: Array, present: Array | None = None) -> Array: ...


class Program:
    """A network with its weights. It imports no runtime until it is called."""

    def __init__(self, network: Network, weights: Weights) -> None:
        self._network, self._weights = network, weights
        self._made: dict[type[Runtime], Runtime] = {}

    def __reduce__(self) -> tuple[type["Program"], tuple[Network, Weights]]:
        return Program, (self._network, self._weights)

    def __call__(self, *inputs: Array, present: Array | None = None) -> Array:
        """It takes and gives arrays of the back end. For a padded batch, `present` says which of
        the (n, patches) or (n, h, w) patches are real. Padding then changes nothing for those."""
        kind = runtime()
        made = self._made.setdefault(kind, kind(self._network, self._weights))  # no work yet
        return made(*inputs, present=present)


def runtime() -> type[Runtime]:
    kind: type[Runtime] = _imported("on_torch" if is_on_gpu() else "on_onnx").Runtime
    return kind


def is_on_gpu() -> bool:
    probe = backend.xp.empty(0)
    if not on_device(probe):
        return False
    with _trying_torch:
        return _torch_runs_on(probe.device.id)


def fitting() -> ModuleType:
    """The module that trains a head."""
    if not find_spec("torch"):
        raise UnmetNeedError(
            "training a `dino` model needs PyTorch: install gpufacade with its extra, as in "
            "pip install '.[dino]'"
        )
    return _imported("fitting")


@cache
def _torch_runs_on(gpu: int) -> bool:
    if find_spec("torch"):
        obstacle = _imported("on_torch").obstacle_on(gpu)
    else:
        obstacle = f"PyTorch is not installed: {CUPY_CURE}"
    if obstacle:
        log.warning("the network runs on the CPU, which is far slower, as %s", obstacle)
    return not obstacle


def _imported(name: str) -> ModuleType:
    try:
        return import_module(f"{__package__}.{name}")
    except Exception as error:  # a broken install raises OSError and RuntimeError too
        library = "ONNX Runtime" if name == "on_onnx" else "PyTorch"
        cause = f"{type(error).__name__}: {error}"
        raise UnmetNeedError(f"importing {library} failed with {cause}") from error
