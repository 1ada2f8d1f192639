"""Colours for classes that the eye can tell apart, and the legend that names them."""

from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw, ImageFont

from gpufacade.datasets.classes import FAMILIAR_COLOURS, Colour, class_key

# Where two of a model's classes would look alike, the one that stands first here keeps its colour.
_USUAL_COLOURS: dict[str, Colour] = FAMILIAR_COLOURS | {
    "car": (255, 0, 150),
    "pavement": (215, 205, 150),
    "road": (80, 70, 100),
    "roof": (170, 0, 255),
    "fence": (255, 125, 0),
    "other": (0, 255, 225),
}
_FAR_APART = 0.08  # the distance between two tints that are told apart at a glance
_APART = 0.04  # and between two that can just be told apart
_LONGEST_NAME = 24
_MOST_COVERED = 1 / 4  # of a picture's height, by its legend


def overlay_colours(names: Sequence[str], own: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The classes' own (K, 3) colours if those can all be told apart, and else new ones.

    Familiar classes then get their usual colours, and each other class the colour that is farthest
    from all chosen so far.
    """
    if (_distances(own, own) + np.eye(len(own))).min() >= _FAR_APART:
        return own
    by_key = {class_key(name): name for name in reversed(names)}
    chosen: dict[str, Colour] = {}
    for key, colour in _USUAL_COLOURS.items():
        if key in by_key and (_distances([colour], [*chosen.values()]) >= _APART).all():
            chosen[by_key[key]] = colour
    spare = np.array(list(product(range(15, 256, 40), repeat=3)), np.uint8)
    spare = spare[np.ptp(spare, axis=1) > 40]  # grey would look like no class at all
    spare = spare[_in_oklab(spare)[:, 0] > 0.4]  # and near black like void
    nearest = _distances(spare, [(0, 0, 0), *chosen.values()]).min(axis=1)
    for name in names:
        if name not in chosen:
            best = nearest.argmax()
            chosen[name] = tuple(spare[best].tolist())
            nearest = np.minimum(nearest, _distances(spare, [chosen[name]])[:, 0])
            nearest[best] = -1  # not again, even when every tint is taken
    return np.array([chosen[name] for name in names], np.uint8)


def _distances(first: ArrayLike, second: ArrayLike) -> NDArray[np.float64]:
    """Rounded, so that the last bits of a machine's roots decide nothing."""
    steps = _tints(first)[:, None] - _tints(second)
    return np.asarray(np.linalg.norm(steps, axis=2).round(5))


def _tints(colours: ArrayLike) -> NDArray[np.float64]:
    """How colours look in an overlay, each on the grey that makes it as light as the others.

    The lightness there is the photo's, so it tells no classes apart: a light colour on a dark car
    looks like a dark colour of that hue on a light pavement.
    """
    halves = np.reshape(colours, (-1, 3)) / 2
    return _in_oklab(halves - halves.mean(axis=1, keepdims=True) + 128)[:, 1:]


def _in_oklab(colours: NDArray[Any]) -> NDArray[np.float64]:
    """Ottosson's colour space (2020), in which distances are about as the eye judges them."""
    cones = [[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]]
    axes = [[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]]
    linear = (colours / 255) ** 2.2
    return np.asarray(np.cbrt(linear @ np.transpose(cones)) @ np.transpose(axes))


def draw_legend(picture: NDArray[np.uint8], entries: Sequence[tuple[str, Colour]]) -> None:
    """Name the colours along the bottom of an RGB picture, unless it is too small for that."""
    height, width, _ = picture.shape
    text_size = min(max(10, round((height * width) ** 0.5 / 45)), 28)
    rows: list[list[NDArray[np.uint8]]] = [[]]
    for name, colour in entries:
        label = _label(name, colour, text_size)[:, :width]
        if sum(other.shape[1] for other in rows[-1]) + label.shape[1] > width:
            rows.append([])
        rows[-1].append(label)
    strips = [np.hstack(row) for row in rows if row]
    top = height - sum(map(len, strips))
    if top >= (1 - _MOST_COVERED) * height:
        for strip in strips:
            picture[top : top + len(strip), : strip.shape[1]] = strip
            top += len(strip)


@lru_cache(maxsize=512)
def _label(name: str, colour: Colour, size: int) -> NDArray[np.uint8]:
    """A swatch as the overlay paints it, and the name. It is drawn once, not for every photo."""
    # Pillow's own font lacks most accents. Importing Matplotlib for its font would be slow.
    matplotlib = Path(str(getattr(find_spec("matplotlib"), "origin", ""))).parent
    font = ImageFont.truetype(matplotlib / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)
    text = name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
    margin = size // 3
    text_start = size + 2 * margin
    width = text_start + round(font.getlength(text)) + 2 * margin
    label = Image.new("RGB", (width, size + 2 * margin), "white")
    draw, tint = ImageDraw.Draw(label), tuple(level // 2 + 64 for level in colour)
    draw.rectangle((margin, margin, margin + size, margin + size), tint, colour, max(1, size // 6))
    draw.text((text_start, label.height / 2), text, "black", font, anchor="lm")
    return np.array(label)
