import errno
import re
import threading
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import gpufacade as gf
from gpufacade.datasets.finding import Photo
from gpufacade.errors import UnmetNeedError
from gpufacade.execution.runner import Job, as_computed, run


class Loaded(NamedTuple):
    image: np.ndarray
    number: int


def items(count):
    return [Photo(Path(f"{number}.jpg"), str(number)) for number in range(count)]


def load(item):
    return Loaded(np.zeros((4, 4 + int(item.name) % 2, 3), np.uint8), int(item.name))


def numbers(batch):
    return [number for _, number in batch]


@pytest.mark.parametrize("threads", ["1", "3"])
def test_results_keep_their_order_around_failures(each_backend, monkeypatch, caplog, threads):
    def fragile_load(item):
        if item.name in ("0", "7"):
            raise gf.PhotoError(f"{item.path} is empty")
        return load(item)

    monkeypatch.setenv("GPUFACADE_THREADS", threads)
    failures, steps = [], []
    job = Job("Counting", fragile_load, numbers, lambda item, number: -number)
    results = run(job, items(150), failures=failures, progress=lambda *step: steps.append(step))
    expected = [(str(number), -number) for number in range(150) if number not in (0, 7)]
    assert [(item.name, result) for item, result in results] == expected
    assert failures == [("0", "0.jpg is empty"), ("7", "7.jpg is empty")]
    assert [record.levelname for record in caplog.records] == ["ERROR"] * 2
    assert steps == [("Counting", done, 150) for done in range(151)]


def test_only_the_photo_that_alone_exhausts_memory_is_skipped(each_backend):
    def compute(batch):
        if 3 in numbers(batch):
            raise (
                gf.backend.xp.cuda.memory.OutOfMemoryError(1, 1)
                if each_backend != "numpy"
                else MemoryError
            )
        return numbers(batch)

    failures = []
    results = run(Job("", load, compute, as_computed), items(8), failures=failures)
    assert [number for _, number in results] == [0, 1, 2, 4, 5, 6, 7]
    assert failures == [("3", "3.jpg: there is not enough memory for this photo")]


def failing_job(step, error):
    """It fails in that step of photo 3."""

    def check(at, number):
        if (at, number) == (step, 3):
            raise error
        return number

    return Job(
        "",
        lambda item: load(item)._replace(number=check("load", int(item.name))),
        lambda batch: [check("compute", number) for number in numbers(batch)],
        lambda _, number: check("finish", number),
    )


def caused_by(error, cause):
    error.__cause__ = cause
    return error


STEPS = pytest.mark.parametrize("step", ["load", "compute", "finish"])


@STEPS
@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize("kind", [ValueError, StopIteration, OSError, gf.InputError])
def test_an_unexpected_error_skips_only_its_photo(each_backend, monkeypatch, step, threads, kind):
    monkeypatch.setenv("GPUFACADE_THREADS", threads)
    failures = []
    results = run(failing_job(step, kind("odd")), items(8), failures=failures)
    assert [number for _, number in results] == [0, 1, 2, 4, 5, 6, 7]
    [(name, cause)] = failures
    assert name == "3"
    assert re.fullmatch(
        rf"3.jpg: unexpected {kind.__name__} in test_runner.py, line \d+: odd", cause
    )


@STEPS
@pytest.mark.parametrize(
    ("error", "ending"),
    [
        (gf.DatasetError("the mask is too small"), gf.DatasetError),
        (UnmetNeedError("no backbone"), UnmetNeedError),
        (gf.BackendError("no GPU"), gf.BackendError),
        (gf.OutputError("cannot write"), gf.OutputError),
        (ImportError("no torch"), ImportError),
        (OSError(errno.ENOSPC, "full"), OSError),
        (caused_by(gf.PhotoError(), OSError(errno.EMFILE, "too many open files")), OSError),
        (KeyboardInterrupt(), KeyboardInterrupt),
        (caused_by(SystemError(), KeyboardInterrupt()), KeyboardInterrupt),
    ],
)
def test_faults_that_are_not_the_photos_end_the_run(each_backend, step, error, ending):
    with pytest.raises(ending):
        list(run(failing_job(step, error), items(5)))


def test_an_error_of_cuda_ends_the_run(cuda_backend):
    error = RuntimeError("an illegal memory access")
    error.status = 700
    with pytest.raises(gf.BackendError, match=r"the GPU has failed \(an illegal"):
        list(run(failing_job("compute", error), items(5)))


def test_a_gpu_that_another_library_broke_ends_the_run(cuda_backend, monkeypatch):
    def broken(_):
        raise RuntimeError("device lost")

    monkeypatch.setattr(gf.backend.xp, "arange", broken)
    with pytest.raises(gf.BackendError, match=r"the GPU has failed \(device lost"):
        list(run(failing_job("compute", RuntimeError("CUDA error")), items(5)))


@pytest.mark.parametrize(("side", "most"), [(4, 4 * 32 + 14), (4000, 12)])
def test_photos_under_way_are_bounded_by_their_size(each_backend, monkeypatch, side, most):
    """A GPU has one batch being read, two being computed and one being finished."""

    def counted_load(item):
        loaded.append(item)
        return Loaded(np.broadcast_to(np.uint8(0), (side, side, 3)), int(item.name))

    monkeypatch.setenv("GPUFACADE_THREADS", "2")
    loaded = []
    results = run(Job("", counted_load, numbers, as_computed), items(1000))
    assert max(len(loaded) - number for _, number in results) <= most


def test_a_gpu_computes_while_whole_batches_are_read_and_finished(cuda_backend, monkeypatch):
    def noting_load(item):
        if item.name == "63":
            second_batch_read.set()
        return load(item)

    def compute(batch):
        if batch[0][1] == 0:
            assert second_batch_read.wait(60)
        if batch[0][1] == 32:
            second_batch_started.set()
        return numbers(batch)

    def finish(_, number):
        return number or second_batch_started.wait(60)

    monkeypatch.setenv("GPUFACADE_THREADS", "2")
    second_batch_read, second_batch_started = threading.Event(), threading.Event()
    results = list(run(Job("", noting_load, compute, finish), items(64)))
    assert results[0][1] is True
