"""Train the bundled models on the training lists. It needs the extra `dino`."""

import argparse
from pathlib import Path

from street_data import CLASSES, joined, open_sets
from street_views import for_network, for_trees

import gpufacade as gf
from gpufacade.datasets.dataset import Dataset
from gpufacade.learning.trees import SCORE_UNIT
from gpufacade.models.model import BUNDLED, BUNDLED_FOLDER, DEFAULT_MODEL
from gpufacade.models.model_file import pack

NOT_IN_STREET = {"roof": "building", "fence": "void", "other": "void"}

# Added to `street`'s log odds. Training favours the classes that are rare in the joined data, and
# so finds too many cars and trees in streets. Chosen on a held-out quarter of the training photos.
NUDGES = {
    "car": -1.1,
    "door": -0.5,
    "pavement": -0.6,
    "road": -0.3,
    "vegetation": -0.8,
    "window": 0.05,
}


def nudged(model: gf.FacadeModel) -> gf.FacadeModel:
    header, arrays = model.unpacked()
    for name, nudge in NUDGES.items():
        header["settings"]["offsets"][CLASSES.index(name)] += round(nudge * SCORE_UNIT)
    return gf.FacadeModel(pack(header, arrays))


def first_two_thirds(data: Dataset) -> Dataset:
    """By name, since photos that were taken one after another often show one house."""
    return data.subset(sorted(data, key=lambda sample: sample.name)[: 2 * len(data) // 3])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/accuracy.md describes")
    parser.add_argument("--out", type=Path, default=BUNDLED_FOLDER)
    parser.add_argument("--models", nargs="+", choices=BUNDLED, default=[DEFAULT_MODEL])
    parser.add_argument(
        "--stand-in",
        type=Path,
        metavar="FOLDER",
        help="leave out a third of some sets, for fit_search.py, and write the model there",
    )
    arguments = parser.parse_args()
    sets, out = open_sets(arguments.data), arguments.stand_in or arguments.out
    if arguments.stand_in:
        sets |= {name: first_two_thirds(sets[name]) for name in ("etrims", "cmp", "roboflow")}
    if "rectified" in arguments.models:
        gf.train(sets["cmp"], roles={"window": ["window", "shop"]}).save(out / "rectified.model")
    if arguments.models != ["rectified"]:
        data, judge = joined(sets)
    if "street-dino" in arguments.models:
        # The terms of the other panoramas are not known.
        panoramas = sorted((arguments.data / "panoramas").glob("mapillary-*.jpg"))
        gf.train(for_network(sets, data, panoramas, judge), "dino").save(out / "street-dino.model")
    if "street" in arguments.models:
        nudged(gf.train(for_trees(sets, data).renamed(NOT_IN_STREET))).save(out / "street.model")


if __name__ == "__main__":
    main()
