"""The stand-in for CuPy is no more lenient than CuPy."""

import numpy as np
import pytest

from gpufacade import backend
from tests.backends import using
from tests.emulator import cupy as stand_in


def test_host_and_device_arrays_do_not_mix(cuda_backend):
    xp, host = backend.xp, np.arange(3)
    remote = xp.arange(3)
    for mistake in (
        lambda: np.asarray(remote),
        lambda: remote + host,
        lambda: host * remote,
        lambda: host[remote],
        lambda: xp.where(remote > 1, host, 0),
        lambda: xp.concatenate([remote, host]),
        lambda: xp.maximum(remote, [1, 2, 3]),
    ):
        with pytest.raises(TypeError):
            mistake()


def test_what_would_differ_in_the_last_bit_is_refused():
    with using("emulated"):
        floats = backend.xp.ones(3)
        for mistake in (floats.sum, floats.cumsum, lambda: floats**2, lambda: np.exp(floats)):
            with pytest.raises(TypeError):
                mistake()
        assert (backend.xp.empty(3, np.int32) != 0).all()


@pytest.mark.gpu
def test_cupy_has_all_that_the_stand_in_has():
    with using("gpu"):
        xp = backend.xp
        functions = {*stand_in._COSTS, *stand_in._FROM_NUMPY} - {"fill", "flatten"}
        assert not [name for name in functions if not hasattr(xp, name)]
        assert not [name for name in stand_in._METHODS if not hasattr(xp.ndarray, name)]


def test_denormals_are_zero_to_arithmetic_and_casts_but_survive_moves(cuda_backend):
    xp, tiny = backend.xp, np.array([1e-42, -1e-42], np.float32)
    single, double = xp.asarray(tiny), xp.asarray(tiny.astype(np.float64))
    assigned, scaled = xp.ones(2, np.float32), xp.full(2, 1e-30, np.float32)
    assigned[...] = double
    scaled *= np.float32(1e-12)
    flushed = [single.astype(np.float64), double.astype(np.float32), single.astype(bool), assigned]
    flushed += [single + single, -single, single > 0, single.max(), scaled]
    flushed += [xp.concatenate([single, 0 * double])]
    assert not [at for at, result in enumerate(flushed) if result.get().any()]
    moved = [single.copy(), single[xp.arange(2)], xp.concatenate([single[:1], single[1:]])]
    moved += [xp.where(double > 0, single, single), single.astype(np.float32)]
    for result in moved:
        np.testing.assert_array_equal(result.get(), tiny, strict=True)


def test_shared_memory_past_48_kb_must_be_asked_for():
    kernel = stand_in.RawKernel("", "unused")
    with pytest.raises(RuntimeError, match="not granted"):
        kernel((1,), (1,), (), shared_mem=49 << 10)
    with pytest.raises(RuntimeError, match="no block has"):
        kernel.max_dynamic_shared_size_bytes = 65 << 10
