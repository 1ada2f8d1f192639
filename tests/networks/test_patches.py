"""The primitives that make a network's inputs."""

import numpy as np
import pytest

from gpufacade import backend
from gpufacade.backend.numpy import patches
from gpufacade.backend.stacks import Frames, Stack
from tests.backends import on_host, same_as_cpu

GRIDS = [(3, 4), (5, 7), (11, 1), (12, 20)]
CHANCE = np.random.default_rng(0)
CELLS = np.stack([CHANCE.integers(-1, h * w, 30, np.int32) for h, w in GRIDS])
IMAGES = [CHANCE.integers(256, size=(3 * h, 3 * w, 3), dtype=np.uint8) for h, w in GRIDS]


@pytest.mark.dino
@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("target", GRIDS)
def test_taps_stretch_a_grid_as_pytorch_does(mode, target):
    import torch

    grid, cells = np.random.default_rng(0).random((5, 7), np.float32), np.arange(np.prod(target))
    taps = patches.taps(Frames([grid.shape]), Frames([target]), cells[None], mode == "bicubic")
    found = (grid.ravel()[taps[0]] * taps[1]).sum(axis=2).reshape(target)
    expected = torch.nn.functional.interpolate(torch.tensor(grid)[None, None], target, mode=mode)
    np.testing.assert_allclose(found, expected[0, 0], atol=1e-5)


@pytest.mark.parametrize("cubic", [False, True])
def test_taps_are_the_cpus(cuda_backend, cubic):
    def taps(cells):
        sources = Frames([(37, 37), (5, 7), (2, 9), (1, 1)])
        return backend.patches.taps(sources, Frames(GRIDS), cells, cubic)

    same_as_cpu(taps, CELLS)


def test_patches_are_cut_from_their_own_pictures(each_backend):
    found = on_host(backend.patches.cut(Stack.of(IMAGES), backend.device.upload(CELLS), 3))
    for image, (_, columns), cells, own in zip(IMAGES, GRIDS, CELLS, found, strict=True):
        for cell, patch in zip(cells, own, strict=True):
            y, x = divmod(max(cell, 0), columns)
            np.testing.assert_array_equal(patch, image[3 * y :, 3 * x :][:3, :3].ravel())


def test_pictures_are_padded_and_cropped(each_backend):
    found = on_host(backend.patches.refit(Stack.of(IMAGES), Frames([(15, 13)] * 4)).pictures())
    for image, own in zip(IMAGES, found, strict=True):
        np.testing.assert_array_equal(own, np.pad(image, ((0, 15), (0, 13), (0, 0)))[:15, :13])
