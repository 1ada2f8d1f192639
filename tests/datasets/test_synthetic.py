import zlib

import numpy as np
import pytest

import gpufacade as gf
from gpufacade.datasets.synthetic import CLASS_NAMES, draw_facade, write_dataset


def test_a_seed_gives_the_same_scene_on_every_machine():
    image, class_map = draw_facade(3, (96, 128))
    assert zlib.crc32(image.tobytes() + class_map.astype("<i2").tobytes()) == 1907885519


def test_scenes_vary_and_hold_every_class():
    scenes = [draw_facade(seed, (96, 128)) for seed in range(8)]
    maps = np.array([class_map for _, class_map in scenes])
    assert np.unique(maps).tolist() == list(range(len(CLASS_NAMES)))
    assert ((maps[1:] == maps[:-1]).mean(axis=(1, 2)) < 0.8).all()
    for image, class_map in scenes:
        red, green, blue = image[class_map == CLASS_NAMES.index("road")].mean(axis=0)
        assert max(red, green, blue) < image[class_map == CLASS_NAMES.index("sky")].mean()


@pytest.mark.parametrize("shape", [(1, 1), (5, 90), (90, 5)])
def test_any_shape(shape):
    image, class_map = draw_facade(0, shape)
    assert (image.shape, image.dtype, class_map.shape) == ((*shape, 3), np.uint8, shape)


def test_a_written_set_reads_back(tmp_path):
    write_dataset(tmp_path, 2, 1, shape=(48, 64))
    data = gf.open_dataset(tmp_path)
    assert (data.class_names, len(data.for_training())) == (CLASS_NAMES, 2)
    (sample,) = data.for_testing()
    image, class_map = draw_facade(2, (48, 64))
    np.testing.assert_array_equal(sample.read_annotation().class_map, class_map)
    assert np.abs(sample.read_image().astype(int) - image).mean() < 5
