"""A photo as the default preset sees it: channels at each pixel, and regions at a few scales."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpufacade import backend
from gpufacade.backend.contract import Array, RegionSet
from gpufacade.regions import sets
from gpufacade.regions.partition import partitions


@dataclass(frozen=True)
class Scene:
    """On the back end. Tables have a row for each region of each layer, the finest layer first."""

    channels: Array  # (H, W, 32) uint8
    owners: Array  # (H, W) int32: each pixel's region in the finest layer
    regions: RegionSet
    layers: list[slice]  # each one's rows
    ancestors: list[Array]  # for each coarser layer, the row that each finest region overlaps most
    boxes: Array  # (n, 4) float32: top, left, bottom, right
    centres: Array  # (n, 2) int32
    areas: Array  # (n, 1) float32
    runs: Array  # (n, 1) float32
    means: Array  # (n, 32) float32, of the channels


def describe_scene(image: Array, sigmas: Sequence[float]) -> Scene:
    """Of an (H, W, 3) image on the back end. Only these layers of its scale space are made."""
    channels, stack = backend.context.channels(image), partitions(image[None], sigmas)
    firsts = stack.region_offsets.tolist()
    regions = sets.from_partitions(stack, photos=1)
    extents = backend.context.extents(regions)
    sizes = extents.astype(np.float32)
    finest = stack.planes(0, 1)
    return Scene(
        channels,
        finest.labels[0] - 1,
        regions,
        list(map(slice, firsts, firsts[1:])),
        [
            backend.hierarchy.best_overlaps(finest, stack.planes(at, at + 1))[0] + firsts[at]
            for at in range(1, len(sigmas))
        ],
        sizes[:, :4],
        extents[:, 4:6].copy(),
        sizes[:, 6:7],
        sizes[:, 7:],
        backend.sums.pooled_sums(regions, channels).astype(np.float32) / sizes[:, 6:7],
    )


def among_similar(keys: Array, others: Array, weights: Array, values: Array) -> tuple[Array, Array]:
    """For each of (n, D) keys: the (n, 1) weight of the others like it, and their (n, C) means.

    The (m, D) others, with (m, 1) positive weights and (m, C) values, count less and less from a
    distance of about 1/2. All are float32.
    """
    weighted = backend.xp.concatenate([weights, weights * values], axis=1)
    sums = backend.context.similar_sums(keys.T.copy(), others.copy(), weighted).T
    return sums[:, :1], sums[:, 1:] / sums[:, :1]


def constant(*values: float) -> Array:
    """A float32 vector on the back end."""
    return backend.device.upload(np.array(values, np.float32))
