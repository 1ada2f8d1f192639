import numpy as np
import pytest

from gpufacade.backend.stacks import Stack
from gpufacade.regions import sets
from gpufacade.regions.targets import best_fits


def best_fit(regions, annotated):
    return best_fits([regions], [annotated])[0]


def set_of(masks):
    return sets.concatenate([sets.from_labels(np.uint8(mask), background=0)[0] for mask in masks])


def ragged_boxes(seed, count):
    random = np.random.default_rng(seed)
    masks = np.zeros((count, 24, 30), bool)
    for mask in masks:
        top, left, rows, columns = random.integers((0, 0, 2, 2), (20, 26, 20, 20))
        mask[top : top + rows, left : left + columns] = True
        mask &= random.random(mask.shape) < 0.9
    return masks


def test_masks_survive_concatenating_and_picking():
    masks = ragged_boxes(0, 9)
    picked = sets.take(set_of(masks), [7, 0, 7, -1])
    np.testing.assert_array_equal([sets.mask(picked, i) for i in range(4)], masks[[7, 0, 7, -1]])
    assert sets.areas(picked).tolist() == masks[[7, 0, 7, -1]].sum(axis=(1, 2)).tolist()


def test_the_smallest_region_paints_a_pixel():
    masks, values = ragged_boxes(1, 8), np.arange(10, 18, dtype=np.int32)
    canvas = np.full(masks.shape[1:], -5, np.int32)
    expected = canvas.copy()
    for index in np.argsort(masks.sum(axis=(1, 2)), kind="stable")[::-1]:
        expected[masks[index]] = values[index]
    [painted] = sets.paint(set_of(masks), values, Stack.of([canvas])).pictures()
    np.testing.assert_array_equal(painted, expected)


@pytest.mark.parametrize("seed", range(4))
def test_targets_equal_brute_force(seed):
    regions, annotated = ragged_boxes(seed, 40), ragged_boxes(seed + 9, 12)
    shared = (regions[:, None] & annotated).sum(axis=(2, 3))
    fit = shared / (regions[:, None] | annotated).sum(axis=(2, 3))
    fit[2 * shared <= regions.sum(axis=(1, 2))[:, None]] = 0
    expected = np.where(fit.any(axis=1), fit.argmax(axis=1), -1)
    assert best_fit(set_of(regions), set_of(annotated)).tolist() == expected.tolist()
    assert expected.min() < 0 < expected.max()


def test_a_sliver_of_window_does_not_outrank_the_wall():
    wall, window, region = np.zeros((3, 40, 40), bool)
    wall[:], window[:2, :4], region[:2, 3:7] = True, True, True
    assert best_fit(set_of([region]), set_of([window, wall])).tolist() == [1]


def test_no_annotations_give_no_targets():
    assert best_fit(set_of([np.ones((2, 2))]), set_of([np.zeros((2, 2))])).tolist() == [-1]


def test_targets_come_from_the_regions_own_photo():
    whole, nothing = set_of([np.ones((2, 2))]), set_of([np.zeros((2, 2))])
    halves = set_of([[[1, 0, 0]], [[0, 1, 1]]])
    fits = best_fits([whole, whole, halves], [whole, nothing, sets.take(halves, [1, 0])])
    assert [fit.tolist() for fit in fits] == [[0], [-1], [1, 0]]
