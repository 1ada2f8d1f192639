"""The files of an export, of which the user may have corrected any."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from gpufacade.io.files import remove_unfinished, remove_with_empty_folders, write_atomically
from gpufacade.io.layout import EXPORT_FOLDER, EXPORT_MARKER
from gpufacade.jobs.ledger import Exported, Ledger, foreign, is_taken
from gpufacade.jobs.resume import digest_of, digest_of_contents

Content = Callable[[], Iterable[bytes]]


class ExportFiles:
    """A file is entered in the ledger before it is written. So one that matches no entry, even
    after a crash, is the user's, and is never replaced or deleted. Names are relative paths."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self.folder = ledger, ledger.out / EXPORT_FOLDER
        if not (self.folder / EXPORT_MARKER).exists() and is_taken(self.folder):
            raise foreign(self.folder)
        self.known = ledger.exported()

    def mark(self) -> None:
        """Claim the folder, so that later searches for photos pass over it."""
        self.folder.mkdir(exist_ok=True)
        (self.folder / EXPORT_MARKER).touch()
        remove_unfinished(self.folder)

    def is_corrected(self, name: str) -> bool:
        path = self.folder / name
        return path.exists() and not self._is_own(name, digest_of([path]))

    def write(self, name: str, content: Content, photos: Sequence[str] = ()) -> None:
        """Unless the file is as it should be, or is the user's. `photos` are those it annotates."""
        path = self.folder / name
        before = [digest_of([path])] if path.exists() else []
        if before and not self._is_own(name, before[0]):
            return
        digest = digest_of_contents([content()])
        if before != [digest]:
            self._enter(name, Exported([digest, *before], list(photos)))
            with write_atomically(path) as file:
                file.writelines(content())

    def link(self, name: str, source: Path) -> None:
        """Put a photo there: by a hard link, else by a symbolic one, else as a copy."""
        path = self.folder / name
        is_linked = path.exists() and path.samefile(source)
        if not is_linked and not self.remove(name):
            return
        self._enter(name, Exported([digest_of([source])], []))
        if is_linked:
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        for link in (path.hardlink_to, path.symlink_to):
            with suppress(OSError):  # such as another drive, or no right to make links
                link(source.resolve())
                return
        with source.open("rb") as original, write_atomically(path) as copy:
            shutil.copyfileobj(original, copy)

    def remove(self, name: str) -> bool:
        """Delete a file unless it is the user's, and say whether it is gone."""
        path = self.folder / name
        is_own_link = name in self.known and path.is_symlink()
        if not is_own_link and self.is_corrected(name):
            return False
        remove_with_empty_folders(path)  # the marker stops it at the export
        if self.known.pop(name, None):
            self._ledger.enter_exported(name, None)
        return True

    def _is_own(self, name: str, digest: str) -> bool:
        if name not in self.known:
            return False
        return digest in self.known[name].digests or _is_zeroed(self.folder / name)

    def _enter(self, name: str, entry: Exported) -> None:
        self.known[name] = entry
        self._ledger.enter_exported(name, entry)


def _is_zeroed(path: Path) -> bool:
    """Nothing but zeros is a power cut's work, and no correction."""
    content = path.read_bytes() if path.is_file() else b""
    return bool(content) and not any(content)
