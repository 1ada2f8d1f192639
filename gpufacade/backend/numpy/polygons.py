"""Trace and simplify regions' boundaries, and tally the directions of the polygons' edges."""

from typing import Any

import numpy as np

from gpufacade.backend.contract import Array, Polygons, RegionSet
from gpufacade.backend.jit import helper, jit
from gpufacade.backend.numpy.sums import _by_regions

_FAR = 1e300


def trace(regions: RegionSet, tolerance: float, merge_tolerance: float) -> Polygons:
    """Simplify the outer boundary of the 4-connected piece that holds each region's first pixel.

    The boundary's points are its corners, clockwise from the first pixel's top-left one. It is
    split at the point farthest from that, and both halves go through Douglas-Peucker: the point
    farthest from a segment is kept if it is farther than `tolerance`. Then, while more than four
    vertices remain, two neighbours are replaced by one point strictly between their outer
    neighbours: the replacement whose farthest point lies nearest, if within `merge_tolerance`.
    The first point wins every tie; among replacements, the pair whose first vertex comes first
    on the boundary, then the first point after the outer neighbour. Vertices are listed in the
    boundary's order. `_deviation` is the distance, to the last bit.
    """
    sizes = np.zeros(len(regions) + 1, np.int32)
    vertices = np.empty((4 * len(regions.runs), 2), np.int32)
    limits = tolerance * tolerance, merge_tolerance * merge_tolerance
    _by_regions(
        lambda part, offsets: _trace(offsets, regions.runs, *limits, sizes[1:][part], vertices),
        regions,
    )
    offsets = np.cumsum(sizes, dtype=np.int32)
    return Polygons(offsets, _compact(vertices, regions.offsets, offsets))


def tally_edges(polygons: Polygons, axes: Array, sine_squared: float) -> Array:
    """(n, 5, 2) int64: the length, in 65,536ths of a pixel, and the number of five kinds of edge.

    The kinds: all; parallel to another edge; to the major axis; to the minor axis; and touching
    a right angle, for which the number is that of the right angles. `sine_squared` is that of the
    angle allowed. `axes` is (n, 2) float64: the major axis as a unit vector at twice its angle.
    """
    return _tally_edges(polygons.offsets, polygons.vertices, axes, sine_squared)


@helper
def _link_ends(runs: Array, after: Array) -> None:
    """For each end of each run, the next on the boundary: 2r is run r's left end, 2r + 1 its right.

    The boundary goes up left ends and down right ends, so each end only looks at one other row.
    """
    count = len(runs)
    below = above = 0
    for run in range(count):
        row, start, stop = runs[run, 0], runs[run, 1], runs[run, 2]
        # The last run of the next row that starts before this one stops.
        while below + 1 < count and (runs[below + 1, 0], runs[below + 1, 1]) < (row + 1, stop):
            below += 1
        if runs[below, 0] != row + 1 or runs[below, 2] <= start:
            after[2 * run + 1] = 2 * run
        elif runs[run + 1, 0] == row and runs[run + 1, 1] < runs[below, 2]:
            after[2 * run + 1] = 2 * run + 2
        else:
            after[2 * run + 1] = 2 * below + 1
        # The first run of the row before that stops after this one starts.
        while (runs[above, 0], runs[above, 2]) <= (row - 1, start):
            above += 1
        if runs[above, 0] != row - 1 or runs[above, 1] >= stop:
            after[2 * run] = 2 * run + 1
        elif runs[run - 1, 0] == row and runs[run - 1, 2] > runs[above, 1]:
            after[2 * run] = 2 * run - 1
        else:
            after[2 * run] = 2 * above


@helper
def _corners(runs: Array, after: Array, ys: Array, xs: Array) -> int:
    """Write the boundary's corners twice over, so that no stretch of it wraps. Count them."""
    count = end = 0
    while True:
        following = after[end]
        x, next_x = runs[end >> 1, 1 + (end & 1)], runs[following >> 1, 1 + (following & 1)]
        ys[count] = ys[count + 1] = runs[end >> 1, 0] + (end & 1)
        xs[count], xs[count + 1] = x, next_x
        count += 2 * int(x != next_x)
        end = following
        if end == 0:
            break
    for point in range(count):
        ys[count + point], xs[count + point] = ys[point], xs[point]
    return count


@helper
def _segment(ys: Array, xs: Array, first: int, last: int) -> tuple[Any, ...]:
    y, x = ys[np.uint64(first)], xs[np.uint64(first)]
    dy, dx = ys[np.uint64(last)] - y, xs[np.uint64(last)] - x
    return y, x, dy, dx, dy * dy + dx * dx


@helper
def _deviation(ys: Array, xs: Array, point: int, segment: tuple[Any, ...]) -> Any:
    """The squared distance from a segment, times the segment's squared length if that is not 0."""
    y, x, dy, dx, length = segment
    py, px = ys[np.uint64(point)] - y, xs[np.uint64(point)] - x
    if length == 0:
        return py * py + px * px
    across, along = px * dy - py * dx, px * dx + py * dy
    beyond = max(-along, along - length, 0.0)
    return across * across + beyond * beyond


@helper
def _farthest(ys: Array, xs: Array, first: int, last: int) -> tuple[int, float]:
    """The first of the farthest points between two, and its squared distance from their segment."""
    segment = _segment(ys, xs, first, last)
    farthest, most = first, 0.0
    for point in range(first + 1, last):
        deviation = _deviation(ys, xs, point, segment)
        if deviation > most:
            farthest, most = point, deviation
    return farthest, most / max(segment[4], 1.0)


@helper
def _douglas_peucker(ys: Array, xs: Array, count: int, limit: float, nexts: Array) -> int:
    """Link the vertices that are kept into a ring through `nexts`. Count them."""
    split = _farthest(ys, xs, 0, count)[0]
    nexts[0], nexts[split] = split, count
    kept, first = 2, 0
    while first < count:
        last = nexts[first]
        point, distance = _farthest(ys, xs, first, last)
        if distance > limit:
            nexts[first], nexts[point] = point, last
            kept += 1
        else:
            nexts[first] = last if last < count else 0
            first = last
    return kept


@helper
def _best_replacement(
    ys: Array, xs: Array, count: int, before: int, nexts: Array, limit: float
) -> tuple[int, float]:
    """The point that best replaces the two vertices after `before`, and its squared deviation."""
    one = nexts[before]
    other = nexts[one]
    last = nexts[other]
    one, other = one + count * (one < before), other + count * (other < before)
    last += count * (last < before)
    best, least = -1, _FAR
    for point in range(before + 1, last):
        # The two old vertices rule out most points at once. The margin covers rounding.
        left, right = _segment(ys, xs, before, point), _segment(ys, xs, point, last)
        bound = min(least, limit) * 1.000001
        near, far = left if one < point else right, left if other < point else right
        if _deviation(ys, xs, one, near) > bound * max(near[4], 1.0):
            continue
        if _deviation(ys, xs, other, far) > bound * max(far[4], 1.0):
            continue
        deviation = _farthest(ys, xs, before, point)[1]
        if deviation <= bound:
            deviation = max(deviation, _farthest(ys, xs, point, last)[1])
            if deviation < least and deviation <= limit:
                best, least = point - count * (point >= count), deviation
    return best, least


@helper
def _merge_vertices(
    ys: Array, xs: Array, count: int, kept: int, limit: float, links: Array, costs: Array
) -> tuple[int, int]:
    """Replace pairs of vertices. Give how many vertices remain, and the first of them."""
    nexts, previous, replacements = links[0], links[1], links[2]
    vertex, stale = 0, kept
    for _ in range(kept):
        previous[nexts[vertex]] = vertex
        vertex = nexts[vertex]
    while kept > 4:
        for _ in range(stale):
            replacements[vertex], costs[vertex] = _best_replacement(
                ys, xs, count, previous[vertex], nexts, limit
            )
            vertex = nexts[vertex]
        best = vertex
        for _ in range(kept):
            vertex = nexts[vertex]
            if (costs[vertex], vertex) < (costs[best], best):
                best = vertex
        if costs[best] == _FAR:
            break
        before, point, after = previous[best], replacements[best], nexts[nexts[best]]
        nexts[before], nexts[point], previous[point], previous[after] = point, after, before, point
        kept -= 1
        vertex, stale = previous[before], 4
    while previous[vertex] < vertex:
        vertex = previous[vertex]
    return kept, vertex


@jit
def _trace(
    offsets: Array, runs: Array, limit: float, merge_limit: float, sizes: Array, vertices: Array
) -> None:
    room = 2
    for region in range(len(sizes)):
        room = max(room, 4 * (offsets[region + 1] - offsets[region]) + 2)
    ys, xs, costs = np.empty(2 * room), np.empty(2 * room), np.empty(room)
    after, links = np.empty(room, np.int32), np.empty((3, room), np.int32)
    nexts = links[0]
    for region in range(len(sizes)):
        own = runs[offsets[region] : offsets[region + 1]]
        _link_ends(own, after)
        count = _corners(own, after, ys, xs)
        kept, vertex = _douglas_peucker(ys, xs, count, limit, nexts), 0
        if kept > 4:
            kept, vertex = _merge_vertices(ys, xs, count, kept, merge_limit, links, costs)
        sizes[region] = kept
        for to in range(4 * offsets[region], 4 * offsets[region] + kept):
            vertices[to, 0], vertices[to, 1] = ys[vertex], xs[vertex]
            vertex = nexts[vertex]


@jit
def _compact(vertices: Array, run_offsets: Array, offsets: Array) -> Array:
    out = np.empty((offsets[-1], 2), np.int32)
    for region in range(len(offsets) - 1):
        shift = 4 * run_offsets[region] - offsets[region]
        for to in range(offsets[region], offsets[region + 1]):
            out[to, 0], out[to, 1] = vertices[to + shift, 0], vertices[to + shift, 1]
    return out


@helper
def _edge(vertices: Array, first: int, stop: int, edge: int) -> tuple[float, float, float]:
    following = edge + 1 if edge + 1 < stop else first
    dy = float(vertices[following, 0] - vertices[edge, 0])
    dx = float(vertices[following, 1] - vertices[edge, 1])
    return dy, dx, dy * dy + dx * dx


@helper
def _is_small(product: float, one: Any, other: Any, sine_squared: float) -> bool:
    """Whether two edges' cross or dot product is within the angle allowed. Points have no angle."""
    lengths = one[2] * other[2]
    return bool(lengths > 0 and product * product <= sine_squared * lengths)


@jit
def _tally_edges(offsets: Array, vertices: Array, axes: Array, sine_squared: float) -> Array:
    tallies = np.zeros((len(axes), 5, 2), np.int64)
    for region in range(len(axes)):
        first, stop = offsets[region], offsets[region + 1]
        for index in range(first, stop):
            edge = dy, dx, squared = _edge(vertices, first, stop, index)
            parallel = False
            for k in range(first, stop):
                other = _edge(vertices, first, stop, k)
                if k != index and _is_small(
                    dx * other[0] - dy * other[1], edge, other, sine_squared
                ):
                    parallel = True
                    break
            along = (dx * dx - dy * dy) * axes[region, 0] + 2 * dx * dy * axes[region, 1]
            needed = (1 - 2 * sine_squared) * squared
            before = _edge(vertices, first, stop, index - 1 if index > first else stop - 1)
            after = _edge(vertices, first, stop, index + 1 if index + 1 < stop else first)
            opens = _is_small(dy * before[0] + dx * before[1], edge, before, sine_squared)
            closes = _is_small(dy * after[0] + dx * after[1], edge, after, sine_squared)
            major, minor = squared > 0 and along >= needed, squared > 0 and -along >= needed
            length = np.int64(np.sqrt(squared) * 65536 + 0.5)
            for kind, counted in enumerate((True, parallel, major, minor)):
                tallies[region, kind, 0] += length * counted
                tallies[region, kind, 1] += counted
            tallies[region, 4, 0] += length * (opens or closes)
            tallies[region, 4, 1] += opens
    return tallies
