"""Time checked work beside its peers, and report it."""

import json
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from statistics import median
from typing import Any

from rich.console import Console
from rich.markup import escape
from rich.table import Table

from gpufacade.io.files import write_atomically

_PACKAGES = (
    "gpufacade", "numpy", "numba", "scikit-image", "scikit-learn", "opencv-python-headless",
    "connected-components-3d", "lightgbm", "xgboost", "xgboost-cpu", "cupy-cuda12x", "cupy-cuda13x",
    "cucim-cu12", "cucim-cu13", "cuws", "onnxruntime", "torch", "transformers",
)  # fmt: skip


@dataclass
class Result:
    """One figure of ours, and the same figure for each thing that it is compared with."""

    work: str
    ours: float | None
    peers: dict[str, float | None] = field(default_factory=dict)  # None: not installed
    unit: str = "ms"
    target: str = ""


def check(holds: Any, claim: str) -> None:
    """A time counts only if the result is right."""
    if not holds:
        raise SystemExit(f"check failed: {claim}")


def milliseconds(work: Callable[[], Any], budget: float = 2.0, warm_up: bool = True) -> float:
    """The median wall time of up to nine runs: as many as fit the budget in seconds."""
    if warm_up:
        work()
    times: list[float] = []
    while len(times) < 9 and sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * median(times)


def compare(
    work: str, ours: Callable[[], Any], peers: Mapping[str, Callable[[], Any]], per: int = 1
) -> Result:
    """Time our way and each peer's, for one of the `per` items that they work on."""
    result = Result(work, milliseconds(ours) / per)
    for name, peer in peers.items():
        try:
            result.peers[name] = milliseconds(peer) / per
        except ImportError:
            result.peers[name] = None
    return result


def run_python(*arguments: Any, **environment: str) -> str:
    """What a fresh Python process prints."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    check(done.returncode == 0, f"{' '.join(command)} succeeds\n{done.stderr}")
    return done.stdout


def machine() -> dict[str, Any]:
    import gpufacade as gf

    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    installed = {package.name.lower(): package.version for package in metadata.distributions()}
    return {
        "cpu": names[0] if names else platform.processor(),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "backend": gf.backend.name,
        **gf.backend.device.describe(),
        "versions": {name: installed[name] for name in _PACKAGES if name in installed},
    }


def _figure(value: float | None, unit: str) -> str:
    if value is None:
        return "not measured"
    decimals = 3 if value < 1 else 2 if value < 100 else 0
    return f"{value:,.{decimals}f} {unit}"


def _table(results: list[Result]) -> Table:
    has_targets = any(result.target for result in results)
    table = Table("work", "gpufacade", *["target"] * has_targets, "beside", "its figure", "ratio")
    for result in results:
        first = [escape(result.work), _figure(result.ours, result.unit)]
        first += [result.target] * has_targets
        for name, theirs in result.peers.items():
            ratio = f"{theirs / result.ours:.2f}×" if theirs and result.ours else ""
            table.add_row(*first, escape(name), _figure(theirs, result.unit), ratio)
            first = [""] * len(first)
        if not result.peers:
            table.add_row(*first)
    return table


def report(results: Iterable[Result], notes: Mapping[str, Any], json_file: Path | None) -> None:
    """Print a table, and then the same as JSON unless that goes to a file.

    The file is rewritten after each result, so a run that is cut short leaves what it had.
    """
    done: list[Result] = []
    facts = cache(machine)  # asked after the first result, which may time CUDA's start

    def as_json() -> str:
        return json.dumps({**facts(), **notes, "results": list(map(asdict, done))}, indent=1)

    for result in results:
        print(f"done: {result.work}: {_figure(result.ours, result.unit)}", file=sys.stderr)
        done.append(result)
        if json_file:
            with write_atomically(json_file) as file:
                file.write(as_json().encode())
    Console(width=None if sys.stdout.isatty() else 150).print(_table(done))
    if not json_file:
        print(as_json())
