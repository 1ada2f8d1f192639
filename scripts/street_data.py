"""Five public data sets with different classes, as one with the eight classes of `street`.

A label may stand for several of those classes. A `dino` model, the judge, is trained on the labels
that stand for only one, and then chooses among the meanings of the others. Those pixels are
model-labelled.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import gpufacade as gf
from gpufacade.datasets.dataset import Dataset
from gpufacade.datasets.sample import Sample

CLASSES = ("building", "car", "door", "pavement", "road", "sky", "vegetation", "window")

RECTIFIED_SETS = ("cmp", "ecp")

_ON_BUILDINGS = [CLASSES.index(name) for name in ("building", "door", "window")]
_SUSPECTED_WINDOW = 0.85  # the judge's score, from which LabelMeFacade's `building` is left out
_IMPLAUSIBLE = 0.02  # its score for all the meanings of a label, below which that is left out
_LEAST_BUILDING = 0.7  # for a building in RECTIFIED_SETS, which draw over trees, cars and sky

# Each meaning has a weight, by which the judge's score for it is multiplied.
_BUILDING = {"building": 1}
_BEFORE_WINDOWS = {"building": 1, "window": 1}
_SHOP_FRONT = {"window": 20, "door": 10, "building": 1}  # the judge has seen few shop windows
_VOID: dict[str, int] = {}

# A label that is not listed means the class of its own name.
MEANINGS: dict[str, dict[str, dict[str, int]]] = {
    "labelmefacade": {},
    "etrims": {},
    "cmp": {
        **dict.fromkeys(("facade", "cornice", "sill", "deco", "molding", "pillar"), _BUILDING),
        **dict.fromkeys(("balcony", "blind"), _BEFORE_WINDOWS),
        "shop": _SHOP_FRONT,
        "background": _VOID,
    },
    "ecp": {
        **dict.fromkeys(("wall", "roof", "chimney"), _BUILDING),
        "balcony": _BEFORE_WINDOWS,
        "shop": _SHOP_FRONT,
    },
    "roboflow": {
        "facade": {"building": 4, "door": 1},
        "balcony-fence": _BUILDING,
        "shop": _SHOP_FRONT,
        "street": {"road": 1, "pavement": 1},
        "background": {"sky": 4, "vegetation": 1, "road": 1, "pavement": 1, "car": 1},
        **dict.fromkeys(("fence", "non-building-infrastructure", "traffic-infrastructure"), _VOID),
    },
}


def open_sets(folder: Path, split: str = "train") -> dict[str, Dataset]:
    listed = {"labelmefacade": "etrims", "etrims": "etrims", "cmp": "cmp", "ecp": "ecp"}
    sets = {
        name: gf.open_dataset(folder / name, classes, list_file=f"{split}.txt")
        for name, classes in listed.items()
    }
    return sets | {"roboflow": gf.open_dataset(folder / "roboflow" / split)}


def train_judge(sets: Mapping[str, Dataset]) -> gf.FacadeModel:
    """It learns no wall or window from LabelMeFacade, which leaves many windows undrawn, and
    nothing from Roboflow, none of whose walls has a single meaning."""
    trusted = {name: sets[name] for name in ("labelmefacade", "etrims", "cmp", "ecp")}
    trusted["labelmefacade"] = sets["labelmefacade"].renamed({"building": "void", "window": "void"})
    return gf.train(joined(trusted, None), "dino")


def joined(sets: Mapping[str, Dataset], judge: gf.FacadeModel | None) -> Dataset:
    """The sets as one. Without a judge, a label with several meanings is void."""
    samples = [sample for data in sets.values() for sample in data]
    class_maps = (
        _class_map(name, data, sample, judge) for name, data in sets.items() for sample in data
    )
    made = gf.make_dataset([sample.path for sample in samples], class_maps, CLASSES)
    named = [replace(new, name=old.name) for new, old in zip(made, samples, strict=True)]
    return replace(made, samples=named, colours=sets["etrims"].colours)


def _class_map(
    name: str, data: Dataset, sample: Sample, judge: gf.FacadeModel | None
) -> NDArray[np.int8]:
    labels = sample.read_annotation().class_map
    scores = judge.predict_proba(sample.photo) if judge else None
    classes = np.full(labels.shape, -1, np.int8)
    for index, label in enumerate(data.class_names):
        meanings, here = MEANINGS[name].get(label, {label: 1}), labels == index
        if len(meanings) == 1:
            classes[here] = CLASSES.index(*meanings)
        elif meanings and scores is not None:
            classes[here] = _likeliest(meanings, scores[here])
        if label == "shop":  # what the judge takes for a door there is glazing too
            classes[here & (classes == CLASSES.index("door"))] = CLASSES.index("window")
    if name == "labelmefacade" and scores is not None:
        is_suspect = scores[..., CLASSES.index("window")] >= _SUSPECTED_WINDOW
        classes[is_suspect & (classes == CLASSES.index("building"))] = -1
    if name in RECTIFIED_SETS and scores is not None:
        is_hidden = scores[..., _ON_BUILDINGS].sum(axis=2) < _LEAST_BUILDING
        classes[is_hidden & np.isin(classes, _ON_BUILDINGS)] = -1
    return classes


def _likeliest(meanings: Mapping[str, int], scores: NDArray[np.float32]) -> NDArray[np.int64]:
    options = np.array([CLASSES.index(meaning) for meaning in meanings])
    odds = scores[:, options] * list(meanings.values())
    is_plausible = scores[:, options].sum(axis=1) >= _IMPLAUSIBLE
    return np.where(is_plausible, options[odds.argmax(axis=1)], -1)
