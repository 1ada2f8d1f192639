"""Numba's cache of compiled loops, made to work in folders that cannot be written.

Numba's own takes the first of its folders that it can write to, and fails if there is none. This
one also reads the folders that come before that one, as when a container's image brings a cache.
"""

import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core import caching, config

from gpufacade.backend.caches import can_write
from gpufacade.backend.numpy.compiling import _note_first_compile

# A cache that is damaged, full or not ours to read costs only the time to compile.
_UNUSABLE = OSError, EOFError, pickle.UnpicklingError


def _cache_type(locator: Any) -> Any:
    """Numba's cache in that locator's folder, whether or not that can be written."""

    class Locator(locator):  # type: ignore[misc]
        @classmethod
        def from_function(cls, loop: Callable[..., Any], file: str) -> Any:
            return cls(loop, file)

    class Implementation(caching.CompileResultCacheImpl):  # type: ignore[misc]
        _locator_classes = (Locator,)

    class FolderCache(caching.FunctionCache):  # type: ignore[misc]
        _impl_class = Implementation

    return FolderCache


# Numba's folders, in its order: the one in NUMBA_CACHE_DIR, `__pycache__`, and the user's cache.
_NAMED, *_OTHERS = map(_cache_type, caching.CacheImpl._locator_classes[:3])


class LoopCache(caching.NullCache):  # type: ignore[misc]
    """The caches of one loop. Only the last of them may be writable."""

    def __init__(self, loop: Callable[..., Any]) -> None:
        self.caches = []
        for cache_type in [_NAMED, *_OTHERS] if config.CACHE_DIR else _OTHERS:
            self.caches.append(cache_type(loop))
            self.is_writable = can_write(Path(self.caches[-1].cache_path))
            if self.is_writable:
                break

    def load_overload(self, signature: Any, context: Any) -> Any:
        for cache in self.caches:
            with suppress(*_UNUSABLE):
                if compiled := cache.load_overload(signature, context):
                    return compiled
        _note_first_compile(self.is_writable)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self.is_writable:
            with suppress(*_UNUSABLE):
                self.caches[-1].save_overload(signature, compiled)
