"""Which annotated region a segmented region takes its class from."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import RegionSet
from gpufacade.regions import sets


def target_classes(
    regions: Sequence[RegionSet], annotated: Sequence[tuple[RegionSet, NDArray[np.int16]]]
) -> list[NDArray[np.int_]]:
    """For each region of each photo, the class of the annotated region that fits it best, or -1."""
    fits = best_fits(regions, [truth for truth, _ in annotated])
    return [np.append(classes, -1)[fit] for (_, classes), fit in zip(annotated, fits, strict=True)]


def best_fits(
    regions: Sequence[RegionSet], annotated: Sequence[RegionSet]
) -> list[NDArray[np.int32]]:
    """For each region of each photo, the index of its annotated region there, or -1.

    Only annotations that cover more than half of the region compete, by intersection over union.
    Ranking first would let a sliver of window outrank the wall that a region lies in. The sets
    and the answers are on the host.
    """
    if not regions:
        return []
    own, others = sets.stacked(regions), sets.stacked(annotated)
    areas, other_areas = (backend.device.upload(sets.areas(found)) for found in (own, others))
    fits = backend.runs.best_fits(sets.to_backend(own), areas, sets.to_backend(others), other_areas)
    [fits] = backend.device.download(fits)  # waits for the device
    by_photo = np.split(fits, np.cumsum([len(found) for found in regions[:-1]], dtype=int))
    firsts = np.cumsum([0, *map(len, annotated[:-1])], dtype=np.int32)
    return [np.maximum(fit - first, -1) for fit, first in zip(by_photo, firsts, strict=True)]
