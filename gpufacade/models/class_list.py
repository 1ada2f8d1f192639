"""The classes that a new model will have, and what its data's labels mean among them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpufacade.datasets.classes import BACKGROUND, class_key, distinct_colours
from gpufacade.datasets.dataset import Dataset
from gpufacade.errors import DatasetError
from gpufacade.facades.roles import Roles, find_roles, roof_classes
from gpufacade.models.model import FacadeModel
from gpufacade.models.presets import MAX_CLASSES


class ClassList(NamedTuple):
    names: tuple[str, ...]
    colours: NDArray[np.uint8]
    roles: Roles

    def building_parts(self) -> list[int]:
        """The wall with its openings, and the roof."""
        return [*self.roles.wall, *roof_classes(self.names)]

    def windows_among(self, indices: NDArray[np.int64]) -> list[int]:
        """The places of those that are windows."""
        return [place for place, index in enumerate(indices) if index in self.roles.window]

    def meanings(self, labels: Sequence[str]) -> NDArray[np.bool_]:
        """(labels + 1, classes): the classes that each of a data set's labels, and void, may mean.

        Void may be anything. The data say nothing of the classes that they do not name. So their
        wall may also be any such part of a building, and their `background` any such class at all.
        """
        keys = [class_key(name) for name in self.names]
        meanings = np.equal.outer([class_key(label) for label in labels], keys)
        is_unnamed = ~meanings.any(axis=0)
        is_part = np.isin(np.arange(len(keys)), self.building_parts())
        meanings[meanings[:, self.roles.plain_wall].any(axis=1)] |= is_unnamed & is_part
        meanings[~meanings.any(axis=1)] = is_unnamed
        return np.vstack([meanings, np.ones(len(keys), bool)])


def class_list(
    data: Dataset, roles: Mapping[str, Sequence[str]] | None, start: FacadeModel | None
) -> ClassList:
    """Those of the data; or those of `start`, with their colours and roles, and then any others."""
    if start is None:
        return ClassList(data.class_names, data.colours, find_roles(data.class_names, roles))
    # To a reader of polygons, whatever nobody drew is `background`. That is no new class.
    known = {BACKGROUND, *map(class_key, start.class_names)}
    new = [name for name in data.class_names if class_key(name) not in known]
    names = (*start.class_names, *new)
    if len(names) > MAX_CLASSES:
        raise DatasetError(f"the model would have {len(names)} classes; the limit is {MAX_CLASSES}")
    wishes = {name: tuple(data.colours[data.class_names.index(name)].tolist()) for name in new}
    wishes |= dict(zip(start.class_names, map(tuple, start.colours.tolist()), strict=True))
    kept = {
        role: [names[index] for index in (*own, *(k for k in guessed if names[k] in new))]
        for role, own, guessed in zip(
            Roles._fields, start.roles, find_roles(names, {}), strict=True
        )
    }
    played = find_roles(names, {**kept, **(roles or {})})
    return ClassList(names, distinct_colours(names, wishes), played)
