"""Label photos into a folder, doing only what an earlier run has left."""

import json
import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from gpufacade.backend import threads
from gpufacade.datasets.finding import Photo, find_photos
from gpufacade.errors import InputError, OutputError, PhotoError
from gpufacade.execution.runner import Failure, Progress, run
from gpufacade.geometry.projections import check_projection
from gpufacade.io.files import PathLike, remove_with_empty_folders, write_atomically
from gpufacade.io.listing import EXPORT_FOLDER, EXPORT_MARKER, RESULTS_MARKER, some
from gpufacade.jobs import resume
from gpufacade.jobs.corners import read_corners
from gpufacade.jobs.export_formats import EXPORTS
from gpufacade.jobs.folder import check_folder, writer
from gpufacade.jobs.labelling import Labelled, Task, labelling_job
from gpufacade.jobs.ledger import OBJECTS, PICTURES, SUMMARY, Ledger, foreign, open_ledger
from gpufacade.jobs.pictures import stamp_if_whole
from gpufacade.jobs.resume import Origin, Tally, Wanted
from gpufacade.jobs.tables import write_objects, write_summary
from gpufacade.models.earlier import predecessor
from gpufacade.models.model import FacadeModel

log = logging.getLogger(__name__)

# It rises when the same photo and model would give other results or records. Version 1 decoded
# every photo whole. A folder that began so goes on so, since its results must not be a mix.
FORMAT_VERSION = 2

_EXTENSIONS = {*PICTURES.values(), "json", "txt"}  # of a photo's files, with those of exports
_BACKLOG = 128  # photos whose encoded results may wait for the disk


def predict_to_folder(
    paths: PathLike | Iterable[PathLike],
    out: PathLike,
    model: FacadeModel,
    *,
    overlays: bool = True,
    corners: PathLike | None = None,
    export: str | None = None,
    projection: str = "auto",
    overwrite: bool = False,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Tally:
    """Do what `gpufacade predict` does, for photos and folders of them.

    >>> import gpufacade as gf
    >>> from PIL import Image
    >>> Image.new("RGB", (64, 48), "grey").save("wall.jpg")
    >>> model = gf.FacadeModel.load("street")
    >>> predict_to_folder(["wall.jpg"], "labelled", model)
    Tally(new=1, resumed=0, skipped=0)
    >>> predict_to_folder("wall.jpg", "labelled", model)
    Tally(new=0, resumed=1, skipped=0)
    """
    if export not in (None, *EXPORTS):
        raise InputError(f"export must be one of {', '.join(EXPORTS)}, not {export!r}")
    check_projection(projection)
    out = Path(out).resolve()
    check_folder(out)
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths
    given = [_real(Path(path)) for path in paths]
    photos = _find(given, out)
    listed = {} if corners is None else read_corners(Path(corners), photos)
    wanted = [
        Wanted(name, path, (path,), json.dumps(listed[path]) if path in listed else "")
        for path, name in photos
    ]
    with open_ledger(out) as ledger:
        model = model if overwrite else _model_to_go_on_with(ledger, model)
        exporter = None
        if export:
            from gpufacade.jobs.export import Exporter

            exporter = Exporter(ledger, export, model)
        version = _settle(ledger, model, projection, overwrite)
        todo = _prepare(ledger, wanted, [path for path in given if path.is_dir()], overlays)
        tasks = [Task(s.name, Path(s.path), listed.get(Path(s.path))) for s in todo.values()]
        failures: list[Failure] = []
        job = labelling_job(model, overlays, reduced=version > 1, projection=projection)
        results = run(job, tasks, scheduler=scheduler, progress=progress, failures=failures)
        with writer(_BACKLOG) as queue:
            for task, labelled in results:
                queue(partial(_write, ledger, todo[task.name], labelled))
        ledger.claim([])
        warned = _write_tables(ledger, model)
        if exporter:
            exporter.run(progress)
    _report_blanks(warned)
    return Tally(len(tasks) - len(failures), len(photos) - len(tasks), len(failures))


def _real(path: Path) -> Path:
    """One spelling for each photo; a link to a photo keeps its own name."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _find(given: Sequence[Path], out: Path) -> list[Photo]:
    own = [out / folder for folder in PICTURES]
    own += [out / EXPORT_FOLDER] * (out / EXPORT_FOLDER / EXPORT_MARKER).exists()
    for path in given:
        if any(map(path.is_relative_to, own)):
            raise OutputError(f"{path} lies where the results go: choose another output folder")
    photos = find_photos(given, exclude=own)
    if not photos:
        raise PhotoError(f"there are no photos in {some(given)}")
    log.info("Photos found: %s", f"{len(photos):,}")
    return photos


def _model_to_go_on_with(ledger: Ledger, model: FacadeModel) -> FacadeModel:
    """A folder that an earlier release's bundled model began is finished by that one."""
    began_with = (ledger.note("settings") or {}).get("model", model.fingerprint)
    if began_with == model.fingerprint or not ledger.sources():
        return model
    if earlier := predecessor(model, began_with):
        log.warning(
            "%s was begun by an earlier release of this model, and goes on with that one, which "
            "is less accurate: pass --overwrite to label every photo with today's",
            ledger.out,
        )
    return earlier or model


def _settle(ledger: Ledger, model: FacadeModel, projection: str, overwrite: bool) -> int:
    """Make the folder's settings this run's, and give the format version in which it goes on."""
    version = FORMAT_VERSION
    names = [source.name for source in ledger.sources()]
    if overwrite:
        _retire_tables(ledger)
        for name in names:
            for folder, size in ledger.sizes(name).items():
                if _size(path := ledger.picture(folder, name)) == size:
                    remove_with_empty_folders(path)
        _retire(ledger, names, "edited labels")
    elif names:
        version = min(ledger.note("settings")["format version"], version)
    settings = {"model": model.fingerprint, "projection": projection, "format version": version}
    if names and not overwrite:
        before = {"projection": "auto", **ledger.note("settings")}
        resume.check_settings(ledger.out, before, settings)
    ledger.set_note("settings", settings)
    return version


def _prepare(
    ledger: Ledger, wanted: Sequence[Wanted], folders: Sequence[Path], overlays: bool
) -> dict[str, Origin]:
    """Clear away what is stale, and claim the photos that are left to do, by name."""
    known = ledger.sources()
    plan = resume.plan(known, wanted, folders, _EXTENSIONS)
    ledger.set_aside(_unfinished(ledger))
    if plan.stale:
        tables = [ledger.out / SUMMARY, ledger.out / OBJECTS]
        _retire(ledger, [source.name for source in plan.stale], "stale results", tables)
    ledger.update({source for source in plan.sources if source.digest}.difference(known))

    todo, written = {}, {}
    for source in plan.sources:
        sizes = ledger.sizes(source.name) if source.digest else {}
        needed = ["labels", *["overlays"] * overlays, *["rectified"] * bool(source.recipe)]
        for folder in (folder for folder in needed if folder not in sizes):
            if os.path.lexists(path := ledger.picture(folder, source.name)):
                raise foreign(path)
            todo[source.name] = source
        if source.name not in todo:
            written[source.name] = needed
    damaged = _damaged(ledger, written)
    todo = {s.name: s for s in plan.sources if s.name in todo or s.name in damaged}
    ledger.claim(todo)
    resume.report_resuming(len(wanted) - len(todo), len(wanted), plan.others)
    return todo


def _damaged(ledger: Ledger, written: dict[str, list[str]]) -> set[str]:
    """The names of the photos that lack a whole picture in one of the folders given for them."""
    before = {name: ledger.stamps(name) for name in written}

    def look(name: str) -> dict[str, str]:
        """The stamps of the photo's whole pictures."""
        return {
            folder: stamp
            for folder in written[name]
            if (stamp := stamp_if_whole(ledger.picture(folder, name), before[name].get(folder)))
        }

    now = dict(zip(written, threads.stream(look, written), strict=True))
    ledger.enter_stamps({name: stamps for name, stamps in now.items() if stamps != before[name]})
    return {name for name, stamps in now.items() if len(stamps) < len(written[name])}


def _unfinished(ledger: Ledger) -> Iterator[Path]:
    """The files that a killed run may have written and not entered."""
    for name in ledger.claims():
        for folder in PICTURES.keys() - ledger.sizes(name).keys():
            yield ledger.picture(folder, name)


def _retire(ledger: Ledger, names: Sequence[str], what: str, also: Iterable[Path] = ()) -> None:
    pictures = [ledger.picture(folder, name) for name in names for folder in ledger.sizes(name)]
    if archive := ledger.set_aside([*also, *pictures]):
        log.info("Moved %s to %s", what, archive)
    ledger.forget(names)


def _size(path: Path) -> int | None:
    return path.stat().st_size if path.is_file() else None


def _write(ledger: Ledger, source: Origin, labelled: Labelled) -> None:
    sizes, stamps = ledger.sizes(source.name), ledger.stamps(source.name)
    for folder, content in labelled.pictures.items():
        path = ledger.picture(folder, source.name)
        if not (folder in sizes and stamp_if_whole(path, stamps.get(folder))):
            ledger.set_aside([path])
            with write_atomically(path) as file:
                file.write(content)
            sizes[folder] = len(content)
        stamps[folder] = resume.stamp_of([path])
    ledger.enter_stamps({source.name: stamps})
    ledger.enter(source._replace(digest=labelled.digest), sizes, labelled.record)


def _retire_tables(ledger: Ledger) -> None:
    """Remove the summary and the objects, keeping a copy of either if the user has edited it."""
    for path in (ledger.out / SUMMARY, ledger.out / OBJECTS):
        if path.exists() and resume.digest_of([path]) != ledger.note(path.name):
            log.warning("%s was edited: moved it to %s", path, ledger.set_aside([path]))
        path.unlink(missing_ok=True)


def _write_tables(ledger: Ledger, model: FacadeModel) -> Counter[str]:
    """The old tables stay until both new ones are whole. Gives what `write_summary` gives."""
    summary, objects = (ledger.out / RESULTS_MARKER / name for name in (SUMMARY, OBJECTS))
    warned = write_summary(summary, ledger, model)
    write_objects(objects, ledger)
    _retire_tables(ledger)
    for path in (summary, objects):
        ledger.set_note(path.name, resume.digest_of([path]))
        path.replace(ledger.out / path.name)
    return warned


def _report_blanks(warned: Counter[str]) -> None:
    if causes := [f"{count:,} {cause}" for cause, count in warned.most_common() if cause]:
        log.warning(
            "%s of the folder's %s photos have no counts and no ratio (%s): see `warning` in %s",
            f"{warned.total() - warned['']:,}",
            f"{warned.total():,}",
            ", ".join(causes),
            SUMMARY,
        )
