"""The tables and the page of a feature selection."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from gpufacade.io.files import PathLike, write_csv
from gpufacade.report.page import data_url, write_page
from gpufacade.report.plots import StudyPlot

if TYPE_CHECKING:
    from gpufacade.learning.selection import Study
    from gpufacade.studies.selection import Selection

_Rows = Iterator[tuple[object, ...]]
_PAGE = "selection.html"


def write_selection(selection: "Selection", out_dir: PathLike) -> Path:
    """Write what `select_features` returned as four CSV tables and a page, and name the page."""
    folder = Path(out_dir)
    for name, (header, rows_of) in _TABLES.items():
        rows = (
            (*key, *map(_cell, row))
            for key, study in selection.studies.items()
            for row in rows_of(study, selection.feature_names)
        )
        write_csv(folder / name, ("regions", "class", *header.split()), rows)
    # The page carries the tables, so that its links still work when it is sent alone.
    tables = {name: data_url("text/csv", (folder / name).read_bytes()) for name in _TABLES}
    plot, page = StudyPlot(), folder / _PAGE
    plots = {
        key: {title: data_url("image/svg+xml", svg) for title, svg in plot.svgs(study).items()}
        for key, study in selection.studies.items()
    }
    write_page("selection.html", page, selection=selection, plots=plots, tables=tables)
    return page


def _cell(value: object) -> object:
    if isinstance(value, float):
        return None if math.isnan(value) else float(f"{value:.6g}")
    return value


def _summary(study: "Study", names: tuple[str, ...]) -> _Rows:
    last = (curve[-1] for curve in (study.error, study.precision, study.recall))
    yield study.rows, study.positives, study.folds, study.baseline_error, *last


def _ranking(study: "Study", names: tuple[str, ...]) -> _Rows:
    for rank, index in enumerate(study.ranking, 1):
        yield rank, f"f{index + 1}", names[index], study.alphas[index], study.used_in[index]


def _rounds(study: "Study", names: tuple[str, ...]) -> _Rows:
    curves = (study.error, study.precision, study.recall, study.c1, study.c2, study.commonest)
    for number, (*values, index) in enumerate(zip(*curves, strict=True), 1):
        yield number, study.baseline_error, *values, names[index] if index >= 0 else None


def _kept(study: "Study", names: tuple[str, ...]) -> _Rows:
    return zip(study.kept, study.kept_error, strict=True)


_TABLES = {
    "studies.csv": ("rows positives folds always_no_error error precision recall", _summary),
    "ranking.csv": ("rank feature name alpha folds", _ranking),
    "rounds.csv": ("round always_no_error error precision recall c1 c2 commonest", _rounds),
    "kept.csv": ("features_kept error", _kept),
}
FILES = (_PAGE, *_TABLES)
