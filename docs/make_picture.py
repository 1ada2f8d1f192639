"""Remake the README's picture: `python docs/make_picture.py`."""

import tempfile
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Patch

import gpufacade as gf
from gpufacade.datasets.synthetic import draw_facade, write_dataset
from gpufacade.report.overlay import overlay

UNSEEN_SEED = 1001


def train_on_drawings() -> gf.FacadeModel:
    with tempfile.TemporaryDirectory() as folder:
        write_dataset(folder, n_train=32, n_test=0)
        return gf.train(gf.open_dataset(folder))


def stable_regions(photo: np.ndarray) -> np.ndarray:
    """The photo, with each stable region in a colour and the small ones on top."""
    regions = gf.extract(photo)
    labels = np.zeros(photo.shape[:2], int)
    for region in np.argsort(-regions.features[:, gf.FEATURE_NAMES.index("area")]):
        labels[regions.mask(region)] = region + 1
    colours = colormaps["tab10"](np.resize([9, 1, 2, 3, 4, 0, 6, 8], len(regions)), bytes=True)
    return overlay(photo, labels, np.vstack([(255, 255, 255), colours[:, :3]]))


def draw(model: gf.FacadeModel, photo: np.ndarray) -> Figure:
    panels = {
        "A synthetic facade": photo,
        "Its stable regions": stable_regions(photo),
        "Predicted classes": overlay(photo, model.predict(photo), model.colours),
    }
    figure = Figure(figsize=(12, 3.72), layout="constrained")
    for axes, (title, picture) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        axes.imshow(picture)
        axes.set_title(title, fontsize=13)
        axes.set_axis_off()
    figure.legend(
        [Patch(color=colour / 255) for colour in model.colours],
        model.class_names,
        loc="outside lower right",
        ncols=len(model.class_names),
        frameon=False,
        fontsize=11,
        handlelength=0.8,
        handletextpad=0.4,
        columnspacing=1.2,
    )
    return figure


if __name__ == "__main__":
    draw(train_on_drawings(), draw_facade(UNSEEN_SEED)[0]).savefig(
        Path(__file__).parent / "images" / "demo.jpg",
        dpi=130,
        pil_kwargs={"quality": 80, "subsampling": "4:4:4", "optimize": True},
    )
