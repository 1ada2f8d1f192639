"""Score the facades of real photos: their outlines, storeys, ratios and margins.

Storeys and outlines have two halves. Settings are chosen on the first, and the second is held out.
Ratios are scored on the test lists, with the second half.
`outlines.csv` is model-labelled. It has a row for each wall that would do as a photo's main facade,
with each number of storeys that would be right, or none where the frame cuts it.
"""

import argparse
import csv
import pickle
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

import gpufacade as gf
from gpufacade.datasets.dataset import Dataset
from gpufacade.models.model import DEFAULT_MODEL

HALVES = CHOOSE, HELD_OUT = "choose", "held out"
LEAST_IOU = 0.7  # of a right outline, within the frame

# The annotations that count as window, and as the rest of the gross wall.
GLAZING = {"window", "shop"}
WALL = {
    *("building", "facade", "wall", "door", "balcony", "balcony-fence", "blind", "cornice"),
    *("deco", "molding", "pillar", "sill"),
}
_POINTS = np.random.default_rng(0).random((20_000, 2))

Measure = Callable[[Path], gf.FacadeResult]


class Ratio(NamedTuple):
    """A facade, and the ratio of the true mask within its outline."""

    set_name: str
    result: gf.FacadeResult
    facade: gf.Facade
    truth: float


def measurer(data: Path, model_name: str, folder: Path | None) -> Measure:
    """With a folder, the model's labels are kept there. The search is always run afresh."""
    model = gf.FacadeModel.load(model_name)

    @cache
    def measure(photo: Path) -> gf.FacadeResult:
        if folder is None:
            return model.measure(photo)
        file = folder / model.fingerprint[:12] / f"{'-'.join(photo.relative_to(data).parts)}.pickle"
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(pickle.dumps(model.measure(photo)))
        return replace(pickle.loads(file.read_bytes()))

    return measure


def rows_of(file: Path) -> list[dict[str, str]]:
    with file.open(newline="") as text:
        return list(csv.DictReader(text))


def main_facade(result: gf.FacadeResult) -> gf.Facade | None:
    return next((facade for facade in result.facades if facade.main), None)


def storeys_sets(data: Path, half: str) -> dict[str, dict[Path, int]]:
    """The UK photos alternate between the halves. The others are parted as their lists are."""
    uk = sorted(rows_of(data / "storeys-uk/storeys.csv"), key=lambda row: row["image"])
    tested = {f"etrims/{name}" for name in (data / "etrims/test.txt").read_text().split()}
    return {
        "UK streets": {
            data / "storeys-uk/images" / row["image"]: int(row["storeys"])
            for row in uk[HALVES.index(half) :: 2]
        },
        "eTRIMS and Roboflow": {
            data / row["photo"]: int(row["storeys"])
            for row in rows_of(data / "storeys.csv")
            if (row["photo"] in tested or "/test/" in row["photo"]) == (half == HELD_OUT)
        },
    }


def report_storeys(data: Path, half: str, measure: Measure) -> None:
    for name, truths in storeys_sets(data, half).items():
        errors = np.array([abs((measure(it).storeys or np.inf) - n) for it, n in truths.items()])
        given = errors[np.isfinite(errors)]
        print(
            f"storeys, {name}, {len(errors)} photos: exact {np.mean(errors == 0):.0%}, within one "
            f"{np.mean(errors <= 1):.0%}, blank {1 - len(given) / len(errors):.0%}, "
            f"exact of those given {np.mean(given == 0):.0%}"
        )


def outlined(data: Path, half: str) -> dict[Path, list[dict[str, str]]]:
    walls = defaultdict(list)
    for row in rows_of(Path(__file__).with_name("outlines.csv")):
        if row["half"] == half:
            walls[data / row["photo"]].append(row)
    return walls


def judged(result: gf.FacadeResult, walls: list[dict[str, str]]) -> tuple[float, bool]:
    """The main facade's IoU with the wall that it fits best, and if any storeys are that wall's."""
    if not (facade := main_facade(result)):
        return 0, False
    frame = shapely.box(0, 0, *result.classes.shape)
    found, scores = shapely.Polygon(facade.outline) & frame, []
    for wall in walls:
        corners = [(float(wall[f"y{n}"]), float(wall[f"x{n}"])) for n in "1234"]
        true, storeys = shapely.Polygon(corners) & frame, wall["storeys"].split()
        fits = facade.storeys is None or str(facade.storeys) in storeys
        scores.append(((found & true).area / (found | true).area, fits))
    return max(scores)


def report_outlines(data: Path, half: str, measure: Measure) -> None:
    photos = outlined(data, half)
    ious, fits = np.array([judged(measure(it), walls) for it, walls in photos.items()]).T
    facades = [main_facade(measure(photo)) for photo in photos]
    unwarned = np.array([bool(it) and not it.warnings for it in facades])
    right = (ious >= LEAST_IOU) & (fits > 0)
    print(
        f"main facades, {len(photos)} photos: mean IoU {ious.mean():.2f}, outline right "
        f"{np.sum(ious >= LEAST_IOU)}, also storeys {right.sum()}; without a warning "
        f"{right[unwarned].sum()} right of {unwarned.sum()}"
    )


def annotated_sets(data: Path, split: str) -> dict[str, Dataset]:
    """Those whose masks give a facade's true ratio."""
    sets = {it: gf.open_dataset(data / it, it, f"{split}.txt") for it in ("etrims", "cmp")}
    return sets | {"roboflow": gf.open_dataset(data / "roboflow" / split)}


def ratios(sets: dict[str, Dataset], measure: Measure) -> Iterator[Ratio]:
    """Of every facade that has one."""
    for name, photos in sets.items():
        names = np.array([*photos.class_names, "void"])
        for sample in photos:
            result, true = measure(sample.path), sample.read_annotation().class_map
            for facade in result.facades:
                places = np.c_[_POINTS * facade.shape, np.ones(len(_POINTS))]
                places = places @ np.linalg.inv(facade.homography).T
                places = places[:, :2] / places[:, 2:]
                inside = places[((places >= 0) & (places < true.shape)).all(axis=1)].astype(int)
                counts = np.bincount(true[tuple(inside.T)] % len(names), minlength=len(names))
                glazing, wall = (counts[np.isin(names, list(it))].sum() for it in (GLAZING, WALL))
                # Annotators leave out some neighbours and distant houses.
                if facade.window_to_wall_ratio is not None and glazing + wall > len(inside) / 4:
                    yield Ratio(name, result, facade, glazing / (glazing + wall))


def report_ratios(data: Path, half: str, measure: Measure) -> None:
    if half == CHOOSE:  # the model has learnt from all other photos with masks
        return
    found = list(ratios(annotated_sets(data, "test"), measure))
    groups = {name: [it for it in found if it.set_name == name] for name, *_ in found}
    groups |= {"all": found, "main facades": [it for it in found if it.facade.main]}
    for name, own in groups.items():
        errors = np.array([it.facade.window_to_wall_ratio - it.truth for it in own])
        margins = np.array([it.facade.ratio_margin for it in own], float)
        print(
            f"ratio, {name}, {len(own)} facades: mean error {abs(errors).mean():.3f}, bias "
            f"{errors.mean():+.3f}, inside the margin {np.mean(abs(errors) <= margins):.0%}, "
            f"median margin {np.median(margins):.3f}"
        )


def report_time(data: Path, half: str, measure: Measure) -> None:
    seconds = []
    for photo in outlined(data, half):
        again = replace(measure(photo))
        again.warnings  # noqa: B018 (they are not the search's)
        start = time.process_time()
        again.facades  # noqa: B018 (asking for them runs the search)
        seconds.append(time.process_time() - start)
    print(f"the search: mean {1000 * np.mean(seconds):.1f} ms, most {1000 * max(seconds):.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.streets", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/accuracy.md describes")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--half", choices=HALVES, nargs="+", default=HALVES)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the model's labels")
    options = parser.parse_args()
    measure = measurer(options.data, options.model, options.cache)
    for half in options.half:
        print(f"# {half}")
        for report in (report_storeys, report_outlines, report_ratios, report_time):
            report(options.data, half, measure)


if __name__ == "__main__":
    main()
