import numpy as np

from gpufacade.geometry.shapes import bitmap_runs, box, polygon_runs, union
from tests.references import measure

SHAPE = (17, 23)


def test_polygons_hold_the_pixel_centres_that_scikit_image_finds():
    random = np.random.default_rng(0)
    centres = np.mgrid[: SHAPE[0], : SHAPE[1]][::-1].reshape(2, -1).T + 0.5
    for _ in range(200):
        outlines = [random.uniform(-5, 28, (random.integers(3, 9), 2)) for _ in range(2)]
        inside = np.any([measure.points_in_poly(centres, outline) for outline in outlines], axis=0)
        runs = union([polygon_runs(outline, SHAPE) for outline in outlines], SHAPE[1])
        np.testing.assert_array_equal(runs, bitmap_runs(inside.reshape(SHAPE)))


def test_bitmap_runs_on_a_small_grid():
    bitmap = np.array([[1, 0, 1], [0, 0, 0], [1, 1, 1]], bool)
    assert bitmap_runs(bitmap).tolist() == [[0, 0, 1], [0, 2, 3], [2, 0, 3]]


def test_touching_boxes_become_one_run():
    parts = [polygon_runs(box(x, 1, x + 2, 2), SHAPE) for x in (2, 0)]
    assert union(parts, SHAPE[1]).tolist() == [[1, 0, 4]]


def test_shapes_without_area_have_no_runs():
    for points in (np.empty((0, 2)), np.ones((1, 2)), box(2, 2, 2, 9), box(40, 2, 50, 9)):
        assert union([polygon_runs(points, SHAPE)], SHAPE[1]).shape == (0, 3)
