import os
import subprocess
import sys
from pathlib import Path

import pytest

# Python runs this as it starts. It presses Ctrl-C as a module is imported, in one of three ways.
SITE = """
import signal, sys

def plainly():
    signal.raise_signal(signal.SIGINT)

def in_an_extension():
    try:
        plainly()
    except KeyboardInterrupt:
        raise ImportError("it could not be initialised") from None

class in_a_callback:
    def __del__(self):
        plainly()

class Finder:
    def find_spec(self, name, *_):
        if name == "{module}":
            {way}()

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Finder())
"""
STARTS = {"module": ["-m", "gpufacade", "info"], "script": ["bin/gpufacade", "info"]}


def interrupted(arguments, module, way):
    Path("bin").mkdir()
    Path("bin/sitecustomize.py").write_text(SITE.format(module=module, way=way))
    Path("bin/gpufacade").write_text("from gpufacade.cli import main\nmain()")
    path = os.pathsep.join(["bin", *sys.path])
    return subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("start", STARTS.values(), ids=STARTS)
@pytest.mark.parametrize("module", ["gpufacade.backend", "typer"])
@pytest.mark.parametrize("way", ["plainly", "in_an_extension", "in_a_callback"])
def test_ctrl_c_during_start_up_is_no_traceback(start, module, way):
    said = interrupted(start, module, way)
    assert (said.returncode, said.stderr) == (130, "\nInterrupted.\n")


def test_another_program_keeps_its_own_ctrl_c():
    script = "try: import gpufacade.cli, typer\nexcept KeyboardInterrupt: print('caught')"
    assert interrupted(["-c", script], "typer", "plainly").stdout == "caught\n"
