"""Long runs hand their steps to worker processes."""

import itertools
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

import gpufacade as gf
from gpufacade.backend import processes
from gpufacade.datasets.synthetic import write_dataset
from gpufacade.execution import crew
from gpufacade.execution.runner import run
from gpufacade.jobs.extract import extract_to_store
from gpufacade.jobs.predict import predict_to_folder
from tests.execution.steps import JOB, items

STEPS = pytest.mark.parametrize("step", ["load", "finish"])


@pytest.fixture(autouse=True)
def two_workers(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPUFACADE_THREADS", "2")
    monkeypatch.setenv("GPUFACADE_WORKERS", "2")
    yield
    assert soon(lambda: not workers())


def workers():
    return [it for it in psutil.Process().children() if "worker import" in " ".join(words(it))]


def words(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def soon(holds):
    deadline = time.monotonic() + 60
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.02)
    return holds()


def places(results):
    return {process for _, result in results for process in (result.reader, result.finisher)}


@pytest.mark.parametrize("shares_memory", [True, False])
def test_workers_load_and_finish_in_order(each_backend, monkeypatch, shares_memory):
    if not shares_memory:
        monkeypatch.delattr(os, "memfd_create", raising=False)
    results = list(run(JOB, items(*range(80))))
    assert [result.total for _, result in results] == [360_000 * level for level in range(80)]
    assert os.getpid() not in places(results)


@pytest.fixture
def seconds_a_photo(monkeypatch):
    """Let the run decide, by a clock that moves on with each result."""

    def set_to(seconds):
        monkeypatch.setattr(crew, "monotonic", itertools.count(1, seconds).__next__)

    monkeypatch.delenv("GPUFACADE_WORKERS")
    monkeypatch.setattr(processes, "spare_memory", lambda: 64 << 30)
    return set_to


def test_a_short_run_starts_no_worker(each_backend, seconds_a_photo, monkeypatch):
    seconds_a_photo(0.2)
    monkeypatch.setattr(crew, "Worker", lambda: pytest.fail("a worker was started"))
    assert places(run(JOB, items(*range(20)))) == {os.getpid()}


def test_a_long_run_begins_here_and_goes_on_in_workers(each_backend, seconds_a_photo):
    seconds_a_photo(0.2)
    results = list(run(JOB, items(*range(256))))
    assert places(results[:1]) == {os.getpid()}
    assert os.getpid() not in places(results[-50:])


def test_a_long_run_with_little_memory_stays_here(seconds_a_photo, monkeypatch):
    seconds_a_photo(0.2)
    monkeypatch.setattr(processes, "spare_memory", lambda: 500 << 20)
    assert places(run(JOB, items(*range(256)))) == {os.getpid()}


def test_spare_memory_keeps_within_a_containers_limit(monkeypatch):
    Path("memory.max").write_text("max\n")
    Path("outer.max").write_text(f"{psutil.Process().memory_info().rss + (200 << 20)}\n")
    files = [Path("missing"), Path("memory.max"), Path("outer.max")]
    monkeypatch.setattr(processes, "_limit_files", lambda: files)
    assert 100 << 20 < processes.spare_memory() < 300 << 20


def test_the_number_of_workers_is_checked(monkeypatch):
    monkeypatch.setenv("GPUFACADE_WORKERS", "many")
    with pytest.raises(gf.BackendError, match="GPUFACADE_WORKERS must be a whole number"):
        list(run(JOB, items(1, 2)))


@STEPS
def test_a_workers_death_loses_nothing_but_a_photo_that_causes_it(each_backend, step):
    failures, names = [], ["1", f"unlucky {step}", "2", f"deadly {step}", *map(str, range(3, 9))]
    results = run(JOB, items(*names), failures=failures)
    assert [item.name for item, _ in results] == [it for it in names if "deadly" not in it]
    cause = f"deadly {step}.jpg: every worker that tried this photo died"
    assert failures == [(f"deadly {step}", cause)]


@STEPS
def test_a_workers_log_and_errors_arrive(each_backend, caplog, step):
    assert len(list(run(JOB, items(f"noisy {step}", f"bad {step}", 1)))) == 2
    assert sorted(caplog.messages) == [f"noisy {step} is odd", f"skipped: bad {step} is empty"]
    with pytest.raises(gf.DatasetError, match="the mask is too small"):
        list(run(JOB, items(1, f"fatal {step}", 2)))


def test_what_cannot_reach_a_worker_is_done_here(monkeypatch):
    local = replace(JOB, compute=lambda batch: batch)
    assert places(run(local, items(1, 2, 3))) == {os.getpid()}

    first, second = items(1, 2)
    results = list(run(JOB, [first._replace(path=lambda: "no pickle"), second]))
    assert [result.reader == os.getpid() for _, result in results] == [True, False]

    monkeypatch.setattr(sys, "executable", "/opt/maps/bin/a-program-with-python-inside")
    assert places(run(JOB, items(1, 2, 3))) == {os.getpid()}


def test_leaving_a_run_ends_its_busy_workers():
    results = run(JOB, items(1, "endless load", "endless load"))
    next(results)
    assert soon(lambda: len(list(Path().glob("*.pid"))) == 2)
    results.close()
    assert soon(lambda: not workers())


SCRIPT = """
from gpufacade.execution.runner import run
from tests.execution.steps import JOB, items

open("runs", "a").write(".")
list(run(JOB, items(*{names})))
"""


def started(*names):
    """A script without a `__main__` guard, in a process group of its own."""
    Path("script.py").write_text(SCRIPT.format(names=names))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.Popen([sys.executable, "script.py"], env=environment, process_group=0)


def test_a_script_without_a_guard_runs_once():
    assert started(1, 2, 3).wait() == 0
    assert Path("runs").read_text() == "."


@pytest.mark.parametrize("way", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_run_leaves_no_process_and_nothing_in_shared_memory(way):
    script = started("endless load", "endless finish")
    assert soon(lambda: len(list(Path().glob("*.pid"))) == 2)
    family = [psutil.Process(script.pid), *psutil.Process(script.pid).children(recursive=True)]
    used = [it.path for one in family for it in (*one.memory_maps(), *one.open_files())]
    assert len(family) == 3
    assert not [path for path in used if path.startswith("/dev/shm")]
    os.killpg(script.pid, way)
    script.wait()
    assert soon(lambda: not any(map(words, family)))


def test_a_data_loaders_worker_may_run_a_job():
    def work():
        assert os.getpid() not in places(run(JOB, items(1, 2, 3)))

    loader = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    loader.start()
    loader.join()
    assert loader.exitcode == 0


def files_in(folder):
    found = (it for it in sorted(Path(folder).rglob("*")) if ".gpufacade" not in it.parts)
    return {it.relative_to(folder): it.read_bytes() for it in found if it.is_file()}


def test_files_are_the_same_with_workers_and_without(monkeypatch):
    write_dataset("drawn", n_train=3, n_test=1, shape=(96, 128))
    for count in "02":
        monkeypatch.setenv("GPUFACADE_WORKERS", count)
        predict_to_folder("drawn/images", f"{count}/labelled", "street", rectify=True)
        extract_to_store(gf.open_dataset("drawn"), f"{count}/store")
    assert len(files_in("0")) > 4 * 4
    assert files_in("0") == files_in("2")
