"""Each primitive from photo to features gives the same bits in CUDA as on the CPU."""

import numpy as np
import pytest
from scipy import ndimage

import gpufacade as gf
from gpufacade import backend
from gpufacade.backend.stacks import Frames, Stack
from gpufacade.features.paper import table
from gpufacade.regions import sets, targets
from gpufacade.regions.layers import tap_table
from gpufacade.regions.partition import partitions
from tests.backends import same_as_cpu, using
from tests.shapes import spiral, textured_photo, turned_rectangle

pytestmark = pytest.mark.usefixtures("cuda_backend")

# Single pixels and lines, and both sides of the sizes of tiles and strips.
SHAPES = [(1, 1), (1, 300), (131, 1), (2, 3), (32, 32), (33, 65), (63, 127), (66, 129)]


def noise(shape, levels, seed=0, dtype=np.int64):
    return np.random.default_rng([seed, *shape]).integers(0, levels, shape).astype(dtype)


def blobs(shape, sigma, seed=0):
    """Winding shapes with holes and ragged borders."""
    return ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma)


def comb(height, width):
    grid = np.zeros((height, width), np.int32)
    grid[:, ::2] = grid[-1] = 1
    return grid


LABELS = {
    "one pixel": np.zeros((1, 1), np.int32),
    "row": noise((1, 300), 3),
    "column": noise((70, 1), 2),
    "constant": np.full((70, 67), 5),
    "scattered": noise((37, 41), 7),
    "chessboard": np.indices((33, 34)).sum(axis=0) % 2,
    "spiral": spiral(67),
    "comb": comb(35, 99),
    "blobs": ndimage.label(blobs((70, 90), 1.5) > -0.03)[0],
    "bands": (blobs((60, 70), 4) * 40).astype(np.int16),
    "rectangle": turned_rectangle(40, 70, 33).astype(np.uint8),
}
each_labels = pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_blur_and_relief(shape):
    taps = tap_table((0, 0.5, 1.3, 3))

    def work(*images):
        layers = backend.scale.blur(images[1], taps)
        reliefs = backend.scale.blurred_reliefs(Stack.of(images), taps)
        return layers, backend.scale.relief(layers[2]), reliefs

    same_as_cpu(work, *(noise((*own, 3), 256, dtype=np.uint8) for own in (shape[::-1], shape)))


@pytest.mark.parametrize("image", [noise((5, 130, 3), 256), np.full((3, 4, 3), 255)])
def test_the_widest_blur(image):
    taps = tap_table((64.0,))
    same_as_cpu(
        lambda image: (
            backend.scale.blur(image, taps),
            backend.scale.blurred_reliefs(Stack.of([image]), taps),
        ),
        image.astype(np.uint8),
    )


def test_relief_rounds_halves_to_even():
    same_as_cpu(lambda layer: backend.scale.relief(layer), np.float32(noise((9, 9, 3), 99) / 2**17))


def test_order_statistics():
    frames = Frames([(7, 9), (130, 130), (1, 1)])
    shape, sizes = (frames.pixels,), np.diff(frames.starts)
    layers = np.stack(
        [
            *(noise(shape, levels) for levels in (1, 3, 200, 2**20, 2**53)),
            noise(shape, 2**53) >> noise(shape, 54, seed=1),
            2**53 - noise(shape, 5000),  # crowded at the top: it takes every pass
        ]
    )
    ordered = [[np.sort(plane, None) for plane in frames.split(layer)] for layer in layers]
    for ranks in (0 * sizes, 3 * (sizes - 1) // 10, sizes - 1):
        found = backend.scale.order_statistics(backend.device.upload(layers), frames, ranks)
        assert found.tolist() == [list(map(np.take, planes, ranks)) for planes in ordered]


def test_components_of_many_photos():
    planes = [labels.astype(np.int16) for labels in LABELS.values()]
    same_as_cpu(lambda *planes: backend.partition.components(Stack.of(planes)), *planes)


@each_labels
def test_label(labels):
    same_as_cpu(lambda values: backend.partition.label(values), labels)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
def test_every_bit_of_a_label_counts(dtype):
    labels = noise((9, 35), 3, dtype=dtype) << (8 * np.dtype(dtype).itemsize - 2)
    same_as_cpu(lambda it: (backend.partition.label(it), backend.runs.encode(it)), labels)


def watershed(reliefs, floors):
    """Of (layers, H, W) reliefs of one photo."""
    layers, frames = reliefs.reshape(len(reliefs), -1), Frames([reliefs.shape[1:]])
    return backend.partition.watershed(layers, frames, floors[:, None])


def test_watershed_of_many_photos():
    frames = Frames(SHAPES)
    reliefs = np.stack([noise((frames.pixels,), levels) for levels in (2, 4, 2**60)])
    floors = noise((len(reliefs), len(frames)), 2)
    same_as_cpu(lambda it, floors: backend.partition.watershed(it, frames, floors), reliefs, floors)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_watershed_of_noise_and_plateaus(shape):
    terraces = (blobs(shape, 5) * 60).astype(np.int64)
    reliefs = [noise(shape, levels) for levels in (1, 2, 4, 4, 2**60)] + [terraces]
    same_as_cpu(watershed, np.stack(reliefs), np.array([0, 0, 0, 1, 2**58, terraces.min()]))


def test_watershed_of_spirals():
    path = spiral(69).astype(np.int64)
    drained, slope = 9 - 4 * path, np.hypot(*(np.indices(path.shape) - 34)).astype(np.int64)
    drained[34, 34] = 0  # a long plateau, whose one exit is at its far end
    reliefs = np.stack([path, -path, drained, slope + 99 * path, -slope - 99 * path])
    same_as_cpu(watershed, reliefs, reliefs.min(axis=(1, 2)))


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (37, 45)], ids=str)
def test_hierarchy_and_collected_runs(shape):
    def work(ages, *images):
        stack, xp = partitions(Stack.of(images), (0, 0.6, 0.7, 3)), backend.xp
        fine, coarse = stack.layers(0, 3), stack.layers(1, 4)
        parents, overlaps = backend.hierarchy.best_overlaps(fine, coarse)
        tables = xp.zeros((2, len(stack.areas)), np.int32)
        links = backend.hierarchy.link(fine, coarse, 0, int(stack.region_offsets[1]), *tables)
        cores = backend.hierarchy.count_cores(fine, coarse, links, ages, 2)
        slots = xp.arange(len(coarse.areas), dtype=np.int32) % 5 - 2
        picked = [backend.runs.collect(coarse, chosen) for chosen in (slots, slots - 9)]
        return parents, overlaps, links, tables, cores, ages, picked, sets.from_partitions(stack)

    images = textured_photo(0, *shape), textured_photo(1, *shape[::-1])
    same_as_cpu(work, noise((2 * shape[0] * shape[1],), 3, dtype=np.uint8), *images)


def test_overlaps_when_every_pixel_is_a_pair_of_its_own():
    def work(reliefs, floors):
        stack = watershed(reliefs, floors)
        return backend.hierarchy.best_overlaps(stack.layers(0, 1), stack.layers(1, 2))

    same_as_cpu(work, np.indices((40, 40)) % 2, np.zeros(2, np.int64))


def test_follow():
    pointers = np.minimum(np.arange(700) + noise((700,), 9), 699).astype(np.int32)
    for starts in (pointers[:0], noise((300,), 700, dtype=np.int32)):
        same_as_cpu(lambda *arrays: backend.hierarchy.follow(*arrays), pointers, starts)


@each_labels
def test_sums_polygons_and_features(labels):
    def work(image, labels):
        pixels, regions = table.describe_pixels(Stack.of([image])), sets.from_labels(labels, 5)[0]
        sums = backend.sums.region_sums(pixels, regions, table._HUE_VECTORS)
        return regions, sums, table.measure(pixels, regions)

    image = noise((*labels.shape, 3), 256) >> noise((*labels.shape, 1), 9)
    same_as_cpu(work, image.astype(np.uint8), labels)


@pytest.mark.parametrize("seed", range(4))
def test_polygons_of_ragged_regions(seed):
    labels = ndimage.label(blobs((90, 110), 1 + seed, seed) > 0)[0]
    offsets, _ = same_as_cpu(
        lambda labels: backend.polygons.trace(sets.from_labels(labels)[0], 1.5, 2.25), labels
    )
    assert np.diff(offsets).max() > 20


@each_labels
def test_pooling_painting_and_targets(labels):
    with using("numpy"):
        others = [sets.from_labels(np.roll(labels, shift, 1))[0] for shift in (1, 2, 2)]
        others = sets.concatenate([*others, sets.from_labels(noise(labels.shape, 2))[0]])
    random, (height, width) = np.random.default_rng(0), labels.shape

    def work(labels, canvas, *maps):
        regions, overlapping = sets.from_labels(labels)[0], sets.to_backend(others)
        return (
            [backend.sums.pooled_sums(regions, values) for values in maps],
            sets.paint(
                overlapping, backend.xp.arange(len(others), dtype=np.int32), Stack.of([canvas])
            ),
            targets.best_fits([sets.to_host(regions)] * 2, [others] * 2),
        )

    same_as_cpu(
        work,
        labels,
        noise(labels.shape, 9, dtype=np.int32),
        noise((height, width, 3), 256, dtype=np.uint8),
        random.normal(size=(1 + height // 7, 1 + width // 3, 37)).astype(np.float32),
        random.normal(size=(height, width, 1)),
    )


def test_the_tiniest_floats_are_not_zero():
    tiny = (noise((9, 9), 7) - 3) * np.float32(1e-42)
    basins, means = same_as_cpu(
        lambda it, labels: (gf.watershed(it), gf.pool(it[..., None], labels)),
        tiny.astype(np.float32),
        noise((9, 9), 5),
    )
    assert basins.max() > 1
    assert means.any()
