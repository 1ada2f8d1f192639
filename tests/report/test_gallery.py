import shutil

import numpy as np
import pytest

import gpufacade as gf
from gpufacade.jobs.predict import predict_to_folder
from gpufacade.report.gallery import Card, Wall, write_gallery
from gpufacade.report.thumbnails import THUMBNAIL_SIDE, WINDOW_COLOUR, thumbnail
from tests import small
from tests.geotags import tagged_photo
from tests.report.layout import unreadable
from tests.report.names import AWKWARD

FOLDERS = "index-thumbnails", "overlays", "labels", "rectified"
FILE_NAMES = [*(name.replace("/", "|") for name in AWKWARD), "sub/50% #1?", "long" * 40]


def made_up(number):
    """Every seventh has a warning, and every tenth a facade that is cut off."""
    if number % 7 == 3:
        return Card(f"p{number:06}", None, None, None, None, ("dark", "unsure")[number % 2], [], [])
    figures = number * 37 % 101, number % 3, 1 + number % 5, number * 13 % 100 / 100
    wall = Wall(True, *figures, "cut_off" * (number % 10 == 0), None)
    return Card(f"p{number:06}", *figures, "", [], [wall])


CARDS = list(map(made_up, range(150)))


@pytest.fixture
def page(open_page, tmp_path):
    write_gallery(tmp_path / "index.html", CARDS, [])
    return open_page(tmp_path / "index.html")


def names(page):
    return page.locator("#cards bdi").all_text_contents()


def assert_pictures_load(page, scope, count):
    widths = page.eval_on_selector_all(
        f"{scope} img",
        "all => Promise.all(all.map(it => "
        "(it.loading = 'eager', it.decode().then(() => it.naturalWidth))))",
    )
    assert len(widths) == count and min(widths) > 0


@pytest.mark.parametrize("overlays", [True, False])
@pytest.mark.parametrize("width", [1280, 390])
def test_a_runs_page_can_be_moved_and_shows_any_name(open_page, tmp_path, overlays, width):
    folder = tmp_path / "a secret client"
    for seed, name in enumerate(FILE_NAMES):
        tagged_photo(folder / f"in/{name}.jpg", seed)
    (folder / "in/broken.jpg").touch()
    predict_to_folder(folder / "in", folder / "out", small.model(), overlays=overlays, rectify=True)
    moved = shutil.move(folder / "out", tmp_path / "sent") / "index.html"
    assert "secret" not in moved.read_text("utf-8")

    page = open_page(moved, width, FOLDERS)
    assert names(page) == sorted(FILE_NAMES)
    assert page.text_content("details li") == "broken: broken.jpg is empty"
    assert_pictures_load(page, "#cards", len(FILE_NAMES))
    assert unreadable(page) == []
    page.locator("#cards button").first.click()
    for name in sorted(FILE_NAMES):
        assert page.text_content("dialog h2") == name
        assert_pictures_load(page, "dialog", page.locator("dialog section").count())
        assert page.get_attribute("#details > img", "src").startswith(FOLDERS[overlays])
        assert unreadable(page) == []
        page.click("dialog [data-step='1']", force=True)


@pytest.mark.parametrize("key", ["windows", "doors", "storeys", "ratio"])
def test_sorting_covers_all_pages_and_puts_blanks_last(page, key):
    known = [card for card in CARDS if not card.warning]
    blank = [card for card in CARDS if card.warning]
    for sign in (1, -1):
        page.click(f"[data-key={key}]")
        seen = []
        for _ in range(3):
            seen += names(page)
            page.locator("nav [data-step='1']").last.click(force=True)
        expected = sorted(known, key=lambda card: sign * getattr(card, key)) + blank
        assert seen == [card.name for card in expected]


def test_warned_photos_are_a_click_away(page):
    page.get_by_role("button", name="21 with a warning").click()
    assert names(page) == [card.name for card in CARDS if card.warning]
    assert page.locator("#cards .warned").count() == 21
    page.select_option("#filter", "unsure")
    assert names(page) == [card.name for card in CARDS if card.warning == "unsure"]
    page.select_option("#filter", "main facade: cut_off")
    assert names(page) == [card.name for card in CARDS[::10] if not card.warning]
    page.fill("#search", "P0001")
    assert names(page) == ["p000100", "p000110", "p000120", "p000130", "p000140"]
    page.fill("#search", "nothing")
    assert page.text_content("#count") == "No photos"


def test_a_search_without_a_find_is_told_from_no_search(open_page, tmp_path):
    cards = [Card(name, 1, 1, None, 0.1, "", [], walls) for name, walls in [("a", []), ("b", None)]]
    write_gallery(tmp_path / "index.html", cards, [])
    page = open_page(tmp_path / "index.html")
    page.select_option("#filter", "main facade: not_found")
    assert names(page) == ["a"]


def test_the_keyboard_reaches_everything(page):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("Tab", "Tab", "Tab", "Tab", "Enter")  # past the filters, to the order of names
    assert names(page)[0] == "p000149"
    press(*["Tab"] * 8, "Enter")
    assert page.text_content("#count") == "Photos 61 to 120 of 150"
    press("Tab", "Enter")
    assert page.text_content("dialog h2") == "p000089"
    assert page.locator("dialog section").last.locator("b").all_text_contents() == [
        *("61", "2", "5", "0.57")
    ]
    press("ArrowLeft", "Escape")
    page.wait_for_selector("#cards button:focus:has-text('p000090')")
    assert page.text_content("#count") == "Photos 1 to 60 of 150"


def test_the_elements_do_not_grow_with_the_photos(open_page, page, tmp_path):
    write_gallery(tmp_path / "large.html", list(map(made_up, range(100_000))), [])
    large = open_page(tmp_path / "large.html")
    assert large.locator("*").count() == page.locator("*").count()
    assert (tmp_path / "large.html").stat().st_size < 10_000_000
    large.locator("nav input").first.fill("99999")
    large.keyboard.press("Enter")
    assert names(large)[-1] == "p099999"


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
