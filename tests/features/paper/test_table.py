import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

import gpufacade as gf
from gpufacade.backend.stacks import Stack
from gpufacade.features.paper.table import _major_axes
from gpufacade.regions import sets
from tests.references import color, measure, segmentation
from tests.shapes import textured_photo

EDGES = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128]


def six_channels(image):
    # The nudge rounds exact halves up, whichever way scikit-image's last bit fell.
    hsv = np.floor(color.rgb2hsv(image) * 255 + 0.5 + 1e-9).astype(int)
    hsv[..., 0] %= 255
    return np.dstack([image, hsv])


def first_156_by_numpy(image, inside):
    channels = six_channels(image)
    padded = np.pad(channels, ((1, 1), (1, 1), (0, 0)), "edge")
    dy, dx = (padded[2:, 1:-1] - padded[:-2, 1:-1]), (padded[1:-1, 2:] - padded[1:-1, :-2])
    for difference in (dy, dx):
        difference[..., 3] = (difference[..., 3] + 127) % 255 - 127
    values, dy, dx = channels[inside], dy[inside], dx[inside]
    (shape,) = measure.regionprops(inside.astype(int))
    top, left, bottom, right = shape.bbox
    border = sum(np.diff(np.pad(inside, 1), axis=axis).sum() for axis in (0, 1))
    means, variances = values.mean(axis=0), values.var(axis=0)
    means[3] = stats.circmean(values[:, 3], high=255)
    variances[3] = 2 * stats.circvar(values[:, 3], high=255) * (255 / 2 / np.pi) ** 2
    magnitudes = np.digitize(np.hypot(dy, dx) + 1e-9, EDGES)
    ways = np.rint(np.arctan2(dy, dx) / (np.pi / 4)).astype(int) % 8
    oriented = [np.bincount(ways[magnitudes[:, c] > 0, c], minlength=8) for c in range(6)]
    return np.concatenate(
        [
            [shape.area, border, 4 * np.pi * shape.area / border**2],
            [bottom - top, right - left, shape.extent],
            means,
            variances,
            *(np.bincount(column, minlength=15) / shape.area for column in magnitudes.T),
            *(counts / max(counts.sum(), 1) for counts in oriented),
        ]
    )


def assert_equals_numpy(image, labels):
    table = gf.region_features(image, labels)
    expected = np.array([first_156_by_numpy(image, labels == value) for value in np.unique(labels)])
    assert table.shape == (len(expected), 164)
    assert table.dtype == np.float32
    assert np.isfinite(table).all()
    expected[:, 9] += 255 * np.rint((table[:, 9] - expected[:, 9]) / 255)  # 0 and 255 are one hue
    np.testing.assert_allclose(table[:, :156], expected, rtol=1e-6, atol=2e-5)


def test_there_are_164_different_names():
    assert len(set(gf.FEATURE_NAMES)) == 164
    named = [gf.FEATURE_NAMES[number - 1] for number in (2, 5, 13, 109, 163)]
    assert named == [
        "circumference", "width", "variance_red", "gradient_red_direction_000",
        "right_angles_by_count",
    ]  # fmt: skip


def test_superpixels_equal_scikit_image_and_numpy():
    image = textured_photo(0, 60, 90)
    assert_equals_numpy(image, segmentation.slic(image, 25))


def test_noise_in_sparse_negative_and_scattered_labels():
    random = np.random.default_rng(1)
    image = random.integers(0, 256, (40, 70, 3), np.uint8)
    assert_equals_numpy(image, random.choice([-7, 0, 3, 2**40], image.shape[:2]))


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.integers(1, 7), st.integers(1, 7), st.data())
def test_small_grids(height, width, data):
    image = data.draw(arrays(np.uint8, (height, width, 3)))
    labels = data.draw(
        arrays(np.int32, (height, width), elements=st.integers(0, 2), fill=st.nothing())
    )
    assert_equals_numpy(image, labels)


def test_red_brick_averages_to_red():
    image = np.array([[[200, 40, 50], [200, 50, 40]]], np.uint8)
    row = dict(zip(gf.FEATURE_NAMES, gf.region_features(image, [[1, 1]])[0], strict=True))
    assert min(row["mean_hue"], 255 - row["mean_hue"]) < 1e-3
    assert row["variance_hue"] == pytest.approx(9, rel=0.01)


def test_a_plain_colour_has_no_variance():
    colours = np.random.default_rng(0).integers(0, 256, (999, 1, 3), np.uint8)
    labels = np.arange(999)[:, None].repeat(7, axis=1)
    assert not gf.region_features(colours.repeat(7, axis=1), labels)[:, 12:18].any()


def test_major_axes_equal_scikit_image():
    labels = segmentation.slic(textured_photo(3, 60, 90), 25)
    sums = gf.backend.sums.region_sums(
        gf.backend.sums.describe_pixels(
            Stack.of([np.zeros((60, 90, 3), np.uint8)]), np.square(EDGES)
        ),
        sets.from_labels(labels)[0],
        np.zeros((255, 2), np.int32),
    )
    for axis, region in zip(_major_axes(sums.shape), measure.regionprops(labels), strict=True):
        mu = region.moments_central
        expected = np.array([mu[0, 2] - mu[2, 0], 2 * mu[1, 1]])
        length = np.hypot(*expected)
        np.testing.assert_allclose(axis, expected / length if length > 1e-6 else [1, 0], atol=1e-9)


def test_the_axis_of_a_huge_square_is_an_exact_tie():
    side, left = 16_001, 40_000
    ys, xs = range(side), range(left, left + side)
    firsts = [side * sum(values) for values in (ys, xs)]
    seconds = [side * sum(value * value for value in values) for values in (ys, xs)]
    shape = np.array([[side * side, 0, *firsts, *seconds, sum(ys) * sum(xs)]])
    assert _major_axes(shape).tolist() == [[1, 0]]


def test_background_is_left_out_only_on_request():
    image, labels = textured_photo(0, 8, 8), np.eye(8, dtype=np.uint8)
    both = gf.region_features(image, labels)
    np.testing.assert_array_equal(gf.region_features(image, labels, background=0), both[1:])
    np.testing.assert_array_equal(gf.region_features(image, labels, background=-1), both)
    assert gf.region_features(image, 0 * labels, background=0).shape == (0, 164)


def test_labels_of_another_size_are_named():
    with pytest.raises(gf.InputError, match=r"\(4, 5\).*\(5, 4, 3\)"):
        gf.region_features(np.zeros((5, 4, 3), np.uint8), np.zeros((4, 5), int))
