"""Claim an output folder for one run, and check outputs before long work."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from gpufacade.backend.threads import Backlog
from gpufacade.errors import OutputError
from gpufacade.io.files import try_writing

STORE_LOCK = ".lock"
STORE_PHOTOS_KEY = b"gpufacade.photos"  # in the footer of each of a feature store's parts


@contextmanager
def writing(out: Path) -> Iterator[None]:
    """Turn the file system's and SQLite's errors into an `OutputError`."""
    try:
        yield
    except OSError as error:
        where = error.filename or out
        raise OutputError(f"cannot write {where}: {error.strerror or error}") from error
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise OutputError(f"another run is writing to {out}: wait for it, or stop it") from None
        damaged = error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        cure = "choose another folder" if damaged else "free some space, or check the disk"
        raise OutputError(f"cannot keep the record of {out} ({error}): {cure}") from error


@contextmanager
def locked(lock: Path) -> Iterator[None]:
    """Hold an empty file against other runs. The system frees it when the process dies."""
    # SQLite's locks work on every platform, and between threads too.
    with closing(sqlite3.connect(lock, timeout=0, isolation_level=None)) as holder:
        holder.execute("PRAGMA journal_mode = OFF")
        holder.execute("BEGIN EXCLUSIVE")
        yield


@contextmanager
def writer(backlog: int) -> Iterator[Callable[[Callable[[], None]], None]]:
    """Yield a function that queues writes for one thread, so that a slow disk stalls no kernel.

    What is queued is written even after an error or Ctrl-C.
    """
    queued = Backlog[None]()

    def queue(write: Callable[[], None]) -> None:
        queued.add(thread.submit(write))
        list(queued.ready_or_beyond(backlog))  # raises a write's error

    with ThreadPoolExecutor(1, "gpufacade-writer") as thread:
        yield queue
    list(queued.beyond(0))


def check_folder(folder: Path, is_store: bool = False) -> None:
    """Fail now if files cannot be made in a folder, which need not exist yet, or do not belong.

    `is_store` says that the folder itself is to be a feature store.
    """
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise OutputError(f"cannot write in {folder}: {existing} is not a folder")
    real = folder.resolve()
    around = real.parents if is_store else (real, *real.parents)
    if store := next(filter(_holds_a_store, around), None):
        raise OutputError(
            f"{store} is a feature store, which would no longer open as one table with other "
            "files in it: choose an output outside it"
        )
    try:
        try_writing(existing)
    except OSError as error:
        raise OutputError(f"cannot write in {existing}: {error.strerror}") from error


def _holds_a_store(folder: Path) -> bool:
    with suppress(OSError):
        # A copy may lack the lock, and a store its first part. Only then is the folder listed.
        if any((folder / name).exists() for name in (STORE_LOCK, "part-000000.parquet")):
            parts = folder.glob("part-??????.parquet")
            return any(STORE_PHOTOS_KEY in part.read_bytes() for part in parts)
    return False


def check_is_free(path: Path) -> None:
    """Fail if there is anything but an empty folder where results are to go."""
    if any(path.iterdir()) if path.is_dir() else os.path.lexists(path):
        raise OutputError(
            f"{path} was not written by gpufacade predict and is in the way: "
            "choose another output folder, or move it"
        )


def check_file(path: Path, mark: bytes) -> None:
    """Fail now if a file cannot be written, or would replace anything but an earlier output.

    Earlier outputs of the same kind have `mark` near their start, and no input has.
    """
    check_folder(path.parent)
    with writing(path):
        if not path.exists():
            return
        if not path.is_file():
            raise OutputError(f"cannot write {path}: it is not a file. Give a file's name")
        with path.open("rb") as file:
            start = file.read(4096)
    if start and mark not in start:
        raise OutputError(
            f"{path} exists and is not an earlier output of this command: "
            "choose another name, or delete it"
        )
