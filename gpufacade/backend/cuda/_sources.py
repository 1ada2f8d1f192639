"""Find the kernels' source files and read their signatures. Nothing here needs CuPy."""

import re
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

# Fused multiply-adds would round differently from the CPU twins.
OPTIONS = ("--std=c++17", "--fmad=false")

# In a checkout the local package shadows the installed one, and the kernels lie beside it.
_PACKAGE = Path(__file__).parents[2]
FOLDER = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"

_DTYPES = {
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    "int": "int32",
    "bool": "bool",
    "float": "float32",
    "double": "float64",
}
_INCLUDE = re.compile(r'#include "(.+)"')
_KERNEL = re.compile(
    r'extern\s+"C"\s+__global__\s+void\s+(?:__launch_bounds__\([^)]*\)\s+)?(\w+)\(([^)]*)\)'
)
_PARAMETER = re.compile(r"(const\s+)?(?:volatile\s+)?(\w+)\s*(\*)?\s*(?:__restrict__\s+)?(\w+)")


class Parameter(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    is_array: bool
    is_const: bool


@cache
def source(stage: str) -> str:
    """The text of a stage's .cu file with its headers inlined, so that CuPy's cache sees them."""
    return _inlined(f"{stage}.cu", set())


def _inlined(name: str, included: set[str]) -> str:
    if name in included:
        return ""
    included.add(name)
    lines = [f'#line 1 "{name}"']
    for number, line in enumerate((FOLDER / name).read_text("ascii").splitlines(), 1):
        if header := _INCLUDE.match(line):
            lines += [_inlined(header[1], included), f'#line {number + 1} "{name}"']
        else:
            lines.append(line)
    return "\n".join(lines) + "\n"


def signatures(code: str) -> dict[str, list[Parameter]]:
    """The parameters of each kernel in the code."""
    return {
        name: [_parameter(text.strip(), name) for text in parameters.split(",")]
        for name, parameters in _KERNEL.findall(re.sub(r"//.*|/\*.*?\*/", "", code))
    }


def _parameter(text: str, kernel: str) -> Parameter:
    parts = _PARAMETER.fullmatch(text)
    if not parts or parts[2] not in _DTYPES:
        raise TypeError(f"{kernel} takes `{text}`: use one of {', '.join(_DTYPES)}, or a pointer")
    return Parameter(parts[4], np.dtype(_DTYPES[parts[2]]), bool(parts[3]), bool(parts[1]))
