"""Train the bundled models, `street` and `rectified`, on the training lists."""

import argparse
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import gpufacade as gf
from gpufacade.datasets.annotation import Annotation, Canvas, Source
from gpufacade.datasets.dataset import Dataset

WINDOW_SCORE = 0.8


@dataclass(frozen=True)
class WithVoid:
    """An annotation with some of its pixels left out."""

    source: Source
    void: NDArray[np.bool_]

    @property
    def files(self) -> tuple[Path, ...]:
        return self.source.files

    def read(self, canvas: Canvas, lookup: Mapping[str, int]) -> Annotation:
        class_map = self.source.read(canvas, lookup).class_map
        return Annotation(np.where(self.void, np.int16(-1), class_map))


def without_missed_windows(data: Dataset, judge: gf.FacadeModel) -> Dataset:
    """LabelMeFacade calls many windows `building`: void that class where the judge suspects one."""
    samples = []
    for sample in data:
        window = judge.predict_proba(sample.read_image())[..., judge.class_names.index("window")]
        building = sample.read_annotation().class_map == data.class_names.index("building")
        void = building & (window >= WINDOW_SCORE)
        samples.append(replace(sample, source=WithVoid(sample.source, void)))
    return data.subset(samples)


def street(labelmefacade: Dataset, etrims: Dataset) -> gf.FacadeModel:
    return gf.train([without_missed_windows(labelmefacade, gf.train(etrims)), etrims])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with labelmefacade, etrims and cmp")
    parser.add_argument("--out", type=Path, default=Path(gf.__file__).parent / "models" / "bundled")
    arguments = parser.parse_args()
    labelmefacade, etrims, cmp = (
        gf.open_dataset(arguments.data / name, classes, list_file="train.txt")
        for name, classes in [("labelmefacade", "etrims"), ("etrims", "etrims"), ("cmp", "cmp")]
    )
    street(labelmefacade, etrims).save(arguments.out / "street.model")
    gf.train(cmp).save(arguments.out / "rectified.model")


if __name__ == "__main__":
    main()
