from itertools import combinations

import numpy as np
import pytest

import gpufacade as gf
from gpufacade.facades.legend import draw_legend, overlay_colours
from gpufacade.report.overlay import overlay
from tests.references import color

ENTRIES = [("Fenêtre", (0, 0, 255)), ("wall", (255, 0, 0))]


def least_difference(colours):
    """By CIEDE2000, between two classes that are each painted on any grey."""
    greys = np.arange(0, 256, 15, np.uint8)[None, :, None].repeat(3, axis=2)
    one_class = np.zeros(greys.shape[:2], np.uint8)
    ramps = [color.rgb2lab(overlay(greys, one_class, [colour])) for colour in colours]
    pairs = (np.broadcast_arrays(a, b.swapaxes(0, 1)) for a, b in combinations(ramps, 2))
    return min(color.deltaE_ciede2000(a, b).min() for a, b in pairs)


@pytest.mark.parametrize(("name", "least"), [("street", 13), ("rectified", 8)])
def test_the_bundled_models_classes_look_different_however_dark_the_photo(name, least):
    assert least_difference(gf.FacadeModel.load(name).overlay_colours) > least


def test_roofs_fences_and_other_things_get_colours_of_their_own():
    street = gf.FacadeModel.load("street")
    names = (*street.class_names, "roof", "fence", "other")
    colours = overlay_colours(names, np.zeros((11, 3), np.uint8))
    np.testing.assert_array_equal(colours[:8], street.overlay_colours)
    assert least_difference(colours) > 13


def test_colours_that_differ_only_in_lightness_are_not_kept():
    own = np.array([(255, 120, 255), (135, 0, 135)], np.uint8)
    assert least_difference(own) < 2 and least_difference(overlay_colours("ab", own)) > 13


def test_classes_whose_usual_colours_are_alike_do_not_both_get_them():
    names = "road", "background", "wall", "building"
    assert least_difference(overlay_colours(names, np.zeros((4, 3), np.uint8))) > 13


def test_a_palette_is_kept_unless_its_colours_are_alike():
    apart = np.array([(255, 0, 0), (0, 255, 0), (0, 0, 255)], np.uint8)
    np.testing.assert_array_equal(overlay_colours("abc", apart), apart)
    many = overlay_colours([f"class {n}" for n in range(255)], np.zeros((255, 3), np.uint8))
    assert len(np.unique(many, axis=0)) == 255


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
