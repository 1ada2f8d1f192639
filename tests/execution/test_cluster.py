"""A real scheduler and two workers, each a process of its own, all on loopback."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from operator import attrgetter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pytest

import gpufacade as gf
from gpufacade.datasets.synthetic import write_dataset
from gpufacade.execution.runner import Job, as_computed, run
from gpufacade.jobs.extract import extract_to_store
from gpufacade.jobs.predict import predict_to_folder
from tests import small

distributed = pytest.importorskip("distributed")

SCHEDULER = """
import asyncio, sys
from distributed import Scheduler
async def serve():
    async with Scheduler(
        host="127.0.0.1", port=0, dashboard=False, dashboard_address="127.0.0.1:0",
        scheduler_file=sys.argv[1],
    ) as scheduler:
        await scheduler.finished()
asyncio.run(serve())
"""
WORKER = """
import asyncio, sys
from distributed import Worker
async def serve():
    async with Worker(
        sys.argv[1], host="127.0.0.1", nthreads=1, dashboard=False, dashboard_address="127.0.0.1:0",
    ) as worker:
        await worker.finished()
asyncio.run(serve())
"""


@pytest.fixture
def cluster(tmp_path):
    def start(code, argument):
        environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(tmp_path / "dask")}
        line = [sys.executable, "-c", code, argument]
        process = stack.enter_context(subprocess.Popen(line, cwd="/", env=environment))
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        file = tmp_path / "scheduler.json"
        scheduler = start(SCHEDULER, str(file))
        while not (file.exists() and file.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.05)
        address = json.loads(file.read_text())["address"]
        workers = [start(WORKER, address) for _ in range(2)]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, workers


def test_results_are_those_of_a_local_run_though_a_worker_is_killed(cluster, tmp_path, monkeypatch):
    def kill_a_worker(_, done, __):
        if done == 5:
            workers[0].kill()

    address, workers = cluster
    monkeypatch.chdir(tmp_path)
    small.photos("in", 60)[7].write_bytes(b"")
    model = small.model()
    tally = predict_to_folder(["in"], "far", model, scheduler=address, progress=kill_a_worker)
    assert workers[0].wait() == -9
    assert tally == predict_to_folder(["in"], "near", model) == (59, 0, 1)
    assert small.files("far") == small.files("near")

    write_dataset("data", 4, 1, shape=small.SHAPE)
    data = gf.open_dataset("data")
    assert gf.train(data, "paper", scheduler=address).fingerprint == model.fingerprint
    assert (
        gf.evaluate(model, data, scheduler=address).to_dict() == gf.evaluate(model, data).to_dict()
    )
    extract_to_store(data, "far-store", scheduler=address)
    extract_to_store(data, "near-store")
    assert pq.read_table("far-store") == pq.read_table("near-store")

    monkeypatch.setattr(gf, "__version__", "0.0.0")
    with pytest.raises(gf.BackendError, match="install the same version"):
        gf.evaluate(model, data, scheduler=address)


def test_an_unexpected_error_on_a_worker_skips_only_its_photo(cluster):
    loaded = SimpleNamespace(image=np.zeros((4, 4, 3), np.uint8))
    items = [SimpleNamespace(name=name, path=Path(name), loaded=loaded) for name in "abcd"]
    del items[1].loaded
    job, failures = Job("", attrgetter("loaded"), list, as_computed), []
    results = run(job, items, scheduler=cluster[0], failures=failures)
    assert [item.name for item, _ in results] == ["a", "c", "d"]
    assert [cause[:28] for _, cause in failures] == ["b: unexpected AttributeError"]


def test_an_address_that_is_none_is_a_clear_error(tmp_path):
    path = small.photo(Path(tmp_path, "a.jpg"), 0)
    with pytest.raises(gf.BackendError, match="no Dask scheduler answers at nonsense"):
        predict_to_folder(
            [path], tmp_path / "out", small.model(), scheduler="nonsense://127.0.0.1:1"
        )
