"""The primitives behind the default preset's features against plain NumPy, on mixed sizes."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import ndimage

from gpufacade import backend, to_numpy
from gpufacade.backend.stacks import Frames, Stack, nearest
from gpufacade.backend.steps import BoxMean, Likeness
from gpufacade.features.scene.boxes import ALL, arms, around, ring
from tests.backends import same_as_cpu
from tests.shapes import noise, textured_photo


def upload(values, dtype=None):
    return backend.device.upload(np.array(values, dtype))


def on_host(stack):
    return stack.frames.split(to_numpy(stack.values))


def test_back_ends_give_the_same_channels(cuda_backend):
    images = [noise(*shape, 3) for shape in [(1, 1), (24, 35), (1, 40), (9, 2)]]
    for batch in images, [it // 128 * 255 for it in images], [it // 40 for it in images]:
        same_as_cpu(lambda *batch: backend.texture.channels(Stack.of(batch)), *batch)


def test_channels_are_the_filters_they_claim_to_be():
    image = textured_photo(0, 40, 50)
    [found] = on_host(backend.texture.channels(Stack.of([image])))
    grey = (image @ np.array([77, 150, 29]) + 128) >> 8

    def through(kernel):
        return ndimage.correlate(grey, np.array(kernel), mode="nearest")

    def root(values):
        return np.sqrt(values.clip(0, 65535)).astype(int)

    sobel = sum(abs(ndimage.sobel(grey, axis, mode="nearest")) for axis in (0, 1))
    edge = np.outer(np.ones(13, int), [-1, -1, 0, 1, 1])
    blob = 441 * through(np.ones((5, 5))) - 25 * through(np.ones((21, 21)))
    expected = {
        0: grey,
        3: root(64 * sobel),
        4: root(16 * abs(through(edge))),
        5: root(16 * abs(through(edge.T))),
        6: root(-blob // 32),
        7: root(blob // 32),
        17: root(16 * through(edge.T)),
    }
    for channel, plane in expected.items():
        assert np.array_equal(found[..., channel], plane), channel


@pytest.mark.parametrize(("cell", "depth"), [(1, 1), (2, 6), (3, 13), (50, 2)])
def test_the_integral_is_a_double_running_sum(each_backend, cell, depth):
    pictures = [noise(*shape, depth) for shape in [(7, 70), (1, 1), (37, 3)]]
    tables = on_host(backend.boxes.integral(Stack.of(pictures), cell))
    for values, table in zip(pictures, tables, strict=True):
        exact = np.pad(values.astype(int).cumsum(0).cumsum(1), ((1, 0), (1, 0), (0, 0)))
        rows, columns = (np.minimum(np.arange(0, n + cell, cell), n) for n in values.shape[:2])
        assert np.array_equal(table, exact[rows][:, columns])


@pytest.mark.parametrize(("cell", "channels", "depth"), [(1, 4, 3), (3, 4, 4), (2, 35, 35)])
def test_box_means_against_slices(each_backend, cell, channels, depth):
    pictures = [noise(11, 14, channels), noise(3, 2, channels)]
    boxes = [around(0, 0), around(1, ALL), *ring(4, 1).values(), *arms("", ALL, 1).values()]
    wanted = np.array([BoxMean(*box, depth, k * depth) for k, box in enumerate(boxes)], np.int32)
    stack = Stack.of(pictures)
    points = np.arange(stack.frames.pixels, dtype=np.int32)
    table = backend.xp.empty((len(boxes) * depth, len(points)), np.float32)
    sums = backend.boxes.integral(stack, cell)
    backend.boxes.box_means(sums, cell, stack.frames, upload(points), wanted, table)

    expected = []
    for values in pictures:
        for point in np.ndindex(values.shape[:2]):
            for box in boxes:
                top, left, bottom, right = np.add(point * 2, box).clip(0, values.shape[:2] * 2)
                rows = slice(top - top % cell, bottom + -bottom % cell)
                columns = slice(left - left % cell, right + -right % cell)
                inside = values[rows, columns, :depth] if top < bottom and left < right else -1
                expected.append(inside.mean(axis=(0, 1)) if np.ndim(inside) else [-1] * depth)
    assert np.array_equal(to_numpy(table).T.ravel(), np.float32(expected).ravel())


def test_tallies_against_masks(each_backend):
    planes = [noise(*shape) % 3 for shape in [(20, 9), (1, 1), (4, 45)]]
    maps = [noise(*shape, 35) for shape in [(7, 5), (1, 1), (4, 45)]]
    pieces = backend.partition.components(Stack.of(planes))
    extents = to_numpy(backend.tallies.extents(pieces)).T
    totals = to_numpy(backend.tallies.totals(pieces, Stack.of(maps)))
    labels = pieces.frames.split(to_numpy(pieces.labels[0]))
    for photo, (first, stop) in enumerate(pairwise(pieces.photo_offsets)):
        own = labels[photo]
        rows, columns = map(nearest, maps[photo].shape, own.shape)
        assert set(own.ravel()) - {0} == set(range(first + 1, stop + 1))
        for region in range(first, stop):
            mask = own == region + 1
            inside, runs = np.argwhere(mask), (np.diff(mask.astype(int), prepend=0) == 1).sum()
            centre = pieces.frames.starts[photo] + inside.sum(0) // len(inside) @ [own.shape[1], 1]
            expected = [*inside.min(0), *inside.max(0) + 1, len(inside), runs, centre]
            assert extents[region].tolist() == expected
            assert np.array_equal(totals[region], maps[photo][rows][:, columns][mask].sum(0))


def test_class_counts_leave_void_out(each_backend):
    pieces = backend.partition.components(
        Stack.of([np.uint8([[1, 1, 2, 2]]), np.uint8([[2], [2]])])
    )
    counts = backend.tallies.class_counts(pieces, upload([0, 2, -1, -1, 1, 1], np.int16), 3)
    assert to_numpy(counts).tolist() == [[1, 0, 1], [0, 0, 0], [0, 2, 0]]


def test_coordinates(each_backend):
    out = backend.xp.empty((4, 3), np.float32)
    backend.columns.coordinates(Frames([(2, 3), (4, 2)]), upload([5, 6, 13], np.int32), out)
    assert to_numpy(out).T.tolist() == [[1, 2, 2, 3], [0, 0, 4, 2], [3, 1, 4, 2]]


def test_the_first_largest_value_of_each_photo(each_backend):
    column = np.zeros(700, np.float32)
    column[[1, 400, 690]] = 9, 2, 2
    rows = backend.columns.first_largest(upload(column), [0, 3, 5, 699])
    assert to_numpy(rows).tolist() == [1] * 3 + [3] * 2 + [400] * 694


@pytest.mark.parametrize(("keys", "values"), [(3, 2), (4, 14), (5, 9), (8, 16)])
def test_similar_sums_stay_within_a_photo(each_backend, keys, values):
    own, others = [0, 70, 73], [73, 78, 210]
    query = np.array([Likeness(0, keys, keys, values, keys + values)], np.int32)

    def work(table):
        backend.columns.similar_sums(table, own, others, query)
        return table

    given = np.random.default_rng(0).random((keys + 2 * values, 210), np.float32)
    found = same_as_cpu(work, given.copy())[-values:]
    for rows, theirs in zip(pairwise(own), pairwise(others), strict=True):
        rows, theirs = slice(*rows), slice(*theirs)
        steps = given[:keys, rows, None] - given[:keys, None, theirs].astype(float)
        weights = (1 + (steps**2).sum(axis=0)) ** -4
        np.testing.assert_allclose(found[:, rows], given[keys:-values, theirs] @ weights.T, 1e-5)


def test_seams_against_a_plain_search(each_backend):
    shapes, reaches = [(40, 70), (3, 4), (9, 12)], [(3, 2), (0, 2), (20, 1)]
    kinds, confidence = [noise(*it) // 100 for it in shapes], [noise(*it, seed=1) for it in shapes]
    cut = backend.seams.cut_seams(Stack.of(kinds), Stack.of(confidence).values, 1, reaches, 90)
    for own, weights, (above, aside), found in zip(
        kinds, confidence, reaches, on_host(cut), strict=True
    ):
        expected = own.copy()
        for y, x in np.argwhere(own == 1):
            strips = (weights * (own == 1))[max(y - above, 0) : y + above + 1].sum(0, int)
            if aside <= x < own.shape[1] - aside:
                expected[y, x] = strips[x] * 100 >= 90 * min(strips[x - aside], strips[x + aside])
        assert np.array_equal(found, expected)
    assert not np.array_equal(on_host(cut)[0], kinds[0])


def test_recolouring_against_numpy(each_backend):
    images, tones = [noise(5, 60, 3), noise(2, 1, 3)], noise(2, 256, 3)
    saturations = np.array([95, 32], np.int32)
    found = on_host(backend.warps.recolour(Stack.of(images), saturations, tones))
    for image, saturation, tone, own in zip(images, saturations, tones, found, strict=True):
        grey = (image @ np.array([1, 2, 1]) // 4)[..., None]
        levels = (grey + (image - grey) * saturation // 64).clip(0, 255)
        assert np.array_equal(own, tone[levels, np.arange(3)])
