import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.datasets import load_digits
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import gpufacade as gf

pd, pl = map(pytest.importorskip, ("pandas", "polars"))


def problem(rows=400, classes=2):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, 12))
    return X, ((X[:, 3] - X[:, 8]).argsort().argsort() * classes // rows)


@pytest.mark.parametrize("max_codes", [256, None])
def test_scikit_learns_own_checks_pass(max_codes):
    booster = gf.AdaBoost(max_codes=max_codes)
    results = estimator_checks.check_estimator(booster, on_skip=None)
    others = {result["check_name"] for result in results if result["status"] != "passed"}
    assert others <= {"check_array_api_input"}  # it runs only if SciPy was imported in that mode
    assert "check_sample_weight_equivalence_on_dense_data" in {r["check_name"] for r in results}
    estimator_checks.check_dataframe_column_names_consistency("AdaBoost", booster)


@pytest.mark.parametrize("max_codes", [256, 7, None])
def test_whole_weights_give_exactly_the_model_of_repeated_rows(max_codes):
    X, y = problem(600, 4)
    repeats = np.random.default_rng(1).integers(0, 6, 600) * (y != 2)
    weighted = gf.AdaBoost(150, max_codes=max_codes).fit(X, y, repeats)
    repeated = gf.AdaBoost(150, max_codes=max_codes).fit(X.repeat(repeats, 0), y.repeat(repeats))
    assert weighted.classes_.tolist() == repeated.classes_.tolist() == [0, 1, 3]
    np.testing.assert_equal(weighted.stumps_.to_arrays(), repeated.stumps_.to_arrays())


@pytest.mark.parametrize("scale", [1e-300, 0.1, 1e15, 1e300])
def test_the_scale_of_the_weights_does_not_matter(scale):
    X, y = problem(200)
    weights = np.random.default_rng(1).random(200)
    expected = gf.AdaBoost(10).fit(X, y, weights).decision_function(X)
    found = gf.AdaBoost(10).fit(X, y, weights * scale).decision_function(X)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_ten_classes_of_digits():
    X, y = load_digits(return_X_y=True)
    booster = gf.AdaBoost().fit(X[::2], y[::2])
    assert booster.score(X[1::2], y[1::2]) > 0.9
    np.testing.assert_allclose(booster.predict_proba(X), softmax(booster.decision_function(X), 1))


def test_two_classes_get_the_logistic_probability():
    X, y = problem()
    booster = gf.AdaBoost(300).fit(X, y)
    expected = expit(2 * booster.decision_function(X))
    np.testing.assert_allclose(booster.predict_proba(X)[:, 1], expected, rtol=1e-11)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_stage_is_the_model_with_that_many_rounds(classes):
    X, y = problem(classes=classes)
    booster, shorter = gf.AdaBoost(9).fit(X, y), gf.AdaBoost(4).fit(X, y)
    for name in ("predict", "predict_proba", "decision_function"):
        stages = list(getattr(booster, f"staged_{name}")(X))
        assert len(stages) == 9
        np.testing.assert_array_equal(stages[3], getattr(shorter, name)(X))
        np.testing.assert_array_equal(stages[-1], getattr(booster, name)(X))
    assert list(booster.staged_score(X, y))[3] == shorter.score(X, y)


def test_one_class_is_always_answered():
    X, _ = problem(20)
    booster = gf.AdaBoost().fit(X, ["wall"] * 20)
    assert set(booster.predict(X)) == {"wall"}
    assert booster.predict_proba(X).tolist() == [[1.0]] * 20
    assert not booster.feature_importances_.any()


@pytest.mark.parametrize("value", [0.0, 5.0])
def test_constant_features_answer_the_heaviest_class(value):
    X = np.full((6, 2), value)
    assert set(gf.AdaBoost().fit(X, list("abbbbb")).predict(X)) == {"b"}
    assert set(gf.AdaBoost().fit(X, list("abbbcc"), [1, 1, 1, 1, 2, 2]).predict(X)) == {"c"}


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.filterwarnings("error")
def test_selection_and_grid_search_on_a_data_frame(library):
    X, y = problem()
    frame = library.DataFrame({f"x{index}": column for index, column in enumerate(X.T)})
    steps = make_pipeline(SelectFromModel(gf.AdaBoost(20)), gf.AdaBoost())
    search = GridSearchCV(steps, {"adaboost__n_estimators": [1, 40]}, cv=3).fit(frame, y)
    assert search.best_params_ == {"adaboost__n_estimators": 40}
    assert search.best_score_ > 0.9
    assert search.best_estimator_[0].get_feature_names_out().tolist() == ["x3", "x8"]
    with pytest.raises(gf.InputError, match="same order"):
        gf.AdaBoost(1).fit(frame, y).predict(frame[list(frame.columns)[::-1]])


def test_any_array_with_dlpack_is_taken():
    class Tensor:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    X, y = problem(50)
    found = gf.AdaBoost(5).fit(Tensor(X), Tensor(y), Tensor(y + 1)).predict_proba(Tensor(X))
    np.testing.assert_array_equal(found, gf.AdaBoost(5).fit(X, y, y + 1).predict_proba(X))


def test_fits_in_several_threads_agree():
    X, y = problem(classes=3)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: gf.AdaBoost().fit(X, y).decision_function(X), range(4)))
    np.testing.assert_array_equal(found, [gf.AdaBoost().fit(X, y).decision_function(X)] * 4)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"X": [[0.0], [np.nan]]}, "NaN"),
        ({"X": [[0.0], [1e300]]}, "too large"),
        ({"X": [0, 1]}, "2D"),
        ({"X": [["a"], ["b"]]}, "string"),
        ({"X": sparse.eye_array(2)}, "[Ss]parse"),
        ({"y": [0, 1, 1]}, "inconsistent"),
        ({"y": [0.5, 0.7]}, "continuous"),
        ({"y": [0, np.nan]}, "NaN"),
        ({"sample_weight": [1, -1]}, "negative"),
        ({"sample_weight": [1, np.inf]}, "infinity"),
        ({"sample_weight": [0, 0]}, "zero"),
        ({"sample_weight": [1]}, "shape"),
        ({"sample_weight": 2.0}, "shape"),
    ],
)
def test_bad_input_is_named(changes, cause):
    with pytest.raises(gf.InputError, match=cause):
        gf.AdaBoost().fit(**{"X": [[0], [1]], "y": [0, 1], **changes})


@pytest.mark.parametrize(
    "setting", [{"n_estimators": 0}, {"n_estimators": 2.5}, {"max_codes": 300}, {"max_codes": "a"}]
)
def test_bad_settings_are_named(setting):
    with pytest.raises(gf.InputError, match=next(iter(setting))):
        gf.AdaBoost(**setting).fit([[0], [1]], [0, 1])


def test_the_core_does_not_import_scikit_learn():
    code = "import sys, gpufacade.learning.selection, gpufacade.learning.trees; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "gpufacade.learning.stumps" in modules
    assert "sklearn" not in modules
