import csv
import re
from base64 import b64decode
from dataclasses import replace

import matplotlib
import numpy as np
import pytest

import gpufacade as gf
from gpufacade.execution.runner import Failure
from gpufacade.learning.selection import study_classes
from gpufacade.report.plots import StudyPlot
from gpufacade.report.selection import FILES, write_selection
from gpufacade.studies.selection import Selection
from tests.report.layout import unreadable
from tests.report.names import AWKWARD

PLANTED, FORMULA, ROUNDS = AWKWARD[0], "=1+1", 6


@pytest.fixture(scope="module")
def selection():
    """One class that width and mean hue decide, one that is separable, and one of noise."""
    table = np.random.default_rng(0).random((300, 164), np.float32)
    folds = np.arange(300) % 3
    classes = {
        PLANTED: 2 * table[:, 4] + table[:, 9] > 1.8,
        FORMULA: table[:, 0].round(1) > 0.7,
        AWKWARD[2]: np.arange(300) < 12,
    }
    table[:, 0] = table[:, 0].round(1)
    studies = {
        ("stable", name): study_classes(table, labels, folds, [True], ROUNDS)[0]
        for name, labels in classes.items()
    }
    sets = ("stable", "stable at σ = 8")
    skipped = {(s, name): "too few" for s in sets for name in AWKWARD if (s, name) not in studies}
    return Selection(sets, AWKWARD, studies, skipped, 3, 900, 300, (Failure("a", AWKWARD[1]),))


@pytest.fixture(scope="module")
def page_path(selection, tmp_path_factory):
    return write_selection(selection, tmp_path_factory.mktemp("selection") / "new")


def rows_of(page_path, table, name):
    with (page_path.parent / table).open(encoding="utf-8-sig", newline="") as file:
        return [row for row in csv.DictReader(file) if row["class"] == name]


def numbers(rows, column):
    return [float(row[column] or "nan") for row in rows]


def test_the_tables_hold_the_study(selection, page_path):
    assert {path.name for path in page_path.parent.iterdir()} == set(FILES)
    study = selection.study(PLANTED)
    ranking = rows_of(page_path, "ranking.csv", PLANTED)
    assert [(row["rank"], row["feature"], row["name"], row["folds"]) for row in ranking[:2]] == [
        ("1", "f5", "width", "3"),
        ("2", "f10", "mean_hue", "3"),
    ]
    assert numbers(ranking, "alpha") == pytest.approx(study.alphas[study.ranking], rel=1e-5)

    rounds = rows_of(page_path, "rounds.csv", PLANTED)
    assert numbers(rounds, "round") == list(range(1, ROUNDS + 1))
    assert rounds[0]["commonest"] == "width"
    (summary,) = rows_of(page_path, "studies.csv", PLANTED)
    for column in ("error", "precision", "recall", "c1", "c2"):
        assert numbers(rounds, column) == pytest.approx(getattr(study, column), rel=1e-5)
    for column in ("always_no_error", "error", "precision", "recall"):
        assert summary[column] == rounds[-1][column]
    assert float(summary["always_no_error"]) == pytest.approx(study.positives / 300, rel=1e-5)
    assert (summary["rows"], summary["folds"]) == ("300", "3")

    kept = rows_of(page_path, "kept.csv", PLANTED)
    assert numbers(kept, "features_kept") == list(study.kept)
    assert numbers(kept, "error") == pytest.approx(study.kept_error, rel=1e-5)


def test_a_formula_stays_text_and_rounds_after_the_last_name_no_feature(page_path):
    rounds = rows_of(page_path, "rounds.csv", "'" + FORMULA)
    assert [row["commonest"] for row in rounds] == ["area"] + [""] * (ROUNDS - 1)


def test_an_undefined_precision_is_blank(selection, tmp_path):
    study = replace(selection.study(PLANTED), precision=np.full(ROUNDS, np.nan))
    alone = replace(
        selection, region_sets=("stable",), class_names=("a",), studies={("stable", "a"): study}
    )
    page_path = write_selection(alone, tmp_path)
    assert {row["precision"] for row in rows_of(page_path, "rounds.csv", "a")} == {""}
    assert "precision n/a" in page_path.read_text(encoding="utf-8")


def test_the_overview_leads_to_each_study(open_page, selection, page_path):
    page = open_page(page_path)
    assert page.locator("#overview tbody th").all_inner_texts() == list(AWKWARD)
    assert page.locator("#overview td", has_text="Not studied (too few)").count() == 7
    assert AWKWARD[1] in page.text_content("details.warning")
    assert "300 of the 900 stable regions" in page.inner_text("main")
    for link, (_, name) in zip([0, 2, 1], selection.studies, strict=True):
        page.locator("#overview a").nth(link).click()
        assert page.inner_text(":target h2 bdi") == name
        best = gf.FEATURE_NAMES[selection.study(name).ranking[0]]
        assert best in page.inner_text(":target tbody tr")
        assert page.eval_on_selector(":target img", "plot => plot.naturalWidth") > 0
        assert page.is_visible(":target .warning") == (name == AWKWARD[2])


@pytest.mark.parametrize("width", [360, 390, 800, 1180, 1400])
def test_tables_and_charts_can_be_read_at_any_width(open_page, selection, tmp_path, width):
    sets = ("stable", *(f"stable at σ = {sigma}" for sigma in (1, 2, 4, 8)))
    longest = np.argsort([-len(name) for name in gf.FEATURE_NAMES])
    study = selection.study(PLANTED)
    study = replace(study, error=np.full(ROUNDS, 0.383), alphas=np.argsort(longest[::-1]) + 1.0)
    studies = {(name, PLANTED): study for name in sets}
    full = replace(selection, region_sets=sets, class_names=(PLANTED,), studies=studies)
    page = open_page(write_selection(full, tmp_path), width)
    assert gf.FEATURE_NAMES[longest[0]] in page.inner_text("#study-0-0")
    assert unreadable(page) == []
    charts = page.eval_on_selector_all(
        "#study-0-0 img", "all => all.map(chart => [chart.src, chart.clientWidth])"
    )
    assert len(charts) == 4
    for url, pixels in charts:
        svg = b64decode(url.split(",")[1]).decode()
        points = float(re.search(r'viewBox="0 0 ([\d.]+)', svg)[1])
        # Matplotlib draws each glyph at 100 points, and scales it.
        smallest = 100 * min(map(float, re.findall(r"scale\(([\d.]+) -", svg)))
        assert smallest * pixels / points >= 11


def test_plots_need_no_latex_even_where_the_user_likes_it(selection, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with matplotlib.rc_context({"text.usetex": True}):
        assert b"<svg" in StudyPlot().svgs(selection.study(PLANTED))["Error"]


def test_an_unwritable_folder_is_an_output_error(selection, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(gf.OutputError, match="cannot write"):
        write_selection(selection, tmp_path / "file")
