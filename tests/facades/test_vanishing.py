import numpy as np
import pytest
from PIL import Image, ImageDraw

from gpufacade.facades.search.segments import find_segments
from gpufacade.facades.search.vanishing import DOWN, Lines, find_down, find_levels, refined
from gpufacade.geometry.lenses import unit


def towards(direction, count, random):
    starts = np.column_stack([random.uniform(-0.4, 0.4, (count, 2)), np.ones(count)])
    ends = starts + 0.15 * direction + random.normal(0, 0.0005, (count, 3))
    return np.stack([starts, ends], axis=1)


def degrees_between(first, second):
    return np.degrees(np.arccos(min(abs(first @ second), 1)))


@pytest.mark.parametrize("zoom", [1, 5])
def test_a_quadrilaterals_sides_are_its_segments(zoom):
    corners = zoom * np.array([(40, 60), (70, 330), (250, 350), (270, 40)])
    picture = Image.new("RGB", (1600 * zoom, 1200 * zoom))
    ImageDraw.Draw(picture).polygon((4 * corners[:, ::-1]).ravel().tolist(), "white")
    found = find_segments(np.array(picture.reduce(4)))
    middles = (corners + np.roll(corners, 1, axis=0)) / 2
    assert len(found) == 4
    for middle in middles:
        assert np.linalg.norm(found.mean(axis=1) - middle, axis=1).min() < 1.5 * zoom


def test_a_flat_picture_has_no_segments():
    assert find_segments(np.full((50, 60, 3), 99, np.uint8)).shape == (0, 2, 2)


def test_directions_are_found_among_stray_lines():
    random = np.random.default_rng(0)
    down = unit(np.array([1, 0.05, -0.3]))
    first = unit(np.cross(down, (0, 0.6, 1)))
    second = np.cross(down, first)
    strays = [towards(unit(random.normal(size=3)), 1, random) for _ in range(60)]
    level = [towards(first, 60, random), towards(second, 30, random)]
    lines = Lines.between(np.vstack([towards(down, 50, random), *level, *strays]))
    assert find_down(lines) @ down > np.cos(np.radians(0.5))
    levels = find_levels(Lines.between(np.vstack(level + strays)), down, 2, 0.3)
    assert max(map(degrees_between, levels, (first, second))) < 0.5


def test_what_the_lines_leave_open_stays_as_it_was():
    nothing = Lines.between(np.zeros((0, 2, 3)))
    np.testing.assert_allclose(find_down(nothing), DOWN)
    one = Lines.between(np.array([[(0, -0.2, 1), (0, 0.2, 1)]]))
    np.testing.assert_allclose(
        refined(unit(np.array([0.01, 0.8, 0.6])), one), (0, 0.8, 0.6), atol=1e-4
    )
