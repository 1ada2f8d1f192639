"""What `extract` does for each photo. It runs anywhere, and writes nothing."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gpufacade import backend
from gpufacade.datasets.sample import Sample
from gpufacade.execution.runner import Job
from gpufacade.features.extraction import extract_batch
from gpufacade.io.photos import read_image
from gpufacade.jobs.resume import digest_of
from gpufacade.regions.targets import best_fit


class Task(NamedTuple):
    name: str
    path: Path
    files: tuple[Path, ...]
    sample: Sample | None
    split: str | None


def measuring_job(class_names: Sequence[str]) -> Job[Task, tuple[str, pa.Table]]:
    """Its result for a photo is the digest of its files, and its rows."""
    return Job("Extracting", _load, _measure, partial(_tabulate, class_names))


def _load(task: Task) -> tuple[Any, ...]:
    digest = digest_of(task.files)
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
    class_names: Sequence[str], task: Task, measured: tuple[Any, ...]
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
