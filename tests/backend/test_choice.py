"""The back end is chosen from what the driver reports, and a refusal names its cure."""

import os
import subprocess
import sys
from importlib import import_module
from unittest import mock

import pynvml
import pytest

import gpufacade as gf
from gpufacade.backend import choice
from tests.backends import using

UUIDS = ["GPU-aaaa-1111", "GPU-aabb-2222"]


@pytest.fixture
def chosen(monkeypatch):
    """Choose on a made-up machine."""

    def choose(
        driver=True,
        gpus=2,
        version=13_010,
        cupy=True,
        broken=False,
        forbidden=(),
        capabilities=((9, 0), (7, 5)),
        **environment,
    ):
        def handle(index):
            if index in forbidden:
                raise pynvml.NVMLError(pynvml.NVML_ERROR_NO_PERMISSION)
            return index

        def start():
            if broken:
                raise pynvml.NVMLError(pynvml.NVML_ERROR_DRIVER_NOT_LOADED)

        answers = {
            "Init": start,
            "Shutdown": lambda: None,
            "DeviceGetCount": lambda: gpus,
            "DeviceGetHandleByIndex": handle,
            "DeviceGetCudaComputeCapability": lambda index: capabilities[index],
            "DeviceGetName": lambda index: f"Card {index}",
            "DeviceGetUUID": lambda index: UUIDS[index],
            "SystemGetCudaDriverVersion": lambda: version,
        }
        for name, answer in answers.items():
            monkeypatch.setattr(pynvml, f"nvml{name}", answer)
        monkeypatch.setattr(choice, "_has_driver", lambda: driver)
        monkeypatch.setattr(choice, "find_spec", lambda name: cupy)
        for name in ("GPUFACADE_BACKEND", "CUDA_VISIBLE_DEVICES"):
            monkeypatch.delenv(name, raising=False)
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        return choice.choose()

    return choose


def test_cuda_runs_where_it_can_unless_numpy_is_asked_for(chosen):
    assert chosen() == ("cuda", "CuPy and a GPU (Card 0) are present", None)
    assert chosen(GPUFACADE_BACKEND="cuda").name == "cuda"
    assert chosen(GPUFACADE_BACKEND=" NumPy ") == ("numpy", "GPUFACADE_BACKEND=numpy", None)
    assert chosen(GPUFACADE_BACKEND="numpy", cupy=False).hint is None


@pytest.mark.parametrize(
    ("machine", "cause", "cure"),
    [
        ({"driver": False}, "no NVIDIA driver", "install one"),
        ({"broken": True}, "Driver Not Loaded", "nvidia-smi"),
        ({"gpus": 0}, "finds no GPU", "nvidia-smi"),
        ({"version": 11_080}, "only runs CUDA 11", "update"),
        ({"cupy": False}, "CuPy is not installed", "`cuda13`"),
        ({"cupy": False, "version": 12_040}, "CuPy is not installed", "`cuda12`"),
        ({"cupy": False, "capabilities": [(7, 0)] * 2}, "CuPy is not installed", "`cuda12`"),
        ({"cupy": False, "capabilities": [(9, 0), (6, 1)]}, "CuPy is not installed", "`cuda12`"),
        ({"forbidden": (0, 1)}, "no GPU that this process may open", "nvidia-smi"),
        ({"CUDA_VISIBLE_DEVICES": ""}, "hides every GPU", "unset"),
    ],
)
def test_cuda_that_was_asked_for_never_falls_back(chosen, machine, cause, cure):
    fallen_back, refused = chosen(**machine), chosen(**machine, GPUFACADE_BACKEND="cuda")
    assert (fallen_back.name, refused.name) == ("numpy", None)
    assert cause in fallen_back.reason and cause in refused.reason and cure in refused.reason
    assert cure in fallen_back.hint if "cupy" in machine else fallen_back.hint is None


@pytest.mark.parametrize(
    ("listed", "card"),
    {
        "1": "Card 1",
        "1,0": "Card 1",
        "0,-1": "Card 0",
        "GPU-aab": "Card 1",
        "MIG-1234": "MIG-1234",
        **dict.fromkeys(["-1", "2", "-1,0", "GPU-aa", "GPU-c", "none"]),
    }.items(),
)
def test_visible_devices_are_honoured(chosen, listed, card):
    found = chosen(CUDA_VISIBLE_DEVICES=listed)
    assert found.name == ("cuda" if card else "numpy")
    assert (card or "CUDA_VISIBLE_DEVICES") in found.reason


def test_a_gpu_that_may_not_be_opened_hides_no_other(chosen):
    assert chosen(forbidden=[1])[:2] == ("cuda", "CuPy and a GPU (Card 0) are present")
    for listed in ("0", "GPU-aabb"):  # CUDA numbers only the GPUs that it can open
        found = chosen(forbidden=[0], CUDA_VISIBLE_DEVICES=listed)
        assert found[:2] == ("cuda", "CuPy and a GPU (Card 1) are present")


@pytest.mark.parametrize(
    ("major", "minor", "version", "cure"),
    [
        (7, 0, 13_000, r"compute capability, 7\.0, so install gpufacade with its extra `cuda12`"),
        (7, 5, 13_000, "`cuda12` or `cuda13`"),
        (7, 0, 12_090, "`cuda12` or `cuda13`"),
    ],
)
def test_cuda_13_on_an_older_gpu_names_the_cure(major, minor, version, cure):
    cupy = mock.Mock()
    cupy.arange.side_effect = RuntimeError("invalid value for --gpu-architecture")
    cupy.cuda.runtime.getDeviceProperties.return_value = {"major": major, "minor": minor}
    cupy.cuda.runtime.runtimeGetVersion.return_value = version
    with using("emulated"):
        runtime = import_module("gpufacade.backend.cuda._runtime")
        with (
            mock.patch.multiple(runtime, cp=cupy, _started_in=None),
            pytest.raises(gf.BackendError, match=cure),
        ):
            gf.label([[1]])


def test_a_cupy_that_fails_to_import_names_the_cure(tmp_path):
    (tmp_path / "cupy.py").write_text("raise TypeError('C function has wrong signature')")
    script = "import sys; sys.path.insert(0, sys.argv[1]); import gpufacade.backend.cuda._runtime"
    said = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    last = said.stderr.splitlines()[-1]
    for words in "BackendError", "wrong signature", "PyTorch", "`cuda12` or `cuda13`":
        assert words in last


def test_an_unknown_name_is_refused(chosen):
    assert chosen(GPUFACADE_BACKEND="gpu")[:2] == (
        None,
        "GPUFACADE_BACKEND must be cuda or numpy, not 'gpu'",
    )


def test_importing_loads_no_back_end_and_a_refusal_comes_on_first_use():
    script = """if True:
        import sys, gpufacade as gf
        assert not {"cupy", "numba"} & set(sys.modules)
        try:
            gf.label([[1]])
        except gf.BackendError as error:
            print(error)
    """
    environment = os.environ | {"GPUFACADE_BACKEND": "cuda", "CUDA_VISIBLE_DEVICES": ""}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert "GPUFACADE_BACKEND=numpy" in printed
