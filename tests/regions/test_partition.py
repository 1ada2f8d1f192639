import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import gpufacade as gf
from tests.references import measure, segmentation
from tests.shapes import in_raster_order, spiral, textured_photo

grids = arrays(
    np.int64, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.integers(-1, 3),
    fill=st.nothing(),
)  # fmt: skip
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def watershed_by_the_definition(relief):
    height, width = relief.shape
    owner = np.arange(relief.size).reshape(relief.shape)

    def beside(y, x):
        around = [(y - 1, x), (y, x - 1), (y, x + 1), (y + 1, x)]
        return [(v, u) for v, u in around if 0 <= v < height and 0 <= u < width]

    def join(one, other):
        owner[owner == owner[one]] = owner[other]

    flat = np.ones(relief.shape, bool)
    for pixel in np.ndindex(relief.shape):
        lowest = min(beside(*pixel), key=relief.__getitem__, default=pixel)
        if relief[lowest] < relief[pixel]:
            flat[pixel] = False
            join(pixel, lowest)
    for plateau in measure.regionprops(measure.label(flat, connectivity=1)):
        first, *rest = pixels = list(map(tuple, plateau.coords))
        touching = {other for pixel in pixels for other in beside(*pixel) if not flat[other]}
        exits = sorted(other for other in touching if relief[other] == relief[first])
        for other in rest + exits[:1]:
            join(first, other)
    return in_raster_order(owner)


@seeded
@given(grids)
def test_label_equals_scikit_image(grid):
    np.testing.assert_array_equal(gf.label(grid), measure.label(grid, connectivity=1))


@seeded
@given(grids)
def test_watershed_follows_its_definition_and_counts_as_scikit_image(grid):
    labels = gf.watershed(grid)
    np.testing.assert_array_equal(labels, watershed_by_the_definition(grid))
    assert labels.max() == max(1, segmentation.watershed(grid).max())


@pytest.mark.parametrize("shape", [(1, 300), (300, 1), (40, 63), (40, 64), (40, 65), (33, 130)])
@pytest.mark.parametrize("levels", [2, 4])
def test_rows_longer_than_a_vector(shape, levels):
    grid = np.random.default_rng(levels).integers(0, levels, shape)
    np.testing.assert_array_equal(gf.watershed(grid), watershed_by_the_definition(grid))
    for dtype in (np.uint8, np.int16, np.int32, np.uint64, bool):
        values = grid.astype(dtype)
        np.testing.assert_array_equal(gf.label(values), measure.label(values, connectivity=1))


@pytest.mark.parametrize("sigma", [0, 0.5, 2, 8])
def test_layers_have_as_many_connected_regions_as_in_scikit_image(sigma):
    relief = gf.relief(gf.scale_space(textured_photo(0, 150, 200), [sigma])[0])
    labels = gf.watershed(relief)
    assert labels.max() == segmentation.watershed(relief).max()
    np.testing.assert_array_equal(measure.label(labels, connectivity=1), labels)


def test_a_plateau_joins_only_its_first_exit():
    assert gf.watershed([[0, 5, 5, 5, 5, 1]]).tolist() == [[1, 1, 1, 1, 2, 2]]


def test_a_spiral_is_one_component_and_drains_along_itself():
    path = spiral(101)
    assert gf.label(path).max() == 1
    np.testing.assert_array_equal(gf.label(1 - path), measure.label(1 - path, connectivity=1))
    relief = 9 - 4 * path
    relief[0, 0] = 0
    assert (gf.watershed(relief) == 1).all()


def test_constant_and_empty_planes():
    assert (gf.watershed(np.ones((5, 9))) == 1).all()
    assert gf.watershed([[3]]).tolist() == [[1]]
    assert not gf.label(np.zeros((5, 9), int)).any()


@pytest.mark.parametrize(
    "levels",
    [
        np.array([-np.inf, -2.5, 0.0, 1e-40, np.inf]),
        np.array([-3, -1, -0.0, 0.25, 7], np.float32),
        np.array([0, 1, 2**63 - 1, 2**63, 2**64 - 1], np.uint64),
        np.array([-(2**63), -1, 0, 2**62, 2**62 + 1]),
        np.array([0, 1, 2, 256, 257], ">u2"),
    ],
)
def test_only_the_order_of_heights_matters(levels):
    ranks = np.random.default_rng(0).integers(0, 5, (20, 20))
    np.testing.assert_array_equal(gf.watershed(levels[ranks]), gf.watershed(ranks))


def test_both_zeros_are_one_height():
    assert gf.watershed([[-0.0, 0.0, -0.0]]).tolist() == [[1, 1, 1]]


@pytest.mark.parametrize(
    ("function", "given", "named"),
    [
        (gf.watershed, [[1.0, np.nan]], "NaN"),
        (gf.watershed, np.zeros((2, 2, 2)), r"\(2, 2, 2\)"),
        (gf.watershed, np.zeros((2, 2), complex), "complex"),
        (gf.label, np.zeros((2, 2), np.float32), "float32"),
        (gf.label, np.zeros((0, 4), int), "empty"),
        (gf.label, np.broadcast_to(0, (20_000, 20_000)), "limits"),
    ],
)
def test_bad_planes_are_named(function, given, named):
    with pytest.raises(gf.InputError, match=named):
        function(given)
