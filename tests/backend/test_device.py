"""Transfers, batches, and the caller's device, stream and process."""

import gc
import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import gpufacade as gf
from gpufacade import backend
from gpufacade.backend import pools
from tests.backends import assert_identical, on_host, using
from tests.emulator import machine
from tests.shapes import textured_photo


@pytest.fixture
def counts():
    with using("emulated", checked=False):
        backend.device.describe()  # starts the device
        with machine.counting() as counts:
            yield counts


def test_any_array_survives_the_round_trip(cuda_backend):
    grid = np.arange(24).reshape(4, 6)
    arrays = [grid, grid.T, grid[::-1, ::2], grid[:0], grid > 9, np.array(2.5)]
    uploaded = [backend.device.upload(array) for array in arrays]
    assert all(array.flags.c_contiguous for array in uploaded)
    found = backend.device.download(*uploaded, uploaded[0].T, uploaded[0], grid)
    assert_identical(found, [*arrays, grid.T, grid, grid])


def test_uploads_never_wait_and_a_download_waits_once(counts):
    arrays = [backend.device.upload(np.arange(size)) for size in (3, 4, 5)]
    backend.device.download(np.arange(3))
    assert counts.waits == 0
    backend.device.download(*arrays)
    assert counts.waits == 1


def test_a_table_is_uploaded_once_for_each_device_and_stream_and_goes_with_its_owner(counts):
    cuda, table, before = backend.xp.cuda, np.arange(1000), machine.state.memory
    for place in (cuda.Device(0), cuda.Device(1), cuda.Stream()):
        with place:
            assert backend.device.resident(table) is backend.device.resident(table)
    assert len(counts.uploads) == 3
    del table
    gc.collect()
    assert machine.state.memory <= before


def batches(shapes, limit=None):
    """The items of each batch that ran, when more than `limit` photos do not fit."""
    ran = []

    def work(batch):
        if limit is not None and len(batch) > limit:
            raise backend.xp.cuda.memory.OutOfMemoryError
        ran.append(batch)
        return batch

    results = backend.device.map_batches(work, range(len(shapes)), shapes.__getitem__)
    assert list(results) == list(range(len(shapes)))
    return ran


def test_photos_of_any_sizes_are_batched_within_a_budget(counts):
    wide, upright, large = (512, 683, 3), (683, 512, 3), (4000, 6000, 3)
    assert batches([wide, upright, (1, 1, 3), (30_000, 2, 3)]) == [[0, 1, 2, 3]]
    assert [len(batch) for batch in batches([wide] * 70)] == [31, 31, 8]
    assert [len(batch) for batch in batches([(9, 9, 3)] * 70)] == [32, 32, 6]
    assert batches([wide, large, large, wide, upright]) == [[0], [1], [2], [3, 4]]
    assert batches([]) == []


@pytest.mark.parametrize(
    ("threads", "sizes"), [("1", [7, 7, 7, 7, 3, 7, 2]), ("2", [9, 7, 7, 7, 7, 3])]
)
def test_a_batch_that_runs_out_of_memory_is_halved(counts, monkeypatch, threads, sizes):
    monkeypatch.setenv("GPUFACADE_THREADS", threads)
    assert [len(batch) for batch in batches([(512, 683, 3)] * 40, limit=10)] == sizes
    with pytest.raises(gf.BackendError, match="too little memory for a 683×512 photo"):
        batches([(512, 683, 3)] * 4, limit=0)


def test_extraction_survives_a_small_memory(counts):
    photos = [textured_photo(seed, 20, 24) for seed in range(4)]
    expected = on_host(list(gf.extract_many(photos)))
    with machine.configured(memory_limit=counts.peak_memory // 2):
        assert_identical(on_host(list(gf.extract_many(photos))), expected)


def test_the_next_batch_is_queued_before_this_one_is_waited_for(counts, monkeypatch):
    def work(batch):
        together.wait(60)
        return [backend.xp.cuda.get_current_stream()] * len(batch)

    monkeypatch.setenv("GPUFACADE_THREADS", "2")
    together = threading.Barrier(2)
    with backend.xp.cuda.Stream() as stream:
        assert set(backend.device.map_batches(work, range(128), lambda _: (9, 9))) == {stream}


def test_photos_that_do_not_fit_together_go_one_after_the_other(counts, monkeypatch):
    def work(batch):
        if batch[0] < 2 and batch[0] not in tried:
            tried.add(batch[0])
            together.wait(60)
            raise backend.xp.cuda.memory.OutOfMemoryError
        return batch

    monkeypatch.setenv("GPUFACADE_THREADS", "2")
    tried, together = set(), threading.Barrier(2)
    results = backend.device.map_batches(work, range(4), lambda _: (4000, 6000), too_large=str)
    assert list(results) == [0, 1, 2, 3]


def test_both_libraries_pools_are_emptied_before_a_batch_is_halved(counts, monkeypatch):
    def work(batch):
        if emptied != ["CuPy", "PyTorch"]:
            raise backend.xp.cuda.memory.OutOfMemoryError
        return [len(batch)] * len(batch)

    emptied = []
    pool = SimpleNamespace(free_all_blocks=lambda: emptied.append("CuPy"))
    monkeypatch.setattr(backend.xp, "get_default_memory_pool", lambda: pool)
    monkeypatch.setattr(pools, "_emptiers", [lambda: emptied.append("PyTorch")])
    assert list(backend.device.map_batches(work, range(5), lambda _: (9, 9))) == [5] * 5


@pytest.mark.parametrize(("threads", "read"), [("1", 32), ("2", 64)])
def test_batches_are_lazy_and_an_unreadable_item_loses_none_before_it(
    counts, monkeypatch, threads, read
):
    monkeypatch.setenv("GPUFACADE_THREADS", threads)

    def items():
        yield from range(100)
        raise gf.PhotoError("damaged")

    source = items()
    results = backend.device.map_batches(list, source, lambda _: (9, 9))
    assert next(results) == 0
    assert next(source) == read
    assert [next(results) for _ in range(98)][-1] == 99
    with pytest.raises(gf.PhotoError):
        next(results)


def test_work_runs_on_the_callers_device_and_stream(counts):
    cuda, photo = backend.xp.cuda, textured_photo(0, 12, 16)
    with cuda.Device(1), cuda.Stream() as stream:
        assert isinstance(gf.extract(photo).features, np.ndarray)
        assert isinstance(next(gf.extract_many([photo, photo])).features, np.ndarray)
        remote = backend.device.upload(photo)
    assert counts.places == {(1, stream.ptr)}
    answers = [
        gf.extract(remote).features,
        next(gf.extract_many([remote, photo])).features,
        gf.scale_space(remote, [1]),
        gf.label(remote[..., 0]),
    ]
    assert {answer.device.id for answer in answers} == {1}
    assert gf.to_numpy(answers[-1]).shape == (12, 16)
    with pytest.raises(gf.InputError, match="different GPUs"):
        gf.region_features(remote, backend.xp.zeros((12, 16), np.int32))


def test_another_librarys_array_stays_on_the_device(counts):
    inside = backend.device.upload(np.eye(9, dtype=np.int32))
    tensor = SimpleNamespace(inside=inside, __dlpack_device__=inside.__dlpack_device__)
    labels = gf.label(tensor)
    assert not counts.downloads
    assert int(labels.max()) == 9


def test_threads_with_streams_of_their_own_agree(cuda_backend):
    def work(_):
        with backend.xp.cuda.Stream(non_blocking=True):
            return gf.watershed(gf.relief(gf.scale_space(textured_photo(0), [1.5])[0]))

    with ThreadPoolExecutor(4) as pool:
        assert_identical(list(pool.map(work, range(8))), [work(0)] * 8)


def test_a_worker_forked_after_cuda_started_is_told_to_spawn(cuda_backend):
    def work():
        with pytest.raises(gf.BackendError, match="`spawn`"):
            gf.label([[1]])
        with pytest.raises(gf.BackendError, match="`spawn`"):
            next(gf.extract_many([textured_photo(0)]))

    gf.label([[1]])
    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    worker.join()
    assert worker.exitcode == 0


@pytest.mark.parametrize(
    ("status", "cure"), [(3, "`spawn`"), (2, "free some"), (35, "`cuda12` or `cuda13`")]
)
def test_cuda_that_does_not_start_names_the_cure(counts, status, cure):
    runtime, error = import_module("gpufacade.backend.cuda._runtime"), RuntimeError("the cause")
    error.status = status
    with (
        mock.patch.object(runtime, "_started_in", None),
        mock.patch.object(runtime, "cp", mock.Mock(**{"arange.side_effect": error})),
        pytest.raises(gf.BackendError, match=cure),
    ):
        gf.label([[1]])


def test_a_cupy_that_does_not_load_names_the_cure(counts):
    with mock.patch.dict(sys.modules, cupy=None):
        del sys.modules["gpufacade.backend.cuda._runtime"]
        with pytest.raises(gf.BackendError, match=r"CuPy cannot be imported .* install"):
            import_module("gpufacade.backend.cuda._runtime")
