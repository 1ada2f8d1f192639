"""Copy a data set's test photos and masks at 12 megapixels, to evaluate a model on."""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

import gpufacade as gf
from gpufacade.geometry.resizing import shape_with
from gpufacade.io.files import write_csv


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a test.txt")
    parser.add_argument("--classes")
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    arguments = parser.parse_args()
    data, out = gf.open_dataset(arguments.data, arguments.classes, "test.txt"), arguments.out
    out.mkdir(parents=True)
    (out / "images").mkdir()
    (out / "masks").mkdir()
    names = ["void", *data.class_names]
    write_csv(out / "classes.csv", ["name", "index"], [(name, k) for k, name in enumerate(names)])
    for sample in data:
        mask = (sample.read_annotation().class_map + 1).astype(np.uint8)
        size, stem = shape_with(12_000_000, mask.shape)[::-1], sample.path.stem
        photo = Image.fromarray(sample.read_image()).resize(size, Image.Resampling.BICUBIC)
        photo.save(out / "images" / f"{stem}.jpg", quality=90)
        Image.fromarray(mask).resize(size, Image.Resampling.NEAREST).save(
            out / "masks" / f"{stem}.png"
        )


if __name__ == "__main__":
    main()
