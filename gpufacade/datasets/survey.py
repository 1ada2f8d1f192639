"""Check every annotation of a data set, and say what it holds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpufacade.backend import threads
from gpufacade.datasets.sample import Sample
from gpufacade.errors import DatasetError
from gpufacade.io.listing import some

_FAULTS_SHOWN = 5


@dataclass(frozen=True)
class Survey:
    """`str` gives it as text for the user."""

    photos: int
    pixels: dict[str, int]  # of each class
    void: int
    blended: int  # those of the void pixels that mix two classes' colours
    unannotated: list[str]
    unreadable: list[str]

    @property
    def shares(self) -> dict[str, float]:
        """Each class's share of the pixels that are not void."""
        total = max(1, sum(self.pixels.values()))
        return {name: count / total for name, count in self.pixels.items()}

    def __str__(self) -> str:
        lines = [f"Annotated photos: {self.photos:,}"]
        width = max(map(len, self.pixels), default=0)
        for name, share in self.shares.items():
            lines.append(f"  {name:<{width}}  {f'{share:.1%}' if share else 'none':>6}")
        if self.void:
            share = self.void / (self.void + sum(self.pixels.values()))
            blended = f", with {self.blended:,} blended pixels on edges" if self.blended else ""
            lines.append(f"Void and left out: {share:.1%} of all pixels{blended}")
        for title, names in (("no annotation", self.unannotated), ("a fault", self.unreadable)):
            if names:
                lines.append(f"Photos with {title}: {len(names):,} ({some(names, 5)})")
        return "\n".join(lines)


def take_survey(
    samples: Sequence[Sample],
    class_names: Sequence[str],
    unannotated: list[str],
    progress: Callable[[str, int, int], None] | None,
) -> Survey:
    def count(sample: Sample) -> tuple[NDArray[np.int64], int] | Exception:
        try:
            annotation = sample.read_annotation()
        except Exception as error:
            return error
        # By runs, which is many times quicker than by pixels.
        flat = annotation.class_map.ravel()
        starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
        areas = np.bincount(flat[starts] + 1, np.diff(starts, append=flat.size), len(totals))
        return areas.astype(np.int64), annotation.blended

    totals = np.zeros(len(class_names) + 1, np.int64)
    blended, unreadable, faults = 0, [], []
    report = progress or (lambda *_: None)
    report("Checking", 0, len(samples))
    for done, result in enumerate(threads.stream(count, samples)):
        if isinstance(result, DatasetError):
            faults.append(str(result))
            if len(faults) == _FAULTS_SHOWN:
                break
        elif isinstance(result, Exception):  # the work itself meets it again, and names the cause
            unreadable.append(samples[done].name)
        else:
            totals += result[0]
            blended += result[1]
        report("Checking", done + 1, len(samples))
    if faults:
        more = ["and perhaps more"] if len(faults) == _FAULTS_SHOWN else []
        raise DatasetError("\n".join(faults + more))
    pixels = dict(zip(class_names, totals[1:].tolist(), strict=True))
    return Survey(len(samples), pixels, int(totals[0]), blended, unannotated, unreadable)
