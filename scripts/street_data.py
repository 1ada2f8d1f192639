"""Five public data sets with different classes, as one with the classes of `street-dino`.

A label may stand for several of those classes. The judge then chooses among them, and the pixel is
model-labelled. Where the judge is unsure, the pixel is void.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from street_judge import Judge, Tokens, describe

import gpufacade as gf
from gpufacade.backend import threads
from gpufacade.datasets.dataset import Dataset
from gpufacade.datasets.sample import Sample

CLASSES = (
    *("building", "car", "door", "pavement", "road", "sky", "vegetation", "window"),
    *("roof", "fence", "other"),
)
_NEW_COLOURS = (192, 64, 0), (192, 192, 128), (192, 0, 128)  # the first eight are eTRIMS's

_SURE = 0.7  # a meaning's least share of the judge's scores for all that a label may mean
_IMPLAUSIBLE = 0.03  # the judge's score for all of those, below which the label is left out

# Each meaning has a weight, by which the judge's score for it is multiplied. `void` takes the
# judge's score for every class that is not listed.
Meanings = Mapping[str, float]
_VOID: Meanings = {"void": 1}
_WALL = {"building": 1}
_SHOP_FRONT = {"window": 6, "building": 1, "car": 2}  # the judge has seen few shop windows
_IN_A_STREET = {"fence": 1, "other": 1, "void": 1}

# A label that is not listed means the class of its own name.
MEANINGS: dict[str, dict[str, Meanings]] = {
    "labelmefacade": {
        # It draws buildings over what stands before them. It also leaves many windows undrawn:
        # they are the one class that is not listed, and so become void.
        "building": {
            **dict.fromkeys(("building", "roof"), 1),
            **dict.fromkeys(("fence", "other", "car"), 0.1),
            **dict.fromkeys(("door", "pavement", "road", "sky", "vegetation"), 0),
            "void": 0.3,
        },
        "void": _IN_A_STREET,
    },
    "etrims": {"building": {"building": 1, "roof": 1}, "void": _IN_A_STREET},
    "cmp": {
        # A box around the whole house, with its roof and any sky, trees and cars.
        "facade": {
            **dict.fromkeys(("building", "roof", "sky"), 1),
            **dict.fromkeys(("vegetation", "car", "void"), 0.3),
            **dict.fromkeys(("door", "window"), 0),
        },
        "background": {"sky": 1, "roof": 1, "vegetation": 1, "car": 1, "void": 1},
        **dict.fromkeys(("cornice", "sill", "deco", "molding", "pillar"), _WALL),
        **dict.fromkeys(("balcony", "blind"), _VOID),
        "shop": {"window": 1},
    },
    "ecp": {"wall": _WALL, "chimney": {"roof": 1}, "balcony": _VOID, "shop": _SHOP_FRONT},
    "roboflow": {
        "facade": {"building": 1, "roof": 1, "door": 0.3},
        "balcony-fence": _WALL,
        "shop": _SHOP_FRONT,
        "street": {"road": 1, "pavement": 1},
        "background": {"sky": 20, "vegetation": 1, "road": 1, "pavement": 1, "car": 1, "roof": 1},
        "non-building-infrastructure": {"other": 1},
        "traffic-infrastructure": {"other": 1},
    },
}


class _Photo(NamedTuple):
    set_name: str
    data: Dataset
    sample: Sample


def open_sets(folder: Path, split: str = "train") -> dict[str, Dataset]:
    listed = {"labelmefacade": "etrims", "etrims": "etrims", "cmp": "cmp", "ecp": "ecp"}
    sets = {
        name: gf.open_dataset(folder / name, classes, list_file=f"{split}.txt")
        for name, classes in listed.items()
    }
    return sets | {"roboflow": gf.open_dataset(folder / "roboflow" / split)}


def joined(sets: Mapping[str, Dataset]) -> tuple[Dataset, Judge]:
    """The sets as one, and the judge that chose among their labels' meanings."""
    photos = [_Photo(name, data, sample) for name, data in sets.items() for sample in data]
    tokens = threads.each(lambda photo: describe(photo.sample.read_image()), photos)
    described = list(zip(photos, tokens, strict=True))
    judge = Judge(CLASSES, ((it.sample.path, own, _class_map(it)) for it, own in described))
    class_maps = threads.each(lambda pair: _class_map(*pair, judge), described)
    made = gf.make_dataset([it.sample.path for it in photos], class_maps, CLASSES)
    named = [replace(new, name=old.sample.name) for new, old in zip(made, photos, strict=True)]
    colours = np.vstack([sets["etrims"].colours, _NEW_COLOURS]).astype(np.uint8)
    return replace(made, samples=named, colours=colours), judge


def _class_map(
    photo: _Photo, tokens: Tokens | None = None, judge: Judge | None = None
) -> NDArray[np.int8]:
    """Without a judge, a label with several meanings is void."""
    labels = photo.sample.read_annotation().class_map
    scores = judge.scores(tokens, labels.shape) if judge else None
    classes = np.full(labels.shape, -1, np.int8)
    for index, label in enumerate(("void", *photo.data.class_names), -1):
        meanings, here = MEANINGS[photo.set_name].get(label, {label: 1}), labels == index
        if len(meanings) == 1 and meanings != _VOID:
            classes[here] = CLASSES.index(*meanings)
        elif len(meanings) > 1 and scores is not None:
            classes[here] = likeliest(meanings, scores[here])
    return classes


def likeliest(
    meanings: Meanings, scores: NDArray[np.float32], sure: float = _SURE
) -> NDArray[np.int64]:
    """For the judge's (..., K) scores, the class that is meant, or -1."""
    options = [CLASSES.index(name) for name in meanings if name != "void"]
    listed = scores[..., options]
    odds = listed * [meanings[CLASSES[option]] for option in options]
    total = odds.sum(axis=-1) + meanings.get("void", 0) * (1 - listed.sum(axis=-1))
    is_sure = (odds.max(axis=-1) >= sure * total) & (listed.sum(axis=-1) >= sure * _IMPLAUSIBLE)
    return np.where(is_sure, np.take(options, odds.argmax(axis=-1)), -1)


def with_pixels(sample: Sample, image: NDArray[np.uint8], class_map: NDArray[np.int32]) -> Sample:
    [made] = gf.make_dataset([image], [class_map], CLASSES)
    return replace(made, name=sample.name)
