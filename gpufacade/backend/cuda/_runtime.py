"""CuPy, and the check that CUDA works in this process."""

import os
from contextlib import suppress

from gpufacade.backend.choice import CUPY_CURE, OLDEST_FOR_CUDA_13, USE_THE_CPU
from gpufacade.backend.cuda._cache import do_without_if_unwritable
from gpufacade.errors import BackendError

do_without_if_unwritable()
try:
    import cupy
except Exception as error:  # with packages for two versions of CUDA, it raises a TypeError
    raise BackendError(
        f"CuPy cannot be imported ({type(error).__name__}: {error}). A PyTorch for another version "
        f"of CUDA is a common cause: in a new environment, {CUPY_CURE}, {USE_THE_CPU}"
    ) from error

cp = cupy

_INITIALISATION_ERROR = 3  # what CUDA answers in a child if any library started it in the parent
_FORKED = (
    "CUDA was initialised before this process was forked, so it cannot run here: start workers "
    "with `spawn`, as in multiprocessing.get_context('spawn') or "
    "DataLoader(..., multiprocessing_context='spawn')"
)
_started_in: int | None = None


def refuse_forked() -> None:
    """Raise if this process inherited CUDA from its parent."""
    if _started_in not in (None, os.getpid()):
        raise BackendError(_FORKED)


def start() -> None:
    """Initialise CUDA on first use, or raise an error that names the cure."""
    global _started_in
    if _started_in == os.getpid():
        return
    refuse_forked()
    try:
        cp.arange(1)  # needs the driver, a context, the compiler and its headers
    except Exception as error:
        if getattr(error, "status", None) == _INITIALISATION_ERROR:
            raise BackendError(_FORKED) from error
        cure = _cure_for(error)
        raise BackendError(f"CUDA does not start: {cure}, {USE_THE_CPU}. {error}") from error
    _started_in = os.getpid()


def _cure_for(error: Exception) -> str:
    if is_out_of_memory(error):
        return "free some of the GPU's memory"
    with suppress(Exception):  # a broken installation cannot even say which GPU this is
        facts = cp.cuda.runtime.getDeviceProperties(cp.cuda.runtime.getDevice())
        major, minor = facts["major"], facts["minor"]
        if (major, minor) < OLDEST_FOR_CUDA_13 and cp.cuda.runtime.runtimeGetVersion() >= 13_000:
            return (
                f"CUDA 13 cannot compile for this GPU's compute capability, {major}.{minor}, so "
                "install gpufacade with its extra `cuda12` in a new environment"
            )
    return CUPY_CURE


def is_out_of_memory(error: Exception) -> bool:
    """CuPy's pool raises a MemoryError; the runtime and the driver both answer with status 2."""
    return isinstance(error, MemoryError) or getattr(error, "status", None) == 2
