"""The wheel holds everything that the package reads, and is found from any folder."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

WheelBuilder = pytest.importorskip("hatchling.builders.wheel").WheelBuilder

ROOT = Path(__file__).parent.parent
PROBE = """
import gpufacade as gf
from gpufacade.backend.cuda import _sources
print(gf.__file__)
print("__global__" in _sources.source("partition"))
print(all("window" in gf.FacadeModel.load(name).class_names for name in ("street", "rectified")))
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


def files_under(folder):
    paths = [path for path in folder.rglob("*") if "__pycache__" not in path.parts]
    return {path.relative_to(folder) for path in paths if path.is_file()}


def test_the_wheel_holds_the_package_and_the_kernels(installed):
    kernels = {"kernels" / path for path in files_under(ROOT / "kernels")}
    assert files_under(installed / "gpufacade") == files_under(ROOT / "gpufacade") | kernels


@pytest.mark.parametrize("in_checkout", [False, True])
def test_kernels_and_models_are_found(installed, in_checkout, tmp_path):
    printed = subprocess.check_output(
        [sys.executable, "-c", PROBE],
        cwd=ROOT if in_checkout else tmp_path,
        env=os.environ | {"PYTHONPATH": str(installed)},
        text=True,
    )
    home = ROOT if in_checkout else installed
    assert printed.splitlines() == [str(home / "gpufacade" / "__init__.py"), "True", "True"]
