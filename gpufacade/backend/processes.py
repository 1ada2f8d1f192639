"""Start a second Python that runs one function of this package, and nothing of the caller's."""

import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

_CGROUPS = Path("/sys/fs/cgroup")


def start(
    function: Callable[[], None], environment: Mapping[str, str], **options: Any
) -> "subprocess.Popen[bytes]":
    """The options are `Popen`'s. Raises OSError if no Python can be started."""
    if not Path(sys.executable or "").name.lower().startswith("python"):
        raise OSError(f"Python is embedded in {sys.executable}")
    script = f"from {function.__module__} import {function.__name__} as run; run()"
    return subprocess.Popen(
        [sys.executable, "-P", "-W", "ignore", "-c", script],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **environment},
        **options,
    )


def spare_memory() -> int:
    """The bytes that more processes could take, within the limit of a container or a batch job."""
    import psutil

    spare = [psutil.virtual_memory().available]
    for file in _limit_files():
        with suppress(OSError, ValueError):  # there is no such file, or it says "max"
            spare.append(int(file.read_text()) - psutil.Process().memory_info().rss)
    return int(min(spare))


def _limit_files() -> list[Path]:
    """Those of this process's control groups, of both versions, and of the groups around them."""
    membership, files = Path("/proc/self/cgroup"), []
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        own = Path(group.lstrip("/"))
        files += [_CGROUPS / controllers / folder / name for folder in (own, *own.parents)]
    return files
