import numpy as np
import pytest

import gpufacade as gf
from gpufacade.report.overlay import overlay
from gpufacade.report.thumbnails import THUMBNAIL_SIDE, WINDOW_COLOUR, plain, thumbnail
from tests import small


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (600, 450)])
def test_a_thumbnail_keeps_the_photos_shape_and_outlines_its_windows(shape, monkeypatch):
    height, width = shape
    image = np.full((*shape, 3), 90, np.uint8)
    corners = np.array([(0, 0), (0, width // 2), (height // 2, width // 2), (height // 2, 0)])
    window = gf.Objects(corners[[0, 2]].reshape(1, 4), np.ones(1), np.ones(1), [corners])
    monkeypatch.setattr(gf.FacadeResult, "windows", window)
    monkeypatch.setattr(gf.FacadeResult, "doors", window.take(np.arange(0)))
    picture = thumbnail(image, small.model().measure(image))
    assert max(picture.shape[:2]) == min(max(shape), THUMBNAIL_SIDE)
    if height == 600:
        assert picture.shape == (280, 210, 3)
        outlined = np.argwhere((picture == WINDOW_COLOUR).all(axis=2))
        assert outlined.max(axis=0).tolist() == [140, 105]
        assert picture[70, 50, 2] > 90 and picture[200, 150].tolist() == [90, 90, 90]


@pytest.mark.parametrize("shape", [(1, 1), (40, 60), (1, 5000), (51, 4001)])
def test_the_plain_photo_has_its_colours_and_its_overlays_size(shape):
    image = np.full((*shape, 3), (200, 30, 90), np.uint8)
    picture = plain(image)
    assert picture.shape == overlay(image, np.zeros(shape, np.uint8), [(0, 0, 0)]).shape
    assert (picture == (200, 30, 90)).all() and picture.flags.c_contiguous
