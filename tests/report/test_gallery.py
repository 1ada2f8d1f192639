"""The page of a run: its overview and its cards."""

import csv
import re
import shutil
from collections import Counter
from statistics import median

import pytest

from gpufacade.facades.explanations import EXPLANATIONS
from gpufacade.jobs.predict import predict_to_folder
from tests import small
from tests.geotags import tagged_photo
from tests.report.layout import unreadable
from tests.report.names import AWKWARD
from tests.report.runs import (
    FIGURES,
    PHOTOS,
    RUN,
    made_up,
    names,
    on_all_pages,
    opened,
    photo,
    press,
    settled,
    written,
)

FOLDERS = "index-thumbnails", "overlays", "index-photos", "labels", "rectified"
FILE_NAMES = [*(name.replace("/", "|") for name in AWKWARD), "sub/50% #1?", "long" * 40]


@pytest.fixture
def page(open_page, tmp_path):
    return open_page(written(tmp_path))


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
    links = [link.get_attribute("href") for link in page.locator("#tables a").all()]
    assert sorted(links) == ["facades.csv", "objects.json", "photos.geojson", "summary.csv"]
    assert all((moved.parent / link).is_file() for link in links)
    assert_pictures_load(page, "#cards", len(FILE_NAMES))
    assert unreadable(page) == []
    page.locator("#cards .open").first.click()
    with (moved.parent / "summary.csv").open(encoding="utf-8-sig") as table:
        rows = list(csv.DictReader(table))
    for name, row in zip(sorted(FILE_NAMES), rows, strict=True):
        assert opened(page) == name
        page.click("#views [value=overlay]")
        assert_pictures_load(page, "dialog", page.locator("dialog section").count())
        assert page.get_attribute("#stage img", "src").startswith(FOLDERS[overlays])
        page.click("#views [value=counted]")
        assert page.locator("#stage .window").count() == int(row["windows"] or 0)
        assert_pictures_load(page, "#stage", 1)
        assert page.get_attribute("#stage img", "src").startswith(FOLDERS[2 * overlays])
        assert unreadable(page) == []
        page.reload()
        assert opened(settled(page)) == name
        page.click("dialog [data-step='1']", force=True)


def test_a_run_that_changes_nothing_writes_the_same_page(tmp_path):
    tagged_photo(tmp_path / "in/house.jpg", 0)
    pages = []
    for _ in range(2):
        predict_to_folder(tmp_path / "in", tmp_path / "out", small.model())
        pages.append((tmp_path / "out/index.html").read_bytes())
    assert pages[0] == pages[1]


def test_the_model_and_the_date_are_named(open_page, tmp_path):
    page = open_page(written(tmp_path, run=RUN._replace(model=AWKWARD[0])))
    assert page.inner_text("h1") == "150 labelled photos"
    said = page.inner_text("#run")
    assert said == f"Model-labelled by {AWKWARD[0]} (SHA-256 ab12ab12ab12) · 2026-03-04"


def test_a_run_without_photos_has_a_page(open_page, tmp_path):
    page = open_page(written(tmp_path, []))
    assert page.text_content("#count") == "No photos" and page.is_hidden("#overview")


@pytest.mark.parametrize(
    ("key", "figure", "bar_of"),
    [
        ("window_to_wall_ratio", "window_to_wall_ratio", lambda it: min(round(100 * it) // 5, 12)),
        ("facade_ratio", "window_to_wall_ratio", lambda it: min(round(100 * it) // 5, 12)),
        ("storeys", "storeys", lambda it: min(it, 12) - 1),
    ],
)
def test_a_figures_spread_is_drawn_and_a_bar_leads_to_its_photos(page, key, figure, bar_of):
    known = [it for it in PHOTOS if it[figure] is not None]
    said = re.fullmatch(r"Median (\S+), of (\d+) .*", page.inner_text(f"#spread-{key} p"))
    assert float(said[1]) == pytest.approx(median(it[figure] for it in known), abs=0.0051)
    assert int(said[2]) == len(known)
    sizes = Counter(bar_of(it[figure]) for it in known)
    for place, bar in enumerate(page.locator(f"#spread-{key} button").all()):
        height = float(bar.evaluate("it => it.style.getPropertyValue('--share')"))
        assert height == pytest.approx(sizes[place] / max(sizes.values()))
        bar.click()
        assert names(page) == [it["photo"] for it in known if bar_of(it[figure]) == place]


def test_every_count_is_that_of_the_cards_that_show_the_warning(page):
    def warnings(page):
        return page.eval_on_selector_all(
            "#cards li", "all => all.map(it => it.querySelector('.warning')?.textContent ?? '')"
        )

    cards = list(zip([it["photo"] for it in PHOTOS], on_all_pages(page, warnings), strict=True))
    expected = {
        "warned": [name for name, text in cards if text],
        "unwarned": [name for name, text in cards if not text],
        "blank": [name for name, text in cards if text.startswith("No figures")],
    }
    for code in ("dark", "unsure", "cut_side", "cut_top", "oblique"):
        expected[code] = [name for name, text in cards if EXPLANATIONS[code].label in text]
    main_codes = [it["facades"][0]["warning"] or "" for it in PHOTOS if it["facades"]]
    assert len(expected["cut_side"]) == sum("cut_side" in codes for codes in main_codes) == 65
    assert page.locator("#warnings button").count() == len(expected)
    for group, own in expected.items():
        button = page.locator(f"#warnings [value={group}]")
        assert re.findall(r"\d+", button.inner_text()) == [str(len(own))]
        assert page.text_content(f"#filter [value={group}]").endswith(f"({len(own)})")
        button.click()
        assert on_all_pages(page) == own


def test_the_lists_counts_follow_the_search(page):
    page.select_option("#filter", "dark")
    page.fill("#search", "P0001")
    assert names(page) == ["p000108", "p000122", "p000136"]
    assert page.text_content("#filter :checked") == "too dark (3)"
    page.click("#warnings [value=dark]")
    assert len(names(page)) == 10 and page.input_value("#search") == ""


def test_a_search_for_facades_without_a_find_is_told_from_no_search(open_page, tmp_path):
    page = open_page(written(tmp_path, [photo("a", facades=[]), photo("b", facades=None)]))
    page.select_option("#filter", "not_found")
    assert names(page) == ["a"]


@pytest.mark.parametrize("key", FIGURES)
def test_sorting_covers_all_pages_and_puts_blanks_last(page, key):
    known = [it for it in PHOTOS if not it["warning"]]
    blank = [it for it in PHOTOS if it["warning"]]
    for sign in (1, -1):
        page.click(f"#sort [value={key}]")
        expected = sorted(known, key=lambda it: sign * it[key]) + blank
        assert on_all_pages(page) == [it["photo"] for it in expected]


def test_a_photo_is_found_by_its_files_name_or_path(open_page, tmp_path):
    every = ["north/IMG_1", "north/IMG_12", "v1.2/a", "x.jpg", "x.png", "é"]
    page = open_page(written(tmp_path, map(photo, every)))
    for text, expected in {
        "img_1": every[:2],
        "IMG_1.JPG": every[:1],
        "img_1.": every[:1],
        "img_1.jp": every[:1],
        " north\\IMG_12.heic ": every[1:2],
        "D:\\survey\\north\\IMG_1.jpeg": every[:1],
        "v1.2": every[2:3],
        "x.png": every[4:5],
        "e\u0301.tiff": every[5:],
        "IMG_2.jpg": [],
    }.items():
        page.fill("#search", text)
        assert names(page) == expected, text
    assert page.text_content("#count") == "No photos"


def test_the_keyboard_reaches_everything(page):
    def tab_to(selector):
        for _ in range(30):
            press(page, "Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"{selector} is out of reach")

    for selector in ("#tables a", "#warnings button", "#search", "#filter", "#sort button"):
        tab_to(selector)
    press(page, "Enter")
    assert names(page)[0] == "p000149"
    tab_to("#save")
    tab_to("nav [data-step='1']")
    press(page, "Enter")
    assert page.text_content("#count") == "Photos 61 to 120 of 150"
    press(page, "Tab", "Enter")
    assert opened(page) == "p000089"
    figures = page.locator("section[data-facade='1'] .counts b").all_text_contents()
    assert figures == ["0.57", "15", "61", "2"]
    for selector in ("#views button", "#stage .number", "#figures"):
        tab_to(selector)
    press(page, "ArrowLeft", "Escape")
    page.wait_for_selector("#cards .open:focus:has-text('p000090')")
    assert page.text_content("#count") == "Photos 1 to 60 of 150"
    press(page, "Tab", "Space")
    assert page.text_content("#marked") == "1 marked wrong"


def test_100_000_photos_need_no_more_elements_than_150(open_page, page, tmp_path):
    path = written(tmp_path / "large", map(made_up, range(100_000)))
    large = open_page(path)
    assert large.locator(":not(script)").count() == page.locator(":not(script)").count()
    assert path.stat().st_size < 10_000_000
    large.locator("nav input").first.fill("99999")
    press(large, "Enter")
    large.locator("#cards .open").last.click()
    assert opened(large) == "p099999"
    assert large.text_content("section[data-facade='1'] b") == str(made_up(99_999)["facade_ratio"])
