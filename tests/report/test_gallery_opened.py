"""The page of a run: an opened photo."""

import numpy as np
import pytest
from PIL import Image

from gpufacade.facades.objects import DOOR, WINDOW
from tests.report.layout import in_sight, unreadable
from tests.report.runs import facade, names, open_photo, opened, photo, press, settled, written

PICTURES = {kind: f"pictures/{kind}.png" for kind in ("thumbnail", "overlay", "plain")}
BOXES = [(WINDOW, [20, 30, 40, 50]), (WINDOW, [300, 40, 20, 20]), (DOOR, [200, 220, 30, 70])]


def strip(number):
    """The outline of one of eight facades side by side. All reach past the photo's top."""
    left, right = 50 * number - 50, 50 * number
    return left, -900, right, -900, right, 200, left, 200


@pytest.fixture
def show(open_page, tmp_path):
    (tmp_path / "pictures").mkdir()
    for path in PICTURES.values():
        Image.new("RGB", (40, 30)).save(tmp_path / path)

    def show(width=1280, **changes):
        one = photo("house", pictures=PICTURES) | changes
        page = open_page(written(tmp_path, [one]), width, ["pictures"])
        open_photo(page, "house")
        return page

    return show


def box_in_photo(page, locator):
    """x, y, width and height, in the pixels of the 400×300 photo."""
    picture, box = page.locator("#stage img").bounding_box(), locator.bounding_box()
    assert picture["width"] / picture["height"] == pytest.approx(4 / 3, abs=0.01)
    sides = box["x"] - picture["x"], box["y"] - picture["y"], box["width"], box["height"]
    return np.array(sides) * 400 / picture["width"]


def middle_in_photo(page, locator):
    x, y, width, height = box_in_photo(page, locator)
    return x + width / 2, y + height / 2


@pytest.mark.parametrize("width", [1280, 390])
def test_facades_are_numbered_on_a_picture_that_stays_beside_their_figures(show, width):
    facades = [facade(number, strip(number), warning="cut_top") for number in range(1, 9)]
    page = show(width, facades=facades)
    for number in (8, 1, 5):
        badge = page.locator(f"#stage .number:text-is('{number}')")
        assert middle_in_photo(page, badge) == pytest.approx((50 * number - 25, 100), abs=1)
        badge.click()
        assert page.inner_text("section.chosen h3").startswith(f"Facade {number}")
        assert in_sight(page, "section.chosen .counts") and in_sight(page, "#stage")
        assert page.get_attribute("polygon.chosen", "data-facade") == str(number)
    assert unreadable(page) == []


def test_a_facade_across_a_panoramas_join_is_numbered_on_its_wider_part(show):
    bent = [380, 100, 440, 80, 500, 100, 500, 200, 440, 220, 380, 200]
    page = show(facades=[facade(1) | {"outline": bent}])
    assert page.locator("#stage polygon").count() == 2
    assert 0 < middle_in_photo(page, page.locator("#stage .number"))[0] < 100


@pytest.mark.parametrize("width", [1280, 390])
def test_the_counted_windows_and_the_plain_photo_can_be_seen(show, width):
    page = show(width, objects=[{"category_id": kind, "bbox": box} for kind, box in BOXES])
    assert page.get_attribute("#stage img", "src") == PICTURES["overlay"]
    page.click("#views :text('Counted')")
    assert page.get_attribute("#stage img", "src") == PICTURES["plain"]
    drawn = [*page.locator("#stage .window").all(), *page.locator("#stage .door").all()]
    for rectangle, (_, box) in zip(drawn, BOXES, strict=True):
        x, y, columns, rows = box
        assert middle_in_photo(page, rectangle) == pytest.approx(
            (x + columns / 2, y + rows / 2), abs=1
        )
        assert box_in_photo(page, rectangle)[2:] == pytest.approx((columns, rows), abs=4)
    press(page, "v")
    assert page.get_attribute("#stage img", "src") == PICTURES["plain"]
    assert page.get_attribute("#full-size", "href") == PICTURES["plain"]
    assert page.locator("#stage svg *, #stage .number").count() == 0


@pytest.mark.parametrize("kind", ["overlay", "thumbnail"])
def test_without_a_plain_photo_the_windows_are_drawn_on_what_there_is(show, kind):
    objects = [{"category_id": WINDOW, "bbox": [1, 2, 3, 4]}]
    page = show(pictures={kind: PICTURES[kind]}, objects=objects)
    assert page.is_visible("#no-plain")
    press(page, "v")
    assert page.get_attribute("#stage img", "src") == PICTURES[kind]
    assert page.locator("#stage .window").count() == 1
    press(page, "v")
    assert page.text_content("#views [aria-pressed=true]") == "Overlay"


def test_a_photo_whose_pictures_are_gone_still_has_its_figures(show):
    page = show(pictures={})
    assert page.text_content("#stage .missing") == "The picture is missing."
    assert page.locator("#figures section").count() == 2 and page.is_hidden("#full-size")


def test_next_goes_through_several_matches_and_on_from_a_single_one(open_page, tmp_path):
    page = open_page(written(tmp_path))
    page.fill("#search", "9.jpg")
    open_photo(page, "p000049")
    page.click("dialog :text('Next')")
    assert opened(page) == "p000059"
    page.click("#close")

    page.fill("#search", "p000059.jpg")
    open_photo(page, "p000059")
    page.click("dialog :text('Next')")
    assert opened(page) == "p000060" and page.text_content("#position") == "61 of 150"
    page.click("#close")
    page.wait_for_selector("#cards .open:focus:has-text('p000060')")
    page.go_back()
    page.go_back()
    assert names(settled(page)) == ["p000059"]
