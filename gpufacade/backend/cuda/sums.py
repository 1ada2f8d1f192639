"""Launches of kernels/sums.cu."""

from typing import Any

import numpy as np

from gpufacade.backend.contract import MAX_SIDE, Array, RegionSet, RegionSums
from gpufacade.backend.cuda._launch import THREADS, WARP, blocks, launch
from gpufacade.backend.cuda._runtime import cp
from gpufacade.backend.cuda.device import resident

_SUM_THREADS = _POOL_THREADS = 128  # as in the kernels


def describe_pixels(images: Array, edges: Array) -> Any:
    photos, height, width, _ = images.shape
    out = cp.empty((photos * height, width, 3), np.uint32)
    grid = blocks(height * width), photos
    launch("sums.describe_pixels", grid, THREADS, images, height, width, resident(edges), out)
    return out


def region_sums(pixels: Any, regions: RegionSet, hue_vectors: Array) -> RegionSums:
    count = len(regions)
    sums = RegionSums.zeros(cp, count)
    sums.boxes[:, 1] = MAX_SIDE
    source = regions.offsets, regions.runs, count, pixels, pixels.shape[1], resident(hue_vectors)
    grid = blocks(len(regions.runs), _SUM_THREADS)
    launch("sums.region_sums", grid, _SUM_THREADS, *source, *sums)
    return sums


def pooled_sums(regions: RegionSet, values: Array) -> Array:
    channels = values.shape[2]
    sums = cp.empty((len(regions), channels), np.float64)
    across = min(channels, WARP)
    grid, block = (len(regions), blocks(channels, across)), (across, _POOL_THREADS // across)
    arguments = regions.offsets, regions.runs, *regions.shape, values, *values.shape, sums
    launch(f"sums.pool_{values.dtype.name}", grid, block, *arguments)
    return sums


def class_counts(regions: RegionSet, class_map: Array, classes: int) -> Array:
    counts = cp.zeros((len(regions), classes), np.int32)
    source = regions.offsets, regions.runs, len(regions), class_map, class_map.shape[1]
    launch("sums.class_counts", blocks(len(regions.runs)), THREADS, *source, classes, counts)
    return counts
