"""Launches of kernels/sums.cu."""

from typing import Any

import numpy as np

from gpufacade.backend.contract import MAX_SIDE, Array, RegionSet, RegionSums
from gpufacade.backend.cuda._frames import table_of
from gpufacade.backend.cuda._launch import THREADS, WARP, blocks, launch
from gpufacade.backend.cuda._runtime import cp
from gpufacade.backend.cuda.device import resident
from gpufacade.backend.stacks import Stack

_SUM_THREADS = _POOL_THREADS = 128  # as in the kernels


def describe_pixels(images: Stack, edges: Array) -> Any:
    frames = images.frames
    out = cp.empty((frames.pixels, 3), np.uint32)
    arguments = images.values, table_of(frames), len(frames), resident(edges), out
    launch("sums.describe_pixels", blocks(frames.pixels), THREADS, *arguments)
    return Stack(frames, out)


def region_sums(pixels: Any, regions: RegionSet, hue_vectors: Array) -> RegionSums:
    count = len(regions)
    sums = RegionSums.zeros(cp, count)
    sums.boxes[:, 1] = MAX_SIDE
    places = pixels.values, table_of(pixels.frames), len(pixels.frames)
    source = regions.offsets, regions.runs, count, *places, resident(hue_vectors)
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
