"""Which annotated region a segmented region takes its class from."""

from gpufacade import backend
from gpufacade.backend.contract import Array, RegionSet
from gpufacade.regions import sets


def best_fit(regions: RegionSet, annotated: RegionSet) -> Array:
    """For each region, the index of its annotated region, or -1, as int32 on the back end.

    Only annotations that cover more than half of the region compete, by intersection over union.
    Ranking first would let a sliver of window outrank the wall that a region lies in.
    """
    regions, annotated = sets.to_backend(regions), sets.to_backend(annotated)
    return backend.runs.best_fits(regions, sets.areas(regions), annotated, sets.areas(annotated))
