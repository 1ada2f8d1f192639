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


# Each has a region whose stability has a gap, and one that merges but has no `parent`.
@pytest.fixture(scope="module", params=[44, 50])
def scene(request, tmp_path_factory):
    photo = textured_photo(request.param)
    path = tmp_path_factory.mktemp("claims") / "view.html"
    write_view(photo, "boxes", path)
    masks, parents, tracks = trace_by_brute_force(photo)
    track_of = {region: track for track in tracks for region in track}
    stable = {
        it: stable_members(masks, track_of[it]) for it in stable_by_brute_force(masks, tracks)
    }
    return path, gf.extract(photo), masks, parents, stable


def each_region(page, count):
    page.click("#largest")
    for number in range(count):
        page.fill("#number", str(number))
        page.keyboard.press("Enter")
        yield number


def sigma(layer):
    return f"{gf.SIGMAS[layer]:.3g}"


def test_a_region_is_called_stable_only_where_a_window_passes(open_page, scene):
    path, regions, _, _, stable = scene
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


def test_every_stable_region_that_it_merges_into_is_an_ancestor(open_page, scene):
    path, regions, masks, parents, stable = scene
    page, without_parent = open_page(path), 0
    for number, own in zip(each_region(page, len(regions)), stable, strict=True):
        expected, above = {}, own
        while above := parents.get(above):
            for other, members in enumerate(stable.values()):
                for host in (member for member in members if member[0] == above[0]):
                    if other != number and (host == above or masks[host][masks[own]].mean() > 0.5):
                        expected.setdefault(other, f"#{other} σ\xa0{sigma(host[0])}")
        assert page.locator("#ancestors button").all_text_contents() == list(expected.values())
        assert page.is_visible("#no-ancestors") == (not expected)
        assert regions.parent[number] in (-1, *expected)
        without_parent += bool(expected) and regions.parent[number] < 0
    assert without_parent
