"""Train the bundled models on the training lists. It needs the extra `dino`."""

import argparse
from pathlib import Path

from street_data import CLASSES, joined, open_sets, train_judge
from street_views import for_network, for_trees

import gpufacade as gf
from gpufacade.learning.trees import SCORE_UNIT
from gpufacade.models.model import BUNDLED_FOLDER
from gpufacade.models.model_file import pack, unpack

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


def nudged(model: gf.FacadeModel, path: Path) -> gf.FacadeModel:
    model.save(path)
    header, arrays = unpack(path.read_bytes(), str(path))
    for name, nudge in NUDGES.items():
        header["settings"]["offsets"][CLASSES.index(name)] += round(nudge * SCORE_UNIT)
    return gf.FacadeModel(pack(header, arrays))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/accuracy.md describes")
    parser.add_argument("--out", type=Path, default=BUNDLED_FOLDER)
    arguments = parser.parse_args()
    sets, out = open_sets(arguments.data), arguments.out
    gf.train(sets["cmp"], roles={"window": ["window", "shop"]}).save(out / "rectified.model")
    data = joined(sets, train_judge(sets))
    gf.train(for_network(sets, data), "dino").save(out / "street-dino.model")
    street = out / "street.model"
    nudged(gf.train(for_trees(sets, data)), street).save(street)


if __name__ == "__main__":
    main()
