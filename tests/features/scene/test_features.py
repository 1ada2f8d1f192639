"""The default preset's two tables."""

import hashlib

import numpy as np
import pytest

from gpufacade import backend, to_numpy
from gpufacade.backend.stacks import Stack
from gpufacade.features.scene import appearance, context
from gpufacade.features.scene.description import CHANNELS, MEANS, describe_scene
from tests.backends import same_as_cpu, using
from tests.models.fixture_models import photo
from tests.shapes import noise, textured_photo

SIGMAS = (1.4, 2.8, 5.6)
IMAGES = [
    textured_photo(0, 24, 30),
    noise(1, 1, 3),
    noise(1, 30, 3),
    np.zeros((9, 8, 3), np.uint8),
    textured_photo(1, 21, 13),
]


def tables(images, n_classes, step):
    """Both tables with a row for each region or point. The class scores are the photos' colours."""
    scene = describe_scene(Stack.of(images), SIGMAS)
    shares = Stack.of([np.tile(image[::2, ::2], 6)[..., :n_classes] for image in images])
    points = backend.device.upload(np.arange(0, shares.frames.pixels, step, dtype=np.int32))
    return appearance.appearance(scene).T, context.context(scene, shares, points).T


def test_the_features_are_those_that_version_1_models_learnt(each_backend):
    regions, points = tables([photo()], 17, 7)
    found = backend.texture.channels(Stack.of([photo()])).values, regions.T, points.T
    digests = [hashlib.sha256(to_numpy(table).tobytes()).hexdigest()[:16] for table in found]
    assert digests == ["ecbf6de24ef2c659", "33591c0fe2062844", "0f20e626efd1ff4c"]


def test_no_photo_of_a_batch_leaks_into_another(each_backend):
    together = same_as_cpu(lambda: tables(IMAGES, 3, 1))
    with using("numpy"):
        alone = [tables([image], 3, 1) for image in IMAGES]
    for found, parts in zip(together, zip(*alone, strict=True), strict=True):
        assert np.isfinite(found).all()
        np.testing.assert_array_equal(found, np.concatenate(parts))


@pytest.mark.parametrize("n_classes", [1, 8, 255])
def test_every_column_has_a_name_of_its_own(n_classes):
    names = appearance.feature_names(), context.feature_names(n_classes)
    assert [len(own) for own in names] == [appearance.N_FEATURES, context.n_features(n_classes)]
    assert [len(set(own)) for own in names] == [len(own) for own in names]


def test_columns_hold_what_their_names_say():
    image = np.zeros((40, 60, 3), np.uint8)
    image[:, 30:] = 200
    with using("numpy"):
        table = dict(zip(appearance.feature_names(), tables([image], 1, 9)[0].T, strict=True))
    assert table["own.brightness"].tolist() == [0, 200]
    assert table["own.area"].tolist() == [1200, 1200]
    assert table["row.brightness"].tolist() == [100, 100]
    assert table["own_less_photo.brightness"].tolist() == [-100, 100]
    assert table["right_21.brightness"].tolist()[1] == 200
    assert table["above_48.brightness"].tolist() == [-1, -1]


def test_a_scene_has_the_means_and_ancestors_of_its_regions():
    with using("numpy"):
        scene = describe_scene(Stack.of([textured_photo(1, 48, 60)]), SIGMAS)
    means, layers = scene.table[[MEANS[name].slot for name in CHANNELS]].T, scene.partitions
    for region in range(len(scene.centres)):
        inside = scene.owners == region
        np.testing.assert_allclose(means[region], scene.channels.values[inside].mean(0), rtol=1e-6)
        for layer, ancestors in enumerate(scene.ancestors, 1):
            label = np.bincount(layers.labels[layer][inside]).argmax()
            assert ancestors[region] == layers.region_offsets[layer] + label - 1
