"""Small models of format version 1, and what they answered when they were written.

Every later version must open them and answer the same. `python -m tests.models.fixture_models`
writes those that are missing, and never replaces one.
"""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import gpufacade as gf
from gpufacade.datasets.synthetic import draw_facade, write_dataset

EXACT_PRESETS = ("default", "paper")  # which give the same bits everywhere
FOLDER = Path(__file__).parent / "version1"


def model_path(preset):
    return FOLDER / f"{preset}.model"


def photo():
    return gf.read_image(FOLDER / "photo.png")


def answer(preset):
    """The classes and their scores."""
    return np.array(Image.open(FOLDER / f"{preset}.png")).transpose(2, 0, 1)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    if not (FOLDER / "photo.png").exists():
        Image.fromarray(draw_facade(1000, shape=(60, 80))[0]).save(FOLDER / "photo.png")
    for name in EXACT_PRESETS:
        if not model_path(name).exists():
            with tempfile.TemporaryDirectory() as folder:
                write_dataset(folder, n_train=2, n_test=1, shape=(96, 128))
                model = gf.train(gf.open_dataset(folder), name)
            model.save(model_path(name))
            planes = np.dstack(model.predict_batch([photo()])[0])
            Image.fromarray(planes).save(FOLDER / f"{name}.png")
