"""The launcher refuses what CuPy would pass on unchecked, and the real kernels' faults show."""

from importlib import import_module
from unittest import mock

import numpy as np
import pytest

import gpufacade as gf
from gpufacade import backend
from gpufacade.backend.cuda._sources import signatures
from tests.backends import using
from tests.emulator.machine import KernelFault
from tests.emulator.shared_memory import granting
from tests.shapes import textured_photo


def follow(grid=1, block=32, shared=0, **changes):
    xp = backend.xp
    pointers, ends = xp.ones(4, np.int32), xp.zeros(4, np.int32)
    arguments = {"pointers": pointers, "starts": pointers, "count": 4, "ends": ends} | changes
    launcher = import_module("gpufacade.backend.cuda._launch")
    launcher.launch("hierarchy.follow", grid, block, *arguments.values(), shared=shared)
    return ends.tolist()


def test_numbers_take_their_parameters_types(cuda_backend):
    assert follow() == [1, 1, 1, 1]
    assert follow(grid=np.int64(1), count=np.uint8(2)) == [1, 1, 0, 0]


def test_an_empty_grid_runs_nothing(cuda_backend):
    assert follow(grid=0) == follow(grid=(1, 0)) == [0, 0, 0, 0]


def test_wrong_launches_are_refused(cuda_backend):
    xp = backend.xp
    follow()  # what the launcher remembers of a right launch must excuse no wrong one
    for changes, error, message in [
        ({"starts": np.ones(4, np.int32)}, TypeError, "`starts` must be a device array"),
        ({"starts": xp.ones(4, np.int64)}, TypeError, "`starts` must be int32, not int64"),
        ({"starts": xp.ones(8, np.int32)[::2]}, TypeError, "`starts` must be C-contiguous"),
        ({"count": xp.ones(4, np.int32).sum()}, TypeError, "`count` must be a host number"),
        ({"count": 4.0}, TypeError, "integer"),
        ({"count": np.int64(2**31)}, OverflowError, "int32"),
        ({"more": 1}, TypeError, "takes 4 arguments, not 5"),
        ({"grid": (1, 65_536)}, ValueError, "past the limits"),
        ({"block": (64, 32)}, ValueError, "no block has"),
        ({"count": 2**31}, OverflowError, "int32"),
        ({"grid": 1.0}, TypeError, "integer"),
        ({"block": (32.0,)}, TypeError, "integer"),
        ({"shared": 1 << 20}, ValueError, "dynamic shared memory"),
        ({"shared": -1}, ValueError, "dynamic shared memory"),
    ]:
        with pytest.raises(error, match=message):
            follow(**changes)


def test_shared_memory_past_48_kb_is_asked_for_on_each_gpu():
    with using("emulated"):
        for device in (0, 1):
            with backend.xp.cuda.Device(device):
                assert follow(shared=64 << 10) == [1, 1, 1, 1]
        with granting(48 << 10), pytest.raises(ValueError, match="dynamic shared memory"):
            follow(shared=64 << 10)


def test_an_array_on_another_gpu_is_refused():
    with using("emulated"):
        with backend.xp.cuda.Device(1):
            elsewhere = backend.xp.ones(4, np.int32)
        with pytest.raises(TypeError, match="`starts` must be on GPU 0"):
            follow(starts=elsewhere)


def test_a_parameter_of_an_unknown_type_is_refused():
    with pytest.raises(TypeError, match="takes `long n`"):
        signatures('extern "C" __global__ void kernel(const u8* __restrict__ a, long n) {}')


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("__syncthreads();\n        emit", "emit", r"race with another thread.*scale\.cu:\d+"),
        ("if (x >= columns) return", "if (x > columns) return", "race|out of bounds"),
        ("atomicAdd(counts + slot, count)", "counts[slot] += count", "race"),
    ],
    ids=["missing barrier", "overrun", "plain store for an atomic"],
)
def test_a_fault_planted_in_a_real_kernel_is_found(right, wrong, message):
    with using("emulated"):
        launcher = import_module("gpufacade.backend.cuda._launch")
        source = launcher._sources.source
        with (
            mock.patch.object(launcher, "_load", launcher._load.__wrapped__),
            mock.patch.object(
                launcher._sources, "source", lambda s: source(s).replace(right, wrong)
            ),
            pytest.raises(KernelFault, match=message),
        ):
            gf.extract(textured_photo(0, 12, 16))


def test_slow_compiling_is_announced_once(cuda_backend, caplog, monkeypatch):
    launcher = import_module("gpufacade.backend.cuda._launch")
    monkeypatch.setattr(launcher, "_CACHED_SECONDS", -1)
    launcher._load.cache_clear()
    launcher._announce_compiling.cache_clear()
    with caplog.at_level("INFO", "gpufacade"):
        gf.label([[1]])
    assert caplog.text.count("Compiling kernels") == 1
