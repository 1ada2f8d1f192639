"""Decide which photos an output folder still needs, and which of its results are stale."""

import hashlib
import json
import logging
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gpufacade.backend import threads
from gpufacade.errors import OutputError
from gpufacade.io.listing import fold, some
from gpufacade.jobs.naming import Names, longer_names

log = logging.getLogger(__name__)


class Origin(NamedTuple):
    """What a result was made from."""

    name: str
    path: str  # absolute, in memory; see `dump`
    stamp: str  # sizes and times of the photo's own files: while they stand, so does `digest`
    digest: str  # of their content; empty until they are read
    recipe: str  # whatever else decides this one result, such as a shared file of annotations
    photo_digest: str = ""  # of the photo alone, where `digest` covers its annotation too

    def is_unchanged(self) -> bool:
        """Whether a photo without an annotation is still at its path, with the same content."""
        files = [Path(self.path)]
        return stamp_of(files) == self.stamp or digest_of(files) == self.digest

    def dump(self, out: Path) -> str:
        """As JSON, with a path that stays right when input and output are moved together."""
        same_drive = os.path.splitdrive(self.path)[0] == out.drive
        path = os.path.relpath(self.path, out) if same_drive else self.path
        fields = self._replace(path=path)._asdict()
        if not self.photo_digest:
            del fields["photo_digest"]
        return json.dumps(fields)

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
            with path.open("rb", buffering=0) as file:
                whole.update(hashlib.file_digest(file, "sha256").digest())
    except OSError:
        return "unreadable"
    return whole.hexdigest()


def digest_of_bytes(content: bytes) -> str:
    """`digest_of` a file with that content."""
    return hashlib.sha256(hashlib.sha256(content).digest()).hexdigest()


def plan(
    known: Sequence[Origin],
    wanted: Sequence[Wanted],
    folders: Iterable[Path],
    extensions: Collection[str] = (),
) -> Plan:
    """Compare a folder's results with a run's photos, which were found below `folders`.

    An earlier result is that of the photo at its path, or else of the same file elsewhere. Only
    the content shows that, since cameras use their names again. `extensions` are those of the
    files that are named for a photo.
    """
    below = tuple(os.path.join(folder, "") for folder in folders)  # noqa: PTH118
    earlier = {source.path: source for source in known}
    paths = {str(photo.path) for photo in wanted}
    absent = [source for source in known if source.path not in paths]
    earlier |= _moved(absent, [photo for photo in wanted if str(photo.path) not in earlier])

    def compare(photo: Wanted) -> tuple[Origin, Origin | None]:
        """The photo's source, and the earlier result that it continues or replaces."""
        path, stamp = str(photo.path), stamp_of(photo.files)
        source = Origin(photo.name, path, stamp, "", photo.recipe)
        old = earlier.get(path)
        if old is None:
            return source, None
        if old.path == path:
            had_reason = len(old.name) > len(photo.name)
            unchanged = old.stamp == stamp or old.digest == digest_of(photo.files)
        else:
            had_reason = old.name.endswith(f"/{photo.name}") and not old.path.startswith(below)
            is_alone = len(photo.files) == 1 and not old.photo_digest  # so `_moved` compared it all
            unchanged = is_alone or old.digest == digest_of(photo.files)
        if had_reason:  # for its longer name
            source = source._replace(name=old.name)
        if unchanged and (old.name, old.recipe) == (source.name, source.recipe):
            source = source._replace(digest=old.digest, photo_digest=old.photo_digest)
        return source, old

    compared = list(threads.stream(compare, wanted) if known else map(compare, wanted))
    sources = [source for source, _ in compared]
    stale = [old for source, old in compared if old and not source.digest]
    continued = {old.name for _, old in compared if old}
    rest = [source for source in absent if source.name not in continued]
    gone = {s.name: s for s in rest if s.path.startswith(below) and _is_gone(s.path)}
    if stale:
        log.info("Changed since the last run: %s", some([source.name for source in stale]))
    if gone:
        log.warning("photos that no longer exist are taken out of the results: %s", some(gone))
    rest = [source for source in rest if source.name not in gone]
    return Plan(_with_free_names(sources, rest, extensions), [*stale, *gone.values()], rest)


def _is_gone(path: str) -> bool:
    return not os.path.lexists(path) or Path(path).is_dir()


def _moved(absent: Sequence[Origin], arrived: Sequence[Wanted]) -> dict[str, Origin]:
    """By path, the earlier results of the files that have moved there from another folder.

    A copy counts as moved if its results have the same name, and otherwise as a photo of its own.
    """
    if not arrived:
        return {}
    by_file: dict[tuple[str, str], dict[str, Origin]] = defaultdict(dict)
    for source in absent:
        key = fold(Path(source.path).name), source.photo_digest or source.digest
        by_file[key][fold(source.name)] = source
    file_names = {file_name for file_name, _ in by_file}
    alike = [photo for photo in arrived if fold(photo.path.name) in file_names]

    def key_of(photo: Wanted) -> tuple[str, str]:
        file_name = fold(photo.path.name)
        key = file_name, digest_of([photo.path])
        if key in by_file or len(photo.files) == 1:
            return key
        return file_name, digest_of(photo.files)  # early stores have no `photo_digest`

    moved, renamed = {}, []
    for photo, key in zip(alike, list(threads.stream(key_of, alike)), strict=True):
        if old := by_file[key].pop(fold(photo.name), None):
            moved[str(photo.path)] = old
        else:
            renamed.append((str(photo.path), key))
    vanished = {
        key: [source for source in by_file[key].values() if _is_gone(source.path)]
        for key in {key for _, key in renamed}
    }
    return moved | {path: vanished[key].pop() for path, key in renamed if vanished[key]}


def _with_free_names(
    sources: list[Origin], others: list[Origin], extensions: Collection[str]
) -> list[Origin]:
    """Rename the unfinished photos whose names would collide with another photo's results."""
    names, asked = Names(extensions), {fold(source.name) for source in sources}
    for source in (*others, *sources):
        if source.digest:
            names.take(source.name)
    unfinished = [index for index, source in enumerate(sources) if not source.digest]
    renamed = []
    # The deepest first, so that one photo gives way to a folder, and not all of a folder's to it.
    for index in sorted(unfinished, key=lambda index: -sources[index].name.count("/")):
        source = sources[index]
        if not names.is_free(source.name):
            longer = longer_names(source.name, source.path)
            name = next(name for name in longer if names.is_free(name) and fold(name) not in asked)
            sources[index] = source._replace(name=name)
            renamed.append(f"{source.path} as {name}")
        names.take(sources[index].name)
    if renamed:
        log.warning(
            "other photos' results hold the same names, so this run saves %s", some(renamed)
        )
    return sources


def check_settings(out: Path, old: Mapping[str, object], new: Mapping[str, object]) -> None:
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
