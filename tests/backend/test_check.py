"""The commands for a GPU work before anyone has one."""

import json
import sys

import pytest

from bench import gpu, gpu_check, gpu_peers


def test_the_benchmark_is_rehearsed_and_goes_on_past_failures(monkeypatch, tmp_path):
    def broken(*_):
        raise RuntimeError("broken on purpose")

    def missing(*_):
        raise ImportError

    monkeypatch.setattr(gpu_peers, "_cupyx_layers", broken)  # which our result is checked against
    monkeypatch.setattr(gpu_peers, "_cucim_features", broken)
    monkeypatch.setattr(gpu_peers, "_cuws", missing)
    monkeypatch.setattr(sys, "argv", ["gpu", "--rehearse", "--json", str(tmp_path / "out.json")])
    assert gpu.main() == 1
    found = json.loads((tmp_path / "out.json").read_text())
    assert found["failed"] == ["blurring", "measuring: cuCIM (failed)"]
    assert any("cuws (not installed)" in result["peers"] for result in found["results"])
    assert found["results"][-2]["work"].startswith("predict")
    assert {result["ours"] for result in found["results"]} == {None}


@pytest.mark.parametrize(
    ("script", "seconds", "outcome"),
    [("pass", 99, "passed"), ("exit(3)", 99, "failed"), ("while 1: pass", 0, "ran out of time")],
)
def test_each_step_ends_with_an_outcome(script, seconds, outcome, tmp_path):
    assert gpu_check._run([sys.executable, "-c", script], tmp_path / "log", seconds) == outcome
