"""Means over the regions of a photo that look like a given one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.backend.steps import MOST_VALUES, Likeness
from gpufacade.features.scene.description import Scene
from gpufacade.features.scene.sheet import Column, Formula, Sheet, derive, looked_up


class Alike(NamedTuple):
    """What a finest region learns from the regions of the middle layer that are like it."""

    weight: Column  # theirs in all; a column of `Comparisons.sheet`
    means: dict[str, Formula]  # for another sheet, which looks them up in that one's table


class Comparisons:
    """A sheet with a row for each region of a scene. Its formulas look up `Scene.table`."""

    def __init__(self) -> None:
        self.sheet = Sheet()
        self._queries: list[Likeness] = []

    def among_similar(
        self,
        reaches: Sequence[tuple[Column, float]],
        weight: Formula,
        values: Mapping[str, Formula],
    ) -> Alike:
        """Average values, each region counting by its positive weight and by its likeness.

        `reaches` has the columns of the scene that are compared, each with a difference. At half of
        that a region counts 0.41 as much as an equal one, and at the whole of it 0.06.
        """
        scratch = self.sheet.scratch
        keys = [scratch(looked_up(column) / reach) for column, reach in reaches]
        summed = [scratch(weight)]
        summed += [scratch(summed[0] * value) for value in values.values()]
        total, *sums = outputs = [scratch() for _ in summed]
        for first in range(0, len(summed), MOST_VALUES):
            count = min(MOST_VALUES, len(summed) - first)
            self._queries.append(
                Likeness(keys[0].slot, len(keys), summed[first].slot, count, outputs[first].slot)
            )
        means = (looked_up(column) / looked_up(total) for column in sums)
        return Alike(total, dict(zip(values, means, strict=True)))

    def finish(self) -> None:
        """Call it after the last formula."""
        self._steps = self.sheet.take_steps()
        self._query_table = np.array(self._queries, np.int32)

    def fill(self, table: Array, scene: Scene) -> None:
        derive(table, self._steps, scene.table)
        rows = scene.first_rows(0), scene.first_rows(1)
        backend.columns.similar_sums(table, *rows, self._query_table)
