"""Give each photo of a run a name whose files no other photo's results stand in the way of."""

import hashlib
import os
from collections.abc import Collection, Iterator
from pathlib import PurePath

from gpufacade.io.listing import fold


class Names:
    """The names in use. Each stands for files with the `extensions`, and for their folders."""

    def __init__(self, extensions: Collection[str]) -> None:
        self._extensions = extensions
        self._names: set[str] = set()
        self._folders: set[str] = set()

    def take(self, name: str) -> None:
        self._names.add(fold(name))
        self._folders.update(_folders_of(fold(name)))

    def is_free(self, name: str) -> bool:
        """`house` is not beside `house.png/crop`, since a label's file would be a folder too."""
        name = fold(name)
        folders = (folder.rpartition(".") for folder in _folders_of(name))
        return not (
            name in self._names
            or any(f"{name}.{extension}" in self._folders for extension in self._extensions)
            or any(stem in self._names and end in self._extensions for stem, _, end in folders)
        )


def longer_names(name: str, path: str) -> Iterator[str]:
    """The name with ever more of its photo's folders, and then with a mark made from the path."""
    longer = name
    for folder in reversed(PurePath(path).parts[1 : -1 - name.count("/")]):
        longer = f"{os.fsencode(folder).decode(errors='replace')}/{longer}"
        yield longer
    mark = hashlib.sha256(os.fsencode(path)).hexdigest()
    for length in range(6, len(mark)):
        yield f"{name}~{mark[:length]}"
    yield mark  # one of the name's own folders is in the way


def _folders_of(name: str) -> Iterator[str]:
    while name := name.rpartition("/")[0]:
        yield name
