"""The panorama primitives against plain trigonometry, and their twins against them."""

import numpy as np
import pytest

from gpufacade import backend
from gpufacade.backend.arrays import to_numpy
from gpufacade.geometry.borders import Box
from gpufacade.geometry.ground import Ground
from gpufacade.geometry.lenses import SphereLens
from gpufacade.geometry.spheres import FEW_VIEWS, MANY_VIEWS, Sphere
from gpufacade.io.photosphere import Coverage
from tests.backends import same_as_cpu

COVERAGES = [Coverage(), Coverage(pitch=-24.5, roll=9), Coverage(60, -50, 200, 70, 8, -5)]
WALL, ROAD, CAR = range(3)
GROUND = Ground(np.array([1, 0, 0], np.uint8), ROAD)


def directions(coverage, shape):
    """A picture whose colours are the level rays of its pixels."""
    places = np.moveaxis(np.indices(shape) + 0.5, 0, -1)
    return np.rint(127.5 + 127.5 * SphereLens(Box(0, 0, *shape), coverage).rays(places))


@pytest.mark.parametrize("coverage", COVERAGES[:2])
def test_a_view_is_level_and_shows_what_a_pinhole_camera_would(coverage):
    image = directions(coverage, (200, 400)).astype(np.uint8)
    ahead = to_numpy(Sphere((200, 400), coverage, 20_000, FEW_VIEWS).cut(image, 14)[2])
    assert ahead.shape[0] % 14 == ahead.shape[1] % 14 == 0
    down, across = (np.indices(ahead.shape[:2]) + 0.5) / np.reshape(ahead.shape[:2], (2, 1, 1))
    rays = np.dstack([2 * down - 1.45, 1.6 * across - 0.8, np.ones_like(down)])
    expected = 127.5 + 127.5 * rays / np.linalg.norm(rays, axis=2, keepdims=True)
    np.testing.assert_allclose(ahead, expected, atol=1.5)


@pytest.mark.parametrize("rig", [MANY_VIEWS, FEW_VIEWS])
@pytest.mark.parametrize("coverage", COVERAGES)
def test_merging_the_views_gives_the_panorama_back(coverage, rig):
    sphere = Sphere((200, 400), coverage, 40_000, rig)
    image = directions(coverage, (200, 400)).astype(np.uint8)
    merged = to_numpy(sphere.merged(sphere.cut(image, 1)))
    errors = abs(merged - directions(coverage, merged.shape[:2]))
    assert errors.mean() < 0.6
    assert errors[3:-3, 3:-3].max() <= 4  # past a picture's border, views repeat its edge


def column(*runs):
    """Of a map with a row for each degree: each class, and the degree down at which it ends."""
    classes = np.full(180, WALL)
    for own, end in reversed(runs):
        classes[: 90 + end] = own
    return classes


@pytest.mark.parametrize(
    ("found", "kept"),
    [
        (column((WALL, 45), (ROAD, 90)), column((WALL, 45), (ROAD, 90))),  # a near wall
        (column((WALL, 5), (ROAD, 28), (WALL, 90)), column((WALL, 5), (ROAD, 90))),  # paving
        (column((WALL, 5), (CAR, 20), (WALL, 40)), column((WALL, 5), (CAR, 20), (ROAD, 90))),
        (column((WALL, 90)), column((WALL, 25), (ROAD, 90))),  # it has no foot
        (column((WALL, 20), (CAR, 22), (WALL, 40), (CAR, 90)),) * 2,  # behind a railing
        (column((ROAD, 2), (WALL, 10), (ROAD, 90)),) * 2,  # down a slope
    ],
)
def test_a_wall_stands(found, kept):
    scores = backend.device.upload((np.eye(3, dtype=np.uint8) * 200 + 20)[found][:, None])
    GROUND.clear(scores, Coverage())
    np.testing.assert_array_equal(to_numpy(scores)[:, 0].argmax(axis=1), kept)
    assert (to_numpy(scores).sum(axis=2) >= 255).all()


@pytest.mark.parametrize("coverage", COVERAGES)
def test_the_twins_agree(cuda_backend, coverage):
    def cut_and_merged(image):
        sphere = Sphere(image.shape[:2], coverage, 3000, FEW_VIEWS)
        views = sphere.cut(image, 2)
        return [*views, sphere.merged(views), sphere.merged(views, GROUND)]

    image = np.random.default_rng(0).integers(0, 200, (40, 80, 3), np.uint8)
    image[:28, :40, WALL] = 255
    *_, plain, cleared = same_as_cpu(cut_and_merged, image)
    assert (plain != cleared).any()
