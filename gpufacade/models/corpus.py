"""The photos of a training: a first look at each, and passes that gather a table of rows."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from statistics import median_high
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade.backend.stacks import Stack
from gpufacade.datasets.sample import Sample
from gpufacade.errors import DatasetError
from gpufacade.execution.runner import Job, Progress, as_computed, run
from gpufacade.features.signature import signatures
from gpufacade.learning.chance import some_of

log = logging.getLogger(__name__)


class TrainingPhoto(NamedTuple):
    number: int  # its place in the corpus, which decides its fold and its random draws
    sample: Sample

    @property
    def name(self) -> str:
        return self.sample.name

    @property
    def path(self) -> Path:
        return self.sample.path


class Rows(NamedTuple):
    """Training rows, on the host."""

    table: NDArray[np.float32]
    labels: NDArray[np.int32]
    weights: NDArray[np.float64]
    photos: NDArray[np.int32]  # the number of each row's photo


class _Counted(NamedTuple):
    image: NDArray[np.uint8]
    counts: NDArray[np.int64]  # the pixels of each class, up to the last that occurs


class _Glance(NamedTuple):
    signature: NDArray[np.uint8]
    shape: tuple[int, int]
    counts: NDArray[np.int64]


@dataclass(frozen=True)
class Corpus:
    """The photos that can be read and have annotated pixels."""

    photos: Sequence[TrainingPhoto]
    median_pixels: int
    median_aspect: float  # of width over height
    classes: NDArray[np.int64]  # those that occur; presets know only these, numbered from 0
    shares: NDArray[np.float64]  # of each of them in the annotated area, with all photos one size
    numbers: NDArray[np.int16]  # for each class of the data, then for void: its number, or -1
    signatures: NDArray[np.uint8]
    scheduler: str | None
    progress: Progress | None

    def gather(self, job: Job[TrainingPhoto, Any, Rows, Rows], most_rows: int) -> Rows:
        """Join what a job gives for each photo, which is at most `most_rows` in all."""
        table, filled, columns = None, 0, []
        for _, rows in run(job, self.photos, scheduler=self.scheduler, progress=self.progress):
            if table is None:  # filled in place, since joining parts would take twice the memory
                table = np.empty((most_rows, rows.table.shape[1]), np.float32)
            table[filled : filled + len(rows.table)] = rows.table
            filled += len(rows.table)
            columns.append(rows[1:])
        if table is None or not filled:
            raise DatasetError("the photos have no annotated region large enough to learn from")
        return Rows(table[:filled], *map(np.concatenate, zip(*columns, strict=True)))


def read_corpus(
    samples: Sequence[Sample],
    n_classes: int,
    most_photos: int,
    scheduler: str | None,
    progress: Progress | None,
) -> Corpus:
    if len(samples) > most_photos:
        log.info("Training on %d of the %d photos, drawn at random", most_photos, len(samples))
    chosen = [samples[index] for index in some_of(len(samples), most_photos)]
    job: Job[Sample, _Counted, _Glance, _Glance] = Job("Reading", _load, _look, as_computed)
    photos: list[TrainingPhoto] = []
    shapes, marks = [], []
    totals = np.zeros(n_classes, np.int64)
    for sample, (mark, shape, counts) in run(job, chosen, scheduler=scheduler, progress=progress):
        if counts.any():
            photos.append(TrainingPhoto(len(photos), sample))
            shapes.append(shape)
            marks.append(mark)
            totals[: len(counts)] += -(-(counts << 24) // prod(shape))
    if not photos:
        raise DatasetError("no readable photo has an annotated pixel to learn from")
    pixels = median_high(map(prod, shapes))
    aspect = median_high(width / height for height, width in shapes)
    classes = np.flatnonzero(totals)
    if len(classes) < 2:
        raise DatasetError("all annotated pixels are of one class, so there is nothing to learn")
    numbers = np.full(n_classes + 1, -1, np.int16)
    numbers[classes] = np.arange(len(classes))
    shares = totals[classes] / totals.sum()
    return Corpus(
        photos, pixels, aspect, classes, shares, numbers, np.stack(marks), scheduler, progress
    )


def counter(progress: Progress | None, title: str, total: int) -> Callable[[], None]:
    """Start a stage of `total` steps, and give the function that reports one more done."""
    steps, lock = iter(range(total + 1)), threading.Lock()

    def step() -> None:
        if progress:
            with lock:
                progress(title, next(steps), total)

    step()
    return step


def _load(sample: Sample) -> _Counted:
    class_map = sample.read_annotation().class_map
    counts = np.zeros(max(class_map.max(), 0) + 2, np.int64)
    for band in np.array_split(class_map, 1 + (class_map.size >> 22)):  # bincount widens to int64
        counts += np.bincount(band.ravel() + 1, minlength=len(counts))
    return _Counted(sample.read_image(), counts[1:])


def _look(batch: list[_Counted]) -> list[_Glance]:
    marks = signatures(Stack.of([image for image, _ in batch]))
    return [
        _Glance(mark, (image.shape[0], image.shape[1]), counts)
        for mark, (image, counts) in zip(marks, batch, strict=True)
    ]
