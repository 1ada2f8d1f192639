"""Fill a feature store with a data set's stable regions, doing only what earlier runs left."""

import hashlib
import json
import logging
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpufacade import __version__, backend
from gpufacade.batch import resume
from gpufacade.batch.folder import check_folder, locked, writer, writing
from gpufacade.batch.resume import Source, Tally, Wanted
from gpufacade.data import store
from gpufacade.data.dataset import Dataset, Sample
from gpufacade.data.files import PathLike, remove_unfinished
from gpufacade.data.listing import some
from gpufacade.data.photos import Photo, read_image
from gpufacade.errors import OutputError
from gpufacade.features.table import MERGE_TOLERANCE, POLYGON_TOLERANCE
from gpufacade.pipeline.extraction import extract_batch
from gpufacade.pipeline.runner import Failure, Job, Progress, run
from gpufacade.regions.hierarchy import WINDOW
from gpufacade.regions.layers import SIGMAS
from gpufacade.regions.stability import LEAST_AREA, LEAST_STABILITY
from gpufacade.regions.targets import best_fit

log = logging.getLogger(__name__)

_LOCK = ".lock"
# The first parts are small, so that results appear early; then each holds twice as many photos.
_FIRST_PART_PHOTOS = 8
_PART_PHOTOS = 512
_PART_ROWS = 65_536


class _Task(NamedTuple):
    name: str
    path: Path
    files: tuple[Path, ...]
    sample: Sample | None
    split: str | None


def extract_to_store(
    data: Dataset,
    out: PathLike,
    *,
    overwrite: bool = False,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Tally:
    """Do what `gpufacade extract` does, for all of a data set's photos, annotated or not.

    >>> import gpufacade as gf
    >>> from gpufacade.data.synthetic import write_dataset
    >>> write_dataset("drawn", n_train=1, n_test=1, shape=(48, 64))
    >>> extract_to_store(gf.open_dataset("drawn"), "features")
    Tally(new=2, resumed=0, skipped=0)
    """
    out = Path(out).resolve()
    check_folder(out)
    tasks, wanted = _list_photos(data)
    log.info("Photos found: %s", f"{len(tasks):,}")
    settings = _settings(data)
    with writing(out):
        _make_folder(out)
        with locked(out / _LOCK):
            sources = _prepare(out, data.path, wanted, settings, overwrite)
            todo = {source.name: source for source in sources if not source.digest}
            pairs = zip(tasks, sources, strict=True)
            tasks = [task._replace(name=source.name) for task, source in pairs if not source.digest]
            if samples := [task.sample for task in tasks if task.sample]:
                survey = data.subset(samples).survey(progress)
                survey.unannotated.extend(task.name for task in tasks if not task.sample)
                log.info("%s", survey)
            failures: list[Failure] = []
            job: Job[_Task, tuple[str, pa.Table]] = Job(
                "Extracting", _load, _measure, partial(_tabulate, data.class_names)
            )
            results = run(job, tasks, scheduler=scheduler, progress=progress, failures=failures)
            _append(out, settings, (
                (todo[task.name]._replace(digest=digest), rows) for task, (digest, rows) in results
            ))  # fmt: skip
    return Tally(len(tasks) - len(failures), len(wanted) - len(tasks), len(failures))


def _settings(data: Dataset) -> dict[str, Any]:
    return {
        "gpufacade_version": __version__,
        "sigmas": list(SIGMAS),
        "stability_layers": WINDOW,
        "least_stability": LEAST_STABILITY,
        "least_area": LEAST_AREA,
        "polygon_tolerances": [POLYGON_TOLERANCE, MERGE_TOLERANCE],
        "classes": list(data.class_names),
    }


def _list_photos(data: Dataset) -> tuple[list[_Task], list[Wanted]]:
    """A file that many photos share, such as a COCO export, is read once and joins the recipe."""
    uses = Counter(file for sample in data.samples for file in sample.files)
    digest = cache(lambda path: resume.digest_of([path]))
    common = [digest(path) for path in data.files if path not in data.lists and path not in uses]
    tasks, wanted = [], []
    photos: list[Sample | Photo] = [*data.samples, *data.unannotated]
    for photo in sorted(photos, key=lambda photo: photo.name):
        sample = photo if isinstance(photo, Sample) else None
        files = sample.files if sample else (photo.path,)
        own = tuple(file for file in files if uses[file] < 2)
        splits = sorted(split for split, names in data.splits.items() if photo.name in names)
        split = "+".join(splits) or data.split
        shared = [digest(file) for file in files if file not in own]
        recipe = json.dumps([split, sample and [common, shared, dict(sample.lookup)]])
        recipe = hashlib.sha256(recipe.encode()).hexdigest()[:16]
        tasks.append(_Task(photo.name, photo.path, own, sample, split))
        wanted.append(Wanted(photo.name, photo.path, own, recipe))
    return tasks, wanted


def _make_folder(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    parts = {store.part_path(out, number) for number in store.part_numbers(out)}
    others = sorted(p.name for p in out.iterdir() if p not in parts and not p.name.startswith("."))
    if others and not (out / _LOCK).exists():
        raise OutputError(
            f"{out} holds other files ({some(others)}), with which it would not open as one "
            "table: choose a new or empty folder"
        )


def _prepare(
    out: Path, root: Path, wanted: Sequence[Wanted], settings: dict[str, Any], overwrite: bool
) -> list[Source]:
    """Take the stale rows out of the store. Give each wanted photo's source."""
    remove_unfinished(out)
    store.remove_staged(out)
    parts = [store.read_part(out, number) for number in store.part_numbers(out)]
    while overwrite and parts:
        store.part_path(out, parts.pop().number).unlink()
    for part in parts:
        resume.check_settings(out, part.settings, settings)
    held = [[Source.parse(text, out) for text in part.photos] for part in parts]
    folder = root if root.is_dir() else root.parent
    plan = resume.plan([source for sources in held for source in sources], wanted, [folder])
    below = f"{folder}{os.sep}"
    if unchosen := [source.name for source in plan.others if source.path.startswith(below)]:
        raise OutputError(
            f"{out} holds photos of {root} that this run leaves out ({some(unchosen)}). So that "
            "lists and splits are not mixed, choose another folder, or pass --overwrite"
        )
    stale = {source.name for source in plan.stale}
    for part, sources in zip(parts, held, strict=True):
        kept = [source for source in sources if source.name not in stale]
        if not kept:
            store.part_path(out, part.number).unlink()
        elif len(kept) < len(sources):
            rows = store.read_rows(out, part.number)
            rows = rows.filter(pc.is_in(rows["photo"], pa.array(source.name for source in kept)))
            store.write_part(out, part._replace(photos=[s.dump(out) for s in kept]), rows)
    finished = sum(bool(source.digest) for source in plan.sources)
    resume.report_resuming(finished, len(wanted), plan.others)
    return plan.sources


def _append(
    out: Path, settings: dict[str, Any], results: Iterable[tuple[Source, pa.Table]]
) -> None:
    number = max(store.part_numbers(out), default=-1) + 1
    batch: list[tuple[Source, pa.Table]] = []
    rows = 0

    def flush() -> None:
        nonlocal number, batch, rows
        taken, part_number, batch, number, rows = batch, number, [], number + 1, 0
        queue(partial(_write, out, part_number, settings, taken))

    with writer(backlog=1) as queue:
        try:
            for source, table in results:
                batch.append((source, table))
                rows += len(table)
                photos = min(_PART_PHOTOS, _FIRST_PART_PHOTOS << number)
                if rows >= _PART_ROWS or len(batch) >= photos:
                    flush()
        finally:  # Ctrl-C keeps what is finished
            if batch:
                flush()


def _write(
    out: Path, number: int, settings: dict[str, Any], batch: list[tuple[Source, pa.Table]]
) -> None:
    part = store.Part(number, settings, [source.dump(out) for source, _ in batch])
    store.write_part(out, part, pa.concat_tables(table for _, table in batch))


def _load(task: _Task) -> tuple[Any, ...]:
    digest = resume.digest_of(task.files)
    if task.sample is None:
        return read_image(task.path), digest, None
    return task.sample.read_image(), digest, task.sample.read_annotation()


def _measure(batch: list[Any]) -> list[Any]:
    found = extract_batch([image for image, *_ in batch])
    fits = [
        annotation and best_fit(regions.regions, annotation.regions)
        for regions, (*_, annotation) in zip(found, batch, strict=True)
    ]
    return [
        (digest, regions, annotation and np.append(annotation.region_classes, -1)[fit])
        for regions, fit, (_, digest, annotation) in zip(
            found, backend.device.download(*fits), batch, strict=True
        )
    ]


def _tabulate(
    class_names: Sequence[str], task: _Task, measured: tuple[Any, ...]
) -> tuple[str, pa.Table]:
    digest, regions, targets = measured
    rows = regions.to_arrow()

    def repeated(text: str | None) -> pa.Array:
        return pa.repeat(pa.scalar(text, pa.string()), len(rows))

    if class_names:
        names = pa.array([*class_names, "none"])
        column = repeated(None) if targets is None else names.take(targets % len(names))
        place = rows.schema.get_field_index("polygon_columns") + 1
        rows = rows.add_column(place, "target", column)
        rows = rows.add_column(place, "split", repeated(task.split))
    return digest, rows.add_column(0, "photo", repeated(task.name))
