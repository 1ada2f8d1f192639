"""Keep a folder's pictures and its ledger in step: clear the stale, find the missing, write."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gpufacade.backend import threads
from gpufacade.errors import PhotoError
from gpufacade.io.decoding import open_picture
from gpufacade.io.exif import Shot, shot_of
from gpufacade.io.files import remove_with_empty_folders, write_atomically
from gpufacade.jobs import resume
from gpufacade.jobs.corners import Corners
from gpufacade.jobs.labelling import Labelled, Task
from gpufacade.jobs.layout import (
    LABELS,
    OVERLAYS,
    PICTURES,
    RECTIFIED,
    THUMBNAILS,
    FacadePictures,
    facade_kind,
)
from gpufacade.jobs.ledger import Ledger, foreign
from gpufacade.jobs.pictures import stamp_if_whole
from gpufacade.jobs.publishing import own_tables, retire_tables
from gpufacade.jobs.resume import Origin, Wanted

log = logging.getLogger(__name__)

_EXTENSIONS = {*PICTURES.values(), "json", "txt"}  # of a photo's files, with those of exports


class Asked(NamedTuple):
    """A run adds what it is asked for, and takes nothing away that an earlier one made."""

    overlays: bool
    facades: bool
    rectify: bool
    corners: Mapping[Path, list[Corners]]


def prepare(
    ledger: Ledger, wanted: Sequence[Wanted], folders: Sequence[Path], asked: Asked
) -> tuple[list[Task], dict[str, Origin]]:
    """Clear away what is stale, and claim the photos that are left to do. Also gives their
    sources, by name."""
    known = ledger.sources()
    plan = resume.plan(known, wanted, folders, _EXTENSIONS)
    ledger.set_aside(_unfinished(ledger))
    if plan.stale:
        _retire(ledger, [source.name for source in plan.stale], "stale results", own_tables(ledger))
    ledger.update({source for source in plan.sources if source.digest}.difference(known))

    counts, present = ledger.facade_counts(), FacadePictures(ledger.out)
    tasks, written = {}, {}
    for source in plan.sources:
        name, path = source.name, Path(source.path)
        sizes = ledger.sizes(name) if source.digest else {}
        corners = asked.corners.get(path, [])
        rectify = len(corners) > 1 or (asked.rectify and not corners)
        task = tasks[name] = Task(name, path, corners, asked.facades or name in counts, rectify)
        needed = _needed(task, asked.overlays, bool(sizes) and THUMBNAILS not in sizes)
        needed += [facade_kind(number + 1) for number in range(counts.get(name, 0) * rectify)]
        for kind in (*needed, *present.kinds(name) * rectify):
            if kind not in sizes and os.path.lexists(ledger.picture(kind, name)):
                raise foreign(ledger.picture(kind, name))
        # Photos from before the thumbnails are from before facades too. They stay finished, so
        # that an upgrade alone never labels a folder again.
        wants_facades = task.search and (asked.rectify or THUMBNAILS in sizes)
        if sizes.keys() >= set(needed) and (name in counts or not wants_facades):
            written[name] = needed
    finished = written.keys() - _damaged(ledger, written)
    todo = {source.name: source for source in plan.sources if source.name not in finished}
    ledger.claim(todo)
    resume.report_resuming(len(finished), len(wanted), plan.others)
    return [tasks[name] for name in todo], todo


def write(ledger: Ledger, source: Origin, labelled: Labelled) -> None:
    """Save those of a photo's pictures that are not there yet, and enter it."""
    name = source.name
    sizes, stamps = ledger.sizes(name), ledger.stamps(name)
    if sizes and ledger.record(name).facades != labelled.record.facades:
        # Pictures of the facades are outdated. An overlay stays unless there is a new one.
        kept = {LABELS, RECTIFIED, *{OVERLAYS} - labelled.pictures.keys()}
        for kind in sizes.keys() - kept:
            _remove_if_unedited(ledger.picture(kind, name), sizes[kind])
    for kind, content in labelled.pictures.items():
        path = ledger.picture(kind, name)
        if not (kind in sizes and stamp_if_whole(path, stamps.get(kind))):
            if kind not in sizes and os.path.lexists(path):
                raise foreign(path)
            ledger.set_aside([path])
            with write_atomically(path) as file:
                file.write(content)
            sizes[kind] = len(content)
        stamps[kind] = resume.stamp_of([path])
    ledger.enter_stamps({name: stamps})
    ledger.enter(source._replace(digest=labelled.digest), sizes, labelled.record)


def discard(ledger: Ledger, names: Sequence[str]) -> None:
    """Delete the tables and these photos' results, but set aside what the user has edited."""
    retire_tables(ledger)
    for name in names:
        for kind, size in ledger.sizes(name).items():
            _remove_if_unedited(ledger.picture(kind, name), size)
    _retire(ledger, names, "edited labels")


def add_shots(ledger: Ledger) -> None:
    """Read the positions and times that an earlier release did not record."""

    def read(source: Origin) -> Shot | None:
        try:
            with open_picture(Path(source.path)) as picture:
                return shot_of(picture) if source.is_unchanged() else None
        except PhotoError:  # it may be back for a later run
            return None

    sources = ledger.without_shots()
    for source, shot in zip(sources, threads.stream(read, sources), strict=True):
        if shot is not None:
            record = ledger.record(source.name)._replace(shot=shot._asdict())
            ledger.enter(source, ledger.sizes(source.name), record)


def _needed(task: Task, overlays: bool, predates_thumbnails: bool) -> list[str]:
    """The kinds of picture that a photo needs, apart from those of its facades."""
    is_needed = {
        LABELS: True,
        OVERLAYS: overlays,
        RECTIFIED: len(task.corners) == 1,
        THUMBNAILS: not predates_thumbnails,
    }
    return [kind for kind in is_needed if is_needed[kind]]


def _damaged(ledger: Ledger, written: dict[str, list[str]]) -> set[str]:
    """The names of the photos that lack a whole picture of one of the kinds given for them."""
    before = {name: ledger.stamps(name) for name in written}

    def look(name: str) -> dict[str, str]:
        """The stamps of the photo's whole pictures."""
        return {
            kind: stamp
            for kind in written[name]
            if (stamp := stamp_if_whole(ledger.picture(kind, name), before[name].get(kind)))
        }

    now = dict(zip(written, threads.stream(look, written), strict=True))
    ledger.enter_stamps({name: stamps for name, stamps in now.items() if stamps != before[name]})
    return {name for name, stamps in now.items() if len(stamps) < len(written[name])}


def _unfinished(ledger: Ledger) -> Iterator[Path]:
    """The files that a killed run may have written and not entered."""
    if claims := ledger.claims():
        present = FacadePictures(ledger.out)
        for name in claims:
            for kind in {*PICTURES, *present.kinds(name)} - ledger.sizes(name).keys():
                yield ledger.picture(kind, name)


def _retire(ledger: Ledger, names: Sequence[str], what: str, also: Iterable[Path] = ()) -> None:
    pictures = [ledger.picture(kind, name) for name in names for kind in ledger.sizes(name)]
    if archive := ledger.set_aside([*also, *pictures]):
        log.info("Moved %s to %s", what, archive)
    ledger.forget(names)


def _remove_if_unedited(path: Path, written_size: int) -> None:
    if path.is_file() and path.stat().st_size == written_size:
        remove_with_empty_folders(path)
