import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import gpufacade as gf
from gpufacade import backend
from gpufacade.facades import result as result_module
from tests.facades import streets
from tests.facades.streets import Camera, Panorama, Placed, house, result_of, seen

FRONT = Placed(house(3, 5), (-7.5, 20))
BLUE = (150, 170, 210)


def assert_is(facade, placed, camera, storeys, pixels=6, ratio=0.012):
    np.testing.assert_allclose(facade.corners, camera.places(placed.corners), atol=pixels)
    assert facade.storeys == storeys
    assert facade.window_to_wall_ratio == pytest.approx(placed.house.ratio, abs=ratio)


@pytest.mark.parametrize(("turn", "pitch"), [(0, 0), (0, 17), (30, 10), (-45, 5)])
def test_a_house_is_measured_the_same_from_any_side(turn, pitch):
    placed, camera = Placed(house(3, 5), (-6.5, 22 - turn / 10), turn), Camera(pitch)
    result = result_of(*seen(camera, placed))
    [facade] = result.facades
    assert isinstance(facade, gf.Facade)
    assert_is(facade, placed, camera, 3)
    assert (len(facade.windows), len(facade.doors), result.storeys) == (14, 1, 3)
    assert (facade.main, facade.warnings) == (True, ())
    assert facade.shape[1] / facade.shape[0] == pytest.approx(15 / 9, rel=0.08)


def test_the_homography_leads_to_the_upright_picture():
    result = result_of(*seen(Camera(), Placed(house(3, 5), (-6, 18), 35)))
    [facade] = result.facades
    picture, (height, width) = result.rectified(facade), facade.shape
    assert picture.shape == (height, width, 3)

    def upright(places):
        mapped = np.column_stack([places, np.ones(len(places))]) @ facade.homography.T
        return mapped[:, :2] / mapped[:, 2:]

    corners = [(0, 0), (0, width), (height, width), (height, 0)]
    np.testing.assert_allclose(upright(facade.corners), corners, atol=1e-6)
    boxes = facade.windows.boxes
    rows, columns = upright((boxes[:, :2] + boxes[:, 2:]) / 2).astype(int).T
    assert (picture[rows, columns] == streets.COLOURS[streets.WINDOW]).all()


def test_the_ratio_is_that_of_the_wall_and_not_of_its_picture():
    half_blank = house(3, 6)
    half_blank.classes[:, 180:], half_blank.photo[:, 180:] = streets.WALL, half_blank.photo[0, 0]
    result = result_of(*seen(Camera(), Placed(half_blank, (-5, 12), 50)))
    assert result.facades[0].window_to_wall_ratio == pytest.approx(half_blank.ratio, abs=0.008)
    assert result.window_to_wall_ratio > half_blank.ratio + 0.025


@pytest.mark.parametrize(
    ("drawn", "storeys"),
    [
        (house(3, 5, dormers=True), 3),
        (house(2, 5, dormers=True, cellar=True), 2),
        (house(4, 5, shop=True), 4),
        (house(1, 5), 1),
        (house(1, 5, dormers=True), 1),
    ],
)
def test_storeys_lie_between_the_cellar_and_the_eaves(drawn, storeys):
    placed = Placed(drawn, (-7, 20), 15)
    [facade] = result_of(*seen(Camera(), placed)).facades
    assert_is(facade, placed, Camera(), storeys)


@pytest.mark.parametrize("dormers", [False, True])
def test_with_a_class_for_roofs_only_windows_within_the_roof_are_dormers(dormers):
    """Such a roof may have the wall's colour, and the top storey another colour than the rest."""
    drawn, roof = house(3, 5, dormers=True, sill=12), len(streets.NAMES)
    above_eaves = drawn.classes[: drawn.roof]
    above_eaves[(above_eaves == streets.WALL) | (not dormers)] = roof
    drawn.photo[drawn.classes == roof] = 220, 200, 160
    top_storey = np.s_[drawn.roof : drawn.roof + 55]
    drawn.photo[top_storey][drawn.classes[top_storey] == streets.WALL] = 130, 60, 50
    photo, classes = seen(Camera(), Placed(drawn, (-7, 20), 15))
    assert result_of(photo, classes, (*streets.NAMES, "roof")).storeys == 3


def test_a_corner_house_has_two_facades_and_the_larger_is_main():
    right = Placed(house(3, 5), (-3, 16), 35)
    left = Placed(house(3, 3), (-3 - 9 * np.sin(np.radians(35)), 16 + 9 * right.along[0]), -55)
    facades = result_of(*seen(Camera(), left, right)).facades
    assert [facade.main for facade in facades] == [False, True]
    assert [len(facade.windows) for facade in facades] == [8, 14]
    for facade, placed in zip(facades, (left, right), strict=True):
        # No edge marks the corner, so it is found only to within half a metre.
        assert_is(facade, placed, Camera(), 3, pixels=13, ratio=0.02)


def test_neighbours_are_parted_and_the_one_in_the_middle_is_main():
    street = (
        Placed(house(4, 3, BLUE, sill=10), (-13.5, 26)),
        Placed(house(3, 3), (-4.5, 26)),
        Placed(house(2, 3, (200, 120, 110)), (4.5, 26)),
    )
    result = result_of(*seen(Camera(), *street))
    assert [facade.storeys for facade in result.facades] == [4, 3, 2]
    assert result.storeys == 3


def test_a_wide_strip_has_a_facade_for_each_house():
    counts = [3, 5, 2, 4, 6, 3]
    camera = Camera(0, 3000, (400, 1200))
    street = [
        Placed(house(count, 4, (BLUE, (220, 200, 160))[place % 2]), (13 * place - 39, 300))
        for place, count in enumerate(counts)
    ]
    assert [facade.storeys for facade in result_of(*seen(camera, *street)).facades] == counts


@pytest.mark.parametrize("copies", [8, 31])
def test_a_long_strip_of_photos_gives_every_house(copies):
    camera = Camera(8, shape=(360, 240))
    photo, classes = seen(camera, Placed(house(3, 3), (-4.3, 19), 8))
    facades = result_of(np.tile(photo, (1, copies, 1)), np.tile(classes, copies)).facades
    assert [(it.storeys, len(it.windows), it.warnings) for it in facades] == [(3, 8, ())] * copies


def test_a_wall_that_is_longer_than_a_stretch_of_a_strip_stays_whole():
    long = Placed(house(3, 24), (-36, 300))
    [facade] = result_of(*seen(Camera(0, 4000, (200, 1100)), long)).facades
    assert len(facade.windows) == 71


def test_like_houses_are_parted_where_sky_shows_above_a_tree_between_them():
    street = Placed(house(3, 3), (-10, 22)), Placed(house(3, 3), (1, 22))
    photo, classes = seen(Camera(0), *street)
    classes[85:200, 220:260], classes[200:212, 220:260] = streets.TREE, streets.WALL
    assert [len(it.windows) for it in result_of(photo, classes).facades] == [8, 8]


def test_a_long_wall_has_an_unsure_outline_unless_it_stands_free():
    photo, classes = seen(Camera(0), Placed(house(2, 7), (-10.5, 25)))
    assert result_of(photo, classes).facades[0].warnings == ()
    classes[60:210, 20:66] = streets.TREE
    [facade] = result_of(photo, classes).facades
    assert (facade.warnings, facade.storeys) == (("unsure_outline",), 2)


def test_storeys_that_do_not_fit_the_walls_height_are_blank():
    drawn = house(5, 5)
    drawn.classes[:120] = streets.WALL
    [facade] = result_of(*seen(Camera(), Placed(drawn, (-7.5, 28)))).facades
    assert (facade.warnings, facade.storeys) == (("unsure_storeys",), None)


def test_a_bungalows_tall_windows_have_not_run_together():
    bungalow = house(1, 6)
    for left in range(70, 360, 60):
        bungalow.classes[8:52, left : left + 42] = streets.WINDOW
    [facade] = result_of(*seen(Camera(0), Placed(bungalow, (-9, 20)))).facades
    assert (facade.warnings, facade.storeys) == ((), 1)


def test_a_wall_without_windows_has_a_ratio_only_if_one_would_have_shown():
    blank = house(3, 3)
    blank.classes[:] = streets.WALL
    near, far = Placed(blank, (1, 20)), Placed(blank, (-1, 110))
    result = result_of(*seen(Camera(0), far, near, Placed(house(3, 3), (-11, 20))))
    large, small = result.with_corners([Camera(0).places(it.corners) for it in (near, far)]).facades
    assert (large.window_to_wall_ratio, large.warnings) == (0, ("few_windows",))
    assert (small.window_to_wall_ratio, small.warnings) == (None, ("few_windows", "unsure_ratio"))


def behind_a_tree(cells):
    photo, classes = seen(Camera(), FRONT)
    photo[cells], classes[cells] = streets.COLOURS[streets.TREE], streets.TREE
    return result_of(photo, classes)


def test_what_a_tree_hides_is_left_out():
    [facade] = behind_a_tree(np.s_[135:300, 208:272]).facades
    assert_is(facade, FRONT, Camera(), 3)
    assert len(facade.windows) == 12


def test_a_wall_that_is_mostly_hidden_has_no_ratio():
    [facade] = behind_a_tree(np.s_[125:300, 125:365]).facades
    assert "hidden" in facade.warnings
    assert facade.window_to_wall_ratio is None


@pytest.mark.parametrize(
    ("crop", "code", "storeys"),
    [
        (np.s_[125:], "cut_top", (None, 2)),
        (np.s_[:190], "cut_bottom", (None, 3)),
        (np.s_[:, :330], "cut_side", (4, None)),
    ],
)
def test_the_frame_cuts_a_facade_off(crop, code, storeys):
    photo, classes = seen(Camera(0, shape=(440, 480)), Placed(house(4, 5), (-7.5, 22)))
    [facade] = result_of(photo[crop], classes[crop]).facades
    assert (facade.warnings, (facade.storeys, facade.storeys_at_least)) == ((code,), storeys)


def test_windows_that_have_run_together_give_no_figures():
    flooded = house(3, 5)
    flooded.classes[10:170, 70:290] = streets.WINDOW
    [facade] = result_of(*seen(Camera(), FRONT._replace(house=flooded))).facades
    assert facade.warnings == ("merged_windows",)
    assert (facade.storeys, facade.window_to_wall_ratio) == (None, None)


@pytest.mark.parametrize("level", [0, 255])
def test_bars_only_move_a_facade(level):
    photo, classes = seen(Camera(), Placed(house(3, 5), (-6, 18), 30))
    bars = ((40, 10), (70, 0))
    barred = np.pad(photo, (*bars, (0, 0)), constant_values=level)
    [plain] = result_of(photo, classes).facades
    [moved] = result_of(barred, np.pad(classes, bars, constant_values=streets.WALL)).facades
    np.testing.assert_allclose(moved.corners, np.add(plain.corners, (40, 70)), atol=1e-6)
    assert (moved.shape, repr(moved)) == (plain.shape, repr(plain))


def test_a_large_photo_gives_what_a_small_one_does():
    placed = Placed(house(3, 5), (-6, 18), 30)
    photo, classes = seen(Camera(), placed)
    large = np.array(Image.fromarray(photo).resize((2880, 2160), Image.Resampling.BILINEAR))
    [facade] = result_of(large, classes.repeat(6, 0).repeat(6, 1)).facades
    assert_is(facade, placed, Camera(10, 6 * 420, (2160, 2880)), 3, pixels=36)


@pytest.fixture(scope="module")
def all_round():
    street = (
        Placed(house(3, 5, dormers=True), (-9, 9), 10),
        Placed(house(4, 4, BLUE), (6, -10), 180),
    )
    return street, result_of(*seen(Panorama(), *street), projection="sphere")


def test_a_panorama_has_facades_all_round_and_across_its_join(all_round):
    (ahead, behind), result = all_round
    first, second = sorted(result.facades, key=lambda facade: facade.corners[0, 1])
    assert_is(first, ahead, Panorama(), 3)
    expected = Panorama().places(behind.corners) + np.outer((0, 1, 1, 0), (0, 1000))
    np.testing.assert_allclose(second.corners, expected, atol=6)
    assert (second.storeys, len(second.windows), second.warnings) == (4, 15, ())
    assert second.window_to_wall_ratio == pytest.approx(behind.house.ratio, abs=0.012)
    assert second.outline[:, 0].min() < second.corners[:, 0].min() - 10  # the eaves bend


def test_a_panoramas_facade_is_rectified_across_its_join(all_round):
    (_, behind), result = all_round
    given = result.with_corners([Panorama().places(behind.corners)[::-1]])
    picture = Image.fromarray(given.rectified(given.facades[0]))
    assert picture.width == pytest.approx(picture.height, abs=1)
    difference = np.asarray(picture.resize((240, 240)), int) - behind.house.photo
    assert abs(difference).mean() < 8


def test_given_corners_replace_the_search_and_keep_their_order():
    result = result_of(*seen(Camera(), FRONT))
    whole = Camera().places(FRONT.corners)
    lower = Camera().places(Placed(house(2, 2), (-7.5, 20)).corners)
    first, second = result.with_corners([lower, whole[[2, 0, 3, 1]]]).facades
    assert (first.storeys, len(first.windows), first.main) == (2, 3, False)
    assert_is(second, FRONT, Camera(), 3, pixels=1e-6)
    assert len(result.facades) == 1
    assert result.with_corners([]).facades == ()
    with pytest.raises(gf.InputError, match="four"):
        result.with_corners(whole)


def test_the_corners_of_a_found_facade_give_it_again_with_its_cuts():
    photo, classes = seen(Camera(), FRONT)
    right = len(photo[0]) * 3 // 5
    result = result_of(photo[:, :right], classes[:, :right])
    [found] = result.facades
    assert "cut_side" in found.warnings
    assert result.with_corners([found.corners.round(1)[::-1]]).to_dict() == result.to_dict()
    [moved] = result.with_corners([found.corners - (0, 3)]).facades
    assert moved.warnings == ()


def test_a_facade_that_was_found_far_past_the_frame_can_be_edited():
    camera = Camera(25)
    result = result_of(*seen(camera, Placed(house(5, 9), (-13.5, 14))))
    [found] = result.facades
    assert found.corners[:, 1].min() < -0.1 * camera.shape[1]
    edited = found.corners.round(1)
    edited[0] += 3
    [given] = result.with_corners([edited]).facades
    np.testing.assert_allclose(given.corners, edited)
    with pytest.raises(gf.InputError, match="far outside"):
        result.with_corners([edited * 2])


def test_corners_on_the_frame_are_believed():
    drawn = house(3, 5)
    corners = [(0, 0), (0, 300), (180, 300), (180, 0)]
    result = result_of(drawn.photo, drawn.classes).with_corners([corners])
    assert (result.storeys, result.facades[0].warnings) == (3, ())
    np.testing.assert_array_equal(result.rectified(result.facades[0]), drawn.photo)


def test_a_model_needs_a_wall_to_search_and_windows_to_measure():
    photo, classes = seen(Camera(), FRONT)
    [blank] = result_of(photo, classes, ("sky", "road", "wall", "deco", "door", "tree")).facades
    np.testing.assert_allclose(blank.corners, Camera().places(FRONT.corners), atol=6)
    assert (blank.storeys, blank.window_to_wall_ratio) == (None, None)
    assert blank.warnings == ("few_windows",)

    result = result_of(photo, classes, ("sky", "road", "rest", "window", "door", "tree"))
    assert (result.facades, result.storeys) == ((), None)
    [given] = result.with_corners([Camera().places(FRONT.corners)]).facades
    assert (given.storeys, given.window_to_wall_ratio) == (3, None)


def test_a_result_with_a_warning_has_no_facades(monkeypatch):
    monkeypatch.setattr(result_module, "warnings_about", lambda *_: ("dark",))
    result = result_of(*seen(Camera(), FRONT))
    assert (result.facades, result.storeys) == ((), None)


def test_the_search_waits_until_it_is_needed_and_is_drawn_on_the_overlay(monkeypatch):
    result = result_of(*seen(Camera(), FRONT))
    with monkeypatch.context() as patch:
        patch.setattr(result_module, "find_facades", None)
        plain = result.overlay(facades=False)
    row, column = result.facades[0].corners[:2].mean(axis=0).astype(int)
    assert result.overlay()[row - 1 : row + 2, column].min(axis=1).max() == 255
    assert plain[row - 1 : row + 2, column].min(axis=1).max() < 255


def test_the_search_needs_no_back_end_and_gives_the_same_on_any_thread(monkeypatch):
    results = [result_of(*seen(Camera(), FRONT)) for _ in range(3)]
    assert not any(result.warnings for result in results)
    monkeypatch.setattr(backend, "device", None, raising=False)
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda it: (it.facades[0], it.rectified(it.facades[0])), results))
    monkeypatch.undo()
    assert len({facade.corners.tobytes() + picture.tobytes() for facade, picture in found}) == 1
    assert repr(pickle.loads(pickle.dumps(results[0])).facades) == repr(results[0].facades)


@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (300, 3), (40, 50), (120, 240)])
@pytest.mark.parametrize("projection", ["flat", "sphere"])
def test_noise_gives_sound_facades_or_none(shape, projection):
    random = np.random.default_rng(0)
    for block in (1, 7, 25):
        blocks = random.integers(0, 6, np.add(shape, block) // block, np.uint8)
        classes = blocks.repeat(block, 0).repeat(block, 1)[: shape[0], : shape[1]]
        result = result_of(streets.COLOURS[classes], classes, projection=projection)
        assert sum(facade.main for facade in result.facades) == bool(result.facades)
        for facade in result.facades:
            assert np.isfinite(facade.outline).all()
            assert result.rectified(facade).shape[:2] == facade.shape
