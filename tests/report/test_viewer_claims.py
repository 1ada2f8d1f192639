"""What the viewer says of stability and merging, against brute force on whole label images."""

from itertools import groupby

import numpy as np
import pytest

import gpufacade as gf
from gpufacade.report.viewer import write_view
from tests.regions.test_stability import stable_by_brute_force, trace_by_brute_force
from tests.shapes import textured_photo


def stable_members(masks, track):
    """A track's regions that lie in a window that passes."""
    members = set()
    for first in range(len(track) - 10):
        window = np.array([masks[region] for region in track[first : first + 11]])
        if window.all(axis=0).sum() >= 0.75 * window.sum(axis=(1, 2)).max():
            members.update(track[first : first + 11])
    return members


@pytest.fixture
def scene(request, tmp_path):
    photo = textured_photo(request.param)
    write_view(photo, "boxes", tmp_path / "view.html")
    masks, parents, tracks = trace_by_brute_force(photo)
    track_of = {region: track for track in tracks for region in track}
    stable = {
        it: stable_members(masks, track_of[it]) for it in stable_by_brute_force(masks, tracks)
    }
    return tmp_path / "view.html", gf.extract(photo), masks, parents, stable, track_of


def each_region(page, count):
    page.click("#largest")
    for number in range(count):
        page.fill("#number", str(number))
        page.keyboard.press("Enter")
        yield number


def sigma(layer):
    return f"{gf.SIGMAS[layer]:.3g}"


# Each has a region whose stability has a gap.
@pytest.mark.parametrize("scene", [44, 50], indirect=True)
def test_a_region_is_called_stable_only_where_a_window_passes(open_page, scene):
    path, regions, _, _, stable, _ = scene
    layers = [{layer for layer, _ in members} for members in stable.values()]
    assert any(len(own) <= max(own) - min(own) for own in layers)
    page = open_page(path)
    for number in each_region(page, len(regions)):
        dark = page.eval_on_selector_all("#life > *", "all => all.map(it => it.className)")
        assert {layer for layer, names in enumerate(dark) if "stable" in names} == layers[number]
        runs = [list(run) for on, run in groupby(range(42), layers[number].__contains__) if on]
        ranges = ",\n".join(f"{sigma(run[0])} to {sigma(run[-1])}" for run in runs)
        assert page.inner_text("#facts tr:has-text('Stable at') td") == ranges
    for layer in range(42):
        page.fill("#layer", str(layer))
        assert page.inner_text("#counts").endswith(f" {sum(layer in own for own in layers)} stable")


# Each has a region that merges but has no `parent`, and one that joins a region not yet stable.
@pytest.mark.parametrize("scene", [40, 42], indirect=True)
def test_its_ancestors_are_listed_with_the_layer_in_which_it_joins_each(open_page, scene):
    path, regions, masks, parents, stable, track_of = scene
    page, without_parent, joined_early = open_page(path), 0, 0
    for number, own in zip(each_region(page, len(regions)), stable, strict=True):
        above, lineage = own, set()
        while above := parents.get(above):
            lineage.add(above)
        expected = []
        for other, (ancestor, members) in enumerate(stable.items()):
            hosts = [
                it
                for it in track_of[ancestor]
                if it[0] > own[0] and (it in lineage or masks[it][masks[own]].mean() > 0.5)
            ]
            if other != number and (stable_hosts := members.intersection(hosts)):
                first_stable = joins = min(stable_hosts)[0]
                while joins - 1 in [layer for layer, _ in hosts]:
                    joins -= 1
                expected.append((joins, first_stable, other))
                joined_early += joins < first_stable
        captions = [f"#{other} σ\xa0{sigma(joins)}" for joins, _, other in sorted(expected)]
        assert page.locator("#ancestors button").all_text_contents() == captions
        assert page.is_visible("#no-ancestors") == (not expected)
        assert regions.parent[number] in (-1, *(other for _, _, other in expected))
        without_parent += bool(expected) and regions.parent[number] < 0
    assert without_parent and joined_early
