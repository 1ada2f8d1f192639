"""The hierarchy and the stable regions against brute force on whole label images."""

import numpy as np
import pytest

import gpufacade as gf
from gpufacade.backend.stacks import Stack
from gpufacade.regions.hierarchy import Hierarchy
from tests.shapes import textured_photo


def trace_by_brute_force(image):
    """Masks and parents by (layer, label), and the tracks as lists of those."""
    stack = [gf.watershed(gf.relief(layer)) for layer in gf.scale_space(image)]
    masks, parents, tracks, open_tracks = {}, {}, [], {}
    for layer, labels in enumerate(stack):
        for label in range(1, labels.max() + 1):
            region = layer, label
            inside = masks[region] = labels == label
            if region not in open_tracks:
                tracks.append(open_tracks.setdefault(region, []))
            open_tracks[region].append(region)
            if layer + 1 < len(stack):
                parent = parents[region] = layer + 1, np.bincount(stack[layer + 1][inside]).argmax()
                other = stack[layer + 1] == parent[1]
                if (inside & other).sum() / (inside | other).sum() > 0.5:
                    open_tracks[parent] = open_tracks[region]
    return masks, parents, tracks


def stable_by_brute_force(masks, tracks, min_area=50, min_stability=0.75):
    found = {}
    for track in tracks:
        windows = [track[first : first + 11] for first in range(len(track) - 10)]
        scores = [
            np.all([masks[region] for region in window], axis=0).sum()
            / max(masks[region].sum() for region in window)
            for window in windows
        ]
        passing = [
            window for window, score in zip(windows, scores, strict=True) if score >= min_stability
        ]
        if passing and masks[middle := windows[np.argmax(scores)][5]].sum() >= min_area:
            found[middle] = max(scores), passing[0][0][0], passing[-1][-1][0]
    return dict(sorted(found.items()))


@pytest.mark.parametrize(
    ("seed", "threads", "limits"),
    [(0, 1, ()), (3, 2, ()), (2, 5, ()), (0, 1, (1, 0.05)), (3, 1, (20.5, 0.55)), (2, 2, (0, 0.8))],
)
def test_hierarchy_and_stable_regions_equal_brute_force(seed, threads, limits, monkeypatch):
    monkeypatch.setenv("GPUFACADE_THREADS", str(threads))
    image = textured_photo(seed, 72, 96)
    masks, parents, tracks = trace_by_brute_force(image)
    index = {region: row for row, region in enumerate(masks)}
    tree = Hierarchy(Stack.of([image]))
    assert sum(len(stack.areas) for stack, _ in tree.grow()) == len(masks)
    assert tree.parents[: len(masks)].tolist() == [
        index[parents.get(region, region)] for region in masks
    ]

    expected, regions = stable_by_brute_force(masks, tracks, *limits), gf.extract(image, *limits)
    assert len(regions) == len(expected) > 8
    sigmas = np.float32(gf.SIGMAS)
    for row, (region, (score, first, last)) in enumerate(expected.items()):
        np.testing.assert_array_equal(regions.mask(row), masks[region])
        assert regions.stability[row] == np.float32(score)
        found = regions.sigma_min[row], regions.sigma[row], regions.sigma_max[row]
        assert found == tuple(sigmas[[first, region[0], last]])
        ancestor = parents.get(region)
        while ancestor and ancestor not in expected:
            ancestor = parents.get(ancestor)
        assert regions.parent[row] == (list(expected).index(ancestor) if ancestor else -1)
    assert (regions.parent >= 0).any()


@pytest.mark.parametrize("threads", ["1", "4"])
@pytest.mark.parametrize("runs_held", [0, 9000])
def test_dropping_old_layers_changes_nothing(threads, runs_held, monkeypatch):
    monkeypatch.setenv("GPUFACADE_THREADS", threads)
    image = textured_photo(0, 120, 160)
    expected = gf.extract(image).to_arrow()
    monkeypatch.setattr(gf.backend.device, "_RUNS_HELD", runs_held)
    assert gf.extract(image).to_arrow() == expected
