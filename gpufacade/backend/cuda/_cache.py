"""CuPy's cache of compiled kernels. Nothing here needs CuPy."""

import logging
import os
from pathlib import Path

from gpufacade.backend.caches import can_write, none_writable

FOLDER = Path(os.environ.get("CUPY_CACHE_DIR") or os.path.expanduser("~/.cupy/kernel_cache"))  # noqa: PTH111
NO_CACHE = none_writable("CUPY_CACHE_DIR")


def do_without_if_unwritable() -> None:
    """Call this before CuPy is imported, which fails if it cannot make that folder."""
    if not can_write(FOLDER):
        logging.getLogger(__name__).warning("every run compiles its kernels anew, as %s", NO_CACHE)
        # CuPy then leaves the folder alone, so any that exists will do.
        os.environ.update(CUPY_CACHE_IN_MEMORY="1", CUPY_CACHE_DIR=str(Path(__file__).parent))
