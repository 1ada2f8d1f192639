"""Every kernel compiles for real GPUs."""

import pytest

from gpufacade.backend.cuda import _sources
from tests import nvrtc


@pytest.fixture(autouse=True)
def _needs_nvrtc():
    pytest.importorskip("cuda.bindings.nvrtc", reason="needs cuda-bindings, of the extra `test`")


@pytest.mark.parametrize("architecture", nvrtc.ARCHITECTURES)
@pytest.mark.parametrize("stage", nvrtc.STAGES)
def test_kernels_compile_without_warnings_and_spill_nothing_on_sm_90(stage, architecture):
    code = _sources.source(stage)
    log = nvrtc.compile_log(code, architecture)
    needs = nvrtc.needs(log)
    assert "warning" not in log, log
    assert needs.keys() == _sources.signatures(code).keys() != set()
    if architecture == "sm_90":
        assert not {name: found for name, found in needs.items() if found.spilled_bytes}


def test_a_spill_is_seen():
    code = """
    extern "C" __global__ void __launch_bounds__(1024, 2) hungry(double* x, int rounds) {
        double held[40];
        for (int i = 0; i < 40; ++i) held[i] = x[i * 999 + threadIdx.x];
        for (; rounds; --rounds)
            for (int i = 0; i < 40; ++i) held[i] *= held[(i + 7) % 40];
        for (int i = 0; i < 40; ++i) x[i * 999 + threadIdx.x] = held[i];
    }"""
    assert nvrtc.needs(nvrtc.compile_log(code, "sm_90"))["hungry"].spilled_bytes > 0
