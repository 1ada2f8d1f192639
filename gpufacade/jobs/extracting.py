"""What `extract` does for each photo. It runs anywhere, and writes nothing."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gpufacade.datasets.annotation import Annotation, regions_of
from gpufacade.datasets.sample import Sample
from gpufacade.execution.runner import Job
from gpufacade.features.extraction import StableRegions, extract_batch
from gpufacade.io.photos import read_image
from gpufacade.jobs.resume import digest_of
from gpufacade.regions.targets import target_classes


class Task(NamedTuple):
    name: str
    path: Path
    files: tuple[Path, ...]
    sample: Sample | None
    split: str | None


class Digests(NamedTuple):
    """As in an `Origin`."""

    digest: str  # of the photo's own files
    photo_digest: str  # of the photo alone, if there are more


class _Loaded(NamedTuple):
    image: NDArray[np.uint8]
    digests: Digests
    annotation: Annotation | None


class _Measured(NamedTuple):
    digests: Digests
    regions: StableRegions
    targets: NDArray[np.int_] | None


class Tabulated(NamedTuple):
    digests: Digests
    packed_rows: pa.Buffer  # a table of 180 columns is slow to unpickle, and that holds the GIL

    @property
    def rows(self) -> pa.Table:
        return pa.ipc.open_stream(self.packed_rows).read_all()


def extracting_job(class_names: Sequence[str]) -> Job[Task, _Loaded, _Measured, Tabulated]:
    return Job("Extracting", _load, _measure, partial(_tabulate, class_names))


def _load(task: Task) -> _Loaded:
    digests = Digests(digest_of(task.files), digest_of([task.path]) if len(task.files) > 1 else "")
    if task.sample is None:
        return _Loaded(read_image(task.path), digests, None)
    return _Loaded(task.sample.read_image(), digests, task.sample.read_annotation())


def _measure(batch: list[_Loaded]) -> list[_Measured]:
    images, digests, annotations = zip(*batch, strict=True)
    found = extract_batch(images, with_runs=any(annotations))
    annotated = [place for place, annotation in enumerate(annotations) if annotation]
    truths = regions_of([annotations[place] for place in annotated])
    classes = target_classes([found[place].regions for place in annotated], truths)
    targets = dict(zip(annotated, classes, strict=True))
    return [
        _Measured(digests[place], regions, targets.get(place))
        for place, regions in enumerate(found)
    ]


def _tabulate(class_names: Sequence[str], task: Task, measured: _Measured) -> Tabulated:
    digests, regions, targets = measured
    rows = regions.to_arrow()

    def repeated(text: str | None) -> pa.Array:
        return pa.repeat(pa.scalar(text, pa.string()), len(rows))

    if class_names:
        names = pa.array([*class_names, "none"])
        column = repeated(None) if targets is None else names.take(targets % len(names))
        place = rows.schema.get_field_index("polygon_columns") + 1
        rows = rows.add_column(place, "target", column)
        rows = rows.add_column(place, "split", repeated(task.split))
    rows, packed = rows.add_column(0, "photo", repeated(task.name)), pa.BufferOutputStream()
    with pa.ipc.new_stream(packed, rows.schema) as stream:
        stream.write_table(rows)
    return Tabulated(digests, packed.getvalue())
