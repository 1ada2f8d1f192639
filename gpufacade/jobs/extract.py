"""Fill a feature store with a data set's stable regions, doing only what earlier runs left."""

import hashlib
import json
import logging
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gpufacade.datasets.dataset import Dataset, Sample
from gpufacade.datasets.finding import Photo
from gpufacade.errors import InputError, OutputError
from gpufacade.execution.runner import Failure, Progress, run
from gpufacade.features import extraction
from gpufacade.io.files import PathLike, remove_unfinished
from gpufacade.io.listing import some
from gpufacade.jobs import resume, store
from gpufacade.jobs.extracting import Task, extracting_job
from gpufacade.jobs.outputs import STORE_LOCK, check_folder, locked, writer, writing
from gpufacade.jobs.resume import Origin, Tally, Wanted

log = logging.getLogger(__name__)

# The first parts are small, so that results appear early; then each holds twice as many photos.
_FIRST_PART_PHOTOS = 8
_PART_PHOTOS = 512
_PART_ROWS = 65_536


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
    >>> from gpufacade.datasets.synthetic import write_dataset
    >>> write_dataset("drawn", n_train=1, n_test=1, shape=(48, 64))
    >>> extract_to_store(gf.open_dataset("drawn"), "features")
    Tally(new=2, resumed=0, skipped=0)
    """
    if any(sample.held is not None for sample in data):
        raise InputError("a store follows its photos' files: for arrays, use extract_many")
    out = Path(out).resolve()
    check_folder(out, is_store=True)
    tasks, wanted = _list_photos(data)
    log.info("Photos found: %s", f"{len(tasks):,}")
    settings = {**extraction.SETTINGS, "classes": list(data.class_names)}
    with writing(out):
        _make_folder(out)
        with locked(out / STORE_LOCK):
            remove_unfinished(out)
            store.remove_staged(out)
            parts = [store.read_part(out, number) for number in store.part_numbers(out)]
            plan = _plan(out, data.path, wanted, settings, [] if overwrite else parts)
            todo = {source.name: source for source in plan.sources if not source.digest}
            pairs = zip(tasks, plan.sources, strict=True)
            tasks = [task._replace(name=source.name) for task, source in pairs if not source.digest]
            # Before any row goes, so that a slip in a file of classes costs no finished work.
            if samples := [task.sample for task in tasks if task.sample]:
                survey = data.subset(samples).survey(progress)
                survey.unannotated.extend(task.name for task in tasks if not task.sample)
                log.info("%s", survey)
            _keep_only(out, parts, {s.name: s for s in (*plan.sources, *plan.others) if s.digest})
            failures: list[Failure] = []
            job = extracting_job(data.class_names)
            results = run(job, tasks, scheduler=scheduler, progress=progress, failures=failures)
            _append(out, settings, (
                (todo[task.name]._replace(**done.digests._asdict()), done.rows)
                for task, done in results
            ))  # fmt: skip
    return Tally(len(tasks) - len(failures), len(wanted) - len(tasks), len(failures))


def _list_photos(data: Dataset) -> tuple[list[Task], list[Wanted]]:
    """A file that many photos share, such as a COCO export, is read once and joins the recipe."""
    uses = Counter(file for sample in data.samples for file in sample.files)
    digest = cache(lambda path: resume.digest_of([path]))
    common = [digest(path) for path in data.files if path not in data.lists and path not in uses]
    tasks, wanted, own_splits = [], [], data.splits or data.read_splits()
    photos: list[Sample | Photo] = [*data.samples, *data.unannotated]
    for photo in sorted(photos, key=lambda photo: photo.name):
        sample = photo if isinstance(photo, Sample) else None
        files = sample.files if sample else (photo.path,)
        own = tuple(file for file in files if uses[file] < 2)
        splits = sorted(split for split, names in own_splits.items() if photo.name in names)
        split = "+".join(splits) or data.split
        shared = [digest(file) for file in files if file not in own]
        recipe = json.dumps([split, sample and [common, shared, dict(sample.lookup)]])
        recipe = hashlib.sha256(recipe.encode()).hexdigest()[:16]
        tasks.append(Task(photo.name, photo.path, own, sample, split))
        wanted.append(Wanted(photo.name, photo.path, own, recipe))
    return tasks, wanted


def _make_folder(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    parts = {store.part_path(out, number) for number in store.part_numbers(out)}
    others = sorted(p.name for p in out.iterdir() if p not in parts and not p.name.startswith("."))
    if others and not (parts and (out / STORE_LOCK).exists()):
        raise OutputError(
            f"{out} holds other files ({some(others)}), with which it would not open as one "
            "table: choose a new or empty folder"
        )


def _plan(
    out: Path,
    root: Path,
    wanted: Sequence[Wanted],
    settings: dict[str, Any],
    parts: Sequence[store.Part],
) -> resume.Plan:
    for part in parts:
        resume.check_settings(out, part.settings, settings)
    known = [Origin.parse(text, out) for part in parts for text in part.photos]
    folder = root if root.is_dir() else root.parent
    plan = resume.plan(known, wanted, [folder])
    below = f"{folder}{os.sep}"
    if unchosen := [source.name for source in plan.others if source.path.startswith(below)]:
        raise OutputError(
            f"{out} holds photos of {root} that this run leaves out ({some(unchosen)}). So that "
            "lists and splits are not mixed, choose another folder, or pass --overwrite"
        )
    finished = sum(bool(source.digest) for source in plan.sources)
    resume.report_resuming(finished, len(wanted), plan.others)
    return plan


def _keep_only(out: Path, parts: Sequence[store.Part], finished: Mapping[str, Origin]) -> None:
    """Drop the rows of all other photos, and record where moved ones are now."""
    for part in parts:
        held = [Origin.parse(text, out) for text in part.photos]
        kept = [finished[source.name] for source in held if source.name in finished]
        if not kept:
            store.part_path(out, part.number).unlink()
        elif [source.path for source in kept] != [source.path for source in held]:
            rows = store.read_rows(out, part.number)
            rows = rows.filter(pc.is_in(rows["photo"], pa.array(source.name for source in kept)))
            store.write_part(out, part._replace(photos=[s.dump(out) for s in kept]), rows)


def _append(
    out: Path, settings: dict[str, Any], results: Iterable[tuple[Origin, pa.Table]]
) -> None:
    number = max(store.part_numbers(out), default=-1) + 1
    batch: list[tuple[Origin, pa.Table]] = []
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
    out: Path, number: int, settings: dict[str, Any], batch: list[tuple[Origin, pa.Table]]
) -> None:
    part = store.Part(number, settings, [source.dump(out) for source, _ in batch])
    store.write_part(out, part, pa.concat_tables(table for _, table in batch))
