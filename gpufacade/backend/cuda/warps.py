"""Launches of kernels/warps.cu."""

import math

import numpy as np

from gpufacade.backend.contract import Array
from gpufacade.backend.cuda._frames import table_of
from gpufacade.backend.cuda._launch import THREADS, blocks, launch
from gpufacade.backend.cuda._runtime import cp
from gpufacade.backend.cuda.device import upload
from gpufacade.backend.stacks import Shape, Stack


def warp(image: Array, matrix: Array, shape: Shape) -> Array:
    out = cp.empty((*shape, 3), np.uint8)
    arguments = image, *image.shape[:2], upload(matrix), *shape, out
    launch("warps.warp", blocks(math.prod(shape)), THREADS, *arguments)
    return out


def recolour(images: Stack, saturations: Array, tones: Array) -> Stack:
    frames, out = images.frames, cp.empty_like(images.values)
    source = images.values, table_of(frames), len(frames), upload(saturations), upload(tones)
    launch("warps.recolour", blocks(len(out)), THREADS, *source, out)
    return Stack(frames, out)
