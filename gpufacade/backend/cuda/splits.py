"""The search for splits. Nothing here waits for the device."""

from collections.abc import Callable

import numpy as np

from gpufacade.backend.contract import Array
from gpufacade.backend.cuda._launch import THREADS, blocks, launch
from gpufacade.backend.cuda._runtime import cp
from gpufacade.backend.tables import LANES, TILE, Codes, Gradients

_WARP = 32
_FULL_GRID = 1024  # blocks that fill a large GPU; more would only add local sums to merge
_ROWS_FOR_A_BLOCK = 2048


def _shares(n_rows: int, other_blocks: int) -> int:
    """Among how many blocks to share the rows of one histogram."""
    return min(blocks(n_rows, _ROWS_FOR_A_BLOCK), blocks(_FULL_GRID, other_blocks))


def stump_search(codes: Codes, weights: Array) -> Callable[[Array], None]:
    n_tiles, n_rows, _ = codes.tiles.shape
    sums = cp.empty((len(codes.cuts), codes.bins), np.int64)
    found = cp.empty((len(codes.cuts), 2), np.float64)
    kernel, grid = f"splits.stump_sums_{codes.tiles.dtype}", (n_tiles, _shares(n_rows, n_tiles))

    def search(record: Array) -> None:
        sums.fill(0)
        launch(kernel, grid, THREADS, codes.tiles, n_rows, weights, codes.bins, sums)
        launch("splits.scan_stumps", n_tiles, TILE * _WARP, sums, codes.cuts, codes.bins, found)
        launch("splits.choose_stump", 1, _WARP, found, len(found), sums, codes.cuts, record)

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
        launch("splits.scan_level", (len(tiles), n_nodes), TILE * _WARP, *scan)
        launch("splits.choose_level", n_nodes, _WARP, found, *searched, level)
        if n_nodes < most_nodes:
            route = codes.tiles, n_tiles, n_rows, *drawn, level, n_nodes, nodes
            launch("splits.route", blocks(room), THREADS, *route)
