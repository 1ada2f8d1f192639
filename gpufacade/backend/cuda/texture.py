"""Launches of kernels/texture.cu."""

import numpy as np

from gpufacade.backend.cuda._frames import table_of
from gpufacade.backend.cuda._launch import THREADS, blocks, launch
from gpufacade.backend.cuda._runtime import cp
from gpufacade.backend.cuda.boxes import integral
from gpufacade.backend.stacks import Frames, Stack

# As in the kernels.
_CHANNELS = 32
_REACH = 10


def channels(images: Stack) -> Stack:
    frames = images.frames
    padded = Frames((height + 2 * _REACH, width + 2 * _REACH) for height, width in frames.shapes)
    grey = cp.empty((padded.pixels, 1), np.uint8)
    source = images.values, table_of(frames), table_of(padded), len(frames)
    launch("texture.padded_grey", blocks(padded.pixels), THREADS, *source, grey)
    sums = integral(Stack(padded, grey), 1)
    out = cp.empty((frames.pixels, _CHANNELS), np.uint8)
    planes = grey, sums.values, table_of(sums.frames), out
    launch("texture.channels", blocks(frames.pixels), THREADS, *source, *planes)
    return Stack(frames, out)
