"""One synthetic house: wall, roof, windows, balconies and door."""

from typing import NamedTuple

from gpufacade.datasets.synthetic.palette import (
    BRICKS,
    BUILDING,
    DARK,
    DOOR,
    GLASS,
    PAINTS,
    PLASTERS,
    ROOFS,
    TRIMS,
    WHITE,
    WINDOW,
)
from gpufacade.datasets.synthetic.sketch import Sketch, Tint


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


def draw_house(
    sketch: Sketch, left: float, right: float, ground: float, storey: float, sky: Tint, sun: float
) -> None:
    storeys = max(2, int((ground - sketch.between(0.04, 0.3)) / storey))
    top = ground - (storeys + 0.15) * storey
    _wall(sketch, left, top, right, ground, storey)
    trim = sketch.tint(TRIMS, 4)
    _roof(sketch, left, top, right, storey, trim)
    style = _Style(
        trim,
        sketch.tint(WHITE if sketch.chance(0.75) else PAINTS, 4) * 0.95,
        sketch.tint(GLASS, 4),
        sky,
        sketch.tint(PAINTS) * 1.25 if sketch.chance(0.3) else None,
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


def _wall(
    sketch: Sketch, left: float, top: float, right: float, ground: float, storey: float
) -> None:
    wall, is_brick = sketch.box(left, top, right, ground), sketch.chance(0.3)
    tint = sketch.tint(BRICKS if is_brick else PLASTERS)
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
        sketch.paint(chimney, sketch.tint(BRICKS) * 0.85, BUILDING)
        roof = sketch.trapezium(
            left - 0.008, ridge, right + 0.008, top, storey * sketch.between(0, 0.7)
        )
        tint = sketch.tint(ROOFS)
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
    iron = sketch.tint(DARK, 3)
    _ledge(sketch, x - half, floor, x + half, 0.17 * height, style.trim, style.sun)
    sketch.paint(sketch.box(x - half, floor - height, x + half, floor - 0.93 * height), iron)
    for step in range(11):
        post = x - half + step * half / 5
        sketch.paint(sketch.box(post - 0.001, floor - height, post + 0.001, floor), iron)


def _door(sketch: Sketch, x: float, ground: float, half: float, height: float, trim: Tint) -> None:
    top, tint, gap = ground - height, sketch.tint(PAINTS), 0.17 * half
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
        sketch.paint(fanlight, sketch.tint(GLASS))
    sketch.roughen(leaf, 0.04, 0.05)
