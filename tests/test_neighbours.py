"""scikit-image's and cuCIM's images and label images pass straight in and out."""

from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest

import gpufacade as gf
from gpufacade import backend
from tests.backends import using
from tests.shapes import textured_photo

PHOTO = textured_photo(0, 36, 48)
PARTS = ("color", "filters", "measure", "util")


@pytest.fixture(params=["skimage", pytest.param("cucim.skimage", marks=pytest.mark.gpu)])
def library(request):
    """Its modules, and the photo as an array of its kind."""
    with using("numpy" if request.param == "skimage" else "gpu"):
        pytest.importorskip(request.param)
        parts = {part: import_module(f"{request.param}.{part}") for part in PARTS}
        yield SimpleNamespace(photo=backend.device.upload(PHOTO), **parts)


def assert_same(found, expected):
    """In value, and in being on the host or on the device."""
    assert type(found) is type(expected)
    np.testing.assert_array_equal(gf.to_numpy(found), gf.to_numpy(expected))


@pytest.mark.parametrize("conversion", ["img_as_float", "img_as_float32", "img_as_uint"])
def test_an_image_of_any_depth_is_the_same_photo(library, conversion):
    image = getattr(library.util, conversion)(library.photo)
    assert_same(gf.scale_space(image, [0])[0], library.photo.astype(np.float32))
    np.testing.assert_array_equal(gf.read_image(image), PHOTO, strict=True)


def test_a_filtered_view_is_rounded_as_the_library_does(library):
    image = library.filters.gaussian(library.photo, sigma=1, channel_axis=-1)[::-1, 4:40, ::-1]
    found, expected = gf.extract(image), gf.extract(library.util.img_as_ubyte(image))
    assert len(found) > 0
    assert isinstance(found.features, type(image))
    assert_same(found.features, expected.features)


@pytest.mark.parametrize("dtype", ["int64", "int32", "uint16"])
def test_its_labels_give_the_rows_of_its_regionprops(library, dtype):
    """A view of a part of them has gaps in its numbers, and regions in several pieces."""
    labels = library.measure.label(library.photo[..., 0] // 4 % 5).astype(dtype)[::2, :30]
    image = library.util.img_as_float(library.photo)[::2, :30]
    table = library.measure.regionprops_table(labels, image, ("area", "intensity_mean"))
    present = table["area"] > 0  # cuCIM has rows for the gaps too
    assert int(labels.min()) == 0
    assert int(labels.max()) > int(present.sum()) > 1
    features = gf.region_features(image, labels, background=0)
    assert_same(features[:, 0], table["area"][present])
    reds = gf.to_numpy(table["intensity_mean-0"][present])
    np.testing.assert_allclose(gf.to_numpy(features[:, 6]), 255 * reds, rtol=1e-5)
    np.testing.assert_allclose(gf.to_numpy(gf.pool(image, labels, background=0)[:, 0]), reds, 1e-5)


def test_its_masks_and_gradients_go_in_and_our_labels_come_out(library):
    grey = library.color.rgb2gray(library.photo)
    mask = grey > 0.5
    assert_same(gf.label(mask), library.measure.label(mask, connectivity=1))
    basins = gf.watershed(library.filters.sobel(grey))
    assert_same(library.measure.label(basins, connectivity=1), basins)


def test_stable_regions_come_out_as_a_label_image(library):
    labels = gf.extract(library.photo, min_area=10).labels() + 1
    table = library.measure.regionprops_table(labels, properties=("area",))
    assert len(table["area"]) > 1
    assert_same(table["area"], gf.region_features(library.photo, labels, background=0)[:, 0])
    assert_same(library.measure.label(labels) > 0, labels > 0)


def test_floats_are_rounded_alike_on_every_back_end(each_backend):
    overshot = (PHOTO.astype(np.float32) + np.float32([-0.4, 0, 0.4])) / 255
    for image in (overshot, (PHOTO / 255).astype(np.float16), PHOTO * np.uint16(257)):
        np.testing.assert_array_equal(gf.read_image(backend.device.upload(image)), PHOTO)
