"""The page of a run: Back and reload keep the reader's place."""

import pytest

from tests.report.runs import names, open_photo, opened, press, settled, written


def place(page):
    controls = page.input_value("#search"), page.input_value("#filter")
    return opened(page), names(page), controls, page.text_content("#sort [aria-pressed=true]")


@pytest.mark.parametrize("width", [1280, 390])
def test_back_forward_and_reload_retrace_every_step(open_page, tmp_path, width):
    page = open_page(written(tmp_path), width)
    places = [place(page)]
    for step in (
        lambda: page.locator("#search").press_sequentially("p000"),
        lambda: page.select_option("#filter", "warned"),
        lambda: page.click("#sort [value=windows]"),
        lambda: page.click("#sort [value=windows]"),
        lambda: page.locator("nav [data-step='1']").first.click(),
        lambda: (open_photo(page, names(page)[3]), press(page, "ArrowRight", "v")),
    ):
        step()
        places.append(place(page))
        assert places[-1] != places[-2]
        page.reload()
        assert place(settled(page)) == places[-1]
    assert page.text_content("#views [aria-pressed=true]") == "Counted"
    for expected in places[-2::-1]:
        page.go_back()
        assert place(page) == expected
    for expected in places[1:]:
        page.go_forward()
        assert place(page) == expected


@pytest.mark.parametrize("width", [1280, 390])
def test_the_list_stays_scrolled(open_page, tmp_path, width):
    page = open_page(written(tmp_path), width)
    page.locator("#cards li").nth(40).scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")
    assert scrolled > 2000

    def is_back():
        page.wait_for_function("y => Math.abs(scrollY - y) < 2", arg=scrolled)
        return opened(page) is None

    open_photo(page, "p000040")
    page.go_back()
    assert is_back()
    page.reload()
    assert is_back()
    page.goto("about:blank")
    page.go_back()
    assert is_back()
    page.evaluate("document.querySelector('#warnings [value=oblique]').click()")
    page.go_back()
    assert is_back()


def test_an_address_from_another_run_shows_what_this_one_has(open_page, tmp_path):
    page = open_page(written(tmp_path))
    page.evaluate("location.hash = 'photo=gone&show=none&sort=x&order=y&view=z&page=99'")
    page.reload()
    assert opened(settled(page)) is None
    assert page.text_content("#count") == "Photos 121 to 150 of 150"
