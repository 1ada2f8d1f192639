"""Label photos into a folder, doing only what an earlier run has left."""

import json
import logging
import os
from collections.abc import Iterable, Sequence
from datetime import date
from functools import partial
from pathlib import Path

from gpufacade.datasets.finding import Photo, find_photos
from gpufacade.errors import InputError, OutputError, PhotoError
from gpufacade.execution.runner import Failure, Progress, run
from gpufacade.geometry.projections import check_projection
from gpufacade.io.files import PathLike
from gpufacade.io.layout import EXPORT_FOLDER, EXPORT_MARKER
from gpufacade.io.listing import some
from gpufacade.jobs import resume, upkeep
from gpufacade.jobs.corners import Corners, read_corners
from gpufacade.jobs.export_formats import EXPORTS
from gpufacade.jobs.labelling import labelling_job
from gpufacade.jobs.layout import FACADES, PICTURES
from gpufacade.jobs.ledger import Ledger, open_ledger
from gpufacade.jobs.outputs import check_folder, writer
from gpufacade.jobs.publishing import publish, report_blanks
from gpufacade.jobs.resume import Origin, Tally, Wanted
from gpufacade.models.earlier import predecessor
from gpufacade.models.model import FacadeModel

log = logging.getLogger(__name__)

# It rises when the same photo and model would give other results or records. Version 1 decoded
# every photo whole. A folder that began so goes on so, since its results must not be a mix.
FORMAT_VERSION = 2

_BACKLOG = 128  # photos whose encoded results may wait for the disk


def predict_to_folder(
    paths: PathLike | Iterable[PathLike],
    out: PathLike,
    model: FacadeModel,
    *,
    overlays: bool = True,
    facades: bool = True,
    rectify: bool = False,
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
    if rectify and not facades and corners is None:
        raise InputError("there is nothing to rectify without facades or corners")
    check_projection(projection)
    out = Path(out).resolve()
    check_folder(out)
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths
    given = [_real(Path(path)) for path in paths]
    photos = _find(given, out)
    listed = {} if corners is None else read_corners(Path(corners), photos)
    wanted = [Wanted(name, path, (path,), _recipe(listed.get(path))) for path, name in photos]
    with open_ledger(out) as ledger:
        if corners and Path(corners).resolve() == out / FACADES and ledger.note(FACADES):
            raise OutputError(f"this run would replace {corners}: give a copy of it as the corners")
        model = model if overwrite else _model_to_go_on_with(ledger, model)
        exporter = None
        if export:
            from gpufacade.jobs.export import Exporter

            exporter = Exporter(ledger, export, model)
        version = _settle(ledger, model, projection, overwrite)
        folders = [path for path in given if path.is_dir()]
        asked = upkeep.Asked(overlays, facades, rectify, listed)
        tasks, sources = upkeep.prepare(ledger, wanted, folders, asked)
        failures: list[Failure] = []
        job = labelling_job(model, overlays, reduced=version > 1, projection=projection)
        results = run(job, tasks, scheduler=scheduler, progress=progress, failures=failures)
        with writer(_BACKLOG) as queue:
            for task, labelled in results:
                queue(partial(upkeep.write, ledger, sources[task.name], labelled))
        ledger.claim([])
        if len(tasks) > len(failures) or not ledger.note("labelled"):
            ledger.set_note("labelled", date.today().isoformat())
        upkeep.add_shots(ledger)
        rows = publish(ledger, model, _without_folders(failures, sources))
        if exporter:
            exporter.run(progress)
    report_blanks(rows, facades)
    return Tally(len(tasks) - len(failures), len(photos) - len(tasks), len(failures))


def _recipe(facades: list[Corners] | None) -> str:
    """Earlier releases knew one facade for a photo, and wrote it bare."""
    return json.dumps(facades[0] if len(facades) == 1 else facades) if facades else ""


def _without_folders(failures: Sequence[Failure], sources: dict[str, Origin]) -> list[Failure]:
    """For the page, which may be passed on. The log has said where each photo lies."""
    return [
        Failure(name, cause.replace(sources[name].path, Path(sources[name].path).name))
        for name, cause in failures
    ]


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
        upkeep.discard(ledger, names)
    elif names:
        version = min(ledger.note("settings")["format version"], version)
    settings = {"model": model.fingerprint, "projection": projection, "format version": version}
    if names and not overwrite:
        before = {"projection": "auto", **ledger.note("settings")}
        resume.check_settings(ledger.out, before, settings)
    ledger.set_note("settings", settings)
    return version
