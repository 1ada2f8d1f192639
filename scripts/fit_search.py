"""Fit the two small models of the search for facades, and write their weights.

Run it whenever the default model or the search has changed:

    python scripts/train_bundled.py DATA --stand-in FOLDER
    python -m scripts.fit_search DATA FOLDER/street-dino.model

`party_walls.csv` is model-labelled: for some training photos, an x and a y on each line at which
two houses meet. CMP's masks show such lines too, where a facade ends beside a neighbour.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.optimize import linprog
from sklearn.linear_model import LogisticRegression

import gpufacade as gf
from bench.streets import Measure, annotated_sets, measurer, ratios, rows_of
from gpufacade.facades.search.elevation import Elevation
from gpufacade.facades.search.finding import weighed
from gpufacade.facades.search.fitted import FILE, FITTED
from gpufacade.facades.search.margins import Sight, fitted_for
from gpufacade.facades.search.neighbours import NEAR, find_blocks, party_wall_signs
from gpufacade.facades.search.planes import find_planes
from gpufacade.facades.search.storeys import find_rows
from gpufacade.geometry.lenses import Floats
from gpufacade.models.model import DEFAULT_MODEL

_CMP_WEIGHT = 0.3  # of its photos, whose boxes often end within a house
_WALL_WEIGHT = 10  # of a party wall, beside a line within a house
_ON, _OFF = 0.25, 0.6  # storeys from a label, within which the wall lies, and beyond which none
_QUANTILE = 0.9
_DRAWS = 200  # of the facades, whose fits are averaged: one alone leans on a single sign
_LEAST_MARGIN = 0.02  # a model may miss a window with no doubt at all


def labelled_walls(data: Path) -> Iterator[tuple[Path, Floats, float]]:
    """Photos, each with a (row, column) on each of its party walls, and with its weight."""
    for row in rows_of(Path(__file__).with_name("party_walls.csv")):
        places = np.array(row["party_walls"].split(), float).reshape(-1, 2)
        yield data / row["photo"], places[:, ::-1], 1
    cmp = gf.open_dataset(data / "cmp", "cmp", "train.txt")
    for sample in cmp:
        is_house = sample.read_annotation().class_map != cmp.class_names.index("background")
        ends = np.flatnonzero(np.diff(is_house.mean(axis=0) > 0.3))
        yield sample.path, np.c_[np.full(len(ends), len(is_house) / 2), ends], _CMP_WEIGHT


def fit_party_wall(data: Path, measure: Measure) -> dict[str, float]:
    """A logistic regression. Of the lines near a label, the likeliest is taken for the wall."""
    walls, others = [], []  # of (the signs of some lines, their photo's weight)
    for path, places, weight in labelled_walls(data):
        photo = measure(path)._labelled()
        planes = find_planes(photo, photo.framing.box, 0.05 * photo.framing.view_area)
        blocks = (block for it in planes for block in find_blocks(Elevation.of(it, photo)))
        for block in (it for it in blocks if len(it.windows) > 1):
            rows, width = find_rows(block), block.parts.shape[1]
            signs = party_wall_signs(block, rows)
            table, storey = np.column_stack([*signs.values()]), block.in_columns(rows.pitch)
            lines = np.arange(round(NEAR * storey), width + 1 - round(NEAR * storey))
            distances = abs(lines - block.rectangle.points(places)[:, 1:] * width) / storey
            walls += [(table[lines[it]], weight) for it in distances < _ON if it.any()]
            others += [(it, weight) for it in table[lines[(distances > _OFF).all(axis=0)]]]
    weights = [_WALL_WEIGHT * weight for _, weight in walls] + [weight for _, weight in others]
    fit, slopes = LogisticRegression(solver="newton-cholesky"), np.ones(len(signs))
    for _ in range(3):
        table = [it[np.argmax(it @ slopes)] for it, _ in walls] + [it for it, _ in others]
        [slopes] = fit.fit(table, np.arange(len(table)) < len(walls), weights).coef_
    return _named(["constant", *signs], [*fit.intercept_, *slopes])


def fit_margin(data: Path, stand_in: str, cache: Path | None) -> dict[str, float]:
    """A quantile regression of the ratios' errors, in which no weight is negative.

    A model errs too little on its training photos. So the errors are those of a stand-in for the
    default model, on the training photos that it has not seen.
    """
    has_seen = gf.FacadeModel.load(stand_in).was_trained_on
    unseen = {
        name: photos.subset([it for it in photos if not has_seen(it.path)])
        for name, photos in annotated_sets(data, "train").items()
    }
    signs, errors = [], []
    for _, result, facade, truth in ratios(unseen, measurer(data, stand_in, cache)):
        photo = result._labelled()
        house = weighed(Elevation.of(facade._rectangle, photo), photo)
        signs.append({"constant": 1, **Sight.of(facade._rectangle, photo, house.size).signs})
        errors.append(abs(facade.window_to_wall_ratio - truth))
    table, sizes = np.array([[*it.values()] for it in signs]), np.array(errors)
    draws = np.random.default_rng(0).integers(len(table), size=(_DRAWS, len(table)))
    weights = np.mean([_quantile_fit(table[it], sizes[it]) for it in draws], axis=0)
    weights *= np.quantile(sizes / (table @ weights), _QUANTILE)
    return _named(list(signs[0]), list(weights))


def _quantile_fit(table: Floats, errors: Floats) -> Floats:
    """As a linear program, in the weights and in how far each error is above or below its fit."""
    (count, width), each = table.shape, np.eye(len(table))
    costs = np.repeat([0, _QUANTILE, 1 - _QUANTILE], [width, count, count])
    bounds = [(_LEAST_MARGIN, None)] + [(0, None)] * (len(costs) - 1)
    return linprog(costs, A_eq=np.c_[table, each, -each], b_eq=errors, bounds=bounds).x[:width]


def _named(names: list[str], weights: list[float]) -> dict[str, float]:
    return {name: round(float(it), 3) for name, it in zip(names, weights, strict=True)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/accuracy.md describes")
    parser.add_argument("stand_in", help="the model that `train_bundled.py --stand-in` wrote")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the model's labels")
    options = parser.parse_args()
    measure = measurer(options.data, DEFAULT_MODEL, options.cache)
    FITTED["party_wall"] = fit_party_wall(options.data, measure)
    FITTED["margin_is_for"] = None  # so that no ratio is left blank for its old margin
    FITTED["margin"] = fit_margin(options.data, options.stand_in, options.cache)
    FITTED["margin_is_for"] = fitted_for(measure(next(labelled_walls(options.data))[0])._labelled())
    FILE.write_text(json.dumps(FITTED, indent=2) + "\n", "utf-8")


if __name__ == "__main__":
    main()
