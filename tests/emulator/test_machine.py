"""The emulator passes right kernels, and turns red on each kind of planted fault."""

from pathlib import Path

import numpy as np
import pytest

from gpufacade.backend.cuda import _sources
from tests.backends import using
from tests.emulator import machine

THREAD = np.arange(128) % 64
PLANTED = {
    "missing_barrier": (63 - THREAD, r"race with another thread.*planted.cu:\d+"),
    "missing_warp_barrier": (THREAD ^ 1, "race with another thread"),
    "global_overrun": (np.ones(128), "store out of bounds"),
    "shared_overrun": (np.ones(128), "index out of bounds"),
    "plain_store_for_atomic": ([64, 64] + [0] * 126, "race with another thread"),
    "race_between_blocks": ([2] + [0] * 127, "race with another block"),
    "divergent_shuffle": (np.full(128, 496), "deadlock"),
    "divergent_barrier": (np.full(128, 10), "deadlock"),
    "index_overflow": (THREAD, "signed overflow"),
    "misaligned_vector": ([1, 2, 3, 4] * 31 + [0] * 4, "misaligned"),
}


def run(kernel, fault=0, **settings):
    header = (_sources.FOLDER / "common.cuh").read_text()
    code = Path(__file__).with_name("planted.cu").read_text()
    code = code.replace('#include "common.cuh"', f'{header}#line 3 "planted.cu"')
    out = np.zeros(128, np.int32)
    with using("emulated", **settings):
        machine.run(code, kernel, (2,), (64,), (out, np.int32(fault)), 256)
    return out


@pytest.mark.parametrize("kernel", PLANTED)
def test_a_planted_fault_is_found_in_any_order_of_threads(kernel):
    expected, message = PLANTED[kernel]
    for seed in range(5):
        np.testing.assert_array_equal(run(kernel, seed=seed), expected)
        with pytest.raises(machine.KernelFault, match=message):
            run(kernel, fault=1, seed=seed)


def test_the_seed_shuffles_the_threads():
    first, again, other = (run("missing_barrier", 1, seed=s, checked=False) for s in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_warp_and_block_helpers():
    np.testing.assert_array_equal(run("running_sums"), THREAD * (THREAD - 1) // 2 + 2016 + 4)


def test_traffic_in_global_memory_is_counted():
    with machine.counting() as counts:
        run("missing_barrier")
        run("plain_store_for_atomic")
    assert counts.stored["missing_barrier"] == 512
    assert counts.atomics["plain_store_for_atomic"] == 128
