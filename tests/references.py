"""Libraries that results are compared with. Without one, only the tests that use it skip.

So the GPU check can collect every test with no more than gpufacade's own dependencies.
"""

import pytest


class _OnFirstUse:
    def __init__(self, module):
        self._module = module

    def __getattr__(self, name):
        if name.startswith("_"):  # pytest probes every object that it finds in a test's module
            raise AttributeError(name)
        return getattr(pytest.importorskip(self._module), name)


color = _OnFirstUse("skimage.color")
draw = _OnFirstUse("skimage.draw")
measure = _OnFirstUse("skimage.measure")
segmentation = _OnFirstUse("skimage.segmentation")
tifffile = _OnFirstUse("tifffile")
transform = _OnFirstUse("skimage.transform")
