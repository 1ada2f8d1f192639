"""Replace a table's values by small integer codes, so that boosting can work on histograms.

Each feature gets sorted thresholds, and a value's code is the number of them below it. Floats are
compared as integer keys, which `ColumnSummary` defines.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.backend.tables import TILE, Codes
from gpufacade.errors import InputError

MAX_ROWS = 1 << 27  # with no more rows, sums of weights times gradients fit int64
MAX_CODES = 256

_INFINITE_KEY = 0x7F800000  # one more than the key of the largest float; NaN's keys lie beyond


@dataclass(frozen=True)
class CodedTable:
    """A table's codes, on the back end. Cut c of feature f is the threshold `thresholds[f, c]`."""

    codes: Codes
    thresholds: NDArray[np.float32]  # (features, at least bins), padded with the largest float

    def __len__(self) -> int:
        return int(self.codes.tiles.shape[1])

    @property
    def n_features(self) -> int:
        return len(self.thresholds)


def as_table(table: Array, n_features: int | None = None) -> Array:
    """A host or device table as (n, F) float32 on the back end."""
    if table.ndim != 2 or table.shape[1] == 0:
        raise InputError(f"the table must have shape (rows, features), not {tuple(table.shape)}")
    if n_features is not None and table.shape[1] != n_features:
        raise InputError(
            f"the table has {table.shape[1]} features, not the {n_features} trained on"
        )
    if table.dtype != np.float32:
        raise InputError(f"the table must have dtype float32, not {table.dtype}")
    return backend.device.upload(table)


def code_table(
    table: Array, max_codes: int | None = MAX_CODES, weights: NDArray[np.int64] | None = None
) -> CodedTable:
    """Code an (n, F) float32 table, on the host or the device.

    A feature with at most `max_codes` distinct values, or any feature if that is None, gets a code
    for each value. Any other is divided at its quantiles into at most `max_codes` bins. For those
    quantiles, row i counts `weights[i]` times.
    """
    if max_codes is not None and max_codes not in range(2, MAX_CODES + 1):
        raise InputError(f"max_codes must be None or from 2 to {MAX_CODES}, not {max_codes!r}")
    table = as_table(table)
    n_rows, n_features = table.shape
    if not 0 < n_rows <= MAX_ROWS:
        raise InputError(f"the table must have from 1 to {MAX_ROWS:,} rows, not {n_rows:,}")
    if weights is not None and (len(weights) != n_rows or weights.min() < 0 or not weights.any()):
        raise InputError(f"there must be {n_rows:,} weights, none negative and not all zero")
    total, parts = n_rows if weights is None else int(weights.sum()), int(max_codes or 2)
    reached = backend.device.upload(np.array([-(-total * at // parts) for at in range(1, parts)]))
    counted = None if weights is None else backend.device.upload(weights)
    find = partial(_find_edges, table, int(max_codes or n_rows), counted, reached)
    step = backend.coding.columns_at_once(n_rows)
    spans = [range(n_features)[first : first + step] for first in range(0, n_features, step)]
    groups = backend.coding.side_by_side(find, spans)
    found = [edges for group in groups for edges in group]

    n_tiles = -(-n_features // TILE)
    cuts = np.zeros(n_tiles * TILE, np.int32)
    cuts[:n_features] = [len(edges) for edges in found]
    bins = int(cuts.max()) + 1
    keys = np.full((n_features, 1 << (bins - 1).bit_length()), _INFINITE_KEY - 1, np.int32)
    for row, edges in zip(keys, found, strict=True):
        row[: len(edges)] = edges
    tiles = backend.xp.zeros((n_tiles, n_rows, TILE), np.uint8 if bins <= MAX_CODES else np.uint32)
    backend.coding.encode(table, backend.device.upload(keys[:, :-1]), tiles)
    bits = np.where(keys < 0, -keys | np.int32(-(1 << 31)), keys)
    return CodedTable(Codes(tiles, backend.device.upload(cuts), bins), bits.view(np.float32))


def _find_edges(
    table: Array, max_codes: int, weights: Array | None, reached: Array, columns: range
) -> list[NDArray[np.int32]]:
    """For each of `columns`, the keys of its thresholds, ascending.

    Thresholds are values of the column, but never its largest, which would split off no row.
    `reached` places the quantiles, as in `backend.coding.summarise`.
    """
    most = min(max_codes + 1, len(table))  # one extra shows that a column needs quantiles
    summary = backend.coding.summarise(table, columns.start, columns.stop, most, weights, reached)
    found = []
    for column, count, distinct, quantiles, (below_top, highest) in zip(
        columns, *backend.device.download(*summary), strict=True
    ):
        extreme = max(-distinct[0], highest)
        if extreme >= _INFINITE_KEY:
            what = "infinity" if extreme == _INFINITE_KEY else "NaN"
            raise InputError(f"column {column} of the table contains {what}")
        if count <= max_codes:
            found.append(distinct[: count - 1].copy())
        else:  # a quantile that falls on the largest value moves down to the next value
            found.append(np.unique(np.minimum(quantiles, below_top)))
    return found
