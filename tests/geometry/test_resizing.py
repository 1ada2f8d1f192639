import io

import numpy as np
import pytest
from PIL import Image

from gpufacade import backend, to_numpy
from gpufacade.backend.stacks import Frames, Stack, nearest
from gpufacade.features.signature import is_among, signatures
from gpufacade.geometry.resizing import resized, resized_regions, shape_with
from gpufacade.regions import sets
from tests.backends import same_as_cpu, using
from tests.shapes import noise


def resized_alone(values, shape, **options):
    return to_numpy(resized(Stack.of([values]), Frames([shape]), **options).pictures()[0])


@pytest.mark.parametrize("shape", [(7, 9), (23, 31), (50, 40), (1, 1), (3, 70)])
@pytest.mark.parametrize("cubic", [True, False])
def test_resizing_is_pillows_in_floating_point(each_backend, shape, cubic):
    image = noise(23, 30, 3)
    method = Image.Resampling.BICUBIC if cubic else Image.Resampling.BILINEAR
    planes = [Image.fromarray(image[..., c].astype(np.float32)) for c in range(3)]
    exact = np.dstack([plane.resize(shape[::-1], method) for plane in planes]).clip(0, 255)
    assert np.abs(resized_alone(image, shape, cubic=cubic) - exact).max() < 0.56


@pytest.mark.parametrize("depth", [1, 3, 13])
def test_back_ends_resize_alike(cuda_backend, depth):
    sources, targets = [(17, 29), (17, 29), (1, 1), (90, 2)], [(5, 40), (40, 5), (3, 2), (1, 2)]
    pictures = [noise(*shape, depth) // 128 * 255 for shape in sources]  # overshoots are clipped
    for options in {}, {"cubic": False, "mirrored": True}:
        _, found = same_as_cpu(lambda: resized(Stack.of(pictures), Frames(targets), **options))  # noqa: B023
        with using("numpy"):
            alone = [
                resized_alone(*pair, **options) for pair in zip(pictures, targets, strict=True)
            ]
        assert np.array_equal(found, np.concatenate([it.reshape(-1, depth) for it in alone]))


def test_mirroring_at_the_same_size_only_swaps_left_and_right(each_backend):
    image = noise(6, 9, 3)
    assert np.array_equal(resized_alone(image, (6, 9), mirrored=True), image[:, ::-1])


def test_a_plain_colour_stays_the_same_however_far_it_shrinks():
    assert (resized_alone(np.full((3, 60_000, 3), 255, np.uint8), (2, 7)) == 255).all()


@pytest.mark.parametrize("depth", [1, 5, 255])
def test_the_first_highest_of_the_resized_scores_wins(each_backend, depth):
    scores = Stack.of([noise(*shape, depth) // 64 * 85 for shape in [(5, 7), (2, 3), (9, 11)]])
    frames = Frames([(5, 7), (5, 61), (4, 3)])
    classes, best = map(to_numpy, backend.resize.winners(scores, frames))
    stretched = to_numpy(resized(scores, frames, cubic=False).values)
    assert np.array_equal(classes, stretched.argmax(axis=1))
    assert np.array_equal(best, stretched.max(axis=1))


def test_the_nearest_pixel_lies_under_the_centre(each_backend):
    source, target = Frames([(1, 2), (3, 4)]), Frames([(1, 3), (1, 2)])
    for mirrored, expected in (False, [0, 1, 1, 7, 9]), (True, [1, 0, 0, 8, 6]):
        assert backend.resize.nearest_pixels(source, target, mirrored).tolist() == expected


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
    images = [np.array(image) for image in (photo, Image.open(file), other)]
    known, copy, different = signatures(Stack.of(images))
    assert is_among(copy, np.stack([different, known]))
    assert not is_among(different, known[None])
