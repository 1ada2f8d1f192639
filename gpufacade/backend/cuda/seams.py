"""Launches of kernels/seams.cu."""

from collections.abc import Sequence

import numpy as np

from gpufacade.backend.contract import Array
from gpufacade.backend.cuda._frames import table_of, tiles_of
from gpufacade.backend.cuda._launch import launch
from gpufacade.backend.cuda._runtime import cp
from gpufacade.backend.cuda.device import upload
from gpufacade.backend.stacks import Stack

_TILE_ROWS, _TILE_COLUMNS = 32, 64  # the rows as in the kernel


def cut_seams(
    kinds: Stack, confidence: Array, kind: int, reaches: Sequence[tuple[int, int]], percent: int
) -> Stack:
    frames, out = kinds.frames, cp.empty_like(kinds.values)
    tiles, first_tiles = tiles_of(frames, _TILE_ROWS, _TILE_COLUMNS)
    source = kinds.values, confidence, first_tiles, table_of(frames), len(frames)
    settings = kind, upload(np.array(reaches, np.int32)), percent
    launch("seams.cut_seams", tiles, _TILE_COLUMNS, *source, *settings, out)
    return Stack(frames, out)
