"""Label photos into a folder, doing only what an earlier run has left."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gpufacade.backend import threads
from gpufacade.datasets.finding import Photo, find_photos
from gpufacade.errors import InputError, OutputError, PhotoError
from gpufacade.execution.runner import Failure, Progress, failure_of, run
from gpufacade.geometry.projections import check_projection
from gpufacade.io import layout
from gpufacade.io.files import PathLike, remove_unfinished
from gpufacade.io.listing import some
from gpufacade.io.photos import read_image
from gpufacade.jobs import resume
from gpufacade.jobs.export_formats import EXPORTS
from gpufacade.jobs.outputs import check_folder, check_is_free, writer
from gpufacade.jobs.predict import migration
from gpufacade.jobs.predict.choice import Choice, to_go_on_with
from gpufacade.jobs.predict.corners import Corners, read_corners
from gpufacade.jobs.predict.folder import Done, Folder, Settings, failure_in_writing, open_ledger
from gpufacade.jobs.predict.ledger import LEDGER
from gpufacade.jobs.predict.lists import read_list
from gpufacade.jobs.predict.photo import Labelled, Task, Work, labelling_job
from gpufacade.jobs.predict.positions import Position, read_positions
from gpufacade.jobs.predict.tables import own_tables, report_blanks, write_tables
from gpufacade.jobs.resume import Origin, Tally, Wanted
from gpufacade.models.model import BUNDLED, FacadeModel

log = logging.getLogger(__name__)

_BACKLOG = 128  # photos whose encoded results may wait for the disk
_EXTENSIONS = {"png", "jpg", "json", "txt"}  # of the files that are named for a photo


class _Plan(NamedTuple):
    origins: dict[str, Origin]  # of this run's photos, by name
    tasks: list[Task]  # for those that are not finished
    stale: list[str]  # the names of results that no longer hold


def predict_to_folder(
    paths: PathLike | Iterable[PathLike],
    out: PathLike,
    model: FacadeModel | PathLike | None = None,
    *,
    overlays: bool = True,
    facades: bool = True,
    rectify: bool = False,
    corners: PathLike | None = None,
    positions: PathLike | None = None,
    list_file: PathLike | None = None,
    export: str | None = None,
    projection: str | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Tally:
    """Do what `gpufacade predict` does, for photos and folders of them.

    Without `model` and `projection`, a folder goes on as it began, and a new one gets the defaults.

    >>> from PIL import Image
    >>> Image.new("RGB", (64, 48), "grey").save("wall.jpg")
    >>> predict_to_folder(["wall.jpg"], "labelled", "street")
    Tally(new=1, resumed=0, skipped=0)
    >>> predict_to_folder("wall.jpg", "labelled")
    Tally(new=0, resumed=1, skipped=0)
    """
    if export not in (None, *EXPORTS):
        raise InputError(f"export must be one of {', '.join(EXPORTS)}, not {export!r}")
    if rectify and not facades and corners is None:
        raise InputError("there is nothing to rectify without facades or corners")
    check_projection(projection or "auto")
    out = Path(out).resolve()
    check_folder(out)
    given = None if model is None else Choice.of(model)
    photos, folders = _find(paths, out)
    outlined = None if corners is None else read_corners(Path(corners), photos)
    placed = {} if positions is None else read_positions(Path(positions), photos)
    if not (out / LEDGER).exists():  # fail before the folder is made
        if list_file is not None:
            read_list(Path(list_file), photos, quiet=True)
        given = given or Choice.of()
        given.load()

    with open_ledger(out) as ledger:
        folder = migration.upgrade(out, ledger, given, overwrite)
        # All that can be refused is refused before anything changes.
        for option, file in {"corners": corners, "positions": positions}.items():
            if file and Path(file).resolve() in [out / it for it in own_tables(folder)]:
                raise OutputError(
                    f"this run would replace {file}: give a copy of it as the {option}"
                )
        known = {} if overwrite else folder.photos
        has_begun = "settings" in folder.notes and not overwrite
        if known or (has_begun and not given):
            choice, settings = to_go_on_with(folder, given, projection), folder.settings
        else:
            choice = given or Choice.of()
            settings = choice.settings(projection or "auto")
        others = list(known)  # that are exported too
        if list_file is not None:
            (photos, others), folders = _listed(Path(list_file), photos, known), []
        asked = Work(overlays, facades, rectify, [])
        plan = _plan(folder, known, photos, folders, asked, outlined, placed)
        failures: list[Failure] = []
        if choice is None:
            plan, failures = plan._replace(tasks=[]), _without_model(folder, plan)
        job = labelling_job(choice.load(), settings.projection) if choice and plan.tasks else None
        if settings.model == "rectified" and any(task.work.corners for task in plan.tasks):
            log.warning(
                "the model `rectified` is for upright facades, but photos with corners are "
                "labelled as they are: label %s in a second run",
                out / layout.RECTIFIED,
            )
        if export:
            from gpufacade.jobs.predict.export import Export

            Export(folder, export, settings)
        finished = len(photos) - len(plan.tasks) - len(failures)

        _prepare(folder, plan, settings, overwrite)
        if job:
            done = run(job, plan.tasks, scheduler=scheduler, progress=progress, failures=failures)
            with writer(_BACKLOG) as queue:
                for task, labelled in done:
                    queue(partial(_save, folder, plan.origins[task.name], task, labelled, failures))
        folder.notes["claimed"] = []
        folder.sweep()
        _note_skipped(folder, plan, failures, add=bool(known and list_file))
        write_tables(folder)
        new = len(photos) - finished - len(failures)
        if export:
            names = folder.photos.keys() & {*plan.origins, *others}
            failures += Export(folder, export, settings).write(names, progress)
        report_blanks(folder)
    return Tally(new, finished, len(failures))


def _find(paths: PathLike | Iterable[PathLike], out: Path) -> tuple[list[Photo], list[Path]]:
    """The photos, and the folders that were searched for them."""
    given = map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths)
    # One spelling for each photo; a link to a photo keeps its own name.
    real = [it.resolve() if it.is_dir() else it.parent.resolve() / it.name for it in given]
    own = [out / folder for folder in layout.PICTURE_FOLDERS]
    if (out / layout.EXPORT_FOLDER / layout.EXPORT_MARKER).exists():
        own.append(out / layout.EXPORT_FOLDER)
    for path in real:
        if any(map(path.is_relative_to, own)):
            raise OutputError(f"{path} lies where the results go: choose another output folder")
    photos = find_photos(real, exclude=own)
    if not photos:
        raise PhotoError(f"there are no photos in {some(real)}")
    log.info("Photos found: %s", f"{len(photos):,}")
    return photos, [path for path in real if path.is_dir()]


def _listed(
    file: Path, photos: Sequence[Photo], known: Mapping[str, Done]
) -> tuple[list[Photo], list[str]]:
    """The listed ones of the photos, and the names of those listed that only the folder has."""
    # A list from the folder's page has the folder's names, which may have gained a folder.
    names = {Path(done.origin.path): name for name, done in known.items()}
    photos = [Photo(path, names.get(path, name)) for path, name in photos]
    taken = {name for _, name in photos}
    others = [Photo(path, name) for path, name in names.items() if name not in taken]
    listed = read_list(file, [*photos, *others])
    return [it for it in photos if it in listed], [it.name for it in others if it in listed]


def _plan(
    folder: Folder,
    known: Mapping[str, Done],
    photos: Sequence[Photo],
    folders: Sequence[Path],
    asked: Work,
    corners: Mapping[Path, list[Corners]] | None,
    positions: Mapping[Path, Position],
) -> _Plan:
    """Without a file of `corners`, a photo keeps those that it had; and without a row in the file
    of `positions`, its position."""
    wanted = [Wanted(name, path, (path,)) for path, name in photos]
    found = resume.plan([done.origin for done in known.values()], wanted, folders, _EXTENSIONS)

    def task_for(origin: Origin) -> Task | None:
        path, done = Path(origin.path), known[origin.name] if origin.digest else None
        own = corners.get(path, []) if corners is not None else done.work.corners if done else []
        work = Work(asked.overlays, True, True, own) if own else asked
        position = list(positions[path]) if path in positions else done and done.work.position
        work = work._replace(position=position)
        work = work.added_to(done.work) if done else work
        is_finished = done and work == done.work and folder.has_pictures(done, asked)
        return None if is_finished else Task(origin.name, path, work)

    tasks = list(filter(None, (threads.stream if known else map)(task_for, found.sources)))
    resume.report_resuming(len(photos) - len(tasks), len(photos), found.others)
    origins = {origin.name: origin for origin in found.sources}
    return _Plan(origins, tasks, [origin.name for origin in found.stale])


def _without_model(folder: Folder, plan: _Plan) -> list[Failure]:
    """Refuse a photo that needs a new result. One that cannot be read is skipped, as ever."""
    name, fingerprint = folder.settings.model, folder.settings.fingerprint
    model = f"an earlier release's {name}" if name in BUNDLED else name or "a model of your own"
    cause = f"{folder.out} was labelled by {model} (fingerprint {fingerprint[:12]})"
    cure = "give that model's file with --model, or pass --overwrite to label every photo afresh"
    failures, lacking = [], []
    for task in plan.tasks:
        done = folder.photos[task.name] if plan.origins[task.name].digest else None
        if done and done.work.given == task.work.given:
            lacking.append(task.name)
            continue
        try:
            read_image(task.path)
        except Exception as error:
            failures.append(failure_of(task, error))
            log.error("skipped: %s", failures[-1].cause)
        else:
            raise OutputError(
                f"{cause}. To label {task.path}, choose another folder, {cure}. For just its "
                "tables or an export, give only photos that it has labelled"
            )
    if lacking:
        log.warning(
            "%s. To add the missing pictures or facades of %s, %s", cause, some(lacking), cure
        )
    return failures


def _prepare(folder: Folder, plan: _Plan, settings: Settings, overwrite: bool) -> None:
    """Take out what is stale, record where the unchanged photos are now, and claim the others."""
    names, files, photos = [task.name for task in plan.tasks], folder.files, folder.photos
    unfinished = folder.strangers(folder.notes.get("claimed", []))
    for path in set(folder.strangers(names)) - set(unfinished):
        check_is_free(folder.out / path)
    remove_unfinished(folder.out, below=False)
    for name in (layout.RESULTS_MARKER, *layout.PICTURE_FOLDERS):
        remove_unfinished(folder.out / name)
    files.set_aside(unfinished, "unfinished results")
    if overwrite:
        files.remove(own_tables(folder))
        folder.forget(list(photos))
    # New labels are of the whole photo, so an edit of a rectified facade's would not fit them.
    rectified = [name for name in names if name in photos and photos[name].record["rectified"]]
    if stale := {*plan.stale, *rectified}:
        pictures = [path for name in stale for path in photos[name].pictures.values()]
        files.set_aside([*pictures, *own_tables(folder)], "stale results")
        folder.forget(stale)
    for name, origin in plan.origins.items():
        if name in photos and photos[name].origin != origin:
            folder.enter(photos[name]._replace(origin=origin))
    # A power cut may lose the entries of files that it leaves. The claim survives it, and tells
    # the next run that those are not the user's.
    folder.notes.update(settings=settings._asdict(), claimed=names)
    folder.ledger.commit()
    folder.ledger.query("PRAGMA wal_checkpoint")
    folder.sweep()
    migration.finish(folder)


def _save(
    folder: Folder, origin: Origin, task: Task, labelled: Labelled, failures: list[Failure]
) -> None:
    try:
        folder.save(origin, task.work, labelled)
    except Exception as error:
        failures.append(failure_in_writing(task, error))
        log.error("skipped: %s", failures[-1].cause)


def _note_skipped(folder: Folder, plan: _Plan, failures: list[Failure], add: bool) -> None:
    """For the page, which may be passed on, and so does not say where a photo lies."""
    earlier = folder.notes.get("skipped", {}) if add else {}
    skipped = {name: cause for name, cause in earlier.items() if name not in plan.origins}
    for name, cause in failures:
        path = plan.origins[name].path
        skipped[name] = cause.replace(path, Path(path).name)
    folder.notes["skipped"] = skipped
