"""The search for splits. Nothing here waits for the device."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gpufacade.backend.contract import Array
from gpufacade.backend.cuda._launch import THREADS, WARP, blocks, launch, most_shared, processors
from gpufacade.backend.cuda._runtime import cp
from gpufacade.backend.tables import LANES, TILE, Codes, Gradients

_FULL_GRID = 1024  # blocks that fill a large GPU; more would only add local sums to merge
_ROWS_FOR_A_BLOCK = 2048
_STUMP_THREADS = 1024
_STUMP_BLOCKS_FOR_A_PROCESSOR = 2  # as many as can be resident; more would wait for a second wave


def _shares(n_rows: int, other_blocks: int) -> int:
    """Among how many blocks to share the rows of one histogram."""
    return min(blocks(n_rows, _ROWS_FOR_A_BLOCK), blocks(_FULL_GRID, other_blocks))


def _stump_summer(codes: Codes, weights: Array, sums: Array) -> Callable[[], None]:
    """A launch that adds each row's weight to its bin of every feature in `sums`."""
    n_tiles, n_rows, _ = codes.tiles.shape
    if codes.tiles.dtype != np.uint8:
        grid = n_tiles, _shares(n_rows, n_tiles)
        arguments = codes.tiles, n_rows, weights, codes.bins, sums
        return partial(launch, "splits.stump_sums_uint32", grid, THREADS, *arguments)
    # A job is a tile over a share of the rows. Four fill a warp's lanes, and take up to 64 KB.
    job_bytes = TILE * codes.bins * sums.itemsize
    jobs = 4 if 4 * job_bytes <= most_shared() else 2
    resident_jobs = jobs * _STUMP_BLOCKS_FOR_A_PROCESSOR * processors()
    shares = max(1, min(blocks(n_rows, _ROWS_FOR_A_BLOCK), resident_jobs // n_tiles))
    return partial(
        launch,
        "splits.stump_sums_uint8",
        blocks(n_tiles * shares, jobs),
        _STUMP_THREADS,
        *(codes.tiles, n_tiles, n_rows, weights, codes.bins, jobs, shares, sums),
        shared=jobs * job_bytes,
    )


def stump_search(codes: Codes, weights: Array) -> Callable[[Array], None]:
    n_tiles = len(codes.tiles)
    sums = cp.empty((len(codes.cuts), codes.bins), np.int64)
    found = cp.empty((len(codes.cuts), 2), np.float64)
    add_weights = _stump_summer(codes, weights, sums)

    def search(record: Array) -> None:
        sums.fill(0)
        add_weights()
        launch("splits.scan_stumps", n_tiles, TILE * WARP, sums, codes.cuts, codes.bins, found)
        launch("splits.choose_stump", 1, WARP, found, len(found), sums, codes.cuts, record)

    return search


def grow_tree(
    codes: Codes, tiles: Array, gradients: Gradients, l2: float, least: float, tree: Array
) -> None:
    n_tiles, n_rows, _ = codes.tiles.shape
    most_nodes, room = (len(tree) + 1) // 2, len(gradients.rows)
    sums = cp.zeros((most_nodes, TILE * len(tiles), codes.bins, LANES), np.int32)
    found = cp.empty((most_nodes, TILE * len(tiles), 2), np.float64)
    nodes = cp.empty(room, np.uint16)
    drawn, searched = (gradients.count, gradients.rows), (n_tiles, tiles, len(tiles))
    half_tile_bytes = TILE // 2 * codes.bins * LANES * sums.itemsize
    for depth in range(most_nodes.bit_length()):
        n_nodes = 1 << depth
        level, summed = tree[n_nodes - 1 : 2 * n_nodes - 1], max(n_nodes // 2, 1)
        launch(
            "splits.tree_sums",
            (2 * len(tiles), summed, _shares(room, 2 * len(tiles) * summed)),
            THREADS,
            *(codes.tiles, n_rows, tiles, *drawn, gradients.lanes),
            *(nodes, n_nodes // 2, codes.bins, sums),
            shared=half_tile_bytes,
        )
        scan = sums, codes.cuts, *searched, codes.bins, gradients.scale, l2, least, found
        launch("splits.scan_level", (len(tiles), n_nodes), TILE * WARP, *scan)
        launch("splits.choose_level", n_nodes, WARP, found, *searched, level)
        if n_nodes < most_nodes:
            route = codes.tiles, n_tiles, n_rows, *drawn, level, n_nodes, nodes
            launch("splits.route", blocks(room), THREADS, *route)
