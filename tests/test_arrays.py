"""What every array function promises about its arguments."""

import subprocess
import sys

import numpy as np
import pytest

import gpufacade as gf
from tests.shapes import textured_photo

IMAGE = textured_photo(0)
LABELS = IMAGE[..., 0].astype(np.int64) // 40
CALLS = {
    "scale_space": (lambda image: gf.scale_space(image, [0, 2]), IMAGE),
    "relief": (gf.relief, IMAGE.astype(np.float32)),
    "watershed": (gf.watershed, LABELS),
    "label": (gf.label, LABELS),
    "region_features": (gf.region_features, IMAGE, LABELS),
    "pool": (gf.pool, IMAGE, LABELS),
    "extract": (lambda image: gf.extract(image).features, IMAGE),
}


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def strided(array):
    return array[::-1].repeat(2, axis=1)[::-1, ::2]


@pytest.mark.parametrize("form", [read_only, strided, np.asfortranarray, OnlyDLPack])
@pytest.mark.parametrize("name", CALLS)
def test_any_layout_gives_the_same_result_and_is_left_alone(name, form):
    function, *given = CALLS[name]
    copies = [array.copy() for array in given]
    np.testing.assert_array_equal(function(*map(form, copies)), function(*copies))
    assert all(map(np.array_equal, copies, given))


class NeedsGradients:
    requires_grad = True


@pytest.mark.parametrize(
    ("image", "cure"),
    [
        (IMAGE / 255, r"float64.*\* 255"),
        (IMAGE.transpose(2, 0, 1), r"transpose\(1, 2, 0\)"),
        (IMAGE[..., 0], "dstack"),
        (np.zeros((5, 5, 4), np.uint8), "alpha"),
        (IMAGE.astype(np.uint16), "uint16"),
        (NeedsGradients(), r"detach\(\)"),
        (None, "NoneType"),
    ],
)
def test_a_wrong_image_names_the_conversion(image, cure):
    with pytest.raises(gf.InputError, match=cure):
        gf.extract(image)


def test_importing_loads_no_heavy_library():
    probe = "import sys, gpufacade as gf; gf.backend.name; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert not {"cupy", "numba", "numpy", "sklearn"} & set(loaded)
