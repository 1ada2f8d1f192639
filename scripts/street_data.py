"""Five public data sets with different classes, as one with the eight classes of `street`.

A label may stand for several of those classes. A `dino` model, the judge, is trained on the labels
that stand for only one, and then chooses among the meanings of the others. Those pixels are
model-labelled.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import gpufacade as gf
from gpufacade.datasets.dataset import Dataset
from gpufacade.datasets.sample import Sample
from gpufacade.learning.chance import draws

CLASSES = ("building", "car", "door", "pavement", "road", "sky", "vegetation", "window")

# Another meaning of a label must be this many times as likely as its first, to take its place.
LEAD = {"building": 4, "facade": 4}

_BUILDING = ("building",)
_BEFORE_WINDOWS = ("building", "window")
_SHOP_FRONT = ("window", "door", "building")
_VOID = ()

# A label that is not listed means the class of its own name.
MEANINGS: dict[str, dict[str, tuple[str, ...]]] = {
    "labelmefacade": {"building": ("building", "window")},  # many of its windows are not drawn
    "etrims": {},
    "cmp": {
        **dict.fromkeys(("facade", "cornice", "sill", "deco", "molding", "pillar"), _BUILDING),
        **dict.fromkeys(("balcony", "blind"), _BEFORE_WINDOWS),
        "shop": ("window",),  # here, only the glazing
        "background": _VOID,
    },
    "ecp": {
        **dict.fromkeys(("wall", "roof", "chimney"), _BUILDING),
        "balcony": _BEFORE_WINDOWS,
        "shop": _SHOP_FRONT,
    },
    "roboflow": {
        "facade": ("building", "door"),
        "balcony-fence": _BUILDING,
        "shop": _SHOP_FRONT,
        "street": ("road", "pavement"),
        "background": ("sky", "vegetation", "road", "pavement", "car"),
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


def joined(sets: Mapping[str, Dataset], judge: gf.FacadeModel | None) -> Dataset:
    """The sets as one. Without a judge, a label with several meanings is void."""
    samples = [sample for data in sets.values() for sample in data]
    class_maps = (
        _chosen(sample, data, MEANINGS[name], judge)
        for name, data in sets.items()
        for sample in data
    )
    made = gf.make_dataset([sample.path for sample in samples], class_maps, CLASSES)
    named = [replace(new, name=old.name) for new, old in zip(made, samples, strict=True)]
    return replace(made, samples=named, colours=sets["etrims"].colours)


def _chosen(
    sample: Sample,
    data: Dataset,
    meanings: Mapping[str, tuple[str, ...]],
    judge: gf.FacadeModel | None,
) -> NDArray[np.int8]:
    labels = sample.read_annotation().class_map
    chosen = np.full(labels.shape, -1, np.int8)
    scores = judge.predict_proba(sample.photo) if judge and meanings else None
    for index, label in enumerate(data.class_names):
        options = np.array([CLASSES.index(name) for name in meanings.get(label, (label,))])
        here = labels == index
        if len(options) == 1:
            chosen[here] = options[0]
        elif len(options) > 1 and scores is not None:
            odds = scores[here][:, options]
            odds[:, 0] = (odds[:, 0] + 0.01) * LEAD.get(label, 1)
            chosen[here] = options[odds.argmax(axis=1)]
    return chosen


def train_judge(sets: Mapping[str, Dataset]) -> gf.FacadeModel:
    """Roboflow's photos are left out: none of their walls would have a label."""
    return gf.train(joined({name: sets[name] for name in sets if name != "roboflow"}, None), "dino")


def tilted(data: Dataset, names: Collection[str]) -> Dataset:
    """With the photos of those names as if seen from aside and from below."""
    return data.subset(_tilted(sample) if sample.name in names else sample for sample in data)


def _tilted(sample: Sample) -> Sample:
    image, annotation = sample.read()
    height, width = annotation.class_map.shape
    aside, below, side = draws(3, "tilt", sample.name)
    # The part that fills the new photo, as (x, y) fractions: what is nearer shows less.
    near, foot = 0.4 * aside, 0.1 * below
    corners = np.array([(0, 0.8 * near), (foot, 1 - 0.2 * near), (1 - foot, 1), (1, 0)])
    if side < 0.5:
        corners = (corners * (-1, 1) + (1, 0))[::-1]
    size = round(width * (1 - near)), height
    quad = (corners * (width, height)).ravel().tolist()
    photo = Image.fromarray(image).transform(
        size, Image.Transform.QUAD, quad, Image.Resampling.BICUBIC
    )
    labels = Image.fromarray(annotation.class_map.astype(np.int32)).transform(
        size, Image.Transform.QUAD, quad
    )
    [made] = gf.make_dataset([photo], [np.array(labels)], CLASSES)
    return replace(made, name=sample.name)
