import numpy as np
import pytest

from gpufacade import InputError
from gpufacade.learning.coding import code_table
from gpufacade.learning.selection import study_classes
from gpufacade.learning.stumps import fit_stumps


def noise(rows, features):
    return np.random.default_rng(0).standard_normal((rows, features), np.float32)


def test_planted_features_are_found_among_noise():
    table = noise(3000, 164)
    labels = (3 * table[:, 17] - 2 * table[:, 90] + 1.5 * table[:, 163] > 1).astype(int)
    (study,) = study_classes(table, labels, np.arange(3000) % 5, [1])
    assert study.ranking[:3].tolist() == [17, 90, 163]
    assert study.used_in[[17, 90, 163]].tolist() == [5, 5, 5]
    assert (study.c1[0], study.c2[0], study.commonest[0]) == (1, 5, 17)
    assert study.error[-1] < 0.1 < 0.35 < study.baseline_error
    errors = dict(zip(study.kept, study.kept_error, strict=True))
    assert errors[1] > errors[2] > errors[3] == pytest.approx(errors[164], abs=0.005)


def test_a_rare_class_does_not_promote_the_feature_that_only_says_no():
    table = noise(12_000, 10)
    labels = np.arange(12_000) % 49 == 0
    table[labels, 3] += 1
    table[:, 7] = np.isin(np.arange(12_000), [0, 49, 98])  # three of the 245, one in each fold
    (study,) = study_classes(table, labels, np.arange(12_000) % 3, [True], rounds=10)
    assert study.chosen[:, 0].tolist() == [7, 7, 7]
    assert (study.ranking[0], study.alphas[7]) == (3, 0)


def test_pure_noise_shows_no_skill_however_few_features_are_kept():
    table = noise(200, 600)
    (study,) = study_classes(table, np.arange(200) // 100, np.arange(200) % 5, [1])
    assert min(study.error.min(), study.kept_error.min()) > 0.38
    assert study.c1.mean() > 4


def test_the_figures_are_those_of_separate_fits():
    table, folds = noise(300, 6), np.arange(300) // 110 * 7
    labels = table[:, :4].argmax(axis=1) - 1
    said, chosen = np.zeros((8, 300), bool), []
    for held in (folds == number for number in (0, 7, 14)):
        stumps = fit_stumps(code_table(table[~held]), labels[~held], 3, 8)
        said[:, held] = [scores[:, 2] > 0 for scores in stumps.staged_scores(table[held])]
        chosen.append(stumps.features[2].tolist())

    _, study = study_classes(table, labels, folds, [0, 2], rounds=8)
    truth, by_round = labels == 2, list(zip(*chosen, strict=True))
    assert (study.rows, study.positives, study.folds) == (300, truth.sum(), 3)
    assert study.chosen.tolist() == chosen
    assert study.c1.tolist() == [len(set(features)) for features in by_round]
    assert study.c2.tolist() == [max(map(features.count, features)) for features in by_round]
    np.testing.assert_allclose(study.error, (said != truth).mean(axis=1))
    np.testing.assert_allclose(study.recall, said[:, truth].mean(axis=1))
    np.testing.assert_allclose(study.precision, [truth[yes].mean() for yes in said])
    assert (study.kept, study.kept_error[-1]) == ((1, 2, 3, 5, 6), study.error[-1])


def test_folds_that_stop_early_keep_their_last_answer():
    labels = np.arange(40) // 20
    table = np.column_stack([np.zeros(40), labels]).astype(np.float32)
    (perfect,) = study_classes(table, labels, np.arange(40) % 2, [1], rounds=3)
    assert perfect.error.tolist() == [0, 0, 0]
    assert (perfect.c1.tolist(), perfect.commonest.tolist()) == ([1, 0, 0], [1, -1, -1])
    (useless,) = study_classes(table[:, :1], labels, np.arange(40) % 2, [1], rounds=2)
    assert (useless.error.tolist(), useless.ranking.tolist()) == ([0.5, 0.5], [])
    assert np.isnan(useless.precision).all()


def test_bad_input_is_named():
    with pytest.raises(InputError, match="two folds"):
        study_classes(noise(4, 2), np.arange(4), np.zeros(4), [1])
    with pytest.raises(InputError, match="4 rows"):
        study_classes(noise(4, 2), np.arange(3), np.arange(4), [1])
