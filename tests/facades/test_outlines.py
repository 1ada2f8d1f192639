import numpy as np
import pytest
import shapely
from scipy import ndimage

from gpufacade.facades.outlines import outlines_of


def painted(class_map):
    """Each pixel takes the last outline that covers its centre; -1 if none does."""
    rows, columns = np.indices(class_map.shape) + 0.5
    canvas = np.full(class_map.shape, -1)
    for class_index, points in outlines_of(class_map):
        canvas[shapely.intersects_xy(shapely.Polygon(points), columns, rows)] = class_index
    return canvas


def test_a_window_is_four_corners_on_top_of_its_wall():
    class_map = np.zeros((60, 80), np.uint8)
    class_map[10:30, 20:50] = 3
    wall, window = outlines_of(class_map)
    assert (wall.class_index, window.class_index) == (0, 3)
    assert sorted(window.points) == [[20, 10], [20, 30], [50, 10], [50, 30]]


def test_merged_windows_are_parted_along_their_seam():
    class_map = np.zeros((60, 80), np.uint8)
    class_map[10:30, 20:62] = class_map[40:50, 20:30] = 3
    windows = [[x, 10, x + 20, 10, x + 20, 30, x, 30] for x in (20, 42)]
    _, *found = outlines_of(class_map, [3], windows)
    assert [outline.class_index for outline in found] == [3, 3, 3]
    boxes = sorted(shapely.Polygon(outline.points).bounds for outline in found)
    np.testing.assert_allclose(
        boxes, [[20, 10, 41, 30], [20, 40, 30, 50], [41, 10, 62, 30]], atol=1
    )


@pytest.mark.parametrize("seed", range(4))
def test_smooth_areas_come_back_without_gaps(seed):
    noise = np.random.default_rng(seed).random((5, 150, 200))
    class_map = ndimage.gaussian_filter(noise, (0, 8, 8)).argmax(axis=0)
    found = painted(class_map)
    assert found.min() >= 0
    assert (found == class_map).mean() > 0.97


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (2, 2), (30, 40)])
def test_noise_and_slivers_give_valid_polygons_without_gaps(shape):
    class_map = np.random.default_rng(0).integers(0, 3, shape)
    assert all(shapely.Polygon(points).is_valid for _, points in outlines_of(class_map))
    assert (painted(class_map) == class_map).mean() >= 0.95
