"""What a region, its ancestors and its surroundings look like.

Every number here, and the order of the features, is part of what stored models mean: see "Changing
the features" in docs/models.md.
"""

from functools import cache

import numpy as np

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.backend.stacks import Stack
from gpufacade.features.scene import description as region
from gpufacade.features.scene.boxes import ALL, BoxMeans, arms, around, ring, squares
from gpufacade.features.scene.description import BASIC, CHANNELS, COLOUR, Scene
from gpufacade.features.scene.likeness import Comparisons
from gpufacade.features.scene.sheet import (
    Columns,
    Formula,
    Sheet,
    derive,
    looked_up,
    minimum,
    slots_of,
    square_root,
)

N_FEATURES = 802

_EDGES, _DIRECTIONS, _DETAILS = CHANNELS[4:6], CHANNELS[8:11], CHANNELS[18:25]


def appearance(scene: Scene) -> Array:
    """(N_FEATURES, n) float32 columns for the regions of the finest of three layers."""
    return _plan().measure(scene)


def feature_names() -> list[str]:
    return list(_plan().sheet.names)


class _Plan:
    """Defines the columns once. `measure` fills them for a batch, in the same order."""

    def __init__(self) -> None:
        self.sheet = sheet = Sheet(N_FEATURES)
        self._channel_means = BoxMeans(sheet, cell=3)
        self._mark_means = BoxMeans(sheet, cell=2)
        self._comparisons = Comparisons()

        self._define_own()
        self._own_steps = sheet.take_steps()
        self._ancestor_steps = []
        for name in ("middle_ancestor", "coarse_ancestor"):
            self._define_ancestor(name)
            self._ancestor_steps.append(sheet.take_steps())
        self._define_surroundings()
        self._define_colour_in_photo()
        self._surrounding_steps = sheet.take_steps()
        self._define_marks()
        self._mark_steps = sheet.take_steps()
        self._define_marks_around()
        self._comparisons.finish()

    def measure(self, scene: Scene) -> Array:
        xp, table = backend.xp, self.sheet.new_table(len(scene.centres))
        derive(table, self._own_steps, scene.table)
        for steps, ancestors in zip(self._ancestor_steps, scene.ancestors, strict=True):
            derive(table, steps, scene.table, ancestors)

        self._channel_means.fill(table, scene.channels, scene.centres)
        compared = self._comparisons.sheet.new_table(scene.table.shape[1])
        self._comparisons.fill(compared, scene)
        derive(table, self._surrounding_steps, compared)

        commonness = compared[self._central_colour.weight.slot]
        walls = backend.columns.first_largest(commonness, scene.first_rows(0))
        derive(table, self._mark_steps, compared, walls)
        marks = xp.clip(table[slots_of(self._marks.values())], 0, 255).T.astype(np.uint8, order="C")
        painted = Stack(scene.channels.frames, xp.take(marks, scene.owners, axis=0))
        self._mark_means.fill(table, painted, scene.centres)
        return table[:N_FEATURES]

    def _define_own(self) -> None:
        sheet = self.sheet
        self._place = sheet.features("place", _looked_up(region.PLACE))
        sheet.feature("place.off_centre", abs(self._place["across"] - 0.5))
        self._row = sheet.feature("place.rows_above", looked_up(region.ROW))
        sheet.feature("place.rows_below", looked_up(region.PHOTO_HEIGHT) - self._row)
        self._own = sheet.features("own", _looked_up(region.MEANS | region.SHAPE))

    def _define_ancestor(self, name: str) -> None:
        ancestor = self.sheet.features(name, _looked_up(region.MEANS | region.SHAPE))
        rows_in = self._row - looked_up(region.TOP)
        self.sheet.feature(f"{name}.place_in_it", rows_in / ancestor["height"])

    def _define_surroundings(self) -> None:
        """Means over boxes, and their differences and ratios, which thresholds cannot make."""
        sheet, means = self.sheet, self._channel_means
        up, down, *_ = arms("arm", ALL, 14).items()
        rows = {"row": around(3, ALL), "short_row": around(3, 40)}
        columns = {"column": around(ALL, 3), "short_column": around(36, 3)} | dict([up, down])
        box = means.features(squares(4, 10, 24, 56) | rows, CHANNELS)
        box |= means.features(columns, CHANNELS[:12])
        box |= means.features(ring(9, 3) | ring(21, 8) | ring(48, 18), BASIC)
        box |= {"own": self._own, "photo": means.scratch(around(ALL, ALL), BASIC)}

        def difference(first: str, second: str, channels: tuple[str, ...] = BASIC) -> Columns:
            steps = {channel: box[first][channel] - box[second][channel] for channel in channels}
            return sheet.features(f"{first}_less_{second}", steps)

        for name in ring(9, 3) | ring(21, 8):
            difference(name, "own", COLOUR)
        wide = "square_10", "square_24", "square_56", "row", "column", "photo"
        contrasts = {name: difference("own", name) for name in wide}
        for name in ("square_10", "row", "short_row", "column", "short_column"):
            difference(name, "photo")
        difference("square_10", "square_56")
        for name, contrast in contrasts.items():
            lighter = contrast["brightness"] / (box[name]["brightness"] + 20)
            sheet.feature(f"own_less_{name}.lighter", lighter)
        for name, contrast in contrasts.items():
            sheet.feature(f"own_less_{name}.tint_distance", _tint_distance(contrast))

        for distance in (9, 21):
            left, right = box[f"left_{distance}"], box[f"right_{distance}"]
            lesser = {channel: minimum(left[channel], right[channel]) for channel in BASIC}
            sheet.features(f"lesser_side_{distance}", lesser)
        for distance in (9, 21):
            difference(f"above_{distance}", f"below_{distance}")

        near = {name: box[name] for name in ("own", "square_4", "square_10", "square_24")}
        for channels in (_EDGES, _DETAILS):
            for name, mean in near.items():
                shares = {channel: mean[channel] / (mean["gradient"] + 4) for channel in channels}
                sheet.features(f"{name}_by_gradient", shares)
        for name, mean in near.items():
            shares = {channel: mean[channel] / (259 - mean["flatness"]) for channel in _DIRECTIONS}
            sheet.features(f"{name}_by_strength", shares)
        for name, mean in near.items():
            sheet.feature(f"{name}.uprightness", mean["upright_edge"] / (mean["level_edge"] + 4))

    def _define_colour_in_photo(self) -> None:
        """How common the region's colour is in its photo, and where, and in what texture."""
        sheet, comparisons, means = self.sheet, self._comparisons, region.MEANS
        down, across = _looked_up(region.PLACE).values()
        photo_area = looked_up(region.PHOTO_HEIGHT) * looked_up(region.PHOTO_WIDTH)
        share = comparisons.sheet.scratch(looked_up(region.AREA) / photo_area)
        textures = {"side": square_root(looked_up(region.AREA))}
        textures |= {channel: looked_up(means[channel]) for channel in CHANNELS[3:11]}
        places = {"down": down, "across": across, "down²": down * down, "across²": across * across}
        reaches = list(zip((means[name] for name in CHANNELS), (30, 12, 12, 60), strict=False))
        weight, alike = comparisons.among_similar(reaches, share, places | textures)

        sheet.feature("alike.share", looked_up(weight))
        centre = {"down": sheet.feature("alike.down", alike["down"])}
        centre["across"] = sheet.scratch(alike["across"])
        sheet.features("alike_less_own", {way: centre[way] - self._place[way] for way in centre})
        spreads = {way: alike[f"{way}²"] - centre[way] * centre[way] for way in centre}
        sheet.features("alike_spread", spreads)
        sheet.features("alike", {name: alike[name] for name in textures})

        # The commonest colour a little below the photo's middle is mostly the wall's.
        central = share * (down * (1 - down)) * (across * (1 - across)) * down
        reaches = list(zip((means[name] for name in COLOUR), (40, 14, 14), strict=True))
        colours = {channel: looked_up(means[channel]) for channel in COLOUR}
        self._central_colour = comparisons.among_similar(reaches, central, colours)
        self._commonness = sheet.scratch(looked_up(self._central_colour.weight))

    def _define_marks(self) -> None:
        """How the region differs from the wall, scaled to fit a byte. Look-ups read the wall."""
        sheet, (commonest, colour) = self.sheet, self._central_colour
        wall = {channel: sheet.scratch(colour[channel]) for channel in COLOUR}
        step = {channel: sheet.scratch(self._own[channel] - wall[channel]) for channel in COLOUR}
        lighter = sheet.scratch(step["brightness"] / (wall["brightness"] + 20))
        marks = {
            "commonness": square_root(self._commonness / looked_up(commonest)) * 255,
            "tint_distance": _tint_distance(step) * 4,
            "lighter": lighter * 128 + 128,
            "contrast": abs(lighter) * 255,
            "yellower": step["yellowness"] * 2 + 128,
            "side": square_root(self._own["area"]) * 8,
        }
        self._marks = sheet.features("wall", marks)

    def _define_marks_around(self) -> None:
        boxes = squares(4, 10, 24) | ring(9, 3) | ring(21, 8)
        boxes |= {"row_12": around(2, 12), "row_40": around(2, 40), "row": around(2, ALL)}
        boxes |= {"column_12": around(12, 2), "column_36": around(36, 2), "column": around(ALL, 2)}
        self._mark_means.features(boxes, [f"wall_{name}" for name in self._marks])


_plan = cache(_Plan)


def _looked_up(columns: Columns) -> dict[str, Formula]:
    return {name: looked_up(column) for name, column in columns.items()}


def _tint_distance(steps: Columns) -> Formula:
    return abs(steps["redness"]) + abs(steps["yellowness"])
