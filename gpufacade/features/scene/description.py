"""Photos as the default preset sees them: channels at each pixel, and regions at a few scales."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpufacade import backend
from gpufacade.backend.contract import Array, Partitions
from gpufacade.backend.stacks import Stack
from gpufacade.features.scene.sheet import Sheet, derive, slots_of
from gpufacade.regions.partition import partitions

CHANNELS = (
    *("brightness", "redness", "yellowness", "gradient"),
    *("upright_edge", "level_edge", "dark_blob", "bright_blob"),
    *("upright_direction", "level_direction", "diagonal_direction", "greenness"),
    *("steep_direction", "rising_direction", "falling_direction", "saturation"),
    *("brighter_right", "brighter_below", "upright_line", "dark_level_line"),
    *("bright_level_line", "dark_spot", "bright_spot", "tint_gradient"),
    *("corner", "wide_upright_edge", "wide_level_edge", "roughness"),
    *("flatness", "shadow", "glare", "speckle"),
)
"""The names of what `backend.texture.channels` measures at each pixel."""
COLOUR = CHANNELS[:3]
BASIC = CHANNELS[:8]

# The columns of `Scene.table`. Rows and columns of pixels count from the photo's top left.
_SHEET = Sheet()
_TOTALS = {channel: _SHEET.scratch() for channel in CHANNELS}
_EXTENTS = TOP, _LEFT, _BOTTOM, _RIGHT, AREA, _RUNS = [_SHEET.scratch() for _ in range(6)]
_CENTRE = ROW, COLUMN, PHOTO_HEIGHT, PHOTO_WIDTH = [_SHEET.scratch() for _ in range(4)]
MEANS = {channel: _SHEET.scratch(total / AREA) for channel, total in _TOTALS.items()}
_HEIGHT, _WIDTH = _SHEET.scratch(_BOTTOM - TOP), _SHEET.scratch(_RIGHT - _LEFT)
SHAPE = {
    "height": _HEIGHT,
    "width": _WIDTH,
    "aspect": _SHEET.scratch(_HEIGHT / _WIDTH),
    "area": AREA,
    "box_fill": _SHEET.scratch(AREA / (_HEIGHT * _WIDTH)),
    "runs_in_a_row": _SHEET.scratch(_RUNS / _HEIGHT),
    "top": _SHEET.scratch(TOP / PHOTO_HEIGHT),
    "bottom": _SHEET.scratch(_BOTTOM / PHOTO_HEIGHT),
}
PLACE = {  # of the centre, from 0 to 1
    "down": _SHEET.scratch((ROW + 0.5) / PHOTO_HEIGHT),
    "across": _SHEET.scratch((COLUMN + 0.5) / PHOTO_WIDTH),
}
_STEPS = _SHEET.take_steps()


@dataclass(frozen=True)
class Scene:
    """A batch of photos, on the back end."""

    channels: Stack  # 32 uint8 at each pixel
    partitions: Partitions  # the finest layer first
    table: Array  # the columns above, with a row for each region of each layer
    owners: Array  # (pixels,) int32: the row of each pixel's region in the finest layer
    centres: Array  # int32: the pixel at the centre of each finest region
    ancestors: list[Array]  # for each coarser layer, the row that each finest region overlaps most

    def first_rows(self, layer: int) -> list[int]:
        """Each photo's first row in that layer, and then the row after the layer's last."""
        photos = len(self.channels.frames)
        return list(self.partitions.photo_offsets[layer * photos : (layer + 1) * photos + 1])


def describe_scene(images: Stack, sigmas: Sequence[float]) -> Scene:
    """Of RGB images. Only these layers of their scale space are made."""
    channels, layers = backend.texture.channels(images), partitions(images, sigmas)
    extents = backend.tallies.extents(layers)
    table = _SHEET.new_table(len(layers.areas))
    table[slots_of(_TOTALS.values())] = backend.tallies.totals(layers, channels).T
    table[slots_of(_EXTENTS)], centres = extents[:-1], extents[-1]
    backend.columns.coordinates(images.frames, centres, table[slots_of(_CENTRE)])
    derive(table, _STEPS)

    finest, firsts = layers.layers(0, 1), layers.region_offsets.tolist()
    ancestors = [
        backend.hierarchy.best_overlaps(finest, layers.layers(layer, layer + 1))[0] + firsts[layer]
        for layer in range(1, len(sigmas))
    ]
    return Scene(channels, layers, table, finest.labels[0] - 1, centres[: firsts[1]], ancestors)
