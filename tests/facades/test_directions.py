import numpy as np
import pytest

from tests.facades.streets import Camera, Panorama, Placed, house, result_of, seen

HEADING = 350


def turned(turn):
    """About its middle, which is 20 m ahead and 2 m to the right."""
    along = Placed(None, None, turn).along
    return Placed(house(3, 4), tuple((2, 20) - 6 * along), turn)


def assert_points(degrees, expected, within=2):
    assert 0 <= degrees < 360
    assert abs((degrees - HEADING - expected + 180) % 360 - 180) < within


def only_facade(camera, placed, **tags):
    [facade] = result_of(*seen(camera, placed), heading=HEADING, **tags).facades
    return facade


@pytest.mark.parametrize("focal", [260, 600])
@pytest.mark.parametrize(("turn", "pitch"), [(0, 0), (35, 0), (-50, 8), (20, 12)])
def test_a_known_lens_gives_both_directions(turn, pitch, focal):
    facade = only_facade(Camera(pitch, focal), turned(turn), focal_length=focal / 600)
    assert_points(facade.bearing, np.degrees(np.arctan2(2, 20)))
    assert_points(facade.facing, 180 - turn)


@pytest.mark.parametrize("focal", [260, 600])
@pytest.mark.parametrize(("turn", "pitch"), [(0, 0), (0, 12), (40, 12), (-30, 12)])
def test_an_unknown_lens_does_for_a_frontal_wall_or_a_pitched_camera(turn, pitch, focal):
    assert_points(only_facade(Camera(pitch, focal), turned(turn)).facing, 180 - turn, within=5)


def test_a_level_camera_of_unknown_lens_cannot_tell_how_far_a_wall_is_turned():
    facade = only_facade(Camera(0), turned(35))
    assert facade.facing is None
    assert_points(facade.bearing, np.degrees(np.arctan2(2, 20)))


def test_a_panorama_gives_them_all_round():
    street = Placed(house(3, 4), (-11, -6), 100), Placed(house(3, 4), (6, -10), 180)
    result = result_of(*seen(Panorama(), *street), projection="sphere", heading=HEADING)
    behind, left = sorted(result.facades, key=lambda facade: facade.bearing)
    for facade, placed in ((left, street[0]), (behind, street[1])):
        assert_points(facade.bearing, np.degrees(np.arctan2(*placed.corners.mean(axis=0)[1:])))
        assert_points(facade.facing, 180 - placed.turn)


def test_given_corners_have_them_too():
    placed, camera = turned(30), Camera()
    result = result_of(*seen(camera, placed), heading=HEADING, focal_length=0.7)
    [facade] = result.with_corners([camera.places(placed.corners)]).facades
    assert_points(facade.facing, 150, within=0.2)


def test_they_are_unknown_without_a_heading_and_in_a_strip():
    photo, classes = seen(Camera(), turned(0))
    strip = result_of(np.tile(photo, (1, 3, 1)), np.tile(classes, 3), heading=HEADING)
    for result in (result_of(photo, classes), strip):
        assert {(facade.bearing, facade.facing) for facade in result.facades} == {(None, None)}
