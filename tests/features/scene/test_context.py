import numpy as np
import pytest
from scipy import ndimage

from gpufacade import backend, to_numpy
from gpufacade.features.scene import appearance, context
from gpufacade.features.scene.boxes import ALL, Sums, arms, around, ring, table_of
from gpufacade.features.scene.description import describe_scene
from gpufacade.regions import sets
from tests.backends import same_as_cpu, using
from tests.shapes import textured_photo

SIGMAS = (1.4, 2.8, 5.6)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def channels(image):
    return backend.context.channels(image)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (24, 35)])
def test_back_ends_give_the_same_channels(cuda_backend, shape):
    for image in noise(*shape, 3), noise(*shape, 3) // 128 * 255, noise(*shape, 3) // 40:
        same_as_cpu(channels, image)


def test_channels_are_the_filters_they_claim_to_be():
    image = textured_photo(0, 40, 50)
    found = to_numpy(channels(backend.device.upload(image))).astype(int)
    grey = (image @ np.array([77, 150, 29]) + 128) >> 8

    def through(kernel):
        return ndimage.correlate(grey, np.array(kernel), mode="nearest")

    def root(values):
        return np.sqrt(values.clip(0, 65535)).astype(int)

    sobel = sum(abs(ndimage.sobel(grey, axis, mode="nearest")) for axis in (0, 1))
    edge = np.outer(np.ones(13, int), [-1, -1, 0, 1, 1])
    blob = 441 * through(np.ones((5, 5))) - 25 * through(np.ones((21, 21)))
    expected = {
        0: grey,
        3: root(64 * sobel),
        4: root(16 * abs(through(edge))),
        5: root(16 * abs(through(edge.T))),
        6: root(-blob // 32),
        7: root(blob // 32),
        17: root(16 * through(edge.T)),
    }
    for channel, plane in expected.items():
        assert np.array_equal(found[..., channel], plane), channel


@pytest.mark.parametrize(("cell", "depth"), [(1, 1), (2, 6), (3, 5), (50, 2)])
def test_the_integral_is_a_double_running_sum(each_backend, cell, depth):
    values = noise(7, 70, depth)
    exact = np.pad(values.astype(int).cumsum(0).cumsum(1), ((1, 0), (1, 0), (0, 0)))
    rows, columns = (np.minimum(np.arange(0, size + cell, cell), size) for size in (7, 70))
    table = to_numpy(backend.context.integral(backend.device.upload(values), cell))
    assert np.array_equal(table, exact[rows][:, columns])


@pytest.mark.parametrize("cell", [1, 3])
def test_box_means_against_slices(each_backend, cell):
    values = noise(11, 14, 4)
    points = np.array([[0, 0], [10, 13], [5, 6], [2, 12]], np.int32)
    boxes = table_of(around(0, 0), around(1, ALL), *ring(4, 1), *arms(ALL, 1))
    upload = backend.device.upload
    means = to_numpy(Sums(upload(values), cell).means(upload(points), boxes, 3))
    for point, own in zip(points, means, strict=True):
        for box, mean in zip(boxes, own, strict=True):
            top, left, bottom, right = (point[box[:, 0]] + box[:, 1]).clip(0, [11, 14, 11, 14])
            expected = np.full(3, -1)
            if top < bottom and left < right:
                rows = slice(top - top % cell, bottom + -bottom % cell)
                columns = slice(left - left % cell, right + -right % cell)
                expected = values[rows, columns, :3].mean(axis=(0, 1))
            assert np.array_equal(mean, expected.astype(np.float32))


def test_extents_against_masks(each_backend):
    labels = noise(40, 9) % 3
    labels[0, 0] = 5
    regions, present = sets.from_labels(labels)
    for value, found in zip(
        to_numpy(present), to_numpy(backend.context.extents(regions)), strict=True
    ):
        inside = np.argwhere(labels == value)
        runs = (np.diff((labels == value).astype(int), prepend=0) == 1).sum()
        centre = inside.sum(axis=0) // len(inside)
        assert found.tolist() == [*inside.min(0), *inside.max(0) + 1, *centre, len(inside), runs]


@pytest.mark.parametrize(("count", "others", "depth", "values"), [(300, 5, 3, 2), (3, 70, 16, 19)])
def test_similar_sums(each_backend, count, others, depth, values):
    random = np.random.default_rng(0).random
    shapes = (depth, count), (others, depth), (others, values)
    keys, rest, added = (random(shape, np.float32) for shape in shapes)
    found = same_as_cpu(lambda *all_: backend.context.similar_sums(*all_), keys, rest, added)
    weights = (1 + ((keys.T[:, None] - rest.astype(float)) ** 2).sum(axis=2)) ** -4
    np.testing.assert_allclose(found.T, weights @ added, rtol=1e-5)


def tables(image, shares, points):
    scene = describe_scene(image, SIGMAS)
    return appearance.appearance(scene), context.context(scene, shares, points)


IMAGES = {
    "one pixel": noise(1, 1, 3),
    "one row": noise(1, 30, 3),
    "black": np.zeros((9, 8, 3), np.uint8),
    "textured": textured_photo(0, 24, 30),
}


@pytest.mark.parametrize("name", IMAGES)
def test_features_are_finite_as_wide_as_stated_and_alike_on_both_back_ends(cuda_backend, name):
    image = IMAGES[name]
    shares = noise(-(-image.shape[0] // 2), -(-image.shape[1] // 2), 3)
    points = np.argwhere(shares[..., 0] >= 0)[::7].astype(np.int32, order="C")
    regions, grid = same_as_cpu(tables, image, shares, points)
    assert regions.shape[1] == appearance.N_FEATURES
    assert grid.shape == (len(points), context.n_features(3))
    assert np.isfinite(regions).all()
    assert np.isfinite(grid).all()


def test_a_scene_has_the_means_and_ancestors_of_its_regions():
    with using("numpy"):
        scene = describe_scene(textured_photo(1, 48, 60), SIGMAS)
    for region in range(scene.layers[0].stop):
        inside = scene.owners == region
        np.testing.assert_allclose(scene.means[region], scene.channels[inside].mean(0), rtol=1e-6)
        for layer, ancestors in zip(scene.layers[1:], scene.ancestors, strict=True):
            rows = range(layer.start, layer.stop)
            overlaps = [sets.mask(scene.regions, row)[inside].sum() for row in rows]
            assert ancestors[region] == rows[np.argmax(overlaps)]
