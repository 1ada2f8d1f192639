"""The emulated GPU: it builds kernels with g++, runs them, and counts what a real one would do."""

import ctypes
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from gpufacade.backend.cuda._sources import signatures

HERE = Path(__file__).parent
BUILDS = HERE.parents[1] / "build" / "emulator"

_FLAGS = ["-std=c++20", "-g1", "-fPIC", "-fcf-protection=none", "-U_FORTIFY_SOURCE", f"-I{HERE}"]
_KERNEL_FLAGS = [
    *("-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing", "-fno-gnu-unique"),
    *("-fno-exceptions", "-fno-ipa-reference", "-include", "cuda.h"),
]
_CHECK_FLAGS = [
    "-fsanitize=thread,bounds,alignment,signed-integer-overflow,shift-exponent",
    "-fsanitize=integer-divide-by-zero,float-cast-overflow",
    "--param=tsan-distinguish-volatile=1",
    "--param=tsan-instrument-func-entry-exit=0",
    *("-fno-tree-loop-im", "-fno-tree-loop-distribute-patterns"),  # keep each access where it is
]


class KernelFault(AssertionError):
    """A kernel did what would be undefined on a GPU."""


@dataclass
class Counts:
    """What was asked of the device. Bytes of global memory are counted only while `checked`."""

    launches: Counter = field(default_factory=Counter)  # by name; CuPy's own start with "cupy."
    waits: int = 0
    uploads: list = field(default_factory=list)  # bytes of each copy
    downloads: list = field(default_factory=list)
    loaded: Counter = field(default_factory=Counter)  # by kernel, as are the next two
    stored: Counter = field(default_factory=Counter)
    atomics: Counter = field(default_factory=Counter)
    places: set = field(default_factory=set)  # (device, stream) of every launch
    peak_memory: int = 0


@dataclass
class State:
    seed: int = 0  # of the order of blocks and threads
    checked: bool = True  # False runs several times faster, and only finds deadlocks
    memory_limit: float = float("inf")
    shared_limit: int = 64 << 10  # for a block, as on sm_75; the runtime has no more
    memory: int = 0
    counts: Counts = field(default_factory=Counts)


state = State()
lock = threading.RLock()


@contextmanager
def configured(**settings):
    """Change fields of `state` for a while."""
    before = {name: getattr(state, name) for name in settings}
    vars(state).update(settings)
    try:
        yield
    finally:
        vars(state).update(before)


@contextmanager
def counting():
    """Yield the counts of what happens inside."""
    with configured(counts=Counts()):
        yield state.counts


def missing_tool():
    """Why the emulator cannot run here, or None."""
    if sys.platform != "linux" or not shutil.which("g++"):
        return "the kernel emulator needs Linux and g++"
    return None


def _build(code, flags, libraries=()):
    """A shared library, named by all that goes into it and moved into place when it is whole."""
    headers = [path.read_text() for path in sorted(HERE.glob("*.h"))]
    digest = hashlib.sha256(repr((code, flags, libraries, headers)).encode()).hexdigest()
    library = BUILDS / f"{digest[:20]}.so"
    if not library.exists():
        BUILDS.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=BUILDS) as folder:
            # Linked in a step of its own, which keeps the sanitizers' libraries out.
            for command in (
                [*_FLAGS, *flags, "-c", "-x", "c++", "-", "-o", "code.o"],
                ["-shared", "-Wl,-Bsymbolic,-z,now", "code.o", *libraries, "-o", "code.so"],
            ):
                done = subprocess.run(
                    ["g++", *command], input=code, text=True, capture_output=True, cwd=folder
                )
                if done.returncode:
                    raise KernelFault(f"g++ refuses the kernels:\n{done.stderr}")
            Path(folder, "code.so").replace(library)
    return library


@cache
def _runtime():
    path = _build((HERE / "runtime.cpp").read_text(), ["-O2", "-fvisibility-inlines-hidden"])
    return ctypes.CDLL(str(path))


@cache
def _module(code, checked):
    kernels = signatures(code)
    code = re.sub(
        r"extern\s+__shared__\s+(?:__align__\(\d+\)\s+)?([\w ]+?)\s+(\w+)\[\];",
        r"\1* const \2 = (\1*)emulator::dynamic_shared();",
        code,
    )
    for name, parameters in kernels.items():
        arguments = ", ".join(f"Argument{{slots + {i}}}" for i in range(len(parameters)))
        code += f'extern "C" void enter_{name}(const unsigned long long* slots)'
        code += f" {{ {name}({arguments}); }}\n"
    flags = [*_KERNEL_FLAGS, *(["-O1", *_CHECK_FLAGS] if checked else ["-O2"])]
    return ctypes.CDLL(str(_build(code, flags, (_runtime()._name,)))), kernels


class _Launch(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("entry", "module", "arguments", "buffers")),
        *((name, ctypes.c_uint64) for name in ("buffer_count", "shared_bytes", "seed")),
        *((name, ctypes.c_uint * 3) for name in ("grid", "block")),
        *((name, ctypes.c_uint64) for name in ("loaded", "stored", "atomics", "fault_place")),
        ("fault", ctypes.c_char * 256),
    )


def run(code, name, grid, block, arguments, shared_bytes):
    """Run a kernel on NumPy arrays and scalars, which it takes as blindly as CuPy would."""
    with lock:
        library, kernels = _module(code, state.checked)
        slots, buffers = bytearray(), []
        for parameter, value in zip(kernels[name], arguments, strict=True):
            if isinstance(value, np.ndarray):
                address = value.ctypes.data if value.size else 0
                buffers.append((address, value.nbytes, value.itemsize, not parameter.is_const))
                value = np.uint64(address)
            slots += value.tobytes().ljust(8, b"\0")
        slots, buffers = np.frombuffer(slots, np.uint64), np.array(buffers, np.uint64)
        launch = _Launch(
            ctypes.cast(library[f"enter_{name}"], ctypes.c_void_p),
            ctypes.cast(library["emulated_module"], ctypes.c_void_p),
            slots.ctypes.data,
            buffers.ctypes.data,
            len(buffers),
            shared_bytes,
            state.seed,
            (*grid, 1, 1)[:3],
            (*block, 1, 1)[:3],
        )
        _runtime().run(ctypes.byref(launch), state.checked)
        for measure in ("loaded", "stored", "atomics"):
            getattr(state.counts, measure)[name] += getattr(launch, measure)
    if launch.fault:
        lines = _source_lines(library._name, launch.fault_place) if launch.fault_place else ""
        raise KernelFault(f"{name}: {launch.fault.decode()}, seed {state.seed} {lines}")


def _source_lines(library, offset):
    command = ["addr2line", "--inlines", "--basenames", "-e", library, hex(offset)]
    lines = subprocess.run(command, text=True, capture_output=True).stdout
    return " < ".join(re.findall(r"\S+\.cuh?:\d+", lines))


os.register_at_fork(after_in_child=lock._at_fork_reinit)
