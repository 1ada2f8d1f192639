"""Compiled code is kept where it can be, and a run needs no folder that can be written."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import gpufacade as gf

# Root may write anywhere, so these processes are refused by an audit hook, not by permissions.
READ_ONLY = """
import errno, logging, os, sys

def refuse_writing(event, arguments):
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if (writes or event == "os.mkdir") and str(arguments[0]).startswith(tuple(sys.argv[1:])):
        raise OSError(errno.EROFS, "Read-only file system")

sys.addaudithook(refuse_writing)
logging.basicConfig(level=logging.INFO, stream=sys.stdout, format="%(message)s")
"""
LOOP = """
from gpufacade.backend.jit import jit

@jit
def double(number):
    return 2 * number
"""
USE_THE_LOOP = """
from loop import double
assert double(4) == 8
print("hits:", sum(double.stats.cache_hits.values()))
"""


@pytest.fixture
def run(tmp_path):
    def run(code, read_only=(), **settings):
        environment = {k: v for k, v in os.environ.items() if "CACHE" not in k} | settings
        environment |= {"HOME": str(tmp_path / "home"), "GPUFACADE_BACKEND": "numpy"}
        environment["PYTHONPATH"] = str(Path(gf.__file__).parent.parent)
        command = [sys.executable, "-c", READ_ONLY + code, *map(str, read_only)]
        return subprocess.check_output(command, env=environment, cwd=tmp_path, text=True)

    (tmp_path / "loop.py").write_text(LOOP)
    return run


def test_with_nowhere_to_write_loops_run_and_the_cure_is_named(run):
    said = run(USE_THE_LOOP, read_only=["/"])
    assert "set NUMBA_CACHE_DIR" in said and "hits: 0" in said


@pytest.mark.parametrize("settings", [{}, {"NUMBA_CACHE_DIR": "built"}])
def test_a_filled_cache_is_used_once_it_is_read_only(run, settings):
    assert "later runs skip it" in run(USE_THE_LOOP, **settings)
    assert run(USE_THE_LOOP, read_only=["/", "built"], **settings) == "hits: 1\n"


def test_what_a_read_only_cache_lacks_is_kept_in_the_next_folder(run, tmp_path):
    run(USE_THE_LOOP)
    both = "from loop import double; double(0.5)" + USE_THE_LOOP
    assert "hits: 1" in run(both, read_only=[tmp_path / "__pycache__"])
    assert run(both, read_only=["/"]) == "hits: 2\n"


def test_a_damaged_cache_is_passed_over(run, tmp_path):
    run(USE_THE_LOOP)
    [file] = tmp_path.rglob("*.nbc")
    file.write_bytes(b"")
    assert "hits: 0" in run(USE_THE_LOOP)
    assert run(USE_THE_LOOP) == "hits: 1\n"


def test_info_says_where_the_cache_is(run, tmp_path):
    def cache_line(**options):
        said = run("from gpufacade import cli; cli.run(['info'])", NUMBA_CACHE_DIR=named, **options)
        return said.partition("cache:")[2].splitlines()[0].strip()

    named = str(tmp_path / "built")
    folder = cache_line()
    assert folder.startswith(named)
    Path(folder, "loop.nbi").touch()
    assert cache_line(read_only=["/"]).startswith(f"{folder} (read-only); ")
    assert "set NUMBA_CACHE_DIR" in cache_line(read_only=["/"])


def test_cupy_does_without_a_cache_that_it_cannot_write(run):
    code = """
from gpufacade.backend.cuda._cache import do_without_if_unwritable
do_without_if_unwritable()
print(os.environ.get("CUPY_CACHE_IN_MEMORY"), os.path.isdir(os.environ.get("CUPY_CACHE_DIR", "")))
"""
    assert run(code, read_only=["/"]).endswith("set CUPY_CACHE_DIR to one that can\n1 True\n")
    assert run(code) == "None False\n"
