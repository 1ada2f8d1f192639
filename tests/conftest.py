"""Fixtures that run one test body on each back end, and the rule on skips."""

import os
import zlib
from importlib.util import find_spec

import pytest

from tests import backends
from tests.backbones import missing_backbone
from tests.datasets.builders import SHARED

CUDA = ["emulated", pytest.param("gpu", marks=pytest.mark.gpu)]


def _switched(request):
    """Each test gets a thread order of its own; EMULATOR_SEED changes them all."""
    seed = zlib.crc32(request.node.nodeid.encode(), int(os.environ.get("EMULATOR_SEED", "0")))
    return backends.using(request.param, seed=seed)


@pytest.fixture(params=["numpy", *CUDA])
def each_backend(request):
    with _switched(request) as name:
        yield name


@pytest.fixture(params=CUDA)
def cuda_backend(request):
    with _switched(request) as name:
        yield name


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (reason := backends.missing("gpu")):
        pytest.skip(reason)
    if item.get_closest_marker("real_data") and not SHARED.is_dir():
        pytest.skip(f"{SHARED} is absent")
    if item.get_closest_marker("dino") and not find_spec("torch"):
        pytest.skip("needs the extra `dino`")
    if item.get_closest_marker("backbone") and (reason := missing_backbone()):
        pytest.skip(reason)


def _fail_if_skipped_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true" and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = (
            f"in CI only gpu, real_data, dino and backbone tests may skip. {report.longrepr[-1]}"
        )
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    may_skip = any(map(item.get_closest_marker, ("gpu", "real_data", "dino", "backbone")))
    return report if may_skip else _fail_if_skipped_in_ci(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped_in_ci((yield))
