from itertools import combinations

import numpy as np
import pytest

import gpufacade as gf
from gpufacade.facades.legend import draw_legend, overlay_colours
from tests.references import color

ENTRIES = [("Fenêtre", (0, 0, 255)), ("wall", (255, 0, 0))]


@pytest.mark.parametrize("name", ["street", "rectified"])
def test_the_bundled_models_paint_colours_that_can_be_told_apart(name):
    colours = color.rgb2lab(gf.FacadeModel.load(name).overlay_colours)
    assert min(color.deltaE_ciede2000(a, b) for a, b in combinations(colours, 2)) > 12


def test_a_palette_is_kept_unless_its_colours_are_alike():
    apart = np.array([(255, 0, 0), (0, 255, 0), (0, 0, 255)], np.uint8)
    np.testing.assert_array_equal(overlay_colours("abc", apart), apart)
    many = overlay_colours([f"class {n}" for n in range(100)], np.zeros((100, 3), np.uint8))
    assert len(np.unique(many, axis=0)) == 100


def test_the_legend_lies_along_the_bottom_and_shows_each_colour():
    picture = np.full((300, 400, 3), 99, np.uint8)
    draw_legend(picture, ENTRIES)
    assert (picture[:270] == 99).all()
    for colour in [*dict(ENTRIES).values(), (0, 0, 0)]:  # black is the text
        assert (abs(picture.astype(int) - colour).max(axis=2) < 40).any()


@pytest.mark.parametrize("shape", [(1, 1), (30, 500), (60, 5)])
def test_a_tiny_picture_is_not_covered(shape):
    picture = np.full((*shape, 3), 99, np.uint8)
    draw_legend(picture, ENTRIES)
    assert (picture == 99).all()


def test_a_legend_without_entries_draws_nothing():
    picture = np.zeros((200, 300, 3), np.uint8)
    draw_legend(picture, [])
    assert not picture.any()
