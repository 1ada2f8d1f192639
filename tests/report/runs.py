"""Made-up runs of `predict`, and what a reader does on their page."""

from datetime import date

from gpufacade.facades.facade import LAST_COLUMNS, main_columns
from gpufacade.report.gallery import Run, write_gallery

RUN = Run("street", "ab12" * 16, date(2026, 3, 4), ["summary.csv"])
FIGURES = "windows", "doors", "storeys", "window_to_wall_ratio"
MAIN_WARNINGS = "cut_side", "cut_top cut_side", None, "cut_side", "oblique", None


def facade(number, outline=(10, 10, 90, 10, 90, 70, 10, 70), **changes):
    corners = dict(zip(("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4"), outline, strict=True))
    figures = dict(zip(FIGURES, (4, 1, 2, 0.25), strict=True))
    rest = {"facade": number, "main": number == 1, "warning": None, "picture": None}
    return figures | corners | dict.fromkeys(LAST_COLUMNS) | rest | changes


def photo(name, **changes):
    figures = dict(zip(FIGURES, (4, 1, 2, 0.2), strict=True))
    rest = {"warning": None, "facades": [facade(1)], "objects": [], "pictures": {}}
    row = {"photo": name, "width": 400, "height": 300} | figures | rest | changes
    return main_columns(row) | row


def made_up(number):
    """Every seventh has no figures, and most others a warning on the main facade."""
    name = f"p{number:06}"
    if number % 7 == 3:
        warning = ("dark", "unsure")[number % 2]
        return photo(name, **dict.fromkeys(FIGURES), warning=warning, facades=[])
    values = number * 37 % 101, number % 3, 1 + number % 15, number * 13 % 100 / 100
    figures = dict(zip(FIGURES, values, strict=True))
    main = facade(1, **figures, warning=MAIN_WARNINGS[number % 6])
    return photo(name, **figures, facades=[main, facade(2, warning="hidden")])


PHOTOS = list(map(made_up, range(150)))


def written(folder, photos=PHOTOS, run=RUN):
    folder.mkdir(exist_ok=True)
    write_gallery(folder / "index.html", run, photos)
    return folder / "index.html"


def settled(page):
    page.wait_for_selector("[aria-busy=true]", state="detached")
    return page


def names(page):
    return page.locator("#cards bdi").all_text_contents()


def on_all_pages(page, read=names):
    seen = read(page)
    while page.locator("nav [data-step='1']").first.get_attribute("aria-disabled") == "false":
        page.locator("nav [data-step='1']").last.click()
        seen += read(page)
    return seen


def open_photo(page, name):
    page.locator("#cards .open", has_text=name).click()
    settled(page)


def opened(page):
    return settled(page).text_content("#name") if page.is_visible("dialog") else None


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
