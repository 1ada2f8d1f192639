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
_COLUMNS_AT_ONCE = 16  # a cache line of the table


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
    total, parts = n_rows if weights is None else int(weights.sum()), int(max_codes or 2)
    reached = backend.device.upload(np.array([-(-total * at // parts) for at in range(1, parts)]))
    counted = None if weights is None else backend.device.upload(weights)
    find = partial(_find_edges, table, int(max_codes or n_rows + 1), counted, reached)
    groups = backend.coding.side_by_side(find, range(0, n_features, _COLUMNS_AT_ONCE))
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
    table: Array, max_codes: int, weights: Array | None, reached: Array, first: int
) -> list[NDArray[np.int32]]:
    """The keys of the thresholds of some columns: values of theirs, but never the largest.

    A quantile is the first value at which the rows' running weight gets to an entry of `reached`.
    """
    xp, device = backend.xp, backend.device
    keys = backend.coding.sort_keys(table, first, min(first + _COLUMNS_AT_ONCE, table.shape[1]))
    steps = xp.empty((len(keys), len(table) - 1), bool)
    summaries = []
    # Column by column, since a GPU sorts and counts along one axis of several much more slowly.
    for index, own in enumerate(keys):
        if weights is None:
            own[...], places = xp.sort(own), reached - 1
        else:
            order = xp.argsort(own)
            own[...], places = own[order], xp.searchsorted(xp.cumsum(weights[order]), reached)
        # A quantile that falls on a common largest value cuts just below it.
        below_top = xp.maximum(xp.searchsorted(own, own[-1:]) - 1, 0)
        steps[index] = own[:-1] != own[1:]
        count = steps[index].sum(keepdims=True).astype(np.int32)
        picks = own[xp.minimum(places, below_top)]
        summaries.append(xp.concatenate([count, own[:1], own[-1:], picks]))
    (summary,) = device.download(xp.stack(summaries))
    (counts, lowest, highest), picked = summary[:, :3].T, summary[:, 3:]
    extreme = np.maximum(-lowest, highest)
    if extreme.max() >= _INFINITE_KEY:
        column = int(extreme.argmax())
        what = "infinity" if extreme[column] == _INFINITE_KEY else "NaN"
        raise InputError(f"column {first + column} of the table contains {what}")

    found = [np.unique(own) for own in picked]
    exact = np.flatnonzero(counts < max_codes)
    if len(exact):
        columns = device.upload(exact)
        (values,) = device.download(keys[columns, :-1][steps[columns]])
        for place, edges in zip(exact, np.split(values, counts[exact].cumsum()), strict=False):
            found[place] = edges
    return found
