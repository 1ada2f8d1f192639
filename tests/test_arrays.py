"""What every array function promises about its arguments."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import gpufacade as gf
from gpufacade import backend
from tests.backends import using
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
        (IMAGE * 1.0, r"float64.*0 to 1, but.*astype\('uint8'\)"),
        (IMAGE / 127.5 - 1, "values from -"),
        (np.full((5, 5, 3), np.nan), "NaN"),
        (IMAGE.astype(np.int64), "not int64"),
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


@pytest.mark.parametrize("name", CALLS)
def test_complex_numbers_are_refused_wherever_they_lie(each_backend, name):
    function, first, *rest = CALLS[name]
    for form in (backend.device.upload, OnlyDLPack):
        with pytest.raises(gf.InputError, match="real numbers, not dtype complex64"):
            function(form(first.astype(np.complex64)), *rest)


@pytest.mark.parametrize(("name", "kind"), [("bfloat16", "V"), ("float8_e5m2", "f")])
def test_a_device_arrays_float_that_numpy_lacks_names_the_conversion(name, kind):
    """The dtypes are as ml_dtypes declares them, through which CuPy has such floats."""
    dtype = SimpleNamespace(name=name, kind=kind, type=np.generic)
    tensor = SimpleNamespace(inside=SimpleNamespace(dtype=dtype), __dlpack_device__=lambda: (2, 0))
    with using("emulated"):
        for function in (gf.watershed, gf.relief, gf.to_numpy, lambda it: gf.pool(it, LABELS)):
            with pytest.raises(gf.InputError, match=rf"{name}.*astype\('float32'\)"):
                function(tensor)


def test_a_dtype_that_numpy_cannot_take_through_dlpack_is_an_input_error(monkeypatch):
    def refuse(_):
        raise RuntimeError("Unsupported dtype in DLTensor.")

    monkeypatch.setattr(np, "from_dlpack", refuse)
    with pytest.raises(gf.InputError, match="Unsupported dtype"):
        gf.watershed(OnlyDLPack(LABELS))


def test_importing_loads_no_heavy_library():
    probe = "import sys, gpufacade as gf; gf.backend.name; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert not {"cupy", "numba", "numpy", "sklearn"} & set(loaded)
