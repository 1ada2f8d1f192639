"""Coding, and rounds of stumps and of trees, on a table that is already on the GPU."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np

import gpufacade as gf
from bench.gpu_kernels import kernel_times
from bench.gpu_peers import beside_peers
from bench.harness import Result, check
from bench.inputs import stump_table
from gpufacade import backend
from gpufacade.learning.coding import code_table
from gpufacade.learning.stumps import fit_stumps
from gpufacade.learning.trees import TreeSettings, fit_trees

Fit = Callable[[int], Any]  # boosts for that many rounds

_XGBOOST_STUMPS = {
    "objective": "binary:logistic",
    "max_depth": 1,
    "learning_rate": 0.5,
    "tree_method": "hist",
    "device": "cuda",
}


def _a_round(work: str, ours: Fit, peers: Mapping[str, Fit], rounds: int) -> Result:
    """What a further round adds. Subtracting a shorter fit leaves out all that is done once."""
    short, long = (
        beside_peers(
            work,
            partial(ours, count),
            {name: partial(fit, count) for name, fit in peers.items()},
            per=rounds,
        )
        for count in (rounds, 2 * rounds)
    )
    added = {
        name: time - short.peers[name] if time and short.peers.get(name) else None
        for name, time in (short.peers | long.peers).items()
    }
    return Result(work, long.ours - short.ours, added)


def _xgboost() -> Any:
    library = import_module("xgboost")
    if not library.build_info()["USE_CUDA"]:
        raise ImportError("this XGBoost is for the CPU")
    return library


def stumps(rows: int, rounds: int) -> Iterator[Result]:
    host, truth = stump_table(rows)
    table, size = backend.xp.asarray(host), f"{rows:,} × {host.shape[1]}"
    coded = code_table(table)
    fit = partial(fit_stumps, coded, truth - 1, 1)  # the one class boosted is that labelled 0
    model = fit(2 * rounds)
    check(np.count_nonzero(model.votes) == 2 * rounds, "no round is cut short")
    found = gf.to_numpy(model.scores(table))[:, 0] > 0
    check((found == truth).mean() > 0.7, "the stumps learn the table")

    def their_coding() -> Any:
        return _xgboost().QuantileDMatrix(table, backend.xp.asarray(truth))

    their_codes = cache(their_coding)

    def their_fit(count: int) -> None:
        _xgboost().train(_XGBOOST_STUMPS, their_codes(), count)

    result = _a_round(f"a stump round on {size}", fit, {"XGBoost": their_fit}, rounds)
    result.target = "0.15 ms, and 2×"
    yield result
    yield from kernel_times("a stump round", partial(fit, rounds), rounds)
    yield beside_peers(f"coding {size}", partial(code_table, table), {"XGBoost": their_coding})
    yield from kernel_times("coding", partial(code_table, table), 1)


def trees(rows: int, rounds: int) -> Iterator[Result]:
    host, _ = stump_table(rows)
    truth = (host[:, :3] > 0) @ [1, 2, 4]
    coded = code_table(backend.xp.asarray(host))

    def fit(count: int) -> Any:
        # The default's floor on a leaf's weight would forbid every split of a rehearsal's table.
        return fit_trees(coded, truth, 8, settings=TreeSettings(count, min_leaf_weight=1))[1]

    found = gf.to_numpy(fit(2 * rounds)).argmax(axis=1)
    check((found == truth).mean() > 1.5 / 8, "the trees beat chance")
    yield _a_round(f"a tree round on {rows:,} × {host.shape[1]}, 8 classes", fit, {}, rounds)
    yield from kernel_times("a tree round", partial(fit, rounds), rounds)
