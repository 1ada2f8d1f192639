"""Each stage beside the best CPU libraries for it, on the same photos and cores."""

from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from skimage import filters, measure, segmentation

import gpufacade as gf
from bench.harness import Result, check, compare, milliseconds
from bench.inputs import stump_table
from gpufacade.backend import threads

ROUNDS = 200


def _skimage_blurs(photo: np.ndarray) -> list[np.ndarray]:
    levels = photo.astype(np.float32)
    return threads.each(
        lambda sigma: filters.gaussian(levels, sigma, mode="reflect", channel_axis=2), gf.SIGMAS
    )


def _opencv_blurs(photo: np.ndarray) -> np.ndarray:
    cv2 = import_module("cv2")
    cv2.setNumThreads(threads.count())
    levels, layers = photo.astype(np.float32), np.empty((42, *photo.shape), np.float32)
    for sigma, layer in zip(gf.SIGMAS, layers, strict=True):
        size = 2 * int(4 * sigma + 0.5) + 1
        cv2.GaussianBlur(levels, (size, size), sigma, layer, sigma, cv2.BORDER_REFLECT)
    return layers


def _skimage_features(photo: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    """Far fewer than our 164: no HSV and no histograms."""
    names = ("area", "bbox", "perimeter", "orientation", "intensity_mean", "intensity_std", "image")
    table = measure.regionprops_table(labels, photo, names)
    for inside in table["image"]:
        measure.approximate_polygon(measure.find_contours(np.pad(inside, 1), 0.5)[0], 1.5)
    return table


def _each(function: Any, *columns: Any) -> Any:
    """Work that calls the function on each row and keeps nothing, so that memory is reused."""
    return lambda: [function(*row) is None for row in zip(*columns, strict=True)]


def images(photos: list[np.ndarray]) -> Iterator[Result]:
    for photo in photos:
        layers = gf.scale_space(photo)
        check(np.abs(layers - _skimage_blurs(photo)).max() < 0.05, "the blur equals scikit-image's")
    blurs = {"OpenCV": _opencv_blurs, "scikit-image": _skimage_blurs}
    peers = {name: _each(blur, photos) for name, blur in blurs.items()}
    blurring = compare("scale_space, a photo", _each(gf.scale_space, photos), peers, len(photos))
    yield blurring

    reliefs = [gf.relief(layer) for photo in photos for layer in gf.scale_space(photo)]
    labels = [gf.watershed(relief) for relief in reliefs]
    heights = [relief.astype(np.float64) for relief in reliefs]  # exact, and what the peer works in
    counts: list[int] = []
    flooding = milliseconds(
        lambda: counts.extend(
            threads.each(lambda plane: segmentation.watershed(plane).max(), heights)
        ),
        budget=1e-9,
        warm_up=False,
    ) / len(reliefs)
    same = [max(count, 1) == plane.max() for count, plane in zip(counts, labels, strict=True)]
    check(all(same), "the watershed finds as many regions as scikit-image's")
    ours = milliseconds(lambda: threads.each(lambda plane: gf.watershed(plane) is None, reliefs))
    yield Result("watershed, a layer", ours / len(reliefs), {"scikit-image": flooding})

    check(all(np.array_equal(gf.label(plane), plane) for plane in labels), "regions are connected")
    cc3d = _each(
        lambda plane: import_module("cc3d").connected_components(plane, connectivity=4), labels
    )
    yield compare("label, a layer", _each(gf.label, labels), {"cc3d": cc3d}, len(labels))

    nearest = [
        min(labels[first : first + 42], key=lambda plane: abs(plane.max() - 6000))
        for first in range(0, len(labels), 42)
    ]
    table, theirs = (
        gf.region_features(photos[0], nearest[0]),
        _skimage_features(photos[0], nearest[0]),
    )
    expected = np.stack(
        [theirs["area"], theirs["intensity_mean-0"], theirs["intensity_std-0"] ** 2]
    )
    check(np.allclose(table[:, [0, 6, 12]].T, expected, atol=1e-3), "features equal scikit-image's")
    yield compare(
        f"region_features, {np.mean([plane.max() for plane in nearest]):,.0f} regions",
        _each(gf.region_features, photos, nearest),
        {"scikit-image": _each(_skimage_features, photos, nearest)},
        len(photos),
    )

    regions = gf.extract(photos[0])
    (last,) = gf.region_features(photos[0], regions.mask(-1), background=0)
    check(np.array_equal(last, regions.features[-1]), "extract measures its regions' pixels")
    yield Result(
        "extract, a photo",
        milliseconds(_each(gf.extract, photos), budget=5) / len(photos),
        {"scikit-image: only blurs and watersheds": blurring.peers["scikit-image"] + 42 * flooding},
    )


def stumps(rows: int) -> Iterator[Result]:
    from sklearn.ensemble import AdaBoostClassifier

    table, truth = stump_table(rows)
    shared = {
        "n_estimators": ROUNDS,
        "max_depth": 1,
        "learning_rate": 0.5,
        "n_jobs": threads.count(),
    }
    learners = {"gpufacade": lambda: gf.AdaBoost(n_estimators=ROUNDS)}
    if find_spec("lightgbm"):
        learners["LightGBM"] = lambda: import_module("lightgbm").LGBMClassifier(
            num_leaves=2, force_col_wise=True, verbose=-1, **shared
        )
    if find_spec("xgboost"):
        learners["XGBoost"] = lambda: import_module("xgboost").XGBClassifier(
            tree_method="hist", **shared
        )
    times: dict[str, float | None] = dict.fromkeys(("LightGBM", "XGBoost"))
    for name, make in learners.items():
        learner = make()
        check(learner.fit(table, truth).score(table, truth) > 0.8, f"{name} learns the table")
        times[name] = milliseconds(lambda: learner.fit(table, truth), 6, warm_up=False)  # noqa: B023
    slow = milliseconds(lambda: AdaBoostClassifier(n_estimators=4).fit(table, truth), warm_up=False)
    times["scikit-learn, from 4 rounds"] = slow / 4 * ROUNDS
    yield Result(f"{ROUNDS} stumps on {rows:,} × 164", times.pop("gpufacade"), times)
