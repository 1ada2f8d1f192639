"""A photo as the default preset sees it: channels at each pixel, and regions at a few scales."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpufacade import backend
from gpufacade.backend.contract import Array, RegionSet
from gpufacade.features.boxes import Sums
from gpufacade.features.table import describe_pixels, measure
from gpufacade.regions import sets
from gpufacade.regions.partition import partitions

_CELL = 4


@dataclass(frozen=True)
class Layer:
    """The regions of one watershed, on the back end."""

    regions: RegionSet
    areas: Array  # (n,) int32
    anchors: Array  # (n, 6) int32, as `features.boxes` has them
    features: Array  # (n, 164) float32
    means: Array  # (n, 32) float32, of the channels
    ancestors: Array  # for each region of the finest layer, the one here that it overlaps most


@dataclass(frozen=True)
class Scene:
    channels: Array  # (H, W, 32) uint8
    sums: Sums  # of the channels
    layers: list[Layer]  # the finest first
    owners: Array  # (H, W) int32: each pixel's region in the finest layer


def pooled(regions: RegionSet, areas: Array, values: Array) -> Array:
    """(n, C) float32 means of (H, W, C) uint8 values."""
    return (backend.sums.pooled_sums(regions, values) / areas[:, None]).astype(np.float32)


def describe_scene(image: Array, sigmas: Sequence[float]) -> Scene:
    """Of an (H, W, 3) image on the back end. Only these layers of its scale space are made."""
    xp = backend.xp
    channels, pixels = backend.context.channels(image), describe_pixels(image[None])
    stack = partitions(image[None], sigmas)
    finest, layers = stack.planes(0, 1), []
    for index in range(len(sigmas)):
        plane = stack.planes(index, index + 1)
        regions = sets.from_partitions(plane)
        features, boxes, centres, _ = measure(pixels, regions)
        anchors = xp.concatenate([boxes, centres.astype(np.int32)], axis=1)
        anchors[:, 4] += boxes[:, 0]
        if index:
            ancestors = backend.hierarchy.best_overlaps(finest, plane)[0]
        else:
            ancestors = xp.arange(len(regions), dtype=np.int32)
        means = pooled(regions, plane.areas, channels)
        layers.append(Layer(regions, plane.areas, anchors, features, means, ancestors))
    return Scene(channels, Sums(channels, _CELL), layers, finest.labels[0] - 1)
