"""The CPU's vectors against their plain forms in NumPy, and on a CPU without AVX2."""

import os
import pickle
import platform
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError

import gpufacade as gf
from gpufacade.backend.numpy import _histograms
from gpufacade.backend.numpy import _vectors as vectors
from tests.backends import assert_identical, on_host, using
from tests.models.fixture_models import model_path, photo

RANDOM = np.random.default_rng(0)
alternating = vectors.shuffler([0, 8, 1, 9, 2, 10, 3, 11])

# What compiled loops write, what that means, and the dtype of both operands.
OPERATIONS = {
    "integers": (
        lambda a, b: ((a - b) * 3 + (a >> 2) | b << 1) & a,
        lambda a, b: ((a - b) * 3 + (a >> 2) | b << 1) & a,
        np.int32,
    ),
    "unsigned": (
        lambda a, b: vectors.where(a >= b, a >> 1, 255 - b),
        lambda a, b: np.where(a >= b, a >> 1, 255 - b),
        np.uint8,
    ),
    "floats": (
        lambda a, b: vectors.square_root(a * a + 0.1) / vectors.maximum(b, 0.5),
        lambda a, b: np.sqrt(a * a + 0.1) / np.maximum(b, 0.5),
        np.float32,
    ),
    "conversions": (
        lambda a, b: vectors.convert(vectors.convert(vectors.minimum(a, b), np.int32), np.int8),
        lambda a, b: np.minimum(a, b).astype(np.int32).astype(np.int8),
        np.float32,
    ),
    "pick": (
        lambda a, b: vectors.pick(a, vectors.convert(b, np.int32) & 7),
        lambda a, b: a[b.astype(np.int32) & 7],
        np.float32,
    ),
    "shuffle": (
        lambda a, b: alternating(a, b),
        lambda a, b: np.column_stack([a, b]).ravel()[:8],
        np.int64,
    ),
    "pair_products": (
        lambda a, b: vectors.pair_products(
            vectors.reinterpret(a, np.int16), vectors.reinterpret(b, np.int16)
        ),
        lambda a, b: (
            (a.view(np.int16) * b.view(np.int16).astype(int)).reshape(-1, 2).sum(1, np.int32)
        ),
        np.int64,
    ),
}


def test_store_places_and_either_equal_their_plain_forms():
    @numba.njit
    def places(flags, out):
        count = 0
        for at in range(0, len(flags), 64):
            bits = vectors.bits_of(vectors.load(flags, at, 64) != 0)
            count = vectors.store_places(out, count, at, bits)
        return vectors.either(count > 0, count, -1)

    flags = np.unpackbits(np.arange(256, dtype=np.uint8))
    out = np.zeros(len(flags), np.uint32)
    np.testing.assert_array_equal(out[: places(flags, out)], np.flatnonzero(flags))
    assert places(0 * flags, out) == -1


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_equals_its_plain_form(name):
    compiled, plain, dtype = OPERATIONS[name]
    compiled = numba.njit(compiled)

    @numba.njit
    def apply(a, b, out):
        vectors.store(out, 0, compiled(vectors.load(a, 0, 8), vectors.load(b, 0, 8)))

    for _ in range(20):
        a, b = RANDOM.integers(-(2**63), 2**63, (2, 8))
        a, b = (
            np.float32(it / 2**56) if dtype == np.float32 else it.astype(dtype) for it in (a, b)
        )
        expected = plain(a, b)
        apply(a, b, found := np.empty_like(expected))
        assert_identical(found, expected)


def test_masks_and_bits_turn_into_each_other():
    @numba.njit
    def there_and_back(values, out):
        bits = vectors.bits_of(vectors.load(values, 0, 64) > 0)
        vectors.store(out, 0, vectors.convert(vectors.mask_of(bits), np.uint8))
        return bits, vectors.count_bits(bits)

    values, out = RANDOM.normal(size=64), np.empty(64, np.uint8)
    bits, count = there_and_back(values, out)
    assert bits == np.packbits(values > 0, bitorder="little").view(np.uint64)[0]
    assert (count, out.tolist()) == ((values > 0).sum(), (values > 0).tolist())


@numba.njit
def copy_some(source, loaded, stored, count):
    vectors.store(loaded, 0, vectors.load_some(source, 0, 8, count))
    vectors.store_some(stored, 0, vectors.load(source, 0, 8), count)


@pytest.mark.parametrize("count", [0, 3, 8, 11])
def test_a_short_load_or_store_touches_nothing_past_its_count(count):
    source, (loaded, stored) = np.arange(1, 9), np.full((2, 8), -1)
    copy_some(source, loaded, stored, count)
    assert loaded.tolist() == np.where(source <= count, source, 0).tolist()
    assert stored.tolist() == np.where(source <= count, source, -1).tolist()


@pytest.mark.parametrize("strided", range(3))
def test_strided_arrays_are_refused(strided):
    @numba.njit
    def add_row(sums, tile, values):
        _histograms._add_row(sums, tile, 0, values, 0)

    rows = [np.zeros(16, int)[:: 1 + (place == strided)] for place in range(3)]
    with pytest.raises(TypingError, match="C-contiguous"):
        copy_some(*rows, 8)
    tables = [np.zeros((8, 4, 1), int), np.zeros((4, 8), np.uint8), np.zeros((4, 1), int)]
    tables[strided] = tables[strided][::2]
    with pytest.raises(TypingError, match="C-contiguous"):
        add_row(*tables)


def results():
    model = gf.FacadeModel.load(model_path("default"))
    return on_host([model.predict_proba(photo()), gf.scale_space(photo(), [0, 0.5, 8])])


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="only x86 has AVX2")
def test_a_cpu_without_avx2_gives_the_same_bits(tmp_path):
    script = f"""
import pickle, sys
from numba.core.registry import cpu_target
from tests.backend.{Path(__file__).stem} import results, vectors
assert not vectors._has(cpu_target.target_context, "avx2")
pickle.dump(results(), sys.stdout.buffer)
"""
    plain = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    environment = os.environ | plain | {"GPUFACADE_BACKEND": "numpy"}
    root = Path(__file__).parents[2]
    found = subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=root)
    with using("numpy"):
        assert_identical(pickle.loads(found), results())
