import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from gpufacade import InputError, backend
from gpufacade.learning.coding import code_table
from gpufacade.learning.stumps import VOTE_UNIT, fit_stumps


def brute_force(table, truth, rounds, thresholds=None):
    """Try every feature, threshold and polarity in every round: (feature, threshold, ±α)."""
    thresholds = thresholds or [np.unique(column)[:-1] for column in table.T]
    stumps = [
        (feature, threshold, polarity)
        for feature, own in enumerate(thresholds)
        for threshold in own
        for polarity in (1, -1)
    ]
    stumps += [(0, np.finfo(np.float32).max, polarity) for polarity in (1, -1)]
    wrong = np.array([((table[:, f] > t) == (p > 0)) != truth for f, t, p in stumps])
    weights = np.full(len(table), round(2**52 / len(table)))
    chosen = []
    while len(chosen) < rounds:
        errors = wrong @ weights
        best, total = errors.argmin(), int(weights.sum())  # the first on a tie
        error, (feature, threshold, polarity) = int(errors[best]), stumps[best]
        if 2 * error >= total:
            break
        alpha = math.log((total - max(error, 1)) / max(error, 1)) / 2
        chosen.append((feature, threshold, polarity * alpha))
        if error == 0:
            break
        factors = np.where(wrong[best], 2**51 / error, 2**51 / (total - error))
        weights = np.maximum(np.rint(weights * factors), 1).astype(np.int64)
    return chosen


def assert_rounds(stumps, index, expected):
    count = np.count_nonzero(stumps.votes[index])
    found = zip(stumps.features[index, :count], stumps.thresholds[index], strict=False)
    assert list(found) == [stump[:2] for stump in expected]
    alphas = np.array([stump[2] for stump in expected])
    np.testing.assert_array_equal(np.sign(stumps.votes[index, :count]) >= 0, alphas >= 0)
    np.testing.assert_allclose(stumps.votes[index, :count], alphas * VOTE_UNIT, rtol=0, atol=1)


def noisy(rows, features, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    table = rng.standard_normal((rows, features), np.float32)
    return table, (table[:, :classes] + rng.normal(0, 0.7, (rows, classes))).argmax(axis=1)


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.data(), st.integers(1, 14), st.sampled_from([1, 2, 9, 26]))
def test_each_round_matches_brute_force_among_many_ties(data, rows, features):
    values = st.sampled_from([-1.0, -0.0, 0.0, 1.0, float(np.nextafter(np.float32(1), 2))])
    table = data.draw(arrays(np.float32, (rows, features), elements=values))
    labels = data.draw(arrays(np.int64, rows, elements=st.integers(-1, 1), fill=st.nothing()))
    stumps = fit_stumps(code_table(table, None), labels, 2, 8)
    for index in range(2):
        assert_rounds(stumps, index, brute_force(table, labels == index, 8))


@pytest.mark.parametrize("max_codes", [None, 256, 5])
def test_each_round_matches_brute_force_on_noisy_classes(max_codes):
    table, labels = noisy(300, 10, 3)
    coded = code_table(table, max_codes)
    allowed = [row[:count] for row, count in zip(coded.thresholds, coded.codes.cuts, strict=False)]
    stumps = fit_stumps(coded, labels, 3, 30)
    for index in range(3):
        expected = brute_force(table, labels == index, 30, allowed if max_codes else None)
        assert len(expected) == 30
        assert_rounds(stumps, index, expected)


def test_thousands_of_rounds_match_brute_force_in_any_order_of_rows():
    table, labels = noisy(60, 3)
    expected = brute_force(table, labels == 0, 3000)
    assert len(expected) == 3000
    order = np.random.default_rng(1).permutation(60)
    assert_rounds(fit_stumps(code_table(table[order]), labels[order], 1, 3000), 0, expected)


@pytest.mark.parametrize("noise", [0, 0.05, 2])
def test_a_wide_table_whose_search_is_screened_matches_brute_force(noise):
    rng = np.random.default_rng(0)
    table = rng.integers(0, 4, (500, 40)).astype(np.float32)
    table[:, 20:] = 3 - table[:, 19::-1]  # every stump ties with one in another tile
    labels = (table[:, :5] @ [5, 4, 3, 2, 1] + rng.normal(0, noise, 500) > 29).astype(int)
    coded = code_table(table)
    assert backend.splits.stump_search(coded.codes, labels).screens
    assert_rounds(fit_stumps(coded, labels, 1, 600), 0, brute_force(table, labels == 0, 600))


def test_screening_tells_margins_apart_that_differ_by_one_however_the_weights_change():
    rng = np.random.default_rng(0)
    table = rng.integers(0, 2, (4, 400)).T.repeat(8, axis=1).astype(np.float32)
    table[:32] = np.eye(32)  # the copies of a feature differ only in rows of tiny weight
    signs, weights = rng.choice([-1, 1], 400), np.zeros(400, np.int64)
    search, record = backend.splits.stump_search(code_table(table).codes, weights), [0] * 3
    for _ in range(50):
        weights[:] = signs * np.append(rng.integers(1, 9, 32), rng.integers(1, 2**44, 368))
        search(record)
        margins = weights @ (2 * table.astype(int) - 1)
        best = np.abs(margins).argmax()
        if abs(margins[best]) >= abs(weights.sum()):
            assert record == [best, 0, margins[best]]
        else:
            assert record == [0, 1, -weights.sum()]


def test_threads_do_not_change_the_model(monkeypatch):
    table, labels = noisy(70_000, 40)
    models = []
    for count in "13":
        monkeypatch.setenv("GPUFACADE_THREADS", count)
        models.append(fit_stumps(code_table(table), labels, 1, 5).to_arrays())
    np.testing.assert_equal(*models)


def test_scores_sum_the_votes():
    table, labels = noisy(200, 5, 3)
    stumps = fit_stumps(code_table(table), labels, 3, 12)
    votes = np.where(table[:, stumps.features] > stumps.thresholds, stumps.votes, -stumps.votes)
    np.testing.assert_array_equal(stumps.scores(table), votes.sum(axis=2))
    np.testing.assert_array_equal(np.dstack(list(stumps.staged_scores(table))), votes.cumsum(2))
    assert stumps.scores(table[:0]).shape == (0, 3)


def test_separable_data_stops_after_one_stump_at_the_lower_value():
    table = np.array([[5, 1], [5, 2], [5, 8], [5, 9]], np.float32)
    stumps = fit_stumps(code_table(table), np.array([0, 0, 1, 1]), 2, 1000)
    assert (stumps.features.tolist(), stumps.thresholds.tolist()) == ([[1], [1]], [[2], [2]])
    np.testing.assert_allclose(stumps.votes[:, 0] / VOTE_UNIT, [-18.02, 18.02], atol=0.01)


@pytest.mark.parametrize("rows", [[[3, 3]] * 4, [[0, 0], [0, 1], [1, 0], [1, 1]]])
def test_constant_features_and_exclusive_or_give_no_stump(rows):
    table = np.array(rows, np.float32)
    stumps = fit_stumps(code_table(table), np.array([0, 1, 1, 0]), 2)
    assert stumps.votes.shape == (2, 0)
    assert not stumps.scores(table).any()


def test_binary_features_can_express_and():
    table = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.float32)
    stumps = fit_stumps(code_table(table), np.array([1, 1, 1, 0]), 1)
    assert (stumps.scores(table)[:, 0] > 0).tolist() == [False, False, False, True]


def test_a_class_without_rows_never_wins():
    table, labels = noisy(200, 5)
    assert fit_stumps(code_table(table), labels, 3).scores(table).argmax(axis=1).max() == 1


@pytest.mark.parametrize(
    ("labels", "weights", "cause"),
    [
        ([0, 1], None, r"3 integers.*\(2,\)"),
        ([0.0, 1.0, 1.0], None, "float64"),
        ([0, 1, 1], [1, 1], "shape"),
        ([0, 1, 1], [1, np.nan, 1], "finite"),
        ([0, 1, 1], [1, -1, 1], "negative"),
        ([0, 1, 1], [1, 0, 1], "weight zero"),
    ],
)
def test_bad_input_is_named(labels, weights, cause):
    coded = code_table(np.eye(3, dtype=np.float32))
    with pytest.raises(InputError, match=cause):
        fit_stumps(coded, np.array(labels), 2, 5, weights and np.array(weights))
