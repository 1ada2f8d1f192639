"""Write files that appear whole or not at all, and CSV that is safe to open in a spreadsheet."""

import csv
import io
import os
import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from gpufacade.errors import OutputError

PathLike: TypeAlias = str | os.PathLike[str]

_UNFINISHED = ".gpufacade-{}.part"

# Text that a spreadsheet would run as a formula, or turn into a number, date, time or boolean.
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NOT_TEXT = re.compile(
    rf"\s*[=+\-@'#].*|[\t\r\n].*|\s*(?:true|false)\s*"
    rf"|(?=.*\d)(?:{_MONTH})?[\d\s.,:/%$€£()+\-]*(?:(?:{_MONTH}|[et]|[ap]m)[\d\s.,:/+\-]*)?",
    re.IGNORECASE | re.DOTALL,
)


@contextmanager
def write_atomically(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` when the block ends well. Folders are made."""
    path = Path(path)
    unfinished = unfinished_in(path.parent)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with unfinished.open("xb") as file:
            yield file
        unfinished.replace(path)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            unfinished.unlink()


def try_writing(folder: Path) -> None:
    """Make a file in the folder and delete it again, or raise OSError."""
    # Not `tempfile`: on Windows it takes a refusal for a name in use, and tries billions of others.
    probe = unfinished_in(folder)
    try:
        with probe.open("xb", buffering=0) as file:
            file.write(b"\0")
    finally:
        with suppress(OSError):
            probe.unlink()


def unfinished_in(folder: Path) -> Path:
    """A new name for a file that is not yet whole."""
    return folder / _UNFINISHED.format(secrets.token_hex(8))


def remove_with_empty_folders(path: Path) -> None:
    """Delete a file, and the folders above it that this leaves empty."""
    path.unlink(missing_ok=True)
    with suppress(OSError):
        os.removedirs(path.parent)


def remove_unfinished(folder: PathLike, below: bool = True) -> None:
    """Delete the unfinished files that killed runs left in a folder, and in those `below` it."""
    for path in Path(folder).glob("**/" * below + _UNFINISHED.format("*")):
        path.unlink(missing_ok=True)


def as_text(cell: str) -> str:
    """The cell, after an apostrophe if a spreadsheet would not take it for text."""
    return f"'{cell}" if _NOT_TEXT.fullmatch(cell) else cell


def write_csv(path: PathLike, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table atomically. Strings stay text in a spreadsheet; None is a blank cell."""
    # Excel reads UTF-8 only after a byte order mark.
    with (
        write_atomically(path) as file,
        io.TextIOWrapper(file, "utf-8-sig", "backslashreplace", newline="") as text,
    ):
        # Quoted, because spreadsheets of many countries also split cells at semicolons.
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(as_text, header))
        for row in rows:
            writer.writerow(as_text(cell) if isinstance(cell, str) else cell for cell in row)
