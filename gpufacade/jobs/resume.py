"""Decide which photos an output folder still needs, and which of its results are stale."""

import hashlib
import json
import logging
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from gpufacade.backend import threads
from gpufacade.errors import OutputError
from gpufacade.io.listing import fold, some

log = logging.getLogger(__name__)


class Origin(NamedTuple):
    """What a result was made from."""

    name: str
    path: str  # absolute, in memory; see `dump`
    stamp: str  # sizes and times of the photo's own files: while they stand, so does `digest`
    digest: str  # of their content; empty until they are read
    recipe: str  # whatever else decides this one result, such as a facade's corners

    def dump(self, out: Path) -> str:
        """As JSON, with a path that stays right when input and output are moved together."""
        same_drive = os.path.splitdrive(self.path)[0] == out.drive
        path = os.path.relpath(self.path, out) if same_drive else self.path
        return json.dumps(self._replace(path=path)._asdict())

    @classmethod
    def parse(cls, text: str, out: Path) -> "Origin":
        source = cls(**json.loads(text))
        return source._replace(path=os.path.normpath(os.path.join(out, source.path)))  # noqa: PTH118


class Wanted(NamedTuple):
    """A photo of this run."""

    name: str
    path: Path
    files: tuple[Path, ...]  # its own: the photo, and a mask or annotation that is only for it
    recipe: str = ""


class Plan(NamedTuple):
    sources: list[Origin]  # for each wanted photo; one that is finished has its digest
    stale: list[Origin]  # earlier results of photos that have changed or are gone
    others: list[Origin]  # earlier results that this run does not concern


class Tally(NamedTuple):
    """How many photos a run did, found done, and skipped."""

    new: int
    resumed: int
    skipped: int


def stamp_of(files: Iterable[Path]) -> str:
    """The change time is in it, since copying tools put the modification time back."""
    try:
        return " ".join(f"{s.st_size}:{s.st_mtime_ns}:{s.st_ctime_ns}" for s in map(os.stat, files))
    except OSError:
        return "unreadable"  # reported when the photo is read


def digest_of(files: Iterable[Path]) -> str:
    whole = hashlib.sha256()
    try:
        for path in files:
            with path.open("rb") as file:
                whole.update(hashlib.file_digest(file, "sha256").digest())
    except OSError:
        return "unreadable"
    return whole.hexdigest()


def plan(known: Sequence[Origin], wanted: Sequence[Wanted], folders: Iterable[Path]) -> Plan:
    """Compare a folder's results with a run's photos, which were found below `folders`."""
    paths = {str(photo.path) for photo in wanted}
    by_path = {source.path: source for source in known}
    others = {fold(source.name): source for source in known if source.path not in paths}

    def compare(photo: Wanted) -> tuple[Origin, Origin | None]:
        """The photo's source, and the earlier result that it continues or replaces."""
        path, stamp = str(photo.path), stamp_of(photo.files)
        source = Origin(photo.name, path, stamp, "", photo.recipe)
        old = by_path.get(path) or others.get(fold(photo.name))
        if old is None:
            return source, None
        unchanged = old.stamp == stamp or old.digest == digest_of(photo.files)
        if old.path != path and not unchanged and os.path.lexists(old.path):
            return source, None  # two photos of one name
        if old.path == path and len(old.name) > len(photo.name):
            source = source._replace(name=old.name)  # it had a reason for the longer name
        if unchanged and (old.name, old.recipe) == (source.name, source.recipe):
            source = source._replace(digest=old.digest)
        return source, old

    compared = list(threads.stream(compare, wanted) if known else map(compare, wanted))
    sources = [source for source, _ in compared]
    stale = [old for source, old in compared if old and not source.digest]
    continued = {old.name for _, old in compared if old}
    rest = [source for source in others.values() if source.name not in continued]
    below = tuple(os.path.join(folder, "") for folder in folders)  # noqa: PTH118
    gone = {s.name: s for s in rest if s.path.startswith(below) and not os.path.lexists(s.path)}
    if stale:
        log.info("Changed since the last run: %s", some([source.name for source in stale]))
    if gone:
        log.warning("photos that no longer exist are taken out of the results: %s", some(gone))
    rest = [source for source in rest if source.name not in gone]
    return Plan(_with_free_names(sources, rest), [*stale, *gone.values()], rest)


def _with_free_names(sources: list[Origin], others: list[Origin]) -> list[Origin]:
    """Rename the unfinished photos whose names belong to another photo's results."""
    taken = {fold(source.name) for source in (*others, *sources) if source.digest}
    asked = {fold(source.name) for source in sources}
    renamed = []
    for index, source in enumerate(sources):
        if source.digest:
            continue
        if fold(source.name) in taken:
            name = next(
                n for n in _longer_names(source) if fold(n) not in taken and fold(n) not in asked
            )
            sources[index] = source._replace(name=name)
            renamed.append(f"{source.path} as {name}")
        taken.add(fold(sources[index].name))
    if renamed:
        log.warning(
            "other photos' results hold the same names, so this run saves %s", some(renamed)
        )
    return sources


def _longer_names(source: Origin) -> Iterator[str]:
    name = source.name
    for folder in reversed(PurePath(source.path).parts[1 : -1 - name.count("/")]):
        name = f"{os.fsencode(folder).decode(errors='replace')}/{name}"
        yield name
    for length in range(6, 64):
        yield f"{source.name}~{hashlib.sha256(os.fsencode(source.path)).hexdigest()[:length]}"


def check_settings(out: Path, old: dict[str, object], new: dict[str, object]) -> None:
    """Refuse to add to results that were made in another way. Other notes in `old` do not count."""
    if changed := [key for key in new if old.get(key) != new[key]]:
        raise OutputError(
            f"{out} holds results that differ from this run in: {', '.join(changed)}. "
            "Choose another folder, or pass --overwrite to discard them"
        )


def report_resuming(finished: int, total: int, others: Collection[Origin]) -> None:
    if finished:
        log.info("Already done: %s of %s photos", f"{finished:,}", f"{total:,}")
    if others:
        log.info("Kept from earlier runs: %s", some([source.name for source in others]))
