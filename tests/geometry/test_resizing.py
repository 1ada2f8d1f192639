import io

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from gpufacade import backend, to_numpy
from gpufacade.features.signature import is_among, signature
from gpufacade.geometry.resizing import nearest, resized, resized_regions, shape_with, smoothed
from gpufacade.regions import sets
from tests.backends import using


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def on_backend(function, values, *arguments, **options):
    return to_numpy(function(backend.device.upload(values), *arguments, **options))


@pytest.mark.parametrize("shape", [(7, 9), (23, 31), (50, 40), (1, 1), (3, 70)])
@pytest.mark.parametrize("cubic", [True, False])
def test_resizing_is_pillows_in_floating_point(each_backend, shape, cubic):
    image = noise(23, 30, 3)
    method = Image.Resampling.BICUBIC if cubic else Image.Resampling.BILINEAR
    planes = [Image.fromarray(image[..., c].astype(np.float32)) for c in range(3)]
    exact = np.dstack([plane.resize(shape[::-1], method) for plane in planes]).clip(0, 255)
    assert np.abs(on_backend(resized, image, shape, cubic=cubic) - exact).max() < 0.56


@pytest.mark.parametrize("depth", [1, 3, 13])
def test_back_ends_resize_alike(cuda_backend, depth):
    values = noise(17, 29, depth) // 128 * 255  # hard edges overshoot, and are clipped
    for shape in (5, 40), (40, 5):
        with using("numpy"):
            expected = resized(values, shape)
        assert np.array_equal(on_backend(resized, values, shape), expected)


def test_mirroring_at_the_same_size_only_swaps_left_and_right(each_backend):
    image = noise(6, 9, 3)
    assert np.array_equal(on_backend(resized, image, (6, 9), mirrored=True), image[:, ::-1])


def test_a_plain_colour_stays_the_same_however_far_it_shrinks():
    assert (resized(np.full((3, 60_000, 3), 255, np.uint8), (2, 7)) == 255).all()


def test_smoothing_is_a_triangle_over_the_pixels_inside(each_backend):
    values = noise(9, 12, 2)
    weights = np.outer([1, 2, 3, 2, 1], [1, 2, 3, 2, 1])[:, :, None]
    sums, totals = (
        ndimage.convolve(plane, weights, mode="constant")
        for plane in (values.astype(float), np.ones(values.shape))
    )
    assert np.abs(on_backend(smoothed, values, 2) - sums / totals).max() < 0.53


@pytest.mark.parametrize("depth", [1, 5, 255])
def test_the_first_highest_score_wins(each_backend, depth):
    scores = noise(5, 7, depth) // 64 * 85
    classes, best = map(to_numpy, backend.resize.winners(backend.device.upload(scores)))
    assert np.array_equal(classes, scores.argmax(axis=2))
    assert np.array_equal(best, scores.max(axis=2))


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((3000, 4000), (300, 400)),
        ((3, 4), (300, 400)),
        ((1, 1), (346, 346)),
        ((1, 60_000), (1, 65_536)),
    ],
)
def test_the_working_shape_keeps_the_proportions(shape, expected):
    assert shape_with(120_000, shape) == expected


@pytest.mark.parametrize("shape", [(12, 15), (5, 4), (30, 7), (1, 1), (25, 40)])
def test_regions_are_resized_as_their_labels_would_be(shape):
    labels = noise(12, 15) % 7
    labels[3, 3] = 7
    with using("numpy"):
        regions, left = resized_regions(sets.from_labels(labels)[0], shape)
        expected, values = sets.from_labels(labels[nearest(12, shape[0])][:, nearest(15, shape[1])])
    assert left.tolist() == values.tolist()
    assert np.array_equal(regions.offsets, expected.offsets)
    assert np.array_equal(regions.runs, expected.runs)


def test_a_signature_knows_a_copy_but_not_another_photo():
    photo, other = (
        Image.fromarray(noise(20, 24, 3, seed=seed)).resize((240, 200)) for seed in (0, 1)
    )
    file = io.BytesIO()
    photo.resize((150, 125)).save(file, "JPEG", quality=85)
    known, copy, different = (
        on_backend(signature, np.array(image)) for image in (photo, Image.open(file), other)
    )
    assert is_among(copy, np.stack([different, known]))
    assert not is_among(different, known[None])
