"""Score the search for facades through random cameras: its axes, ratios and directions."""

import argparse
import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import prod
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
Labeller = Callable[[str, np.ndarray, np.ndarray, Sequence[str]], gf.FacadeResult]


class Trial(NamedTuple):
    """One wall in one view."""

    degrees: float  # infinite if the wall was not found
    ratio_error: float  # from the main facade's in the frontal photo; NaN for a blank
    photo_ratio_error: float  # from that of the whole frontal photo
    uncorrected_error: float  # between the two photos' own ratios
    facing_error: float  # in degrees, given the focal length; NaN for a blank
    guessed_facing_error: float  # without it


def labeller(model_name: str, cache: Path | None) -> Labeller:
    if model_name == TRUE_LABELS:
        return lambda name, photo, classes, names: _labelled(photo, classes, names)
    model = gf.FacadeModel.load(model_name)

    def measure(name: str, photo: np.ndarray, *_: object) -> gf.FacadeResult:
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
                yield _trial(result, view, place, frontal[index])


def _trial(result: gf.FacadeResult, view: View, place: int, frontal: gf.FacadeResult) -> Trial:
    to_wall, shape = np.linalg.inv(view.homographies[place]), frontal.classes.shape

    def facade_by(focal_length: float | None) -> gf.Facade | None:
        """The largest one whose middle lies on the wall."""
        framing = replace(result._framing, heading=0, focal_length=focal_length)
        facades = sorted(replace(result, _framing=framing).facades, key=lambda it: -prod(it.shape))
        middles = ((it, _mapped(to_wall, it.corners).mean(axis=0)) for it in facades)
        return next(
            (it for it, middle in middles if ((middle >= 0) & (middle <= shape)).all()), None
        )

    known, facade = facade_by(view.focal_length), facade_by(None)
    degrees, ratio = np.inf, None
    if facade:
        corners = _mapped(to_wall, facade.corners)
        sides = abs(np.roll(corners, 1, axis=0) - corners)
        degrees = np.degrees(np.arctan2(sides.min(axis=1), sides.max(axis=1))).max()
        ratio = facade.window_to_wall_ratio
    main = next((it.window_to_wall_ratio for it in frontal.facades if it.main), None)
    whole = frontal.window_to_wall_ratio
    pairs = np.array([(ratio, main), (ratio, whole), (result.window_to_wall_ratio, whole)], float)
    facings = np.array([it and it.facing for it in (known, facade)], float)
    return Trial(degrees, *abs(pairs[:, 0] - pairs[:, 1]), *abs(facings - view.facings[place]))


def _mapped(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    mapped = np.column_stack([points, np.ones(len(points))]) @ homography.T
    return mapped[:, :2] / mapped[:, 2:]


def report_views(title: str, found: Sequence[Trial]) -> None:
    degrees, *errors, known, guessed = np.array(found).T
    main, whole, uncorrected = (np.mean(own <= MOST_RATIO_ERROR) for own in errors)
    print(
        f"{title}, {len(found)} walls: all sides within {MOST_DEGREES}° "
        f"{np.mean(degrees <= MOST_DEGREES):.0%} (median {np.median(degrees):.2f}°); ratio within "
        f"{MOST_RATIO_ERROR} of the frontal facade's {main:.0%} "
        f"(median error {np.nanmedian(errors[0]):.3f}, blank {np.isnan(errors[0]).mean():.0%}), "
        f"of the frontal photo's {whole:.0%} (the view's own ratio: {uncorrected:.0%})"
    )
    for lens, own in (("known", known), ("unknown", guessed)):
        given = own[np.isfinite(own)]
        print(
            f"  facing, focal length {lens}: given {len(given) / len(own):.0%}, of those within "
            f"5° {np.mean(given <= 5):.0%} (median {np.median(given):.1f}°)"
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.facades", description=__doc__)
    parser.add_argument("data", type=Path, help="with cmp and ecp")
    parser.add_argument("--model", default=DEFAULT_MODEL, help=f"or `{TRUE_LABELS}`, for the masks")
    parser.add_argument("--split", default="test", choices=("train", "test"), help="of the views")
    parser.add_argument("--views", type=int, default=1, help="of each photo")
    parser.add_argument("--every", type=int, default=1, help="take only every such photo for views")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the model's results")
    options = parser.parse_args()
    label = labeller(options.model, options.cache)
    for count, title in enumerate(("alone", "at a corner"), 1):
        found = trials(options.data, options.split, label, count, options.views, options.every)
        report_views(title, list(found))


if __name__ == "__main__":
    main()
