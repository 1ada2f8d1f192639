"""The limit on a picture's size. Pillow's own is lower, and belongs to the host program."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from gpufacade.backend.contract import MAX_PIXELS, MAX_SIDE
from gpufacade.errors import PhotoError

_being_read: ContextVar[Path | None] = ContextVar("being_read", default=None)


def check_size(path: Path, size: tuple[int, int]) -> None:
    width, height = size
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise PhotoError(
            f"{path} is {width}×{height} pixels; the limits are {MAX_PIXELS:,} pixels "
            f"and {MAX_SIDE:,} a side"
        )


@contextmanager
def own_size_limit(path: Path) -> Iterator[None]:
    """In this block, on this thread alone, Pillow applies `check_size` in place of its limit."""
    _wrap_pillows_check()
    outer = _being_read.set(path)
    try:
        yield
    finally:
        _being_read.reset(outer)


@cache
def _wrap_pillows_check() -> None:
    """Its readers call it themselves, and their only setting is one for the whole process."""
    from PIL import Image

    pillows_check = Image._decompression_bomb_check

    def check(size: tuple[int, int], **options: Any) -> None:
        if path := _being_read.get():
            check_size(path, size)
        else:
            pillows_check(size, **options)

    Image._decompression_bomb_check = check
