import numpy as np
import pytest
from sklearn import metrics as oracle

from gpufacade.learning import metrics


def test_scores_match_scikit_learn_without_void_and_absent_classes():
    random = np.random.default_rng(0)
    truth = random.integers(-1, 20, (60, 70)).astype(np.int16)
    predicted = np.where(random.random(truth.shape) < 0.5, truth.clip(0), 21).astype(np.uint8)
    confusion = metrics.confusion_matrix(truth, predicted, 22)
    pair, present = (
        (truth[truth >= 0], predicted[truth >= 0]),
        {"labels": range(20), "average": "macro"},
    )
    np.testing.assert_array_equal(confusion, oracle.confusion_matrix(*pair, labels=range(22)))
    assert metrics.pixel_accuracy(confusion) == pytest.approx(oracle.accuracy_score(*pair))
    assert metrics.class_accuracy(confusion) == pytest.approx(oracle.recall_score(*pair, **present))
    assert metrics.mean_iou(confusion) == pytest.approx(oracle.jaccard_score(*pair, **present))
    np.testing.assert_array_equal(metrics.precisions(confusion)[19:], [1, np.nan, 0])


def test_nothing_to_score_is_nan():
    confusion = metrics.confusion_matrix(np.full(4, -1), np.zeros(4, int), 2)
    assert np.isnan([metrics.pixel_accuracy(confusion), metrics.mean_iou(confusion)]).all()


@pytest.mark.parametrize(
    ("found", "matches"),
    [
        ([], 0),
        ([(0, 0, 10, 5)], 1),  # exactly a half
        ([(0, 0, 7, 7)], 0),
        ([(0, 0, 10, 10), (0, 0, 10, 9)], 1),
        ([(0, 20, 10, 30), (1, 1, 10, 10), (0, 0, 1, 1)], 2),
        ([(0, 0, 10, 30)], 0),
        ([(20, 40, 30, 50)], 0),
    ],
)
def test_boxes_pair_one_to_one(found, matches):
    truth = np.array([(0, 0, 10, 10), (0, 20, 10, 30)])
    assert metrics.count_matches(np.reshape(found, (-1, 4)), truth) == matches
