"""Compile kernels as CuPy would, with no GPU. `python -m tests.nvrtc` lists what each one needs."""

import re
from typing import NamedTuple

from gpufacade.backend.cuda import _sources

ARCHITECTURES = ("sm_75", "sm_80", "sm_90", "sm_120")
STAGES = sorted(path.stem for path in _sources.FOLDER.glob("*.cu"))
_CUPYS_OPTIONS = ("-ftz=true", "--device-as-default-execution-space")


class Needs(NamedTuple):
    registers: int
    shared_bytes: int
    stack_bytes: int
    spilled_bytes: int


def compile_log(code, architecture):
    from cuda.bindings import nvrtc

    options = (*_sources.OPTIONS, *_CUPYS_OPTIONS, f"-arch={architecture}", "--ptxas-options=-v")
    _, program = nvrtc.nvrtcCreateProgram(code.encode(), b"kernels.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
    log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(program)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()
    return log.decode()


def needs(log):
    """By kernel."""
    patterns = ("registers", "bytes smem", "bytes stack frame", "bytes spill")
    return {
        part.split("'")[0]: Needs(
            *(sum(map(int, re.findall(rf"(\d+) {pattern}", part))) for pattern in patterns)
        )
        for part in log.split("Compiling entry function '")[1:]
    }


if __name__ == "__main__":
    for stage in STAGES:
        for kernel, found in sorted(needs(compile_log(_sources.source(stage), "sm_90")).items()):
            print(f"{stage}.{kernel}: {found}")  # noqa: T201
