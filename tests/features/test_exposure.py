import numpy as np

import gpufacade as gf
from gpufacade.backend.stacks import Stack
from gpufacade.datasets.synthetic import draw_facade
from gpufacade.features.exposure import evened


def test_only_dark_photos_are_brightened_and_no_level_is_clipped(each_backend):
    bright = np.maximum(draw_facade(0, (48, 64))[0], 110)
    dusk, black = bright[:40] // 3, np.zeros((5, 7, 3), np.uint8)
    ramp = np.dstack([np.minimum(np.arange(2048), 2047) ** 4 * 255 // 2047**4] * 3).astype(np.uint8)
    found = [gf.to_numpy(it) for it in evened(Stack.of([bright, dusk, black, ramp])).pictures()]
    np.testing.assert_array_equal(found[0], bright)
    assert 103 < found[1].mean() < 114
    assert not found[2].any()
    assert (np.diff(found[3][0, :, 0].astype(int)) >= 0).all()
    np.testing.assert_array_equal(found[3] == 255, ramp == 255)
