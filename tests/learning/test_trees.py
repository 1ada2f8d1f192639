from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax as exact_softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from gpufacade import InputError, ModelError, backend, to_numpy
from gpufacade.backend.tables import CERTAIN, LANES, NO_SPLIT, Gradients
from gpufacade.learning.coding import code_table
from gpufacade.learning.trees import SCORE_UNIT, Trees, TreeSettings, fit_trees, softmax

SMALL = TreeSettings(40, 4, 0.3, l2=1.0, min_leaf_weight=0.5, feature_share=1.0)


def sectors(rows, features, classes, seed=0):
    """The class is the angle in the plane of the first two features."""
    table = np.random.default_rng(seed).standard_normal((rows, features), np.float32)
    turns = np.arctan2(table[:, 0], table[:, 1]) / (2 * np.pi) % 1
    return table, (turns * classes).astype(int)


def naive_split(codes, features, lanes, l2, least):
    def score(rows):
        sums = lanes[rows].sum(axis=0, dtype=np.int64)
        return int((sums[:-1] ** 2).sum()) / (sums[-1] + l2), sums[-1]

    best, split = 0, [0, NO_SPLIT]
    for feature in features:
        for cut in np.unique(codes[:, feature]):
            right = codes[:, feature] > cut
            (first, one), (second, other) = score(~right), score(right)
            gain = first + second - score(slice(None))[0]
            if min(one, other) > least and gain > best:
                best, split = gain, [feature, cut]
    return split


@pytest.mark.parametrize(("seed", "depth", "least"), [(0, 1, 0), (1, 4, 0), (2, 5, 300)])
def test_each_split_matches_a_naive_search(seed, depth, least):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, 6, (400, 22))
    codes[:, 5] = codes[:, 0]
    rows = rng.permutation(400)[:250].astype(np.int32)
    lanes = rng.integers(-9999, 9999, (250, LANES), np.int32)
    lanes[:, -1] = rng.integers(1, 200, 250)
    gradients = Gradients(np.array([250], np.int32), rows, lanes, np.array([2.0]))
    tree, coded = np.zeros((2**depth - 1, 2), np.int32), code_table(codes.astype(np.float32))
    backend.splits.grow_tree(coded.codes, np.int32([0, 2]), gradients, 25.0, least / 2, tree)

    searched = [feature for feature in range(22) if feature % 3 != 1]
    codes, nodes = codes[rows], np.zeros(250, int)
    for width in 2 ** np.arange(depth):
        level = tree[width - 1 : 2 * width - 1]
        for node, split in enumerate(level):
            own = nodes == node
            assert split.tolist() == naive_split(codes[own], searched, lanes[own], 50.0, least)
        nodes += width * (codes[np.arange(250), level[nodes, 0]] > level[nodes, 1])


def leaves_of(trees, index, table):
    leaves = np.zeros(len(table), int)
    for width in 2 ** np.arange(trees.features.shape[1].bit_length()):
        nodes = width - 1 + leaves
        values = table[np.arange(len(table)), trees.features[index, nodes]]
        leaves += width * (values > trees.thresholds[index, nodes])
    return leaves


def test_each_leaf_takes_newtons_step_on_the_softmax_loss():
    table, labels = sectors(900, 5, 4)
    weights = np.random.default_rng(1).lognormal(0, 1, 900)
    settings = replace(SMALL, rounds=8, rows_per_tree=300)
    trees, fitted = fit_trees(code_table(table), labels, 4, weights, settings)
    scores, weights = np.zeros((900, 4), int), weights[:, None] / weights.mean()
    for index, steps in enumerate(trees.leaves):
        leaves, p = leaves_of(trees, index, table), exact_softmax(scores / SCORE_UNIT, axis=1)
        members = np.eye(len(steps))[leaves].T
        slopes = members @ (weights * (np.eye(4)[labels] - p))
        newton = slopes / (members @ (weights * p * (1 - p)) + settings.l2)
        np.testing.assert_allclose(steps / SCORE_UNIT, 0.3 * newton.clip(-4, 4), atol=0.01)
        scores += steps[leaves]
    np.testing.assert_array_equal(fitted, scores)
    np.testing.assert_array_equal(trees.scores(table.T), scores)


def test_drawn_rows_stand_for_all_rows():
    rng = np.random.default_rng(0)
    probabilities = softmax(rng.integers(-9000, 9000, (20_000, 3), np.int32))
    labels = (rng.random(20_000) < 0.1).astype(np.int32)
    weights = rng.integers(0, 30, 20_000, np.int32) ** 4
    keys, sketch = np.arange(20_000, dtype=np.uint64), np.int32([[4, 1], [0, -1], [0, 1]])
    sums = []
    for salt in range(100):
        state = probabilities, labels, weights, keys
        drawn = backend.losses.draw_gradients(*state, salt << 32, 4000, sketch)
        assert 3000 < drawn.count[0] < 4200
        assert weights[drawn.rows].all()
        sums.append(drawn.lanes.sum(axis=0) / drawn.scale)
    p = probabilities / CERTAIN
    slopes, curvature = weights @ (p - np.eye(3)[labels]), weights @ (p * (1 - p)).sum(axis=1) / 2
    expected = [slopes[2] - slopes[1], 0, 0, 0, slopes[0], 0, 0, curvature]
    np.testing.assert_allclose(np.mean(sums, axis=0), expected, rtol=0.02)


def test_softmax_is_close_to_scipys_and_keeps_the_order():
    scores = np.random.default_rng(0).integers(-40_000, 40_000, (2000, 5), np.int32)
    scores[0] = [2**30, -(2**30), 0, 0, 0]
    found = softmax(scores)
    np.testing.assert_allclose(found / CERTAIN, exact_softmax(scores / SCORE_UNIT, 1), atol=1.1e-3)
    assert (np.diff(np.take_along_axis(found, scores.argsort(axis=1), 1).astype(int)) >= 0).all()


@pytest.mark.parametrize("classes", [2, 7, 12])
def test_rows_of_weight_zero_are_scored_as_well_as_by_scikit_learns_tree_for_each_class(classes):
    table, labels = sectors(4000, 20, classes)
    held = np.arange(4000) % 4 == 0
    settings = replace(SMALL, rounds=80, depth=6, feature_share=0.6, rows_per_tree=1000)
    hidden = np.where(held, -7, labels)
    _, scores = fit_trees(code_table(table, 64), hidden, classes, ~held, settings)
    peer = HistGradientBoostingClassifier(
        learning_rate=0.3, max_iter=30, max_leaf_nodes=16, l2_regularization=1, max_bins=64
    )
    with threadpool_limits(1):
        expected = peer.fit(table[~held], labels[~held]).score(table[held], labels[held])
    assert (scores.argmax(axis=1) == labels)[held].mean() > expected - 0.02


def test_only_the_seed_changes_the_model(monkeypatch):
    table, labels = sectors(70_000, 24, 9)
    weights = np.random.default_rng(1).lognormal(0, 2, 70_000)

    def fit(rows, threads, **changes):
        monkeypatch.setenv("GPUFACADE_THREADS", threads)
        settings = replace(SMALL, **{"rounds": 3, "rows_per_tree": 200_000, **changes})
        return fit_trees(code_table(table[rows]), labels[rows], 9, weights[rows], settings)[0]

    first, order = fit(slice(None), "1"), np.random.default_rng(2).permutation(70_000)
    np.testing.assert_equal(fit(order, "3").to_arrays(), first.to_arrays())
    shorter = fit(order, "2", rounds=2)
    for name in ("features", "thresholds", "leaves"):
        np.testing.assert_array_equal(getattr(shorter, name), getattr(first, name)[:2])
    assert (fit(order, "1", seed=1).leaves != first.leaves).any()


def test_constant_features_give_the_weighted_shares_of_the_classes():
    table, labels = np.ones((400, 3), np.float32), np.arange(400) % 4 // 3
    trees, scores = fit_trees(code_table(table), labels, 3, 1.0 + labels, SMALL)
    assert (trees.thresholds == np.finfo(np.float32).max).all()
    np.testing.assert_allclose(softmax(scores)[0] / CERTAIN, [0.6, 0.4, 0], atol=0.005)


@pytest.mark.parametrize("classes", [1, 2])
def test_a_thousand_rounds_on_separable_data_stay_sound(classes):
    table = np.arange(40, dtype=np.float32)[:, None]
    labels = np.arange(40) * classes // 40
    settings = TreeSettings(1000, 2, 1.0, l2=1e-9, min_leaf_weight=0.0)
    trees, _ = fit_trees(code_table(table), labels, classes, settings=settings)
    trees.check()
    assert (softmax(trees.scores(table.T))[np.arange(40), labels] > 0.999 * CERTAIN).all()


def test_bad_input_is_named():
    table, labels = sectors(300, 3, 3)
    with pytest.raises(InputError, match="at most 256 codes"):
        fit_trees(code_table(table, None), labels, 3)
    with pytest.raises(InputError, match="labels must be from 0 to 1"):
        fit_trees(code_table(table), labels, 2)
    with pytest.raises(InputError, match="all zero"):
        fit_trees(code_table(table), labels, 3, np.zeros(300))
    with pytest.raises(InputError, match="depth"):
        TreeSettings(depth=11)
    with pytest.raises(InputError, match="2 features, not the 3"):
        fit_trees(code_table(table), labels, 3, settings=SMALL)[0].scores(table.T[:2])


@pytest.mark.parametrize(
    ("n_features", "n_trees", "depth", "n_classes"),
    [(5, 19, 1, 1), (3, 4, 6, 8), (40, 3, 9, 19), (1600, 9, 3, 3)],  # the last is too wide to stage
)
def test_scores_equal_a_plain_walk(each_backend, n_features, n_trees, depth, n_classes):
    rng, rows = np.random.default_rng(0), np.arange(270)
    columns = rng.normal(size=(n_features, len(rows))).round(2).astype(np.float32)
    features = rng.integers(0, n_features, (n_trees, 2**depth - 1), np.int32)
    thresholds = columns[features, rng.choice(rows, features.shape)]
    thresholds[rng.random(features.shape) < 0.1] = np.finfo(np.float32).max
    leaves = rng.integers(-99_999, 99_999, (n_trees, 2**depth, n_classes), np.int32)
    expected = np.zeros((len(rows), n_classes), np.int32)
    for tree in range(n_trees):
        leaf = 0 * rows
        for level in 2 ** np.arange(depth):
            node = level - 1 + leaf
            leaf += level * (columns[features[tree, node], rows] > thresholds[tree, node])
        expected += leaves[tree, leaf]
    scores = Trees(n_features, features, thresholds, leaves).scores(columns)
    np.testing.assert_array_equal(to_numpy(scores), expected)


def test_more_thresholds_of_a_feature_than_training_makes_are_refused():
    thresholds = np.arange(256, dtype=np.float32)[:, None]
    trees = Trees(1, np.zeros((256, 1), np.int32), thresholds, np.zeros((256, 2, 1), np.int32))
    with pytest.raises(ModelError, match="thresholds"):
        trees.check()
