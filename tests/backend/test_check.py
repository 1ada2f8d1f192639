"""The commands for a GPU work before anyone has one."""

import json
import os
import subprocess
import sys
from argparse import Namespace
from unittest import mock

import pytest

from bench import gpu, gpu_backbone, gpu_boosting, gpu_check, gpu_kernels, gpu_peers, harness
from bench.harness import Result
from gpufacade import backend
from gpufacade.datasets.synthetic import draw_facade
from tests.backbones import assert_within_tolerance
from tests.backend.test_launch import follow
from tests.backends import using

NOT_ON_A_GPU_MACHINE = """
    cucim cuws distributed duckdb hatchling pandas pillow_heif playwright polars
    geopandas skimage tifffile xdist
""".split()  # noqa: SIM905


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
    assert found["results"][-2]["work"].startswith("extract on")
    targets = {result["target"] for result in found["results"]}
    assert targets >= {"1.5 ms, and 10×", "2 ms", "at most 1.3×", "0.15 ms, and 2×", "80 a second"}
    assert targets >= {"2 ms, and 2×", "300 a second"}
    works = [result["work"] for result in found["results"]]
    assert "a stump round: stump_sums_uint8, 1 launches" in works
    assert "the default model's predict on 6 JPEGs of 22×16" in works
    assert "the default model's measure_many, a 48×24 panorama" in works
    assert {result["ours"] for result in found["results"]} == {None}


@pytest.mark.backbone
def test_a_half_size_copy_of_the_backbone_serves_the_default_model(monkeypatch, tmp_path):
    photo = draw_facade(0, (120, 160))[0]
    monkeypatch.setattr(sys, "argv", ["gpu_backbone", str(tmp_path)])
    gpu_backbone.main()
    assert (tmp_path / "model.safetensors").stat().st_size < 45e6
    expected = gpu_backbone.default_model(None).predict_proba(photo)
    with mock.patch.dict(os.environ):
        assert_within_tolerance(gpu_backbone.default_model(tmp_path).predict_proba(photo), expected)


def test_figures_are_written_as_they_come(tmp_path):
    def results():
        yield Result("quick", 1.5)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        harness.report(results(), {}, tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text())["results"][0]["ours"] == 1.5


def test_a_rounds_time_leaves_out_what_is_done_once(monkeypatch):
    spent = []

    def milliseconds(work):
        work()
        return spent.pop()

    def missing(_):
        raise ImportError

    monkeypatch.setattr(harness, "milliseconds", milliseconds)
    peers = {"slow": lambda rounds: spent.append(900 + 5 * rounds), "absent": missing}
    with using("emulated"):
        found = gpu_boosting._a_round("", lambda rounds: spent.append(70 + 2 * rounds), peers, 10)
    assert (found.ours, found.peers) == (2, {"slow": 5, "absent (not installed)": None})


def test_each_kernels_launches_are_timed_and_summed(cuda_backend, monkeypatch):
    monkeypatch.setattr(backend.xp.cuda, "get_elapsed_time", lambda start, end: 0.25)
    found = gpu_kernels.kernel_times("job", lambda: [follow() for _ in range(6)], per=2)
    assert [(result.work, result.ours) for result in found] == [
        ("job: all our kernels, 3 launches", 750),
        ("job: follow, 3 launches", 750),
    ]


@pytest.mark.parametrize(
    ("script", "seconds", "outcome"),
    [("pass", 99, "passed"), ("exit(3)", 99, "failed"), ("while 1: pass", 0, "ran out of time")],
)
def test_each_step_ends_with_an_outcome(script, seconds, outcome, tmp_path):
    commands = [[sys.executable, "-c", code] for code in ("pass", script)]
    assert gpu_check._run(commands, tmp_path / "log", seconds) == outcome


@pytest.mark.parametrize(
    ("selection", "outcome"),
    [
        ("good", "passed: 3 passed, 0 failed, 0 skipped"),
        ("good or bad or skips", "failed: 3 passed, 1 failed, 1 skipped"),
        ("skips", "failed: no test ran"),
        ("absent", "failed: no test ran"),
    ],
)
def test_shares_run_each_test_once_and_fail_if_none_ran(selection, outcome, tmp_path):
    (tmp_path / "test_made_up.py").write_text(
        "import pytest\n"
        "@pytest.mark.parametrize('n', range(3))\n"
        "def test_good(n): pass\n"
        "def test_bad(): raise ValueError('the cause')\n"
        "def test_skips(): pytest.skip()\n"
    )
    arguments = [str(tmp_path / "test_made_up.py"), "-k", selection]
    assert gpu_check._run_tests(tmp_path / "run.log", arguments, 2, []) == outcome
    assert ("the cause" in (tmp_path / "run.jsonl").read_text()) == ("bad" in selection)


def test_a_missing_sanitizer_fails_its_step(monkeypatch, tmp_path):
    monkeypatch.setattr(gpu_check.shutil, "which", lambda *_, **__: None)
    found = gpu_check.sanitizers(Namespace(out=tmp_path, rehearse=False))
    assert found == dict.fromkeys(
        ["memcheck", "racecheck"], "failed: compute-sanitizer is not on the PATH"
    )


def gpu_tests_without(packages):
    script = "import sys, pytest; sys.modules |= dict.fromkeys(sys.argv[1:]); "
    script += "sys.exit(pytest.main(['--collect-only', '-q', '-m', 'gpu']))"
    environment = os.environ | {"CI": "", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-c", script, *packages]
    done = subprocess.run(
        command, cwd=gpu_check.ROOT, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
    return [line for line in done.stdout.splitlines() if "::" in line]


def test_the_gpus_tests_are_all_collected_without_the_other_tests_packages():
    assert gpu_tests_without(NOT_ON_A_GPU_MACHINE) == gpu_tests_without([])
