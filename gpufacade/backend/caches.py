"""What both back ends ask of the folder that keeps their compiled code."""

import os
from functools import cache
from pathlib import Path


@cache
def can_write(folder: Path) -> bool:
    """Whether files can be made in the folder, which is itself made if it is missing."""
    probe = folder / f".probe-{os.urandom(8).hex()}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        probe.touch()
        probe.unlink()
    except OSError:
        return False
    return True


def none_writable(variable: str) -> str:
    return f"no folder for the cache can be written: set {variable} to one that can"
