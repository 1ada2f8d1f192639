"""Telling panoramas, cube maps and fisheyes from flat photos, and levelling a panorama."""

from functools import cache

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from gpufacade.datasets.synthetic import draw_facade
from gpufacade.geometry.lenses import SphereLens, lens_of
from gpufacade.io.photosphere import Coverage
from tests.geotags import sphere_tags
from tests.models.test_framing import WALL, colour_model, framing_of, padded, panorama, saved

SKY, ROAD = (150, 190, 240), (90, 90, 90)


@cache
def street(has_tree=True):
    """A whole sphere. A tree stands on its join, or else there is only the horizon."""
    image = np.full((400, 800, 3), SKY, np.uint8)
    image[200:] = ROAD
    image[100:220, 40:-40] = np.hstack([draw_facade(seed, (120, 180))[0] for seed in range(4)])
    if has_tree:
        leaves = gaussian_filter(np.random.default_rng(0).normal(size=(120, 80)), 3)
        image[100:220, -40:], image[100:220, :40] = np.hsplit(
            (90 + 300 * leaves[..., None]).clip(0, 255) * (0.5, 1, 0.4), 2
        )
    return image


def seen(sphere, down, right, ahead):
    rows = (np.arctan2(down, np.hypot(right, ahead)) / np.pi + 0.5) * len(sphere)
    columns = (np.arctan2(right, ahead) / np.pi + 1) * len(sphere)
    return sphere[rows.astype(int).clip(0, len(sphere) - 1), columns.astype(int) % sphere.shape[1]]


def cube(layout, blank=0):
    v, u = (np.indices((128, 128)) + 0.5) / 64 - 1
    one = np.ones_like(u)
    rays = {"F": (v, u, one), "R": (v, one, -u), "B": (v, -u, -one), "L": (v, -one, u)}
    rays |= {"U": (-one, u, v), "D": (one, u, -v)}
    faces = {name: seen(street(), *own) for name, own in rays.items()}
    faces |= {".": np.full_like(faces["F"], blank), "b": faces["B"][::-1, ::-1]}
    return np.vstack([np.hstack([faces[name] for name in row]) for row in layout.split()])


def fisheye(side, radius=1.0, blank=0):
    v, u = ((np.indices((300, 300)) + 0.5) / 150 - 1) / radius
    off = np.hypot(u, v)
    sines = np.sin(1.7 * off) / off
    image = seen(street(), sines * v, side * sines * u, side * np.cos(1.7 * off))
    image[off > 1] = blank
    return image


@pytest.mark.parametrize("has_tree", [True, False])
@pytest.mark.parametrize(
    ("rows", "top", "bottom"),
    [(np.s_[:], 90, -90), (np.s_[:300], 90, -45), (np.s_[120:280], 36, -36)],
)
@pytest.mark.parametrize("tags", [b"", sphere_tags()])
def test_a_whole_turn_is_known_by_its_edges(has_tree, rows, top, bottom, tags):
    framing = framing_of(saved(street(has_tree)[rows], xmp=tags))
    assert (framing.coverage, framing.wraps) == (Coverage(top, bottom), True)
    assert isinstance(lens_of(framing), SphereLens)


def test_a_sphere_may_be_squeezed_into_a_video_frame():
    assert framing_of(Image.fromarray(street()).resize((640, 360))).coverage == Coverage()


@pytest.mark.parametrize("width", [400, 356, 533, 800])
@pytest.mark.parametrize("frame", [(0, 0), (3, 3), (20, 0)])
def test_plain_or_framed_edges_make_no_panorama(width, frame):
    rows, columns = frame
    image = np.full((200 - 2 * rows, width - 2 * columns, 3), WALL, np.uint8)
    image[:, 30:-30] = draw_facade(2, image[:, 30:-30].shape[:2])[0]
    assert framing_of(saved(padded(image, rows, columns, rows, columns, 128))).coverage is None


def test_a_flat_crop_of_a_panorama_is_flat_whatever_its_tags():
    tags = sphere_tags(PoseHeadingDegrees=30)
    framing = framing_of(saved(street()[105:215, 100:320], xmp=tags))
    assert (framing.coverage, framing.heading) == (None, None)


def test_copies_of_one_house_in_a_row_are_no_panorama():
    house = street(False)[140:260, :200].copy()
    house[:, -40:] = house[:, :40]
    assert framing_of(np.tile(house, (1, 8, 1))).coverage is None


@pytest.mark.parametrize(
    ("layout", "blank"),
    [
        (".U.. LFRB .D..", 0),
        ("U... FRBL D...", 255),
        (".U. LFR .D. .b.", 128),
        ("FRBLUD", 0),
        ("R L U D F B", 0),
        ("RLU DFB", 0),
    ],
)
def test_a_cube_map_has_a_warning_and_no_figures(layout, blank):
    result = colour_model().measure(saved(cube(layout, blank)))
    assert (result.warnings, result.window_to_wall_ratio) == (("cube_map",), None)


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.hstack([fisheye(1), fisheye(-1)]),
        lambda: np.vstack([fisheye(1, 1.05), fisheye(-1, 1.05)]),
        lambda: padded(np.hstack([fisheye(1, 0.93), fisheye(-1, 0.93)]), 0, 0, 38, 0),
        lambda: np.hstack([fisheye(1, blank=255), fisheye(-1, blank=255)]),
        lambda: padded(fisheye(1), 0, 75, 0, 75),
    ],
)
def test_a_fisheye_has_a_warning_unless_the_user_says_flat(make):
    assert colour_model().measure(saved(make())).warnings == ("fisheye",)
    assert framing_of(saved(make()), "flat").warning is None


@pytest.mark.parametrize("across", [3, 6])
def test_six_photos_side_by_side_are_no_cube(across):
    photos = np.array([draw_facade(seed, (128, 128))[0] for seed in range(6)])
    sheet = np.vstack([np.hstack(row) for row in photos.reshape(-1, across, 128, 128, 3)])
    assert framing_of(sheet).warning is None


def test_a_tilted_panorama_is_levelled_by_its_tags_and_labelled_in_its_own_pixels():
    degrees = (np.indices((400, 800)) + 0.5) * 0.45 - [[[90]], [[180]]]
    (sin_y, sin_x), (cos_y, cos_x) = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
    down, right, ahead = sin_y, cos_y * sin_x, cos_y * cos_x
    roll, pitch = np.radians([9, -24])
    down, right = (
        np.cos(roll) * down + np.sin(roll) * right,
        np.cos(roll) * right - np.sin(roll) * down,
    )
    down, ahead = (
        np.cos(pitch) * down - np.sin(pitch) * ahead,
        np.cos(pitch) * ahead + np.sin(pitch) * down,
    )
    tilted = seen(panorama(7, 800), down, right, ahead)
    tags = sphere_tags(PosePitchDegrees=-24, PoseRollDegrees=9, PoseHeadingDegrees=225)
    model, photo = colour_model(), saved(tilted, "WEBP", lossless=True, xmp=tags)

    result, framing = model.measure(photo), framing_of(photo)
    assert (len(result.windows), framing.heading) == (72, 225)
    truth = np.array(model._labeller.channels)[tilted.argmax(axis=2)]
    assert (result.classes == truth).mean() > 0.98
    lens, places = lens_of(framing), np.moveaxis(np.indices((400, 800)) + 0.5, 0, -1)
    np.testing.assert_allclose(lens.rays(places), np.dstack([down, right, ahead]), atol=1e-9)
    np.testing.assert_allclose(lens.places(lens.rays(places)), places, atol=1e-6)


def test_a_logo_on_the_ground_is_no_wall():
    photo = panorama(7)
    plain = colour_model().measure(photo)
    photo[330:] = photo[150:220]
    with_logo = colour_model().measure(photo)
    assert len(with_logo.windows) == len(plain.windows)
    assert with_logo.window_to_wall_ratio == pytest.approx(plain.window_to_wall_ratio, rel=0.01)
