"""Remake the README's picture: `python docs/make_picture.py PHOTO`.

The README shows IMG_6040_0.jpg, at 704×704 pixels, from a-hwang/building-facade-segmentation on
GitHub (CC BY 4.0). With another photo, change the credit and the caption there too.
"""

import argparse
from pathlib import Path

from matplotlib.figure import Figure

import gpufacade as gf

PICTURE = Path(__file__).parent / "images" / "demo.jpg"


def headline(result: gf.FacadeResult) -> str:
    ratio = result.window_to_wall_ratio
    return (
        f"{len(result.windows)} windows, {result.storeys} storeys, "
        f"ratio {'unknown' if ratio is None else f'{ratio:.2f}'}"
    )


def draw(photo: Path) -> Figure:
    """The photo beside what the default model finds in it."""
    result = gf.FacadeModel.load().measure(photo)
    panels = {"photo": gf.read_image(photo), headline(result): result.overlay()}
    height, width, _ = panels["photo"].shape
    figure = Figure(figsize=(9, 4.4 * height / width + 0.4), layout="constrained")
    for axes, (title, picture) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        axes.imshow(picture)
        axes.set_title(title, fontsize=13)
        axes.set_axis_off()
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Remake the README's picture.")
    parser.add_argument("photo", type=Path)
    draw(parser.parse_args().photo).savefig(
        PICTURE, dpi=120, pil_kwargs={"quality": 76, "subsampling": "4:4:4", "optimize": True}
    )
