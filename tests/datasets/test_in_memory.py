import numpy as np
import pytest

import gpufacade as gf
from gpufacade.datasets.synthetic import write_dataset
from tests import small

PHOTO, LABELS = np.zeros((4, 6, 3), np.uint8), np.zeros((4, 6), int)


def test_arrays_train_and_score_as_their_files_do(tmp_path):
    write_dataset(tmp_path, 3, 1, shape=small.SHAPE)
    files = gf.open_dataset(tmp_path, split="train")
    photos = [sample.read_image() for sample in files]
    class_maps = [sample.read_annotation().class_map for sample in files]
    arrays = gf.make_dataset(photos, class_maps, files.class_names)
    assert arrays.survey().pixels == files.survey().pixels
    model = gf.train(arrays, "paper")
    scores = gf.evaluate(model, arrays)
    assert scores.pixel_accuracy > 0.6
    np.testing.assert_array_equal(scores.confusion, gf.evaluate(model, files).confusion)


def test_void_is_minus_one_or_a_class_of_that_name():
    class_map = np.repeat([-1, 0, 1, 1], 6).reshape(4, 6)
    assert gf.make_dataset([PHOTO], [class_map], ["void", "wall"]).survey().pixels == {"wall": 12}


@pytest.mark.parametrize(
    ("class_maps", "names", "named"),
    [
        ([LABELS.T], ["wall"], r"shape \(6, 4\)"),
        ([LABELS + 255], ["wall"], "holds 255"),
        ([LABELS, LABELS], ["wall"], "1 photos and 2 class maps"),
        ([LABELS], "wall", "list of names"),
        ([LABELS + 0.5], ["wall"], r"class_maps\[0\]"),
    ],
)
def test_bad_input_is_named(class_maps, names, named):
    with pytest.raises(gf.InputError, match=named):
        gf.make_dataset([PHOTO], class_maps, names)
