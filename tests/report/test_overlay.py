import os
import subprocess
import sys

import numpy as np
import pytest

import gpufacade as gf
from gpufacade.backend.stacks import Stack
from gpufacade.report.overlay import SCREEN_SIDE, overlay, overlays, shrink, shrink_classes
from tests.references import transform

COLOURS = np.array([(200, 0, 0), (0, 0, 255)], np.uint8)


def test_classes_are_tinted_and_outlined_and_void_is_darkened(each_backend):
    photo = np.full((2, 5, 3), 255, np.uint8)
    classes = np.array([[0, 0, 1, 1, -1]] * 2, np.int16)
    row = [(227, 127, 127), (200, 0, 0), (127, 127, 254), (0, 0, 255), (127, 127, 127)]
    np.testing.assert_array_equal(overlay(photo, classes, COLOURS), [row] * 2)
    upright = overlay(photo.transpose(1, 0, 2), classes.T, COLOURS)
    np.testing.assert_array_equal(upright.transpose(1, 0, 2), [row] * 2)
    assert (photo == 255).all()


def test_the_photos_own_colour_does_not_change_a_classs_hue():
    yellow = np.array([[(240, 200, 0)]], np.uint8)
    assert overlay(yellow, [[0]], [(128, 0, 128)]).tolist() == [[[144, 80, 144]]]


def test_the_last_of_255_classes_keeps_its_colour():
    colours = np.zeros((255, 3), np.uint8)
    colours[254] = (10, 20, 30)
    painted = overlay(np.zeros((1, 1, 3), np.uint8), np.array([[254]], np.uint8), colours)
    assert painted.tolist() == [[[5, 10, 15]]]


def test_shrinking_takes_the_means_of_blocks(each_backend):
    photo = np.random.default_rng(0).integers(0, 256, (31, 59, 3), dtype=np.uint8)
    means = transform.downscale_local_mean(photo[:30, :57].astype(float), (3, 3, 1))
    np.testing.assert_array_equal(gf.to_numpy(shrink(photo, 20)), means.round())


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
def test_shrinking_classes_takes_the_centres_of_blocks(each_backend, dtype):
    classes = np.random.default_rng(0).integers(-1, 9, (31, 59)).astype(dtype)
    np.testing.assert_array_equal(gf.to_numpy(shrink_classes(classes, 20)), classes[1:30:3, 1:57:3])


def test_classes_stay_in_place_on_a_shrunk_photo(each_backend):
    classes = np.zeros((41, 83), np.uint8)
    classes[20:, 40:] = 1
    painted = overlay(np.zeros((41, 83, 3), np.uint8), classes, COLOURS, max_side=21)
    np.testing.assert_array_equal(painted[..., 2] > 0, classes[:40:4, :80:4])


def test_a_batch_paints_reduced_photos_under_their_whole_class_maps(each_backend):
    rng = np.random.default_rng(0)
    photos = [rng.integers(0, 256, (*shape, 3), np.uint8) for shape in [(4, 6), (9, 25), (1, 1)]]
    classes = [rng.integers(0, 2, photo.shape[:2], np.uint8) for photo in photos]
    whole = [np.kron(classes[0], np.ones((4, 4), np.uint8))[:-1], *classes[1:]]
    found = overlays(Stack.of(photos), [4, 1, 1], Stack.of(whole), COLOURS, 10).pictures()
    photos[0], classes[0] = photos[0][:3], classes[0][:3]  # the last row of blocks is not whole
    for painted, photo, own in zip(found, photos, classes, strict=True):
        np.testing.assert_array_equal(gf.to_numpy(painted), overlay(photo, own, COLOURS, 10))


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (5000, 2), (3, SCREEN_SIDE + 1)])
def test_any_shape_fits_the_screen(shape):
    painted = overlay(np.zeros((*shape, 3), np.uint8), np.zeros(shape, np.uint8), COLOURS)
    assert painted.size > 0
    assert max(painted.shape) <= SCREEN_SIDE


def test_a_class_map_of_another_size_is_refused():
    with pytest.raises(gf.InputError, match=r"\(3, 2\).*\(2, 3\)"):
        overlay(np.zeros((2, 3, 3), np.uint8), np.zeros((3, 2), np.uint8), COLOURS)


@pytest.mark.parametrize(
    ("index", "colours"),
    [(2, COLOURS), (-2, COLOURS), (0, COLOURS / 255), (0, [(256, 0, 0)]), (0, [(1, 2, 3, 4)])],
)
def test_classes_without_a_colour_are_refused(index, colours):
    with pytest.raises(gf.InputError, match="colours"):
        overlay(np.zeros((1, 1, 3), np.uint8), [[index]], colours)


def test_overlays_import_nothing_slow():
    script = """
import sys, numpy as np
from gpufacade.report.overlay import overlay
overlay(np.zeros((8, 8, 3), np.uint8), np.zeros((8, 8), np.uint8), [(1, 2, 3)], max_side=4)
print(*{"scipy.ndimage", "matplotlib", "jinja2", "numba"} & set(sys.modules))
"""
    environment = {**os.environ, "GPUFACADE_BACKEND": "numpy"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment).split() == []
