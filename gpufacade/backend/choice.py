"""Choose the back end without importing CuPy or initialising CUDA.

Counting devices through CUDA would break a later fork, so the driver is asked through NVML.
"""

import ctypes
import os
import sys
from contextlib import suppress
from importlib.util import find_spec
from typing import NamedTuple

OLDEST_FOR_CUDA_13 = (7, 5)  # its compiler has dropped the compute capabilities below this
CUPY_CURE = (
    "install gpufacade with its extra `cuda12` or `cuda13`, whichever CUDA version "
    "`nvidia-smi` shows (but `cuda12` below compute capability 7.5), and no other CuPy"
)
USE_THE_CPU = "or set GPUFACADE_BACKEND=numpy to use the CPU"


class Choice(NamedTuple):
    name: str | None  # None: what was asked for cannot run, and `reason` names the cure
    reason: str
    hint: str | None = None


class _Gpu(NamedTuple):
    name: str
    uuid: str
    capability: tuple[int, int]


class _NoGpuError(Exception):
    """Its arguments are the cause and the cure."""


def choose() -> Choice:
    """The back end that GPUFACADE_BACKEND asks for, else CUDA if a GPU and CuPy are there."""
    asked = os.environ.get("GPUFACADE_BACKEND", "").strip().lower()
    if asked == "numpy":
        return Choice("numpy", "GPUFACADE_BACKEND=numpy")
    if asked not in ("", "cuda"):
        return Choice(None, f"GPUFACADE_BACKEND must be cuda or numpy, not {asked!r}")
    hint = None
    try:
        gpus, cuda_version = _installed_gpus()
        name = _first_visible(gpus)
    except _NoGpuError as missing:
        cause, cure = missing.args
    else:
        if find_spec("cupy"):
            found = f"CuPy and a GPU ({name}) are present"
            return Choice("cuda", f"GPUFACADE_BACKEND=cuda; {found}" if asked else found)
        cause = f"there is a GPU ({name}) but CuPy is not installed"
        cure = f"install gpufacade with its extra `{_extra_for(gpus, cuda_version)}`"
        hint = f"{cause}: {cure} to use it"
    if asked:
        return Choice(None, f"GPUFACADE_BACKEND=cuda, but {cause}: {cure}, {USE_THE_CPU}")
    return Choice("numpy", cause, hint)


def _extra_for(gpus: list[_Gpu], cuda_version: int) -> str:
    """The extra that serves every GPU: CUDA may number them in another order than NVML."""
    all_recent = all(gpu.capability >= OLDEST_FOR_CUDA_13 for gpu in gpus)
    return "cuda13" if cuda_version >= 13 and all_recent else "cuda12"


def _has_driver() -> bool:
    """Importing pynvml takes longer than this."""
    try:
        ctypes.CDLL("nvml.dll" if sys.platform == "win32" else "libnvidia-ml.so.1")
    except OSError:
        return False
    return True


def _installed_gpus() -> tuple[list[_Gpu], int]:
    """The GPUs that may be opened, and the newest major version of CUDA that their driver runs."""
    if not _has_driver():
        raise _NoGpuError(
            "no NVIDIA driver was found", "install one (in a container, pass --gpus all)"
        )
    import pynvml as nvml

    try:
        nvml.nvmlInit()
        try:
            gpus = _openable_gpus()
            version = nvml.nvmlSystemGetCudaDriverVersion() // 1000
        finally:
            nvml.nvmlShutdown()
    except nvml.NVMLError as error:
        raise _NoGpuError(
            f"the NVIDIA driver does not answer ({error})", "get `nvidia-smi` to work"
        ) from error
    if not gpus:
        raise _NoGpuError(
            "the NVIDIA driver finds no GPU that this process may open",
            "get `nvidia-smi` to list one",
        )
    if version < 12:
        raise _NoGpuError(f"the NVIDIA driver only runs CUDA {version}", "update it")
    return gpus, version


def _openable_gpus() -> list[_Gpu]:
    """NVML also counts GPUs that are lost, or that a scheduler has given to another job."""
    import pynvml as nvml

    gpus = []
    for index in range(nvml.nvmlDeviceGetCount()):
        with suppress(nvml.NVMLError):
            handle = nvml.nvmlDeviceGetHandleByIndex(index)
            name, uuid = nvml.nvmlDeviceGetName(handle), nvml.nvmlDeviceGetUUID(handle)
            gpus.append(_Gpu(name, uuid, nvml.nvmlDeviceGetCudaComputeCapability(handle)))
    return gpus


def _first_visible(gpus: list[_Gpu]) -> str:
    """A GPU's name. CUDA reads its list up to the first invalid entry, so the first decides."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES", "0")
    first = listed.split(",")[0].strip()
    if first.isdecimal() and int(first) < len(gpus):
        return gpus[int(first)].name
    if first.startswith("MIG-"):  # a slice of a GPU, with a UUID of its own
        return first
    named = [gpu for gpu in gpus if first.startswith("GPU-") and gpu.uuid.startswith(first)]
    if len(named) == 1:
        return named[0].name
    raise _NoGpuError(f"CUDA_VISIBLE_DEVICES={listed!r} hides every GPU", "unset it")
