from itertools import permutations

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import gpufacade as gf
from gpufacade.geometry.rectification import rectifying_warp
from tests.backends import same_as_cpu
from tests.references import draw, transform

SHAPE = (240, 320)
QUARTERS = {(0, 0): (255, 0, 0), (0, 1): (0, 255, 0), (1, 0): (0, 0, 255), (1, 1): (255, 255, 0)}


def project(points, aspect, yaw, pitch, roll=0, focal_length=300):
    """(down, across) in 0..1 over a facade, as (row, column) in a pinhole camera's photo."""
    down, across = (np.array(points) - 0.5).T
    flat = np.column_stack([across * aspect, down, 0 * down]) / max(aspect, 1)
    turn = Rotation.from_euler("yxz", [yaw, pitch, roll], degrees=True)
    x, y, z = (turn.apply(flat) + np.array([0, 0, focal_length / 150])).T
    return np.column_stack([y, x]) * focal_length / z[:, None] + np.array(SHAPE) / 2


def photograph(**camera):
    """A facade of four coloured quarters, and its corners."""
    square = np.array([(0, 0), (0, 1), (1, 1), (1, 0)])
    photo = np.zeros((*SHAPE, 3), np.uint8)
    for place, colour in QUARTERS.items():
        photo[draw.polygon(*(project((square + place) / 2, **camera) - 0.5).T, SHAPE)] = colour
    return photo, project(square, **camera)


def noise():
    return np.random.default_rng(0).integers(0, 256, (*SHAPE, 3), dtype=np.uint8)


def test_an_upright_rectangle_is_a_crop(each_backend):
    photo = noise()
    flat = gf.rectify(photo, [(10, 20), (10, 300), (100, 300), (100, 20)])
    assert isinstance(flat, np.ndarray)
    np.testing.assert_array_equal(flat, photo[10:100, 20:300])


def test_the_photos_own_corners_give_the_photo():
    photo = noise()
    photo.flags.writeable = False
    np.testing.assert_array_equal(
        gf.rectify(photo, [(0, 0), (0, 320), (240, 320), (240, 0)]), photo
    )


def test_a_device_photo_is_answered_on_the_device(cuda_backend):
    photo, corners = photograph(aspect=1.5, yaw=30, pitch=10)
    flat = gf.rectify(gf.backend.xp.asarray(photo), gf.backend.xp.asarray(corners))
    assert isinstance(flat, gf.backend.xp.ndarray)
    np.testing.assert_array_equal(gf.to_numpy(flat), gf.rectify(photo, corners))


@pytest.mark.parametrize(
    "camera",
    [
        {"aspect": 2, "yaw": 45, "pitch": 0},
        {"aspect": 0.5, "yaw": 0, "pitch": -30},
        {"aspect": 1.5, "yaw": -60, "pitch": -15, "roll": 10},
        {"aspect": 1, "yaw": 35, "pitch": -25, "focal_length": 200},
        {"aspect": 1, "yaw": 35, "pitch": -25, "focal_length": 700},
        {"aspect": 3, "yaw": 0, "pitch": 0, "roll": -30},
    ],
    ids=str,
)
def test_a_facade_comes_out_upright_unmirrored_and_in_proportion(each_backend, camera):
    flat = gf.rectify(*photograph(**camera))
    height, width = flat.shape[:2]
    assert width / height == pytest.approx(camera["aspect"], rel=0.03)
    for (row, column), colour in QUARTERS.items():
        top, left = row * height // 2, column * width // 2
        assert (
            flat[top + 3 : top + height // 2 - 3, left + 3 : left + width // 2 - 3] == colour
        ).all()


def test_the_order_of_the_corners_does_not_matter():
    photo, corners = photograph(aspect=1.5, yaw=50, pitch=-20)
    expected = gf.rectify(photo, corners)
    for order in permutations(range(4)):
        np.testing.assert_array_equal(gf.rectify(photo, corners[list(order)]), expected)


def test_a_shifted_lens_keeps_the_proportions():
    photo, corners = photograph(aspect=2, yaw=45, pitch=0)
    height, width, _ = gf.rectify(photo, corners + np.array([50, 0])).shape
    assert width / height == pytest.approx(2, rel=0.03)


def test_the_edge_is_repeated_for_corners_just_outside():
    photo = noise()
    flat = gf.rectify(photo, [(-5, 0), (-5, 320), (240, 320), (240, 0)])
    np.testing.assert_array_equal(flat, np.pad(photo, [(5, 0), (0, 0), (0, 0)], "edge"))


@pytest.mark.parametrize(
    ("corners", "message"),
    [
        ([(0, 0), (0, 9), (9, 9)], r"shape \(4, 2\)"),
        ([(0, 0), (0, 9), (9, 9), (9,)], "cannot be read"),
        ("corners", "real numbers"),
        ([(0, 0), (0, 9), (9, 9), (np.nan, 0)], "finite"),
        ([(0, 0), (0, 9), (9, 9), (np.inf, 0)], "finite"),
        ([(0, 0), (0, 1e300), (1e300, 1e300), (1e300, 0)], "outside"),
        ([(0, 0), (320, 0), (320, 240), (0, 240)], "swapped"),
        ([(0.1, 0.1), (0.1, 0.9), (0.9, 0.9), (0.9, 0.1)], "fractions"),
        ([(0, 0), (0, 0), (90, 90), (90, 0)], "coincide"),
        ([(0, 0), (10, 10), (20, 20), (30, 30)], "line"),
        ([(0, 0), (49, 50), (100, 100), (100, 0)], "line"),
        ([(0, 0), (0, 100), (20, 20), (100, 0)], "between"),
        ([(0, 100), (100, 200), (200, 100), (100, 0)], "45°"),
        ([(0, 0), (0, 100), (1, 100), (1, 0)], "only 100×1"),
    ],
)
def test_bad_corners_are_refused(corners, message):
    with pytest.raises(gf.InputError, match=message):
        gf.rectify(noise(), corners)


def test_floats_that_pass_one_are_refused():
    with pytest.raises(gf.InputError, match="uint8"):
        gf.rectify(noise() * 1.0, [(0, 0), (0, 9), (9, 9), (9, 0)])


def test_the_warp_is_scikit_images_and_the_same_on_both_back_ends(each_backend):
    photo, corners = noise()[:40, :50], [(-3, 4), (6, 53), (35, 44), (42, -2)]
    found = same_as_cpu(lambda photo: gf.rectify(photo, corners), photo)
    matrix, shape = rectifying_warp(photo.shape, corners)
    expected = transform.warp(photo.astype(float), matrix, output_shape=shape, order=1, mode="edge")
    assert np.abs(found - expected).max() < 0.51
