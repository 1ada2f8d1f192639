"""The things in a synthetic street: sky, houses, ground, trees and cars."""

from typing import NamedTuple

import numpy as np

from gpufacade.data.sketch import MARGIN, Sketch, Tint

BUILDING, CAR, DOOR, PAVEMENT, ROAD, SKY, VEGETATION, WINDOW = range(8)

_PLASTERS = [
    (228, 212, 178),
    (236, 228, 212),
    (222, 186, 128),
    (216, 168, 148),
    (178, 194, 198),
    (186, 198, 170),
    (200, 196, 190),
    (234, 206, 150),
]
_BRICKS = [(168, 88, 66), (146, 78, 62), (190, 124, 88), (196, 166, 120)]
_ROOFS = [(150, 78, 56), (84, 86, 96), (112, 74, 62), (176, 98, 66)]
_TRIMS = [(240, 236, 226), (226, 218, 200), (208, 200, 188)]
_PAINTS = [(98, 58, 36), (44, 82, 68), (122, 38, 38), (46, 66, 104), (140, 96, 54), (66, 56, 50)]
_CARS = [
    (182, 34, 38),
    (40, 72, 148),
    (216, 218, 222),
    (44, 46, 52),
    (150, 156, 164),
    (222, 176, 44),
]
_LEAVES = [(72, 116, 48), (96, 136, 54), (56, 100, 56), (124, 140, 52)]
_GLASS, _DARK, _WHITE = (
    [(44, 56, 72), (38, 46, 54), (60, 76, 92)],
    [(34, 34, 38)],
    [(246, 246, 248)],
)


class _Style(NamedTuple):
    """What the windows of one house share."""

    trim: Tint
    frame: Tint
    glass: Tint
    sky: Tint
    shutters: Tint | None
    panes: tuple[int, int]
    arched: bool
    lintels: bool
    sun: float  # how far shadows fall to the right


def draw_street(sketch: Sketch) -> None:
    sky = _sky(sketch)
    ground, sun = sketch.between(0.76, 0.87), sketch.between(-0.008, 0.008)
    storey = sketch.between(0.125, 0.19)
    left = sketch.between(-0.45, 0.12)
    _hedges(sketch, ground)
    while left < sketch.width + MARGIN:
        width = storey * sketch.between(2.8, 5.5)
        _house(sketch, left, left + width, ground, storey * sketch.between(0.93, 1.07), sky, sun)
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
    sketch.blend(area, sketch.tint(_WHITE, 2), clouds.clip(0, 0.9))
    return tint


def _hedges(sketch: Sketch, ground: float) -> None:
    """What shows between the houses."""
    for x in np.arange(-MARGIN, sketch.width + 2 * MARGIN, 0.14).tolist():
        _foliage(
            sketch, x, ground - 0.03, 0.11, sketch.between(0.08, 0.24), sketch.tint(_LEAVES) * 0.8
        )


def _house(
    sketch: Sketch, left: float, right: float, ground: float, storey: float, sky: Tint, sun: float
) -> None:
    storeys = max(2, int((ground - sketch.between(0.04, 0.3)) / storey))
    top = ground - (storeys + 0.15) * storey
    _wall(sketch, left, top, right, ground, storey)
    trim = sketch.tint(_TRIMS, 4)
    _roof(sketch, left, top, right, storey, trim)
    style = _Style(
        trim,
        sketch.tint(_WHITE if sketch.chance(0.75) else _PAINTS, 4) * 0.95,
        sketch.tint(_GLASS, 4),
        sky,
        sketch.tint(_PAINTS) * 1.25 if sketch.chance(0.3) else None,
        sketch.pick([(1, 2), (2, 2), (3, 2), (2, 1), (2, 3)]),
        sketch.chance(0.2),
        sketch.chance(0.5),
        sun,
    )
    bays = max(2, round((right - left) / storey / sketch.between(0.75, 1.05)))
    bay = (right - left) / (bays + 0.2)
    half = bay * sketch.between(0.19, 0.23 if style.shutters is not None else 0.31)
    height, door = storey * sketch.between(0.44, 0.6), sketch.pick(range(bays))
    has_ledges, has_shop = sketch.chance(0.5), sketch.chance(0.25)
    balconies = sketch.pick(range(bays)) if sketch.chance(0.35) else None
    for level in range(storeys):
        floor = ground - level * storey
        if level == 1 or (level and has_ledges):
            _ledge(sketch, left, floor - 0.04 * storey, right, 0.05 * storey, trim, 0)
        for position in range(bays):
            x, sill = left + (position + 0.6) * bay, floor - 0.25 * storey
            if level == 0 and position == door:
                _door(sketch, x, ground, min(0.36 * bay, 0.28 * storey), 0.78 * storey, trim)
            elif level == 0 and has_shop:
                shop = style._replace(shutters=None, panes=(1, 1), arched=False)
                _window(sketch, x, floor - 0.17 * storey, 0.39 * bay, 0.62 * storey, shop)
            else:
                _window(sketch, x, sill, half, height, style)
                if level and position == balconies:
                    _balcony(sketch, x, sill + 0.14 * storey, 0.42 * bay, 0.3 * storey, style)
    sketch.paint(
        sketch.box(right - 0.012, top, right - 0.006, ground), sketch.tint([(104, 104, 108)])
    )
    if sketch.chance(0.4):
        x, size = sketch.between(left, right), storey * sketch.between(0.2, 0.4)
        _foliage(sketch, x, ground - 0.4 * size, 1.6 * size, size, sketch.tint(_LEAVES))


def _wall(
    sketch: Sketch, left: float, top: float, right: float, ground: float, storey: float
) -> None:
    wall, is_brick = sketch.box(left, top, right, ground), sketch.chance(0.3)
    tint = sketch.tint(_BRICKS if is_brick else _PLASTERS)
    sketch.paint(wall, tint, BUILDING, below=tint * sketch.between(0.82, 0.98))
    if is_brick:
        sketch.courses(wall, storey / 17, storey / 7, 1.18, 0.1)
    elif sketch.chance(0.6):
        base = sketch.box(left, ground - storey, right, ground)
        sketch.shade(base, sketch.between(0.8, 0.97))
        sketch.courses(base, storey / 7, storey / 2.6, 0.78, 0.04)
    sketch.shade(sketch.box(left, ground - 0.13 * storey, right, ground), 0.72)
    sketch.roughen(wall, sketch.between(0.01, 0.035), sketch.between(0.005, 0.025), 0.06)


def _roof(sketch: Sketch, left: float, top: float, right: float, storey: float, trim: Tint) -> None:
    if sketch.chance(0.7):
        ridge = top - storey * sketch.between(0.35, 0.7)
        x = left + (right - left) * sketch.between(0.25, 0.7)
        chimney = sketch.box(x, ridge - 0.2 * storey, x + 0.2 * storey, top)
        sketch.paint(chimney, sketch.tint(_BRICKS) * 0.85, BUILDING)
        roof = sketch.trapezium(
            left - 0.008, ridge, right + 0.008, top, storey * sketch.between(0, 0.7)
        )
        tint = sketch.tint(_ROOFS)
        sketch.paint(roof, tint * 1.1, BUILDING, below=tint * 0.9)
        sketch.courses(roof, storey / 13, storey / 9, 0.78, 0.08)
    _ledge(sketch, left - 0.008, top, right + 0.008, 0.09 * storey, trim, 0)


def _ledge(
    sketch: Sketch, left: float, top: float, right: float, depth: float, tint: Tint, sun: float
) -> None:
    sketch.shade(sketch.box(left + sun, top + depth, right + sun, top + 1.9 * depth), 0.7)
    sketch.paint(sketch.box(left, top, right, top + depth), tint, BUILDING, below=tint * 0.88)


def _window(
    sketch: Sketch, x: float, sill: float, half: float, height: float, style: _Style
) -> None:
    left, top, right, bar = x - half, sill - height, x + half, 0.04 * height
    if style.shutters is not None:
        for start in (left - 0.85 * half, right):
            shutter = sketch.box(start, top, start + 0.85 * half, sill)
            sketch.paint(shutter, style.shutters, BUILDING)
            sketch.courses(shutter, height / 11, 9, 0.7, 0.02)
    else:
        sketch.paint(
            sketch.box(left - 2 * bar, top - 2 * bar, right + 2 * bar, sill), style.trim * 0.93
        )
    if style.arched:
        sketch.paint(sketch.oval(x, top, half + 2 * bar, 0.5 * half + 2 * bar), style.trim * 0.93)
        sketch.paint(sketch.oval(x, top, half, 0.5 * half), style.frame, WINDOW)
        sketch.paint(sketch.oval(x, top, half - bar, 0.5 * half - bar), style.glass)
    elif style.lintels:
        _ledge(
            sketch,
            left - 3 * bar,
            top - 4.5 * bar,
            right + 3 * bar,
            1.8 * bar,
            style.trim,
            style.sun,
        )
    _ledge(sketch, left - 2.5 * bar, sill, right + 2.5 * bar, 1.8 * bar, style.trim, style.sun)

    sketch.paint(sketch.box(left, top, right, sill), style.frame, WINDOW)
    glass = sketch.box(left + bar, top + bar, right - bar, sill - bar)
    reflection = style.glass + (style.sky - style.glass) * sketch.between(0.05, 0.6)
    sketch.paint(glass, reflection, below=style.glass)
    sketch.roughen(glass, 0.02, 0.2)
    if sketch.chance(0.25):  # curtains
        for start in (left + bar, right - bar - 0.5 * half):
            sketch.blend(
                sketch.box(start, top + bar, start + 0.5 * half, sill - bar), style.trim, 0.45
            )
    elif sketch.chance(0.2):  # a blind
        blind = sketch.box(
            left + bar, top + bar, right - bar, top + height * sketch.between(0.2, 0.7)
        )
        sketch.blend(blind, style.trim, 0.65)
    rows, columns = style.panes
    for row in range(1, rows):
        y = top + height * row / (rows + 0.7)
        sketch.paint(sketch.box(left, y - 0.4 * bar, right, y + 0.4 * bar), style.frame)
    for column in range(1, columns):
        middle = left + 2 * half * column / columns
        sketch.paint(sketch.box(middle - 0.5 * bar, top, middle + 0.5 * bar, sill), style.frame)
    sketch.shade(sketch.box(left, top, right, top + 2 * bar), 0.66)
    edge = left if style.sun > 0 else right + style.sun
    sketch.shade(sketch.box(edge, top + 2 * bar, edge + abs(style.sun), sill), 0.7)


def _balcony(
    sketch: Sketch, x: float, floor: float, half: float, height: float, style: _Style
) -> None:
    iron = sketch.tint(_DARK, 3)
    _ledge(sketch, x - half, floor, x + half, 0.17 * height, style.trim, style.sun)
    sketch.paint(sketch.box(x - half, floor - height, x + half, floor - 0.93 * height), iron)
    for step in range(11):
        post = x - half + step * half / 5
        sketch.paint(sketch.box(post - 0.001, floor - height, post + 0.001, floor), iron)


def _door(sketch: Sketch, x: float, ground: float, half: float, height: float, trim: Tint) -> None:
    top, tint, gap = ground - height, sketch.tint(_PAINTS), 0.17 * half
    sketch.paint(
        sketch.box(x - half - gap, top - gap, x + half + gap, ground), trim * 0.9, BUILDING
    )
    leaf = sketch.box(x - half, top, x + half, ground)
    sketch.paint(leaf, tint * 0.85, DOOR, below=tint * 1.1)
    for left in (x - half + gap, x + gap / 2):
        for start, stop in ((0.25, 0.58), (0.65, 0.92)):
            panel = sketch.box(
                left, top + start * height, left + half - 1.5 * gap, top + stop * height
            )
            sketch.shade(panel, 0.78)
    if sketch.chance(0.6):
        fanlight = sketch.box(x - half + gap, top + gap, x + half - gap, top + 0.18 * height)
        sketch.paint(fanlight, sketch.tint(_GLASS))
    sketch.roughen(leaf, 0.04, 0.05)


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
            sketch.blend(line, sketch.tint(_WHITE), 0.7)
    sketch.roughen(road, 0.06, 0.03, 0.08)


def _foliage(sketch: Sketch, x: float, y: float, rx: float, ry: float, tint: Tint) -> None:
    area = sketch.oval(x, y, rx, ry, ragged=0.4)
    sketch.paint(area, tint * 1.35, VEGETATION, below=tint * 0.5)
    sketch.roughen(area, 0.32, 0.16)


def _tree(sketch: Sketch, x: float, foot: float, storey: float) -> None:
    size, tint = storey * sketch.between(0.55, 0.95), sketch.tint(_LEAVES)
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
    tint, unit, right = sketch.tint(_CARS), length / 20, left + length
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
    sketch.paint(glass, sketch.tint(_GLASS) * 1.7, below=sketch.tint(_GLASS))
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
            sketch.oval(x, road - 1.6 * unit, 1.7 * unit, 1.7 * unit), sketch.tint(_DARK, 2), CAR
        )
        sketch.paint(
            sketch.oval(x, road - 1.6 * unit, 0.9 * unit, 0.9 * unit),
            sketch.tint([(170, 172, 176)], 2),
        )
