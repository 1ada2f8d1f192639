"""A synthetic street: sky, a row of houses, ground, trees and cars."""

import numpy as np

from gpufacade.datasets.synthetic.houses import draw_house
from gpufacade.datasets.synthetic.palette import (
    CAR,
    CARS,
    DARK,
    GLASS,
    LEAVES,
    PAVEMENT,
    ROAD,
    SKY,
    VEGETATION,
    WHITE,
)
from gpufacade.datasets.synthetic.sketch import MARGIN, Sketch, Tint


def draw_street(sketch: Sketch) -> None:
    sky = _sky(sketch)
    ground, sun = sketch.between(0.76, 0.87), sketch.between(-0.008, 0.008)
    storey = sketch.between(0.125, 0.19)
    left = sketch.between(-0.45, 0.12)
    _hedges(sketch, ground)
    while left < sketch.width + MARGIN:
        width = storey * sketch.between(2.8, 5.5)
        draw_house(
            sketch, left, left + width, ground, storey * sketch.between(0.93, 1.07), sky, sun
        )
        if sketch.chance(0.4):
            x, size = sketch.between(left, left + width), storey * sketch.between(0.2, 0.4)
            _foliage(sketch, x, ground - 0.4 * size, 1.6 * size, size, sketch.tint(LEAVES))
        left += width + (sketch.between(0.05, 0.2) if sketch.chance(0.3) else 0)
    kerb = ground + sketch.between(0.045, 0.075)
    _ground(sketch, ground, kerb)
    for _ in range(sketch.pick([0, 1, 1, 2])):
        _tree(sketch, sketch.between(0, sketch.width), (ground + kerb) / 2, storey)
    x = sketch.between(-0.2, 0.4)
    while x < sketch.width:
        if sketch.chance(0.65):
            _car(sketch, x, kerb + sketch.between(0.025, 0.05), storey * sketch.between(1.45, 1.75))
        x += storey * sketch.between(1.9, 3.4)


def _sky(sketch: Sketch) -> Tint:
    tint = sketch.tint([(92, 148, 220), (120, 170, 228), (150, 186, 226), (196, 204, 216)])
    area = sketch.box(-1, -1, sketch.width + 1, 0.9)
    sketch.paint(area, tint, SKY, below=sketch.tint([(222, 232, 242), (240, 228, 212)], 4))
    clouds = sketch.clouds[area[:2]] + 0.2 * sketch.blotches[area[:2]] + sketch.between(-0.4, 0.2)
    sketch.blend(area, sketch.tint(WHITE, 2), clouds.clip(0, 0.9))
    return tint


def _hedges(sketch: Sketch, ground: float) -> None:
    """What shows between the houses."""
    for x in np.arange(-MARGIN, sketch.width + 2 * MARGIN, 0.14).tolist():
        _foliage(
            sketch, x, ground - 0.03, 0.11, sketch.between(0.08, 0.24), sketch.tint(LEAVES) * 0.8
        )


def _ground(sketch: Sketch, ground: float, kerb: float) -> None:
    right = sketch.width + 1
    pavement, road = sketch.box(-1, ground, right, kerb), sketch.box(-1, kerb, right, 2)
    tint = sketch.tint([(176, 172, 164), (156, 154, 152), (184, 170, 152)], 3)
    sketch.paint(pavement, tint * 0.85, PAVEMENT, below=tint)
    sketch.courses(pavement, 0.016, 0.07, 0.85, 0.04)
    sketch.paint(sketch.box(-1, kerb - 0.01, right, kerb), tint * 1.12, below=tint * 0.6)
    sketch.roughen(pavement, 0.04, 0.03, 0.06)
    tint = sketch.tint([(92, 92, 96), (112, 110, 108), (76, 78, 84)], 2)
    sketch.paint(road, tint * 0.9, ROAD, below=tint * 1.2)
    if sketch.chance(0.6):
        for x in np.arange(sketch.between(-0.4, -0.1), right, 0.3).tolist():
            line = sketch.box(x, kerb + 0.085, x + 0.15, kerb + 0.092)
            sketch.blend(line, sketch.tint(WHITE), 0.7)
    sketch.roughen(road, 0.06, 0.03, 0.08)


def _foliage(sketch: Sketch, x: float, y: float, rx: float, ry: float, tint: Tint) -> None:
    area = sketch.oval(x, y, rx, ry, ragged=0.4)
    sketch.paint(area, tint * 1.35, VEGETATION, below=tint * 0.5)
    sketch.roughen(area, 0.32, 0.16)


def _tree(sketch: Sketch, x: float, foot: float, storey: float) -> None:
    size, tint = storey * sketch.between(0.55, 0.95), sketch.tint(LEAVES)
    y = foot - 0.8 * storey - size
    sketch.shade(sketch.oval(x, foot, size, 0.015, ragged=0.4), 0.72)
    trunk = sketch.trapezium(x - 0.075 * size, y, x + 0.075 * size, foot, 0.035 * size)
    sketch.paint(trunk, sketch.tint([(76, 60, 46)]), VEGETATION)
    sketch.roughen(trunk, 0.2, 0.1)
    _foliage(sketch, x, y, 0.8 * size, size, tint * 0.75)
    for step in range(12):
        down = 0.7 - step / 7.5
        across, radius = (
            sketch.between(-0.75, 0.75) * (1 - down * down / 2),
            sketch.between(0.3, 0.45) * size,
        )
        _foliage(
            sketch,
            x + across * size,
            y + down * size,
            radius,
            0.85 * radius,
            tint * (0.95 - down / 5),
        )


def _car(sketch: Sketch, left: float, road: float, length: float) -> None:
    tint, unit, right = sketch.tint(CARS), length / 20, left + length
    sketch.shade(sketch.oval(left + length / 2, road - 0.2 * unit, 11 * unit, unit), 0.45)
    bonnet, boot = 4.5 * unit, sketch.pick([0.6, 2.5]) * unit
    if sketch.chance(0.5):
        bonnet, boot = boot, bonnet
    roof, waist, floor = road - sketch.between(6.6, 7.4) * unit, road - 4.3 * unit, road - unit
    sketch.paint(
        sketch.trapezium(left + bonnet, roof, right - boot, waist, 2.8 * unit), tint * 1.1, CAR
    )
    glass = sketch.trapezium(
        left + bonnet + unit, roof + 0.5 * unit, right - boot - unit, waist, 2.2 * unit
    )
    sketch.paint(glass, sketch.tint(GLASS) * 1.7, below=sketch.tint(GLASS))
    pillar = (left + bonnet + right - boot) / 2
    sketch.paint(sketch.box(pillar - 0.25 * unit, roof, pillar + 0.25 * unit, waist), tint * 0.9)
    sketch.paint(
        sketch.trapezium(left, waist, right, waist + unit, 1.2 * unit), tint * 1.15, CAR, below=tint
    )
    sketch.paint(sketch.box(left, waist + unit, right, floor), tint, CAR, below=tint * 0.62)
    for x in (left, right - unit):
        lamp = sketch.box(x, waist + unit, x + unit, waist + 1.7 * unit)
        sketch.paint(lamp, sketch.tint([(240, 226, 190)]))
    for x in (left + 3.8 * unit, right - 3.8 * unit):
        sketch.paint(
            sketch.oval(x, road - 1.6 * unit, 1.7 * unit, 1.7 * unit), sketch.tint(DARK, 2), CAR
        )
        sketch.paint(
            sketch.oval(x, road - 1.6 * unit, 0.9 * unit, 0.9 * unit),
            sketch.tint([(170, 172, 176)], 2),
        )
