"""Launches of kernels/painting.cu."""

from collections.abc import Sequence

import numpy as np

from gpufacade.backend.contract import Array
from gpufacade.backend.cuda._frames import table_of
from gpufacade.backend.cuda._launch import THREADS, blocks, launch
from gpufacade.backend.cuda._runtime import cp
from gpufacade.backend.cuda.device import upload
from gpufacade.backend.stacks import Frames, Shape, Stack


def block_means(images: Stack, sides: Sequence[Shape], frames: Frames) -> Stack:
    out = cp.empty((frames.pixels, 3), np.uint8)
    arguments = images.values, *_places(images.frames, sides, frames), out
    launch("painting.block_means", blocks(len(out)), THREADS, *arguments)
    return Stack(frames, out)


def block_centres(planes: Stack, sides: Sequence[Shape], frames: Frames) -> Stack:
    out = cp.empty(frames.pixels, planes.values.dtype)
    source = planes.values.view(np.uint8), out.itemsize
    arguments = *source, *_places(planes.frames, sides, frames), out.view(np.uint8)
    launch("painting.block_centres", blocks(len(out)), THREADS, *arguments)
    return Stack(frames, out)


def paint(images: Stack, classes: Array, palette: Array) -> Stack:
    frames, out = images.frames, cp.empty_like(images.values)
    arguments = images.values, classes, table_of(frames), len(frames), upload(palette), out
    launch("painting.paint", blocks(len(out)), THREADS, *arguments)
    return Stack(frames, out)


def _places(source: Frames, sides: Sequence[Shape], frames: Frames) -> tuple[Array | int, ...]:
    return table_of(source), upload(np.array(sides, np.int32)), table_of(frames), len(frames)
