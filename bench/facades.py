"""Score the search for facades on the public data sets: its axes, ratios, storeys and time."""

import argparse
import csv
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

import gpufacade as gf
from bench.cameras import View, Wall, random_view
from gpufacade.backend.stacks import Stack
from gpufacade.facades.objects import WindowScores
from gpufacade.facades.result import ClassMeanings, results_of
from gpufacade.facades.roles import find_roles
from gpufacade.geometry.framing import Framing
from gpufacade.io.photos import decoded
from gpufacade.models.model import DEFAULT_MODEL

MOST_DEGREES, MOST_RATIO_ERROR = 2, 0.02
TRUE_LABELS = "true"

# From a name that is the photo's alone, the photo, and its true classes with their names.
Labeller = Callable[[str, np.ndarray | Path, np.ndarray | None, Sequence[str]], gf.FacadeResult]


class Trial(NamedTuple):
    """One wall in one view."""

    name: str
    result: gf.FacadeResult
    degrees: float  # infinite if the wall was not found
    ratio_error: float  # from the main facade's in the frontal photo; NaN for a blank
    photo_ratio_error: float  # from that of the whole frontal photo
    uncorrected_error: float  # between the two photos' own ratios


def labeller(model_name: str, cache: Path | None) -> Labeller:
    if model_name == TRUE_LABELS:
        return lambda name, photo, classes, names: _labelled(photo, classes, names)
    model = gf.FacadeModel.load(model_name)

    def measure(name: str, photo: np.ndarray | Path, *_: object) -> gf.FacadeResult:
        if cache is None:
            return model.measure(photo)
        file = cache / model.fingerprint[:12] / f"{name}.pickle"
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(pickle.dumps(model.measure(photo)))
        return pickle.loads(file.read_bytes())

    return measure


def _labelled(photo: np.ndarray, classes: np.ndarray, names: Sequence[str]) -> gf.FacadeResult:
    colours = np.random.default_rng(0).integers(0, 256, (len(names), 3), np.uint8)
    meanings = ClassMeanings(tuple(names), find_roles(names, None), colours, WindowScores())
    labels = Stack.of([classes]), Stack.of([np.full_like(classes, 255)])
    own = decoded(photo)
    return results_of([own], Stack.of([photo]), [Framing.whole(own)], labels, meanings)[0]


def trials(
    data: Path, split: str, label: Labeller, walls_in_a_view: int, views: int, every: int = 1
) -> Iterator[Trial]:
    """That many views of each photo of CMP and ECP, alone or joined to the next one."""
    for name in ("cmp", "ecp"):
        photos = gf.open_dataset(data / name, name, data / name / f"{split}.txt")
        names, samples = (*photos.class_names, "nothing"), photos.samples[::every]
        nothing, walls, frontal = len(names) - 1, [], []
        for sample in samples:
            photo, annotation = sample.read()
            classes = np.where(annotation.class_map < 0, nothing, annotation.class_map)
            walls.append(Wall(photo, classes.astype(np.uint8)))
            frontal.append(label(sample.path.stem, *walls[-1], names))
        for seed in range(views * len(samples)):
            shown = [(seed + place) % len(samples) for place in range(walls_in_a_view)]
            view = random_view([walls[index] for index in shown], seed, nothing)
            view_name = "-".join([*(samples[index].path.stem for index in shown), str(seed)])
            result = label(view_name, view.photo, view.classes, names)
            for place, index in enumerate(shown):
                yield _trial(view_name, result, view, place, frontal[index])


def _trial(
    name: str, result: gf.FacadeResult, view: View, place: int, frontal: gf.FacadeResult
) -> Trial:
    """The wall's facade is the largest one whose middle lies on it."""
    to_wall, shape = np.linalg.inv(view.homographies[place]), frontal.classes.shape
    degrees, ratio = np.inf, None
    for facade in sorted(result.facades, key=lambda facade: np.prod(facade.shape)):
        corners = _mapped(to_wall, facade.corners)
        if ((corners.mean(axis=0) >= 0) & (corners.mean(axis=0) <= shape)).all():
            sides = abs(np.roll(corners, 1, axis=0) - corners)
            degrees = np.degrees(np.arctan2(sides.min(axis=1), sides.max(axis=1))).max()
            ratio = facade.window_to_wall_ratio
    main = next((it.window_to_wall_ratio for it in frontal.facades if it.main), None)
    whole = frontal.window_to_wall_ratio
    pairs = np.array([(ratio, main), (ratio, whole), (result.window_to_wall_ratio, whole)], float)
    return Trial(name, result, degrees, *abs(pairs[:, 0] - pairs[:, 1]))


def _mapped(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    mapped = np.column_stack([points, np.ones(len(points))]) @ homography.T
    return mapped[:, :2] / mapped[:, 2:]


def report_views(title: str, found: Sequence[Trial]) -> None:
    degrees, *errors = np.array([trial[2:] for trial in found]).T
    main, whole, uncorrected = (np.mean(own <= MOST_RATIO_ERROR) for own in errors)
    print(
        f"{title}, {len(found)} walls: all sides within {MOST_DEGREES}° "
        f"{np.mean(degrees <= MOST_DEGREES):.0%} (median {np.median(degrees):.2f}°); ratio within "
        f"{MOST_RATIO_ERROR} of the frontal facade's {main:.0%} "
        f"(median error {np.nanmedian(errors[0]):.3f}, blank {np.isnan(errors[0]).mean():.0%}), "
        f"of the frontal photo's {whole:.0%} (the view's own ratio: {uncorrected:.0%})"
    )


def report_storeys(data: Path, label: Labeller) -> None:
    """Also the time that the search takes on those photos, once it is compiled."""
    tested = set((data / "etrims/test.txt").read_text().split())
    errors: dict[str, list[float]] = {"training": [], "test": []}
    seconds = []
    with (data / "storeys.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            folder, _, rest = row["photo"].partition("/")
            result = label(f"{folder}-{Path(rest).stem}", data / row["photo"], None, ())
            split = "test" if rest in tested or rest.startswith("test/") else "training"
            errors[split].append(abs((result.storeys or np.inf) - int(row["storeys"])))
            again, start = replace(result), time.thread_time()
            again.facades  # noqa: B018 (asking for them runs the search)
            seconds.append(time.thread_time() - start)
    for split, own in errors.items():
        exact, near, blank = (
            np.mean(it) for it in (np.equal(own, 0), np.less(own, 2), np.isinf(own))
        )
        print(
            f"storeys, {len(own)} {split} photos: exact {exact:.0%}, within one {near:.0%}, "
            f"blank {blank:.0%}"
        )
    print(f"time a photo: mean {1000 * np.mean(seconds):.1f} ms, most {1000 * max(seconds):.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.facades", description=__doc__)
    parser.add_argument("data", type=Path, help="with cmp, ecp, etrims, roboflow and storeys.csv")
    parser.add_argument("--model", default=DEFAULT_MODEL, help=f"or `{TRUE_LABELS}`, for the masks")
    parser.add_argument("--split", default="test", choices=("train", "test"), help="of the views")
    parser.add_argument("--views", type=int, default=1, help="of each photo; 0 leaves them out")
    parser.add_argument("--every", type=int, default=1, help="take only every such photo for views")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the model's results")
    options = parser.parse_args()
    label = labeller(options.model, options.cache)
    if options.model != TRUE_LABELS:
        report_storeys(options.data, label)
    for count, title in enumerate(("alone", "at a corner") if options.views else (), 1):
        found = trials(options.data, options.split, label, count, options.views, options.every)
        report_views(title, list(found))


if __name__ == "__main__":
    main()
