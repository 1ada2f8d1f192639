"""Fixed-point Gaussian blur, relief and its floor.

Row l of `taps` is a host table of int32 weights for the distances 0, 1, 2, ..., padded with zeros;
both sides together sum to 65,536. Columns are blurred first, then rows, with mirrored borders
(d c b a | a b c d). Each pass ends with (sum + 128) >> 8, which leaves 8 and then 16 fractional
bits; the second sum needs all 32 bits of an unsigned integer.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from gpufacade.backend import threads
from gpufacade.backend.contract import Array
from gpufacade.backend.jit import helper, jit
from gpufacade.backend.numpy._vectors import (
    aligned,
    bits_of,
    convert,
    count_bits,
    load,
    load_some,
    pair_products,
    reinterpret,
    shuffler,
    splat,
    store,
    store_places,
    store_some,
)
from gpufacade.backend.stacks import Frames, Stack

_BLOCK = 64  # samples whose sums stay in registers
_HALF = _BLOCK // 2
_BAND = 16  # rows of the first pass that are done together, while their sources are in the cache
_MARGIN = 16  # before a blurred row: a whole vector, of which the relief needs one sample
_USUAL_MARGIN = 34  # rows: enough for σ = 8
_MOST_PIXELS_KEPT = 1 << 22  # more would add to the peak of memory, and save next to no time
_MOST_WEIGHT = (1 << 15) - 1
_SAMPLE = 1024  # values that are sorted to bracket a quantile
_LEEWAY = 44  # places in the sample to either side: three standard deviations
# Shares of 2^32, by the golden ratio. Even steps could keep to a few columns of a picture.
_SCATTERED = np.sort(np.arange(_SAMPLE, dtype=np.int64) * 0x9E3779B9 % (1 << 32))

# The orders in which x86 pairs two vectors up: the first or last four lanes of every eight.
_FIRST_FOURS = [lane for lane in range(_HALF) if lane % 8 < 4]
_LAST_FOURS = [lane for lane in range(_HALF) if lane % 8 >= 4]
_first_fours_paired = shuffler(lane + side for lane in _FIRST_FOURS for side in (0, _HALF))
_last_fours_paired = shuffler(lane + side for lane in _LAST_FOURS for side in (0, _HALF))
_low_halves = shuffler(2 * np.argsort(_FIRST_FOURS + _LAST_FOURS))
_alternating = shuffler(np.arange(_BLOCK).reshape(2, -1).T.ravel())
_reds, _greens, _blues = (shuffler(range(channel, 48, 3)) for channel in range(3))
_sixteen_alternating = shuffler(np.arange(16).reshape(2, -1).T.ravel())


class _Filter(NamedTuple):
    """A row of taps for one width, as pairs of int16 weights: the CPU multiplies two at a time."""

    centre: int
    down: Array  # int32: the packed weights of the distances 1 and 2, 3 and 4, ...
    along: Array  # (terms, 3) int32: an offset to two columns; their weights for even and for odd
    mirrors: Array  # (2 * radius, 2): a place in a row's margins, and the place that it repeats


def blur(image: Array, taps: Array) -> Array:
    """(H, W, 3) uint8 to (layers, H, W, 3) float32 grey levels, which hold 16.16 exactly."""
    layers = np.empty((len(taps), *image.shape), np.float32)
    samples = _samples(image, _margin(taps))

    def fill(at: int) -> None:
        _blur(samples, *_scratch(taps[at], image.shape[1]), layers[at])

    threads.each(fill, reversed(range(len(taps))))
    return layers


def relief(layer: Array) -> Array:
    """(H, W, 3) float32 grey levels to (H, W) int64: the sum over the channels of dx² + dy².

    Levels are first rounded to 16.16, halves to even. dx is the right neighbour less the left
    one; past the border the neighbour is the pixel itself.
    """
    out = np.empty(layer.shape[:2], np.int64)
    _relief(layer.reshape(len(layer), -1), _ring(layer.shape[1]), out)
    return out


def blurred_reliefs(images: Stack, taps: Array) -> Array:
    """The reliefs of the blurs of RGB uint8 images: (layers, pixels) int64."""
    out = np.empty((len(taps), images.frames.pixels), np.int64)
    margin = _margin(taps)

    def of_each() -> list[Array]:
        return [_samples(image, margin) for image in images.pictures()]

    is_small = images.frames.pixels <= _MOST_PIXELS_KEPT
    each = images.once(("samples", margin), of_each) if is_small else of_each()
    for photo, samples in enumerate(each):
        _fill_reliefs(samples, taps, [images.frames.split(layer)[photo] for layer in out])
    return out


def order_statistics(layers: Array, frames: Frames, ranks: Sequence[int]) -> Array:
    """Of (layers, pixels) int64 in 0..2^53, each photo's value at its sorted index in `ranks`:
    (layers, photos) int64."""
    planes = [pair for layer in layers for pair in zip(frames.split(layer), ranks, strict=True)]
    found = threads.each(lambda pair: _select(pair[0].reshape(-1), pair[1]), planes)
    return np.array(found, np.int64).reshape(len(layers), len(frames))


def _fill_reliefs(samples: Array, taps: Array, planes: list[Array]) -> None:
    def fill(at: int) -> None:
        _blurred_relief(samples, *_scratch(taps[at], planes[at].shape[1]), planes[at])

    threads.each(fill, range(len(taps)))


def _whole_blocks(width: int) -> int:
    return -(-width // _BLOCK) * _BLOCK


def _mirrored(indices: Array, size: int) -> Array:
    indices = indices % (2 * size)
    return np.minimum(indices, 2 * size - 1 - indices)


def _margin(taps: Array) -> int:
    """Enough rows past a border for the filters. All 42 layers get the same, and share samples."""
    return max(int(taps.shape[1]) + 1, _USUAL_MARGIN)


def _samples(image: Array, margin: int) -> Array:
    """(rows, 3, columns) int16, with that many mirrored rows above and below."""
    height, width, _ = image.shape
    # With an odd number of blocks in a row, a column's samples do not crowd into one cache set.
    samples = aligned((height + 2 * margin, 3, _whole_blocks(width) | _BLOCK), np.int16)
    _split_channels(image, samples[margin:])
    outside = np.r_[-margin:0, height : height + margin]
    samples[margin + outside] = samples[margin + _mirrored(outside, height)]
    return samples


def _ring(width: int) -> Array:
    """Room for three blurred rows, in 16.16: row y lies at y % 3, channel by channel."""
    return aligned((3, 3, _whole_blocks(width) + 2 * _MARGIN), np.int32)


def _scratch(taps: Array, width: int) -> tuple[_Filter, Array, Array]:
    """The filter, a band of rows for its first pass, and a ring for its second."""
    weights = _filter(tuple(taps[: taps.nonzero()[0][-1] + 1].tolist()), width)
    band = aligned((_BAND, 3, _whole_blocks(width + len(weights.mirrors)) + _BLOCK), np.int16)
    return weights, band, _ring(width)


@lru_cache(maxsize=128)
def _filter(taps: tuple[int, ...], width: int) -> _Filter:
    centre, *side = taps
    radius = len(side)
    down = np.array(side + [0] * (radius % 2), np.int16).view(np.int32)
    both_sides = [*side[::-1], min(centre, _MOST_WEIGHT), *side]
    even, odd = (
        np.array(row, np.int16).view(np.int32) for row in ([*both_sides, 0], [0, *both_sides])
    )
    along = list(zip(range(-radius, radius + 1, 2), even, odd, strict=True))
    # What is left of a centre weight that int16 cannot hold makes further terms.
    for rest in range(centre - _MOST_WEIGHT, 0, -_MOST_WEIGHT):
        along.append((0, min(rest, _MOST_WEIGHT), min(rest, _MOST_WEIGHT) << 16))
    outside = np.r_[-radius:0, width : width + radius]
    mirrors = radius + np.column_stack([outside, _mirrored(outside, width)])
    return _Filter(centre, down, np.array(along, np.int32), mirrors)


@jit
def _split_channels(image: Array, planes: Array) -> None:
    height, width, _ = image.shape
    length = planes.shape[2]
    for y in range(height):
        for x in range(0, width, 16):
            pixels = load_some(image, 3 * (y * width + x), 48, 3 * (width - x))
            to = 3 * y * length + x
            store(planes, to, convert(_reds(pixels, pixels), np.int16))
            store(planes, to + length, convert(_greens(pixels, pixels), np.int16))
            store(planes, to + 2 * length, convert(_blues(pixels, pixels), np.int16))


@helper
def _weights(packed: int) -> Any:
    return reinterpret(splat(packed, np.int32, _HALF), np.int16)


@helper
def _weighted(sums: tuple[Any, Any], nearer: Any, farther: Any, packed: int) -> tuple[Any, Any]:
    """Add two rows of samples, each times its weight, to the sums of the first and last fours."""
    pair = reinterpret(splat(packed, np.int32, 16), np.int16)
    return (
        sums[0] + pair_products(_first_fours_paired(nearer, farther), pair),
        sums[1] + pair_products(_last_fours_paired(nearer, farther), pair),
    )


@helper
def _started(own: Any, centre: int) -> tuple[Any, Any]:
    """The sums after the centre's weight, which int16 may not hold. They are less 2^23."""
    start = 128 - (1 << 23)
    return (
        reinterpret(_first_fours_paired(own, 0 * own), np.int32) * centre + start,
        reinterpret(_last_fours_paired(own, 0 * own), np.int32) * centre + start,
    )


@helper
def _rounded(sums: tuple[Any, Any]) -> Any:
    return _low_halves(reinterpret(sums[0] >> 8, np.int16), reinterpret(sums[1] >> 8, np.int16))


@helper
def _blur_down(
    samples: Array, top: int, height: int, width: int, weights: _Filter, band: Array
) -> None:
    """Fill the band with the rows from `top` on. They are stored less 2^15, to fit int16.

    Two rows are done together, since they read the same samples.
    """
    centre, down, _, mirrors = weights
    rows, _, length = samples.shape
    pitch = 3 * length
    for channel in range(3):
        for x in range(0, width, _HALF):
            for y in range(0, min(_BAND, height - top), 2):
                up = ((rows - height) // 2 + top + y) * pitch + channel * length + x
                low = up + pitch
                above, below = load(samples, up, _HALF), load(samples, low, _HALF)
                upper, lower = _started(above, centre), _started(below, centre)
                for term in range(len(down)):
                    over, under = (
                        load(samples, up - pitch, _HALF),
                        load(samples, low + pitch, _HALF),
                    )
                    up, low = up - 2 * pitch, low + 2 * pitch
                    highest, lowest = load(samples, up, _HALF), load(samples, low, _HALF)
                    upper = _weighted(upper, over + below, highest + under, down[term])
                    lower = _weighted(lower, above + under, over + lowest, down[term])
                    above, below = highest, lowest
                to = (3 * y + channel) * band.shape[2] + len(mirrors) // 2 + x
                store(band, to, _rounded(upper))
                store(band, to + 3 * band.shape[2], _rounded(lower))


@helper
def _blur_row(
    samples: Array, y: int, height: int, width: int, weights: _Filter, band: Array, ring: Array
) -> None:
    """Put row y into the ring. Call it for the rows in order."""
    if y % _BAND == 0:
        _blur_down(samples, y, height, width, weights, band)
    _, _, along, mirrors = weights
    for channel in range(3):
        row = band[y % _BAND, channel]
        for place in range(len(mirrors)):
            row[np.uint64(mirrors[place, 0])] = row[np.uint64(mirrors[place, 1])]
        for x in range(0, width, _BLOCK):
            even = odd = splat(128 - (1 << 31), np.int32, _HALF)
            for term in range(len(along)):
                pairs = load(row, len(mirrors) // 2 + x + along[term, 0], _BLOCK)
                even += pair_products(pairs, _weights(along[term, 1]))
                odd += pair_products(pairs, _weights(along[term, 2]))
            levels = reinterpret(_alternating(even, odd), np.uint32) >> 8
            to = (y % 3 * 3 + channel) * ring.shape[2] + _MARGIN + x
            store(ring, to, reinterpret(levels, np.int32))


@jit
def _blur(samples: Array, weights: _Filter, band: Array, ring: Array, out: Array) -> None:
    height, width, _ = out.shape
    for y in range(height):
        _blur_row(samples, y, height, width, weights, band, ring)
        levels, fixed = out[y].reshape(-1), ring[y % 3]
        for x in range(width):
            for channel in range(3):
                level = np.float32(fixed[channel, _MARGIN + x])
                levels[3 * x + channel] = level * np.float32(1 / 65536)


@helper
def _relief_row(ring: Array, y: int, out: Array) -> None:
    """Row y of the relief, once the ring holds the rows around it."""
    height, width = out.shape
    length = ring.shape[2]
    above, here, below = max(y - 1, 0) % 3, y % 3, min(y + 1, height - 1) % 3
    for channel in range(3):
        ring[here, channel, _MARGIN - 1] = ring[here, channel, _MARGIN]
        ring[here, channel, _MARGIN + width] = ring[here, channel, _MARGIN + width - 1]
    for x in range(0, width, 16):
        even = odd = splat(0, np.int64, 8)
        for channel in range(3):
            at = channel * length + _MARGIN + x
            middle = 3 * here * length + at
            dx = load(ring, middle + 1, 16) - load(ring, middle - 1, 16)
            dy = load(ring, 3 * below * length + at, 16) - load(ring, 3 * above * length + at, 16)
            for step in (dx, dy):  # the CPU multiplies the halves of 64-bit lanes
                halves = reinterpret(step, np.int64)
                even += (halves << 32 >> 32) * (halves << 32 >> 32)
                odd += (halves >> 32) * (halves >> 32)
        store_some(out, y * width + x, _sixteen_alternating(even, odd), width - x)


@jit
def _relief(layer: Array, ring: Array, out: Array) -> None:
    height, width = out.shape
    for y in range(height + 1):
        fixed = ring[y % 3]
        for x in range(width if y < height else 0):
            for channel in range(3):
                level = layer[y, 3 * x + channel] * np.float32(65536)
                fixed[channel, _MARGIN + x] = np.int32(np.rint(level))
        if y > 0:
            _relief_row(ring, y - 1, out)


@jit
def _blurred_relief(samples: Array, weights: _Filter, band: Array, ring: Array, out: Array) -> None:
    height, width = out.shape
    for y in range(height + 1):
        if y < height:
            _blur_row(samples, y, height, width, weights, band, ring)
        if y > 0:
            _relief_row(ring, y - 1, out)


def _select(values: Array, rank: int) -> int:
    # A sample brackets the answer, so that only the few values in the bracket need ordering.
    while len(values) > 4 * _SAMPLE:
        sample = np.sort(values.take(_SCATTERED * len(values) >> 32))
        at = rank * len(sample) // len(values)
        low, high = sample[max(at - _LEEWAY, 0)], sample[min(at + _LEEWAY, len(sample) - 1)]
        between, places = np.empty(len(values), np.int64), np.empty(_SAMPLE + 8, np.uint32)
        below, count = _bracket(values, low - 1, high, places, between)
        if not below <= rank < below + count:
            break
        if low == high:
            return int(low)
        is_stuck = 2 * count > len(values)  # among many equal values
        values, rank = between[:count], rank - below
        if is_stuck:
            break
    return int(np.partition(values, rank)[rank])


@jit
def _bracket(values: Array, low: int, high: int, places: Array, between: Array) -> tuple[int, int]:
    """Count the values up to `low`, and copy out and count those in (low, high]."""
    whole = len(values) // 64 * 64
    below = count = 0
    for start in range(0, whole, _SAMPLE):
        found = 0
        for at in range(start, min(start + _SAMPLE, whole), 64):
            over = load(values, at, 64) - (low + 1)
            below += count_bits(bits_of(over < 0))
            inside = bits_of(reinterpret(over, np.uint64) < np.uint64(high - low))
            found = store_places(places, found, at, inside)
        for place in range(found):
            between[np.uint64(count + place)] = values[places[np.uint64(place)]]
        count += found
    for at in range(whole, len(values)):
        below += values[at] <= low
        between[count] = values[at]
        count += low < values[at] <= high
    return below, count
