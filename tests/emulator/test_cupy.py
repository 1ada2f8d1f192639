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
