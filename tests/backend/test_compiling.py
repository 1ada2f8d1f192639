"""A first run on the CPU compiles in two processes."""

import os
import subprocess
import sys

import pytest

from gpufacade import backend
from gpufacade.jobs import rehearsals
from tests.backends import using

LOOPS = """
from gpufacade import backend

def rehearse():
    backend.hierarchy.follow(*backend.xp.zeros((2, 1), "int32"))
"""
RUN = """
import pathlib, sys, time
import loops
from gpufacade import backend

with backend.compiling.ahead(loops.rehearse):
    backend.runs.group(backend.xp.zeros(1, "int32"), backend.xp.zeros((1, 3), "int32"), 1, (1, 1))
    deadline = time.monotonic() + float(sys.argv[1])
    while time.monotonic() < deadline and not list(pathlib.Path().rglob("*_follow*.nbc")):
        time.sleep(0.05)
    loops.rehearse()
print(sum(backend.hierarchy._follow.stats.cache_hits.values()))
"""


@pytest.mark.parametrize(("threads", "patience", "hits"), [(2, 120, 1), (1, 0, 0)])
def test_a_second_core_fills_the_cache_ahead_of_the_run(tmp_path, threads, patience, hits):
    (tmp_path / "loops.py").write_text(LOOPS)
    settings = {"NUMBA_CACHE_DIR": str(tmp_path), "GPUFACADE_THREADS": str(threads)}
    environment = os.environ | settings | {"GPUFACADE_BACKEND": "numpy"}
    command = [sys.executable, "-c", RUN, str(patience)]
    assert int(subprocess.check_output(command, env=environment, cwd=tmp_path)) == hits


@pytest.mark.parametrize(
    ("rehearsal", "stage", "loop"),
    [
        (rehearsals.end_of_predict, "scoring", "_add_leaves"),
        (rehearsals.end_of_extract, "sums", "_pixel_sums"),
    ],
)
def test_a_rehearsal_reaches_its_loops(rehearsal, stage, loop, monkeypatch):
    reached = []
    with using("numpy"):
        monkeypatch.setattr(getattr(backend, stage), loop, lambda *_: reached.append(loop))
        rehearsal()
    assert reached
