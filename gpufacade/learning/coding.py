"""Code each feature once, so that every round of boosting is a histogram and a scan."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.backend.tables import TILE, Codes
from gpufacade.errors import InputError

MAX_ROWS = 1 << 27  # within it, sums of weights times gradients fit int64
MAX_CODES = 256

_INFINITE_KEY = 0x7F800000


@dataclass(frozen=True)
class CodedTable:
    """A table's codes, on the back end, and the thresholds that its cuts stand for."""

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
    for each. Others are cut at quantiles of the rows, each of which counts `weights` times.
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
    """The keys of the thresholds of some columns: values of theirs, but never the largest.

    A quantile is the first value at which the rows' running weight gets to an entry of `reached`.
    """
    most = min(max_codes + 1, len(table))  # one more shows that there are too many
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
        else:  # a quantile that falls on a common largest value cuts just below it
            found.append(np.unique(np.minimum(quantiles, below_top)))
    return found
