"""The page of a run: marking wrong photos, and saving their list."""

from datetime import date
from functools import partial

import pytest

import gpufacade as gf
from gpufacade.jobs.predict import predict_to_folder
from tests import small
from tests.report.names import AWKWARD
from tests.report.runs import PHOTOS, RUN, names, open_photo, photo, press, settled, written


def mark(page, place):
    page.locator("#cards .mark").nth(place).click()


def saved(page):
    with page.expect_download() as download:
        page.click("#save")
    assert download.value.suggested_filename == "marked-photos.txt"
    return download.value.path()


@pytest.mark.parametrize("width", [1280, 390])
def test_marks_outlast_a_reload_and_are_saved_as_a_list(open_page, tmp_path, width):
    page = open_page(written(tmp_path), width)
    for place in (7, 2, 4, 4):
        mark(page, place)
    open_photo(page, "p000059")
    page.click("#mark")
    press(page, "ArrowRight", "m", "Escape")
    page.reload()
    settled(page).get_by_role("button", name="4 marked wrong").click()
    assert names(page) == ["p000002", "p000007", "p000059", "p000060"]
    assert page.locator("#cards .mark[aria-pressed=true]").count() == 4
    assert saved(page).read_bytes() == b"p000002\np000007\np000059\np000060\n"
    page.click("#clear")
    assert page.text_content("#count") == "Photos 1 to 60 of 150"
    page.reload()
    assert settled(page).text_content("#marked") == "0 marked wrong"


def test_any_name_is_saved_as_it_is(open_page, tmp_path):
    page = open_page(written(tmp_path, map(photo, AWKWARD)))
    for place in range(len(AWKWARD)):
        mark(page, place)
    assert saved(page).read_text("utf-8").splitlines() == list(AWKWARD)


def test_the_saved_list_exports_just_the_marked_photos(open_page, tmp_path):
    for seed, name in enumerate(["=1+1", "a/house", "b/house", "b/house, 2"]):
        small.photo(tmp_path / f"in/{name}.jpg", seed)
    run = partial(predict_to_folder, tmp_path / "in", tmp_path / "out", small.model())
    run()
    before = (tmp_path / "out/index.html").read_bytes()
    page = open_page(tmp_path / "out/index.html", beside=["index-thumbnails"])
    for place in (0, 2):
        mark(page, place)
    run(list_file=saved(page), export="coco")
    exported = gf.open_dataset(tmp_path / "out/export", split="all")
    assert [sample.name for sample in exported] == ["images/=1+1", "images/b/house"]
    assert (tmp_path / "out/index.html").read_bytes() == before


def test_marks_stay_as_a_run_grows_and_no_other_run_has_them(open_page, tmp_path):
    page = open_page(written(tmp_path, PHOTOS[5:]))
    mark(page, 0)
    elsewhere = open_page(written(tmp_path / "other", PHOTOS[5:]), same_browser_as=page)
    assert elsewhere.text_content("#marked") == "0 marked wrong"

    def marked_after(photos, **changes):
        written(tmp_path, photos, RUN._replace(**changes))
        page.reload()
        return settled(page).locator("li:has([aria-pressed=true]) bdi").all_text_contents()

    assert marked_after(PHOTOS, labelled=date(2030, 1, 1)) == ["p000005"]
    assert marked_after(PHOTOS, fingerprint="another model") == []
    assert marked_after([photo("p000005")]) == []  # another photo of that name


def test_two_tabs_lose_none_of_each_others_marks(open_page, tmp_path):
    first = open_page(written(tmp_path))
    second = open_page(tmp_path / "index.html", same_browser_as=first)
    mark(first, 0)
    second.wait_for_selector("#marked:text('1 marked')")
    mark(second, 1)
    first.wait_for_selector("#marked:text('2 marked')")
    assert saved(first).read_text() == "p000000\np000001\n"


def test_a_browser_that_cannot_keep_marks_says_so_and_still_saves_them(open_page, tmp_path):
    page = open_page(written(tmp_path))
    assert page.is_hidden("#unkept")
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
    mark(page, 0)
    mark(page, 1)
    assert page.is_visible("#unkept")
    assert saved(page).read_text() == "p000000\np000001\n"
