import numpy as np
import pytest
from scipy import ndimage

import gpufacade as gf
from gpufacade.regions import sets
from tests.references import draw, measure
from tests.shapes import spiral, turned_rectangle


def polygon(mask, tolerance=1.5, merge_tolerance=2.25):
    regions, _ = sets.from_labels(np.uint8(mask), background=0)
    return gf.backend.polygons.trace(regions, tolerance, merge_tolerance).vertices


def polygon_features(mask):
    image = np.zeros((*mask.shape, 3), np.uint8)
    return gf.region_features(image, mask, background=0)[0, 156:].tolist()


def blob(seed):
    sigma = seed % 4
    noise = np.random.default_rng(seed).normal(size=(14 + 10 * sigma, 16 + 10 * sigma))
    field = ndimage.gaussian_filter(noise, sigma)
    labels = measure.label(field > -0.2 * field.std(), connectivity=1)
    return labels == np.bincount(labels.ravel())[1:].argmax() + 1


def simplify_by_the_definition(points):
    count = len(points)

    def farthest(first, last):
        start, way = points[first % count], points[last % count] - points[first % count]
        offsets = points[np.arange(first, last) % count] - start
        length, along = way @ way, offsets @ way
        scaled = np.select(
            [along <= 0, along >= length],
            [(offsets**2).sum(1) * max(length, 1), ((offsets - way) ** 2).sum(1) * length],
            (offsets @ [way[1], -way[0]]) ** 2,
        )
        return scaled.max() / max(length, 1), first + scaled.argmax()

    def douglas_peucker(first, last):
        distance, point = farthest(first, last)
        if distance <= 1.5**2:
            return [first]
        return douglas_peucker(first, point) + douglas_peucker(point, last)

    split = farthest(0, count)[1]
    kept = douglas_peucker(0, split) + douglas_peucker(split, count)
    while len(kept) > 4:
        options = []
        for at, vertex in enumerate(kept):
            before, after = kept[at - 1], kept[(at + 2) % len(kept)]
            after += count * (after < before)
            for point in range(before + 1, after):
                cost = max(farthest(before, point)[0], farthest(point, after)[0])
                options.append((cost, vertex, point, kept[(at + 1) % len(kept)]))
        cost, vertex, point, neighbour = min(options)
        if cost > 2.25**2:
            break
        kept = sorted({*kept} - {vertex, neighbour} | {point % count})
    return points[kept]


@pytest.mark.parametrize("mask", [*map(blob, range(12)), spiral(21), np.ones((1, 1), bool)])
def test_the_traced_boundary_encloses_the_region_and_its_holes(mask):
    corners = polygon(mask, 0, 0)
    assert corners[0].tolist() == np.argwhere(mask)[0].tolist()
    enclosed = draw.polygon2mask(mask.shape, corners - 0.5)
    np.testing.assert_array_equal(enclosed, ndimage.binary_fill_holes(mask, np.ones((3, 3))))


@pytest.mark.parametrize("seed", range(12))
def test_simplification_follows_its_definition(seed):
    corners = polygon(blob(seed), 0, 0).astype(int)
    np.testing.assert_array_equal(polygon(blob(seed)), simplify_by_the_definition(corners))


def test_turned_rectangles_have_four_corners_and_right_angles():
    random = np.random.default_rng(0)
    for _ in range(400):
        height, width = random.integers(8, 120, 2)
        mask = turned_rectangle(height, width, random.uniform(0, 180))
        assert len(polygon(mask)) == 4
        assert min(height, width) < 20 or polygon_features(mask)[6:] == [1, 1]


def test_a_wide_rectangle():
    assert polygon(np.ones((10, 30))).tolist() == [[0, 0], [0, 30], [10, 30], [10, 0]]
    assert polygon_features(np.ones((10, 30), bool)) == [1, 1, 0.75, 0.5, 0.25, 0.5, 1, 1]


def test_the_major_axis_turns_with_the_region():
    shares = polygon_features(turned_rectangle(30, 90, 35))
    assert shares == pytest.approx([1, 1, 0.75, 0.5, 0.25, 0.5, 1, 1], abs=0.02)


def test_a_right_triangle():
    legs = 2 / (2 + 2**0.5)
    expected = [0, 0, 1 - legs, 1 / 3, 0, 0, 1 / 3, legs]
    assert polygon_features(np.tri(80, dtype=bool)) == pytest.approx(expected, abs=0.01)


def test_an_l_shape_has_six_right_angles():
    mask = np.ones((40, 40), bool)
    mask[:20, 20:] = False
    assert polygon_features(mask) == [1, 1, 0, 0, 0, 0, 1, 1]
    assert len(polygon(mask)) == 6


def test_a_line_has_two_vertices_along_its_axis():
    assert len(polygon(np.ones((1, 50)))) == 2
    assert polygon_features(np.ones((1, 50), bool)) == [1, 1, 1, 1, 0, 0, 0, 0]
