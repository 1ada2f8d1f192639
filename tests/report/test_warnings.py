"""The page and the manual explain every warning, in the same words."""

import re
from pathlib import Path

import pytest

from gpufacade import facades, geometry
from gpufacade.facades.explanations import EXPLANATIONS, FACADE_WARNINGS, NOT_FOUND, PHOTO_WARNINGS
from tests.report.layout import in_sight, unreadable
from tests.report.runs import facade, open_photo, photo, press, written

MANUAL = Path(__file__).parents[2] / "docs/warnings.md"


def test_every_code_that_the_package_gives_is_explained():
    """Codes are constants that spell their own names, such as `DARK = "dark"`."""
    codes = set()
    folders = (Path(package.__file__).parent for package in (facades, geometry))
    for path in (path for folder in folders for path in folder.rglob("*.py")):
        for names, values in re.findall(r'^([A-Z_, ]+) = (".*")', path.read_text("utf-8"), re.M):
            codes |= set(names.lower().split(", ")) & set(re.findall(r'"(\w+)"', values))
    assert codes == set(EXPLANATIONS)


@pytest.mark.parametrize("warnings", [PHOTO_WARNINGS, FACADE_WARNINGS], ids=["photos", "facades"])
def test_the_manual_has_the_same_table(warnings):
    rows = [
        f"| `{code}` | {it.meaning} | {it.blank} | {it.cure} |" for code, it in warnings.items()
    ]
    table = "\n".join(["| code | meaning | left blank | what to do |", "|---|---|---|---|", *rows])
    assert f"\n\n{table}\n\n" in MANUAL.read_text("utf-8"), f"{MANUAL.name} needs:\n{table}"


def with_warning(code):
    if code in PHOTO_WARNINGS:
        return photo(code, warning=code, facades=[])
    return photo(code, facades=[] if code == NOT_FOUND else [facade(1, warning=code)])


@pytest.mark.parametrize("width", [1280, 390])
def test_the_page_says_what_each_means_and_what_to_do(open_page, tmp_path, width):
    page = open_page(written(tmp_path, map(with_warning, EXPLANATIONS)), width)
    for code, explanation in EXPLANATIONS.items():
        page.click(f"#warnings [value={code}]")
        assert in_sight(page, "#explained")
        assert page.inner_text("#cards .warning").endswith(explanation.label)
        open_photo(page, code)
        for said in (page.text_content("#explained"), page.text_content("#figures .warning")):
            assert all(text.replace("`", "") in said for text in (code, *explanation))
        assert unreadable(page) == []
        press(page, "Escape")
        page.wait_for_selector("#cards .open:focus")
