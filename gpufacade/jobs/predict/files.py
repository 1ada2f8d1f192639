"""Every file that `predict` writes: what state it is in, and how it is replaced or removed."""

import logging
import os
import secrets
import time
import zipfile
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, TypeAlias

from gpufacade.errors import PhotoError
from gpufacade.io.decoding import decode, open_picture
from gpufacade.io.files import remove_with_empty_folders, unfinished_in, write_atomically
from gpufacade.io.layout import RESULTS_MARKER
from gpufacade.io.listing import some
from gpufacade.jobs.predict.ledger import Ledger, Table
from gpufacade.jobs.resume import digest_of, digest_of_bytes, stamp_of

log = logging.getLogger(__name__)

Content: TypeAlias = bytes | Callable[[Path], None]
"""A file's bytes, or a function that writes them to a path."""

_END_BYTES = 4


class State(StrEnum):
    MISSING = "missing"
    OURS = "ours"  # whole, and as it was written
    EDITED = "edited"  # whole, and not known to be ours: the user changed it, or put it there
    DAMAGED = "damaged"


class Entry(NamedTuple):
    digest: str | None  # of what was written; None where an earlier release did not record it
    stamp: str = ""  # the file's size and times when it was last looked at
    state: str = State.OURS  # what was found then


class Files:
    """Only a file that is `OURS` is ever deleted. Any other that has to go is moved to a ZIP.

    Names are paths from the folder, with `/`. A file is entered before it appears.
    """

    def __init__(self, out: Path, ledger: Ledger) -> None:
        self._out, self._ledger, self.entries = out, ledger, Table(ledger, "files")

    def below(self, *folders: str) -> set[str]:
        return {name for name in self.entries if name.partition("/")[0] in folders}

    def state(self, name: str, quick: bool = False) -> State:
        """With `quick`, a picture whose size and times are unchanged is not read in full."""
        path = self._out / name
        if not os.path.lexists(path):
            return State.MISSING
        if not (values := self.entries.get(name)):
            return State.EDITED
        entry, stamp = Entry(*values), stamp_of([path])
        if quick and stamp == entry.stamp and _has_both_ends(path):
            return State(entry.state)
        if digest_of([path]) == entry.digest:
            state = State.OURS
        else:
            state = State.DAMAGED if _is_damaged(path) else State.EDITED
        self.entries[name] = entry._replace(stamp=stamp, state=state)
        return state

    def write(self, contents: Mapping[str, Content], keep_edited: Collection[str] = ()) -> None:
        """Put files in place, once all of them are whole. One that is right already stays."""
        paths = {name: self._out / name for name in contents}
        staged = {name: unfinished_in(path.parent) for name, path in paths.items()}
        try:
            digests = {name: _stage(staged[name], contents[name]) for name in contents}
            present = [name for name in contents if os.path.lexists(paths[name])]
            right = {name for name in present if _holds(paths[name], digests[name])}
            for name in set(present).intersection(keep_edited) - right:
                if self.state(name) is State.EDITED:
                    del digests[name]
            self.remove([name for name in present if name in digests and name not in right])
            self.entries.update({name: Entry(digest) for name, digest in digests.items()})
            self._ledger.commit()
            for name in digests:
                if name not in right:
                    staged[name].replace(paths[name])
                    del staged[name]
            for name, digest in digests.items():
                self.entries[name] = Entry(digest, stamp_of([paths[name]]))
        finally:
            for path in staged.values():
                with suppress(OSError):
                    remove_with_empty_folders(path)

    def remove(self, names: Collection[str]) -> None:
        """Delete those that are ours, and set the others aside."""
        others = [name for name in names if self.state(name) in (State.EDITED, State.DAMAGED)]
        self.set_aside(others, "files that are damaged or may have been edited", logging.WARNING)
        self._delete(names)

    def set_aside(self, names: Collection[str], what: str, level: int = logging.INFO) -> None:
        """Move files into a new ZIP, whatever their state."""
        if present := sorted(name for name in names if (self._out / name).is_file()):
            mark = f"{time.time_ns()}-{secrets.token_hex(3)}"  # a coarse clock repeats itself
            archive = self._out / RESULTS_MARKER / f"old-{mark}.zip"
            with write_atomically(archive) as file:
                with zipfile.ZipFile(file, "w", strict_timestamps=False) as packed:
                    for name in present:
                        packed.write(self._out / name, name)
                file.flush()
                os.fsync(file.fileno())  # or a power cut could take both the files and their ZIP
            log.log(level, "Moved %s to %s: %s", what, archive, some(present))
        self._delete(names)

    def _delete(self, names: Iterable[str]) -> None:
        for name in names:
            if os.path.lexists(path := self._out / name) and not path.is_dir():
                remove_with_empty_folders(path)  # or one might stand in a later file's way
            del self.entries[name]


def in_pieces(pieces: Iterable[bytes]) -> Content:
    """The content of a file that need not fit in memory."""

    def write(path: Path) -> None:
        with path.open("wb") as file:
            file.writelines(pieces)

    return write


def is_link(path: Path) -> bool:
    return path.is_symlink() or path.stat().st_nlink > 1


def _stage(path: Path, content: Content) -> str:
    """Write a file, and give its digest."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, bytes):
        path.write_bytes(content)
        return digest_of_bytes(content)
    content(path)
    return digest_of([path])


def _holds(path: Path, digest: str) -> bool:
    """A link does not count: it would change with the file at its other end."""
    return digest_of([path]) == digest and not is_link(path)


def _has_both_ends(path: Path) -> bool:
    """A power cut leaves zeros where the data had not reached the disk, under the same stamp."""
    with suppress(OSError), path.open("rb", buffering=0) as file:
        start = file.read(_END_BYTES)
        file.seek(-_END_BYTES, os.SEEK_END)
        return any(start) and any(file.read(_END_BYTES))
    return False


def _is_damaged(path: Path) -> bool:
    """A picture that cannot be decoded, or a text of nothing but zeros, is nobody's edit."""
    if path.suffix not in (".jpg", ".png"):
        content = path.read_bytes() if path.is_file() else b""
        return bool(content) and not any(content)
    try:
        with open_picture(path) as picture:
            if picture.format == "PNG":
                picture.verify()  # its checksums, which decoding would pass over
            else:
                decode(picture)
    except PhotoError:
        return True
    return False
