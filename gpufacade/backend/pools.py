"""The pools in which other libraries keep GPU memory that they no longer use.

No library takes memory back from another's pool, so all must be emptied when the GPU is full.
"""

from collections.abc import Callable

_emptiers: list[Callable[[], None]] = []


def register(empty: Callable[[], None]) -> None:
    """Note the function that gives a library's unused memory back to the driver."""
    _emptiers.append(empty)


def empty_all() -> None:
    """Call it once the failed work's arrays are gone, and beside emptying CuPy's own pool."""
    for empty in _emptiers:
        empty()
