"""Measure facades six at a time, as a strip and as a panorama, beside the same six alone."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

import gpufacade as gf
from gpufacade.models.model import DEFAULT_MODEL

FACADES = 6
HEIGHT = 512  # of each facade, in pixels
_PANORAMA_ROWS = 2048
_EYE_LEVEL = 0.75  # down a facade
_SKY, _GROUND = (170, 195, 230), (105, 105, 105)


def panorama(facades: Sequence[np.ndarray], turn: float = 20) -> np.ndarray:
    """The facades as flat walls around the camera, under a plain sky and on plain ground."""
    span = 360 / len(facades)
    degrees = (np.arange(2 * _PANORAMA_ROWS) + 0.5) * 180 / _PANORAMA_ROWS
    latitudes = np.radians(90 - degrees[:_PANORAMA_ROWS])[:, None]
    walls, offsets = np.divmod((degrees + turn) % 360, span)
    image = np.empty((_PANORAMA_ROWS, len(degrees), 3), np.uint8)
    for number, facade in enumerate(facades):
        (height, width, _), bearings = facade.shape, np.radians(offsets[walls == number] - span / 2)
        distance = width / 2 / np.tan(np.radians(span / 2))
        rows = _EYE_LEVEL * height - distance * np.tan(latitudes) / np.cos(bearings)
        columns = (width / 2 + distance * np.tan(bearings)).clip(0, width - 1).astype(int)
        wall = facade[rows.clip(0, height - 1).astype(int), columns]
        wall[rows < 0], wall[rows >= height] = _SKY, _GROUND
        image[:, walls == number] = wall
    return image


def figures(model: gf.FacadeModel, results: Sequence[gf.FacadeResult]) -> np.ndarray:
    """The windows of all the results, and the ratio of all their pixels."""
    ratio = model.roles.window_to_wall_ratio(sum(result.pixels for result in results))
    return np.array([sum(len(result.windows) for result in results), ratio], float)


def _at_height(photo: Path) -> np.ndarray:
    image = Image.fromarray(gf.read_image(photo))
    return np.array(image.resize((round(image.width * HEIGHT / image.height), HEIGHT)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.framing", description=__doc__)
    parser.add_argument("photos", nargs="+", type=Path, help="taken in groups of six")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    options = parser.parse_args()
    model = gf.FacadeModel.load(options.model)
    for first in range(0, len(options.photos) - FACADES + 1, FACADES):
        facades = [_at_height(photo) for photo in options.photos[first : first + FACADES]]
        alone = figures(model, list(model.measure_many(facades)))
        line = f"{options.photos[first].name}: alone {alone[0]:.0f} windows, ratio {alone[1]:.3f}"
        for name, photo in ("strip", np.hstack(facades)), ("panorama", panorama(facades)):
            windows, ratio = figures(model, [model.measure(photo)]) / alone - 1
            line += f"; {name} {windows:+.0%}, {ratio:+.0%}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
