"""What the class scores around a point say, and those of the places that look like it.

Every number here, and the order of the features, is part of what stored models mean: see "Changing
the features" in docs/models.md.
"""

from functools import cache

from gpufacade import backend
from gpufacade.backend.contract import Array
from gpufacade.backend.stacks import Stack
from gpufacade.features.scene import description as region
from gpufacade.features.scene.boxes import ALL, BoxMeans, arms, around, ring, squares
from gpufacade.features.scene.description import BASIC, Scene
from gpufacade.features.scene.likeness import Comparisons
from gpufacade.features.scene.sheet import Sheet, derive, looked_up, slots_of
from gpufacade.geometry.resizing import resized

_BANDS = {"row": around(0, ALL), "column": around(ALL, 0)}
_OTHERS = (
    {f"row_{reach}": around(0, reach) for reach in (7, 32)}
    | {f"column_{reach}": around(reach, 0) for reach in (7, 32)}
    | {f"row_at_{down}": around(1, ALL, down) for down in (-8, -3, 3, 8)}
    | arms("short_arm", 5, 1)
    | arms("arm", ALL, 2)
    | ring(11, 4)
)
_STRIPS = (
    {"point": around(0, 0)}
    | {f"level_strip_at_{down}": around(0, 5, down) for down in (-2, 0, 2)}
    | {f"upright_strip_at_{right}": around(5, 0, 0, right) for right in (-2, 0, 2)}
    | {f"row_at_{down}": around(0, ALL, down) for down in (-2, 0, 2)}
    | {"column": around(ALL, 0)}
)
# How far apart two regions may be in place, colour and texture, and still count as alike.
_ALIKE = {
    "in_photo": {"row": 150, "brightness": 20, "redness": 8, "yellowness": 8, "gradient": 40},
    "close_by": {"row": 30, "column": 40}
    | {"brightness": 40, "redness": 16, "yellowness": 16, "gradient": 80},
    "in_storey": {"row": 12, "brightness": 40, "redness": 16, "yellowness": 16, "gradient": 50}
    | {"upright_edge": 40, "level_edge": 40, "dark_blob": 40},
}


def n_features(n_classes: int) -> int:
    return 36 * n_classes + 90


def context(scene: Scene, shares: Stack, points: Array) -> Array:
    """(`n_features`, n) float32 columns for (n,) int32 pixels of `shares`.

    Those are maps of K uint8 class scores, one for each photo of the scene, and may be coarser.
    """
    return _plan(shares.values.shape[1]).measure(scene, shares, points)


def feature_names(n_classes: int) -> list[str]:
    return list(_plan(n_classes).sheet.names)


class _Plan:
    """Defines the columns once. `measure` fills them for a batch, in the same order."""

    def __init__(self, n_classes: int) -> None:
        self.sheet = sheet = Sheet(n_features(n_classes))
        self._classes = [f"class_{index}" for index in range(n_classes)]
        self._share_means, self._edge_means = BoxMeans(sheet, cell=1), BoxMeans(sheet, cell=1)
        self._comparisons = Comparisons()

        self._define_surroundings()
        self._point_steps = sheet.take_steps()

        regions = self._comparisons.sheet
        self._totals = {name: regions.scratch() for name in self._classes}
        area = regions.scratch(looked_up(region.AREA))
        scores = {name: regions.scratch(total / area) for name, total in self._totals.items()}
        self._ancestor_steps = []
        for ancestor in ("middle_ancestor", "coarse_ancestor"):
            sheet.features(ancestor, {name: looked_up(score) for name, score in scores.items()})
            self._ancestor_steps.append(sheet.take_steps())

        looks = {"row": region.ROW, "column": region.COLUMN} | region.MEANS
        for where, differences in _ALIKE.items():
            reaches = [(looks[name], reach) for name, reach in differences.items()]
            sheet.features(
                f"alike_{where}", self._comparisons.among_similar(reaches, area, scores).means
            )
        self._alike_steps = sheet.take_steps()
        self._comparisons.finish()

    def measure(self, scene: Scene, shares: Stack, points: Array) -> Array:
        xp, frames, table = backend.xp, shares.frames, self.sheet.new_table(len(points))
        self._share_means.fill(table, shares, points)
        edges = Stack(scene.channels.frames, scene.channels.values[:, : len(BASIC)].copy())
        self._edge_means.fill(table, resized(edges, frames, cubic=False), points)
        backend.columns.coordinates(frames, points, table[slots_of(self._coordinates)])
        derive(table, self._point_steps)

        compared = self._comparisons.sheet.new_table(scene.table.shape[1])
        totals = backend.tallies.totals(scene.partitions, shares)
        compared[slots_of(self._totals.values())] = totals.T
        self._comparisons.fill(compared, scene)
        pixels = backend.resize.nearest_pixels(scene.channels.frames, frames, False)
        owners = xp.take(scene.owners, xp.take(pixels, points))
        for steps, ancestors in zip(self._ancestor_steps, scene.ancestors, strict=True):
            derive(table, steps, compared, xp.take(ancestors, owners))
        derive(table, self._alike_steps, compared, owners)
        return table[: len(self.sheet.names)]

    def _define_surroundings(self) -> None:
        sheet, classes = self.sheet, self._classes
        box = self._share_means.features(squares(0, 2, 5, 12, 28) | _BANDS | _OTHERS, classes)
        photo = self._share_means.scratch(around(ALL, ALL), classes)
        # How much commoner a class is in the point's row or column than in the whole photo.
        lifts = {
            band: sheet.features(
                f"{band}_lift", {k: box[band][k] / (photo[k] + 2) for k in classes}
            )
            for band in _BANDS
        }
        sheet.features("crossing", {k: lifts["row"][k] * box["column"][k] for k in classes})
        sheet.features("peak", {k: box["square_2"][k] - box["square_12"][k] for k in classes})

        self._edge_means.features(_STRIPS, BASIC)
        self._coordinates = row, column, height, width = [sheet.scratch() for _ in range(4)]
        sheet.feature("place.down", (row + 0.5) / height)
        sheet.feature("place.off_centre", abs((column + 0.5) / width - 0.5))


_plan = cache(_Plan)
