"""What only a real GPU can do: full-sized photos, many blocks at once, and cuCIM as an oracle."""

import numpy as np
import pytest

import gpufacade as gf
from gpufacade import backend
from gpufacade.datasets.synthetic import draw_facade
from tests.backends import assert_identical, on_host, same_as_cpu, using
from tests.shapes import in_raster_order, spiral, textured_photo


@pytest.mark.gpu
def test_a_batch_of_full_photos_is_the_same_on_every_run():
    photos = [draw_facade(seed, shape=(512, 683))[0] for seed in range(6)]
    photos += [np.random.default_rng(0).integers(0, 256, photos[0].shape, np.uint8), 0 * photos[0]]
    with using("numpy"):
        expected = on_host(list(gf.extract_many(photos)))
    with using("gpu"):
        for _ in range(10):
            assert_identical(on_host(list(gf.extract_many(photos))), expected)


@pytest.mark.gpu
def test_components_that_wind_through_thousands_of_tiles():
    with using("gpu"):
        for _ in range(10):
            same_as_cpu(lambda path: (gf.label(path), gf.watershed(path)), spiral(3001))


@pytest.mark.gpu
def test_more_than_2_to_the_31_samples():
    image = np.tile(textured_photo(0, 200, 200), (21, 21, 1))
    with using("numpy"):
        expected = gf.scale_space(image, gf.SIGMAS[-1:])[0]
    with using("gpu"):
        if backend.xp.cuda.Device().mem_info[0] < 10e9:
            pytest.skip("needs 10 GB of GPU memory")
        assert_identical(gf.scale_space(backend.device.upload(image))[-1].get(), expected)


@pytest.mark.gpu
def test_a_batch_of_mixed_sizes_is_labelled_the_same_on_every_run():
    photos = [draw_facade(seed, shape=(300 + 97 * seed, 900 - 83 * seed))[0] for seed in range(8)]
    model = gf.FacadeModel.load("street")
    with using("numpy"):
        expected = on_host(model.predict_batch(photos))
    with using("gpu"):
        for _ in range(10):
            assert_identical(on_host(model.predict_batch(photos)), expected)


@pytest.mark.gpu
def test_against_cucim():
    with using("gpu"):
        modules = (pytest.importorskip(f"cucim.skimage.{name}") for name in ("filters", "measure"))
        assert_like(*modules)


def assert_like(filters, measure):
    photo = backend.device.upload(textured_photo(0))
    layer = gf.scale_space(photo, [2])[0]
    blurred = filters.gaussian(photo.astype(np.float32), 2, mode="reflect", channel_axis=2)
    np.testing.assert_allclose(layer.get(), blurred.get(), atol=0.05)

    values = photo[..., 0] // 40 + 1
    labels = gf.label(values)
    expected = in_raster_order(measure.label(values, connectivity=1).get())
    np.testing.assert_array_equal(labels.get(), expected)

    theirs = measure.regionprops_table(labels, photo, ("area", "intensity_mean"))
    features = gf.region_features(photo, labels).get()
    np.testing.assert_array_equal(features[:, 0], gf.to_numpy(theirs["area"]))
    np.testing.assert_allclose(features[:, 6], gf.to_numpy(theirs["intensity_mean-0"]), rtol=1e-5)
