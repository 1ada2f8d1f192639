"""Rehearse the GPU benchmark: the emulator for the GPU, and CPU libraries for the GPU's peers."""

import sys
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from unittest import mock

from scipy import ndimage
from skimage import segmentation

import gpufacade as gf
from bench import harness
from gpufacade import backend
from gpufacade.models import model
from tests.backends import using


def _once(work, *_, **__):
    work()
    return 0


@contextmanager
def rehearsing():
    with using("emulated", checked=False):
        device = backend.device
        peers = {
            "cucim.skimage.filters": device.imaging("filters"),
            "cucim.skimage.measure": device.imaging("measure"),
            "cupyx.scipy.ndimage": SimpleNamespace(
                gaussian_filter=partial(device._through_host, ndimage.gaussian_filter),
                label=lambda mask: (device.upload(ndimage.label(mask.get())[0]), None),
            ),
            "cuws": SimpleNamespace(
                watershed_from_minima=lambda image, sparse: device.upload(
                    segmentation.watershed(gf.to_numpy(image))
                )
            ),
        }
        sys.modules.update(peers)
        try:
            with (
                mock.patch.object(harness, "milliseconds", _once),
                mock.patch.object(model, "shape_with", lambda _, shape: tuple(shape[:2])),
            ):
                yield
        finally:
            for name in peers:
                del sys.modules[name]
