import numpy as np
import pytest

import gpufacade as gf
from gpufacade.datasets.synthetic import draw_facade

LABELS = np.random.default_rng(0).choice([0, 4, 900], (21, 34), p=[0.1, 0.2, 0.7])


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float16, np.float32, np.float64, bool])
@pytest.mark.parametrize("shape", [(21, 34), (5, 8), (1, 1)])
def test_means_equal_numpy_on_the_stretched_map(dtype, shape):
    values = np.random.default_rng(1).uniform(0, 99, (*shape, 5)).astype(dtype)
    rows, columns = (
        ((np.arange(n) + 0.5) * m / n).astype(int) for n, m in zip((21, 34), shape, strict=True)
    )
    stretched = values[rows][:, columns].astype(float)
    expected = [stretched[label == LABELS].mean(axis=0) for label in (0, 4, 900)]
    np.testing.assert_allclose(gf.pool(values, LABELS), expected, rtol=1e-6)
    np.testing.assert_allclose(gf.pool(values, LABELS, background=0), expected[1:], rtol=1e-6)


def test_a_huge_value_or_nan_elsewhere_spoils_no_region():
    values = np.array([[[np.nan], [3e38], [1e-20]]], np.float32)
    np.testing.assert_array_equal(gf.pool(values, [[0, 1, 2]], background=0), values[0, 1:])


@pytest.mark.parametrize(
    ("values", "named"),
    [
        (np.full((21, 34, 1), np.nan), "NaN"),
        (np.zeros((21, 34)), r"values\[\.\.\., None\]"),
        (np.zeros((3, 21, 34)), "channel_axis=0"),
        (np.zeros((42, 68, 1)), "finer than"),
    ],
)
def test_bad_values_are_named(values, named):
    with pytest.raises(gf.InputError, match=named):
        gf.pool(values, LABELS)


@pytest.mark.parametrize("cells", [(22, 47), (37, 37), (16, 16)])
def test_a_networks_channels_first_map_is_never_misread(cells):
    labels = np.arange(400 * 850).reshape(400, 850) // 100_000
    values = np.random.default_rng(0).random((384, *cells), np.float32)
    with pytest.raises(gf.InputError, match="pass channel_axis=0"):
        gf.pool(values, labels)
    last = values.transpose(1, 2, 0)
    with pytest.raises(gf.InputError, match="pass channel_axis=-1"):
        gf.pool(last, labels, channel_axis=0)
    means = gf.pool(values, labels, channel_axis=0)
    assert means.shape == (4, 384)
    np.testing.assert_array_equal(means, gf.pool(last, labels))
    np.testing.assert_array_equal(means[:, 5], gf.pool(values[5], labels, channel_axis=None))


def test_stable_regions_are_pooled_in_the_order_of_their_rows(each_backend):
    image = draw_facade(0, (96, 128))[0]
    found = gf.extract(image)
    expected = [image[found.mask(row)].mean(axis=0) for row in range(len(found))]
    assert len(expected) > 5
    np.testing.assert_allclose(gf.pool(image, found), expected, rtol=1e-6)
