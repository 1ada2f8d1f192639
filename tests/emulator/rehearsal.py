"""Rehearse the GPU benchmark: the emulator for the GPU, and CPU libraries for the GPU's peers."""

import os
import sys
import tempfile
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from math import prod
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
from scipy import ndimage
from skimage import filters, measure, segmentation

import gpufacade as gf
from bench import gpu_backbone, gpu_network, harness
from gpufacade import backend
from gpufacade.backend.stacks import Frames
from gpufacade.geometry.resizing import resized, shape_with
from gpufacade.models.view_scoring import ViewScorer
from tests.backbones import pytorch_as_on_a_gpu, tiny_backbone, with_budget
from tests.backends import using


def _once(work, *_, **__):
    work()
    return 1  # not 0, by which ratios would divide; the benchmark blanks every figure


def _at_their_own_scale(scorer, images, *_):
    step = scorer.labeller.side_step
    frames = Frames(shape_with(prod(shape), shape, step) for shape in images.frames.shapes)
    return scorer.labeller.scores(resized(images, frames))


def _on_the_host(function):
    """A CPU library's function for device arrays."""

    def call(*args, **kwargs):
        args = [gf.to_numpy(arg) if isinstance(arg, backend.xp.ndarray) else arg for arg in args]
        result = function(*args, **kwargs)
        return backend.xp.asarray(result) if isinstance(result, np.ndarray) else result

    return call


@contextmanager
def _small_networks():
    """The default model's head on a short, random backbone, which needs no hub and no PyTorch."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        mock.patch.dict(os.environ),
        pytorch_as_on_a_gpu() if find_spec("torch") else nullcontext(),
    ):
        model = gpu_backbone.default_model(tiny_backbone(Path(scratch, "backbone"), width=384))
        small = with_budget(model, 40, 20, 40)
        with mock.patch.multiple(gpu_network, _model=lambda _: small, PEERS_PIXELS=800):
            yield


@contextmanager
def rehearsing():
    with using("emulated", checked=False), _small_networks():
        peers = {
            "cucim.skimage.filters": SimpleNamespace(gaussian=_on_the_host(filters.gaussian)),
            "cucim.skimage.measure": SimpleNamespace(
                label=_on_the_host(measure.label),
                regionprops_table=_on_the_host(measure.regionprops_table),
            ),
            "cupyx.scipy.ndimage": SimpleNamespace(
                gaussian_filter=_on_the_host(ndimage.gaussian_filter),
                label=lambda mask: (backend.xp.asarray(ndimage.label(mask.get())[0]), None),
            ),
            "cuws": SimpleNamespace(
                watershed_from_minima=_on_the_host(lambda it, sparse: segmentation.watershed(it))
            ),
        }
        sys.modules.update(peers)
        try:
            with (
                mock.patch.object(harness, "milliseconds", _once),
                mock.patch.object(ViewScorer, "_at_scale", _at_their_own_scale),
            ):
                yield
        finally:
            for name in peers:
                del sys.modules[name]
