"""Stamp photos with the captions and banners that cameras and surveying apps add."""

import random

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from street_data import CLASSES, with_pixels

from gpufacade.datasets.sample import Sample

_CAPTIONS = (
    *("20##-##-## ##:##:##", "##/##/20## ##:## PM", "'## # ##", "N##.##### E#.##### ## km/h"),
    *("Lat ##.######° Long ##.######°", "Altitude: ###.# m  Index number: ###", "IMG_####"),
)


def stamped(sample: Sample) -> Sample:
    """With one line of bare text, or with a banner. Either is of the class `other`."""
    image, annotation = sample.read()
    chance = random.Random(sample.name)
    photo, labels = Image.fromarray(image), Image.fromarray(annotation.class_map.astype(np.int32))
    pen, font_size = ImageDraw.Draw(photo, "RGBA"), max(photo.size) * chance.uniform(0.02, 0.05)
    is_banner = chance.random() < 0.5
    lines = chance.randint(1, 5) if is_banner else 1
    text = "\n".join(_caption(chance) for _ in range(lines))
    style = {"font": ImageFont.load_default(font_size), "stroke_width": chance.choice((0, 0, 1))}
    *_, width, height = pen.multiline_textbbox((0, 0), text, **style)
    left = chance.choice((0.03, 0.5, 0.97)) * max(photo.width - width, 0)
    top = chance.choice((0.02, 0.85, 0.92, 0.98, 0.98)) * max(photo.height - height, 0)
    margin = font_size * (0.6 if is_banner else 0.1)
    box = [left - margin, top - margin, left + width + margin, top + height + margin]
    ink = chance.choice(("white", "white", "white", "yellow", "orange", "red"))
    if is_banner:
        if chance.random() < 0.6:
            box[::2] = 0, photo.width
        paper = chance.choice([(0, 0, 0)] * 3 + [(60, 60, 60), (20, 40, 110), (255, 255, 255)])
        ink = "black" if paper[0] > 200 else ink
        pen.rectangle(box, (*paper, chance.randint(110, 255)))
    pen.multiline_text((left, top), text, ink, **style)
    ImageDraw.Draw(labels).rectangle(box, CLASSES.index("other"))
    return with_pixels(sample, np.array(photo), np.array(labels))


def _caption(chance: random.Random) -> str:
    pattern = chance.choice(_CAPTIONS)
    return "".join(chance.choice("0123456789") if mark == "#" else mark for mark in pattern)
