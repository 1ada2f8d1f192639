import numpy as np
import pytest
from scipy import ndimage

import gpufacade as gf
from gpufacade.backend.stacks import Frames, Stack
from gpufacade.regions.layers import floors_of, tap_table
from gpufacade.regions.partition import partitions
from tests.shapes import textured_photo


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)


def test_the_papers_sigmas_lie_on_layers():
    assert len(gf.SIGMAS) == 42
    assert [gf.SIGMAS[layer] for layer in (0, 1, 11, 21, 31, 41)] == [0, 0.5, 1, 2, 4, 8]


@pytest.mark.parametrize("shape", [(1, 1), (1, 90), (90, 1), (5, 7), (21, 22), (70, 131)])
def test_blur_is_within_a_twentieth_of_a_grey_level_of_scipy(shape):
    image, sigmas = noise(*shape), (*gf.SIGMAS, 0.05, 0.13, 0.2, 0.3, 25, 64)
    expected = [ndimage.gaussian_filter(image.astype(float), (s, s, 0)) for s in sigmas]
    layers = gf.scale_space(image, sigmas)
    assert layers.dtype == np.float32
    np.testing.assert_allclose(layers, expected, atol=0.05, rtol=0)


@pytest.mark.parametrize("sigma", [0.5, 1.7, 8])
def test_blur_is_exactly_the_stated_fixed_point_sum(sigma):
    image, (side,) = noise(30, 50), tap_table((sigma,))
    expected = image.astype(float)
    for axis in (0, 1):
        sums = ndimage.correlate1d(expected, np.r_[side[:0:-1], side].astype(float), axis)
        expected = (sums + 128) // 256
    np.testing.assert_array_equal(gf.scale_space(image, [sigma])[0], expected / 65536)


@pytest.mark.parametrize("level", [0, 1, 255])
def test_a_constant_image_stays_exactly_constant(level):
    assert (gf.scale_space(np.full((9, 40, 3), level, np.uint8)) == level).all()


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (90, 130)])
def test_relief_is_the_floored_squared_central_difference(shape):
    layer = gf.scale_space(noise(*shape), [1.5])[0]
    fixed = np.pad((layer * 65536).astype(np.int64), ((1, 1), (1, 1), (0, 0)), "edge")
    squares = (fixed[2:, 1:-1] - fixed[:-2, 1:-1]) ** 2 + (fixed[1:-1, 2:] - fixed[1:-1, :-2]) ** 2
    heights = squares.sum(axis=2)
    floor = np.sort(heights, axis=None)[3 * (heights.size - 1) // 10]
    np.testing.assert_array_equal(gf.relief(layer), np.maximum(heights, floor))


@pytest.mark.parametrize("period", [1, 2, 3, 5, 7, 9, 11])
def test_the_floor_is_exact_when_a_pattern_fools_sampling(period):
    values = np.random.default_rng(period).integers(0, 1 << 50, 40_000)
    values[::period] //= 1 << 48
    assert floors_of(values[None], Frames([(200, 200)]))[0, 0] == np.sort(values)[3 * 39_999 // 10]


def test_the_fused_path_equals_the_public_stages():
    images, sigmas = [textured_photo(1), textured_photo(2, 30, 21)], (0, 1, 8)
    found = partitions(Stack.of(images), sigmas)
    for sigma, layer in zip(sigmas, found.labels, strict=True):
        first, second = (gf.watershed(gf.relief(gf.scale_space(it, [sigma])[0])) for it in images)
        np.testing.assert_array_equal(layer, np.append(first, second + first.max()))


@pytest.mark.parametrize("sigmas", [[], [-1], [float("nan")], [65], 2, "ab", "12"])
def test_bad_sigmas_are_named(sigmas):
    with pytest.raises(gf.InputError, match="sigmas"):
        gf.scale_space(noise(4, 4), sigmas)


@pytest.mark.parametrize(("value", "named"), [(np.nan, "NaN"), (np.inf, "inf"), (-9, "-9")])
def test_relief_names_values_that_are_no_grey_levels(value, named):
    layer = np.ones((3, 3, 3), np.float32)
    layer[1, 1, 1] = value
    with pytest.raises(gf.InputError, match=named):
        gf.relief(layer)


@pytest.mark.parametrize("levels", [1, 3, 40, 1 << 50])
def test_the_floor_of_a_large_layer_is_its_quantile(levels):
    """Large enough to be bracketed twice, with ties and without."""
    values = np.random.default_rng(0).integers(levels, size=(1, 300 * 401))
    for rank in (0, 36_089, 40_100, values.size - 1):
        found = gf.backend.scale.order_statistics(
            gf.backend.device.upload(values), Frames([(300, 401)]), [rank]
        )
        assert gf.to_numpy(found).item() == np.sort(values[0])[rank]
