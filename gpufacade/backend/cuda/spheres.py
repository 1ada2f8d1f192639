"""Launches of kernels/spheres.cu."""

from collections.abc import Sequence

import numpy as np

from gpufacade.backend.contract import Array
from gpufacade.backend.cuda._frames import table_of
from gpufacade.backend.cuda._launch import THREADS, blocks, launch
from gpufacade.backend.cuda._runtime import cp
from gpufacade.backend.cuda.device import upload
from gpufacade.backend.rays import Panorama, Rays
from gpufacade.backend.stacks import Frames, Stack


def views(panorama: Panorama, rays: Sequence[Rays], turns: Array) -> Stack:
    frames, (picture, scales, wraps) = Frames(own.shape for own in rays), panorama
    columns = np.zeros((len(rays), frames.tall_shape[1], 2), np.float32)
    for padded, own in zip(columns, rays, strict=True):
        padded[: own.shape[1]] = own.columns
    rows = np.concatenate([own.rows for own in rays])
    out = cp.empty((frames.pixels, picture.shape[2]), np.uint8)
    source = picture, *picture.shape, upload(scales), wraps
    target = upload(rows), upload(columns), columns.shape[1], upload(turns), table_of(frames)
    launch("spheres.cut_views", blocks(len(out)), THREADS, *source, *target, len(frames), out)
    return Stack(frames, out)


def merged(maps: Stack, cameras: Array, weights: Array, rays: Rays) -> Array:
    out = cp.empty((*rays.shape, maps.values.shape[1]), np.uint8)
    source = maps.values, table_of(maps.frames), len(maps.frames), upload(cameras), upload(weights)
    target = upload(rays.rows), upload(rays.columns), *out.shape, out
    launch("spheres.merge_views", blocks(out.size), THREADS, *source, *target)
    return out


def feet(scores: Array, stands: Array, first: int, stop: int, gap: int, default: int) -> Array:
    out = cp.empty(scores.shape[1], np.int32)
    arguments = scores, *scores.shape[1:], upload(stands), first, stop, gap, default, out
    launch("spheres.find_feet", blocks(len(out)), THREADS, *arguments)
    return out


def clear_below(scores: Array, feet: Array, stands: Array, taker: int) -> None:
    arguments = scores, *scores.shape, feet, upload(stands), taker
    launch("spheres.clear_below", blocks(len(scores) * len(feet)), THREADS, *arguments)
