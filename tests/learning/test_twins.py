"""The boosting kernels give the same bits as their CPU twins."""

import numpy as np
import pytest

import gpufacade as gf
from gpufacade import backend
from gpufacade.learning.coding import code_table
from gpufacade.learning.selection import study_classes
from gpufacade.learning.stumps import fit_stumps
from gpufacade.learning.trees import Trees, TreeSettings, fit_trees, softmax
from tests.backends import same_as_cpu, using
from tests.emulator import machine
from tests.emulator.shared_memory import granting


def problem(rows, features, classes, seed=0):
    """Smooth, few-valued, constant, repeated and denormal features, with noisy labels."""
    rng = np.random.default_rng(seed)
    table = rng.standard_normal((rows, features), np.float32)
    table[:, 1] = table[:, 1].round()  # both zeros
    table[:, 2] = 7
    table[:, 3] = table[:, 0]
    table[:, 4] = table[:, 4].round(1) * np.float32(1e-42)
    mixed = table[:, 0] + table[:, 1] + np.sign(table[:, 4]) + table[:, -1]
    labels = (mixed + rng.normal(0, 0.5, rows)).argsort().argsort() * classes // rows
    return table, labels, rng.integers(1, 5, rows)


def assert_same(work):
    found = backend.device.download(*work())
    with using("numpy"):
        expected = work()
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize(
    ("rows", "features", "max_codes", "weighted"),
    [
        (300, 19, None, False),
        (300, 19, 256, False),
        (300, 19, 10, True),
        (2, 6, 256, True),
        (4097, 6, 256, True),  # several warps for a column, the last of them short of rows
        (4096, 6, None, False),
    ],
)
def test_coding(cuda_backend, rows, features, max_codes, weighted):
    table, _, weights = problem(rows, features, 2)
    weights[1::3] = 0
    weights[0] = rows  # holds many quantiles

    def work():
        coded = code_table(table, max_codes, weights if weighted else None)
        return coded.codes.tiles, coded.codes.cuts, coded.thresholds

    assert_same(work)


@pytest.mark.parametrize(
    ("rows", "features", "max_codes"), [(300, 35, None), (2100, 9, 256), (1, 6, 256)]
)
def test_stumps(cuda_backend, rows, features, max_codes):
    table, labels, weights = problem(rows, features, 2)

    def work():
        stumps = fit_stumps(code_table(table, max_codes), labels, 2, 4, weights)
        return *stumps.to_arrays().values(), stumps.scores(table), *stumps.staged_scores(table[:9])

    assert_same(work)


@pytest.mark.parametrize("shared_kilobytes", [48, 64])
@pytest.mark.parametrize(("rows", "features"), [(4200, 20), (300, 45)])
def test_stumps_fit_the_shared_memory_of_any_gpu(shared_kilobytes, rows, features):
    """Nine jobs and six: neither fills its last block."""
    table, labels, _ = problem(rows, features, 2)
    with using("numpy"):
        coded = code_table(table)
        expected = fit_stumps(coded, labels, 1, 3).to_arrays()
    assert coded.codes.bins == 256
    with using("emulated"), granting(shared_kilobytes << 10):
        found = fit_stumps(code_table(table), labels, 1, 3).to_arrays()
    np.testing.assert_equal(found, expected)


@pytest.mark.gpu
def test_stumps_on_enough_rows_for_many_blocks_at_once():
    table, labels, weights = problem(70_000, 40, 2)

    def work():
        stumps = fit_stumps(code_table(table, 256, weights), labels, 1, 5, weights)
        return stumps.to_arrays().values()

    with using("gpu"):
        assert_same(work)


def test_narrowing_rounds_denormals_as_the_cpu_does(cuda_backend):
    least, normal = 2.0**-149, 2.0**-126
    halves = np.r_[np.arange(8), 2**24 + np.arange(-4, 5)] * least / 2
    sizes = np.r_[halves, np.nextafter(halves[1:], 0), np.nextafter(halves[1:], 1), normal, 1e-300]
    values = np.r_[sizes, np.random.default_rng(0).lognormal(-85, 9, 500), 0.1, 3e38, np.inf]
    found = same_as_cpu(lambda it: backend.coding.narrowed(it), np.stack([values, -values]))
    assert found[0, 2] == least


def test_stumps_on_two_binary_features(cuda_backend):
    table = np.array([[0, 0], [1, 0], [0, 1], [1, 1]], np.float32)
    for labels in ([0, 1, 1, 0], [1, 1, 0, 0], [0, 0, 0, 1], [1] * 4):  # chance, perfect, constant
        assert_same(
            lambda labels=labels: (
                fit_stumps(code_table(table), np.array(labels), 2, 3).to_arrays().values()
            )
        )


@pytest.mark.parametrize(
    ("rows", "features", "classes", "max_codes", "depth", "drawn"),
    [(2100, 20, 3, 40, 3, 500), (300, 6, 9, 256, 2, 10**6), (250, 6, 200, 8, 4, 100)],
)
def test_trees(cuda_backend, rows, features, classes, max_codes, depth, drawn):
    table, labels, weights = problem(rows, features, classes)
    settings = TreeSettings(2, depth, 0.5, 1.0, 0.5, feature_share=0.7, rows_per_tree=drawn)

    def work():
        trees, scores = fit_trees(
            code_table(table, max_codes), labels, classes, weights - 1, settings
        )
        assert (trees.thresholds < 1e38).sum() > depth
        return *trees.to_arrays().values(), scores, trees.scores(table[:40].T), softmax(scores[:40])

    assert_same(work)


@pytest.mark.parametrize("rows", [0, 300])
def test_scoring_many_trees(cuda_backend, rows):
    rng = np.random.default_rng(0)
    table = problem(300, 6, 2)[0]
    features = rng.integers(0, 6, (70, 7), np.int32)
    leaves = rng.integers(-9999, 9999, (70, 8, 17), np.int32)
    trees = Trees(6, features, table[rng.integers(0, 300, (70, 7)), features], leaves)
    assert_same(lambda: [trees.scores(table[:rows].T), softmax(trees.scores(table[:rows].T))])


def test_selection(cuda_backend):
    table, labels, _ = problem(60, 6, 2)

    def work():
        (study,) = study_classes(table, labels, np.arange(60) % 2, [1], rounds=3)
        return study.chosen, study.error, study.alphas, study.kept_error

    assert_same(work)


def test_the_estimator_answers_device_arrays_on_the_device(cuda_backend):
    table, labels, weights = problem(80, 6, 3)

    def work():
        X, y, w = map(backend.device.upload, (table.astype(float), labels + 5, weights - 1))
        booster = gf.AdaBoost(3).fit(X, y, w)
        answers = [booster.predict(X), booster.predict_proba(X), booster.decision_function(X)]
        answers += booster.staged_predict(X)
        assert all(isinstance(answer, backend.xp.ndarray) for answer in answers)
        assert isinstance(booster.predict(table), np.ndarray)
        return *answers, np.array(booster.score(X, y, w))

    assert_same(work)


def test_the_estimator_checks_device_arrays(cuda_backend):
    upload = backend.device.upload
    booster = gf.AdaBoost(1).fit(upload(np.eye(2)), ["a", "b"])
    assert booster.predict(upload(np.eye(2))).tolist() == ["a", "b"]
    for bad, cause in [(np.full((1, 2), np.nan), "NaN"), (np.eye(3), "3 features")]:
        with pytest.raises(gf.InputError, match=cause):
            booster.predict(upload(bad))


def test_rounds_do_not_wait_for_the_device():
    table, labels, _ = problem(40, 6, 2)
    with using("emulated", checked=False):
        coded = code_table(table, 8)
        fit_trees(coded, labels, 2, settings=TreeSettings(1, 1))  # uploads the table of exp
        with machine.counting() as stumps:
            fit_stumps(coded, labels, 1, 10)
        with machine.counting() as trees:
            fit_trees(coded, labels, 2, settings=TreeSettings(5, 3))
    assert (stumps.waits, trees.waits) == (1, 1)
    assert stumps.launches.total() == 5 * 10
