import io

import numpy as np
import pytest

from gpufacade import ModelError
from gpufacade.learning.coding import code_table
from gpufacade.learning.stumps import fit_stumps
from gpufacade.learning.trees import Trees, TreeSettings, fit_trees

TABLE = np.random.default_rng(0).random((200, 4), np.float32)


@pytest.fixture(scope="module", params=["stumps", "trees"])
def ensemble(request):
    problem = code_table(TABLE), TABLE[:, :3].argmax(axis=1), 3
    if request.param == "stumps":
        return fit_stumps(*problem, 5)
    return fit_trees(*problem, settings=TreeSettings(5, 3))[0]


def test_an_ensemble_survives_a_file_without_pickle(ensemble):
    file = io.BytesIO()
    np.savez(file, **ensemble.to_arrays())
    loaded = type(ensemble).from_arrays(np.load(io.BytesIO(file.getvalue())))
    given = TABLE.T if isinstance(ensemble, Trees) else TABLE
    assert ensemble.scores(given).any()
    np.testing.assert_array_equal(loaded.scores(given), ensemble.scores(given))


def test_every_array_is_checked_for_presence_type_and_shape(ensemble):
    arrays = ensemble.to_arrays()
    for name, array in arrays.items():
        others = {key: value for key, value in arrays.items() if key != name}
        damaged = [array.astype(np.float64), array.astype(str), array[None]]
        damaged += [array[:-1], array[:, :-1], array.ravel()] if array.ndim else []
        for stored in [others, *({**others, name: wrong} for wrong in damaged)]:
            with pytest.raises(ModelError, match="damaged"):
                type(ensemble).from_arrays(stored)


@pytest.mark.parametrize(
    ("name", "value"),
    [("features", 4), ("features", -1), ("thresholds", np.nan), ("n_features", 0)],
)
def test_values_out_of_range_are_refused(ensemble, name, value):
    arrays = {key: array.copy() for key, array in ensemble.to_arrays().items()}
    arrays[name].flat[-1] = value
    with pytest.raises(ModelError, match=name):
        type(ensemble).from_arrays(arrays)


@pytest.mark.parametrize(("nodes", "leaf", "name"), [(2, 1, "features"), (3, 2**29, "leaves")])
def test_incomplete_trees_and_scores_that_would_overflow_are_refused(nodes, leaf, name):
    splits = np.zeros((5, nodes), np.int32)
    trees = Trees(1, splits, splits.astype(np.float32), np.full((5, nodes + 1, 2), leaf, np.int32))
    with pytest.raises(ModelError, match=name):
        Trees.from_arrays(trees.to_arrays())
