import io
from base64 import b64decode

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import distance_transform_edt

import gpufacade as gf
from gpufacade.report.viewer import write_view
from tests import backends
from tests.report.names import AWKWARD

SHAPE = (96, 128)


@pytest.fixture(scope="module")
def photo():
    """A window of many panes in a rough wall; the bars between the panes blur away."""
    image = np.random.default_rng(0).integers(180, 200, (*SHAPE, 3), dtype=np.uint8)
    image[20:70, 30:100] = 40
    image[29:69:10, 30:100] = image[20:70, 39:99:10] = 55
    image[80:92, 6:18] = (200, 30, 30)
    return image


@pytest.fixture(scope="module")
def regions(photo):
    return gf.extract(photo)


@pytest.fixture(scope="module")
def view(photo, tmp_path_factory):
    path = tmp_path_factory.mktemp("view") / "view.html"
    write_view(photo, "window.jpg", path)
    return path


def labels_at(photo, layer):
    return gf.watershed(gf.relief(gf.scale_space(photo, [gf.SIGMAS[layer]])[0]))


def click(page, row, column):
    box = page.locator("#drawing").bounding_box()
    zoom = box["width"] / SHAPE[1]
    page.mouse.click(box["x"] + (column + 0.5) * zoom, box["y"] + (row + 0.5) * zoom)


def choose(page, region):
    if page.is_visible("#largest"):
        page.click("#largest")
    page.fill("#number", str(region))
    page.keyboard.press("Enter")


def drawn(page):
    """Where the canvas is not clear, as (row, column, y, x): each pixel is a square of dots."""
    url = page.evaluate("document.getElementById('drawing').toDataURL()")
    dots = np.array(Image.open(io.BytesIO(b64decode(url.split(",")[1]))))[..., 3] > 0
    side = len(dots) // SHAPE[0]
    return dots.reshape(SHAPE[0], side, SHAPE[1], side).swapaxes(1, 2)


def table(page, selector):
    return dict(row.split("\t") for row in page.locator(f"{selector} tr").all_inner_texts())


def test_the_slider_draws_each_layers_borders(open_page, view, photo, regions):
    page = open_page(view)
    page.uncheck("#show-stable")
    assert page.get_attribute("#layer", "max") == "41"
    for layer, sigma in [(0, 0), (11, 1), (41, 8)]:
        page.fill("#layer", str(layer))
        labels, dots = labels_at(photo, layer), drawn(page)
        np.testing.assert_array_equal(dots[:, :-1, 0, -1], labels[:, :-1] != labels[:, 1:])
        np.testing.assert_array_equal(dots[:-1, :, -1, 0], labels[:-1] != labels[1:])
        stable = ((regions.sigma_min <= sigma) & (sigma <= regions.sigma_max)).sum()
        assert page.inner_text("#sigma") == f"σ = {sigma}"
        assert page.inner_text("#counts") == f"{labels.max():,} in this layer, {stable} stable"


def test_stable_regions_are_filled_as_whole_regions_of_the_layer(open_page, view, photo, regions):
    page = open_page(view)
    for layer in np.unique(regions.layer)[[0, -1]]:
        page.fill("#layer", str(layer))
        labels, filled = labels_at(photo, layer), drawn(page)[:, :, 0, 0]
        sigma = np.float32(gf.SIGMAS[layer])
        stable = (regions.sigma_min <= sigma) & (sigma <= regions.sigma_max)
        assert len(np.unique(labels[filled])) == stable.sum()
        np.testing.assert_array_equal(np.isin(labels, labels[filled]), filled)
        for region in np.flatnonzero(regions.layer == layer):
            assert filled[regions.mask(region)].all()


def test_a_click_shows_the_polygon_and_all_features(open_page, view, regions):
    region = min(range(len(regions)), key=lambda i: (not regions.mask(i)[86, 12], regions.layer[i]))
    page = open_page(view)
    page.fill("#layer", str(regions.layer[region]))
    click(page, 86, 12)
    assert page.input_value("#number") == str(region)
    assert page.is_hidden("#missed")
    points = " ".join(f"{column},{row}" for row, column in regions.polygon(region))
    assert page.get_attribute("#polygon", "points") == points
    page.click("summary")
    shown = table(page, "#features") | table(page, "#bins")
    values = [shown[f"f{i} {name}"].replace(",", "") for i, name in enumerate(gf.FEATURE_NAMES, 1)]
    np.testing.assert_allclose(np.array(values, float), regions.features[region], rtol=5e-4)
    page.keyboard.press("Escape")
    assert page.is_hidden("#region")


def test_a_regions_life_leads_to_its_ancestor(open_page, view, photo, regions):
    region = int(np.flatnonzero(regions.parent >= 0)[0])
    parent = regions.parent[region]
    page = open_page(view)
    choose(page, region)
    titles = page.eval_on_selector_all("#life > *", "bars => bars.map(bar => bar.title)")
    assert len(titles) == 42
    area, parents_area = regions.features[[region, parent], 0].astype(int)
    assert titles[regions.layer[region]].endswith(f": {area:,} pixels, IoU 1.00")
    assert f": {parents_area:,} pixels" in titles[regions.layer[parent]]
    sigmas = np.float32(gf.SIGMAS)
    span = (regions.sigma_min[region] <= sigmas) & (sigmas <= regions.sigma_max[region])
    assert page.locator("#life > .stable").count() == span.sum()

    page.locator("#life > *").nth(3).click()
    assert page.input_value("#layer") == "3"
    page.locator("#ancestors button", has_text=f"#{parent} ").click()
    assert page.input_value("#number") == str(parent)
    assert page.evaluate("document.activeElement.id") == "region"


def test_a_click_beside_all_stable_regions_shows_the_nearest(open_page, view, regions):
    distances = np.array([distance_transform_edt(~regions.mask(i)) for i in range(len(regions))])
    page = open_page(view)
    row, column = np.argwhere((distances.min(axis=0) > 0) & ~drawn(page)[:, :, 0, 0])[0]
    click(page, row, column)
    assert page.is_visible("#missed")
    distances = distances[:, row, column]
    assert distances[int(page.input_value("#number"))] == distances.min()


@pytest.mark.parametrize("shape", [(1, 1), (5, 7), (40, 1)], ids=str)
def test_a_photo_without_stable_regions(open_page, tmp_path, shape):
    write_view(np.zeros((*shape, 3), np.uint8), "tiny", tmp_path / "view.html")
    page = open_page(tmp_path / "view.html")
    page.fill("#layer", "41")
    page.click("#drawing")
    assert page.inner_text("#hint h2") == "No stable regions"
    assert page.inner_text("#counts") == "1 in this layer, 0 stable"


def test_a_large_photo_is_shrunk_and_the_page_says_so(open_page, photo, tmp_path):
    write_view(np.tile(photo, (1, 30, 1)), "street", tmp_path / "view.html")
    header = open_page(tmp_path / "view.html").inner_text("header")
    assert "3840×96 pixels, shrunk to 1280×32" in header


def test_the_photos_name_stays_text(open_page, photo, tmp_path):
    name = " ".join(AWKWARD)
    write_view(photo[:8, :8], name + "\udcff", tmp_path / "view.html")
    page = open_page(tmp_path / "view.html")
    assert page.inner_text("h1") == name + "?"
    assert page.title().startswith(name)


@pytest.mark.parametrize("preset", ["paper", "default"])
def test_a_model_adds_class_scores(open_page, photo, regions, model, preset, tmp_path):
    model = model if preset == "paper" else gf.FacadeModel.load("street")
    write_view(photo, "window.jpg", tmp_path / "view.html", model)
    page = open_page(tmp_path / "view.html")
    assert page.locator(".legend bdi").all_inner_texts() == list(model.class_names)
    choose(page, 2)
    means = 100 * model.predict_proba(photo)[regions.mask(2)].mean(axis=0)
    names = page.locator("#scores bdi").all_inner_texts()
    shown = [int(text.rstrip(" %")) for text in page.locator("#scores td").all_inner_texts()]
    np.testing.assert_allclose(shown, np.sort(means)[::-1][:5], atol=0.51)
    np.testing.assert_allclose(shown, means[list(map(model.class_names.index, names))], atol=0.51)
    assert page.is_hidden("#classes")
    page.check("#show-classes")
    assert page.is_visible("#classes")


@pytest.mark.parametrize("tile", [(1, 1), (7, 8)], ids=["most borders", "most regions"])
def test_the_busiest_photos_stay_under_15_megabytes(tmp_path, tile):
    random = np.random.default_rng(0)
    tiles = random.integers(0, 252, (512, 683, 3), dtype=np.uint8)
    image = tiles.repeat(tile[0], 0)[:512].repeat(tile[1], 1)[:, :683]
    write_view(image + random.integers(0, 4, image.shape, np.uint8), "busy", tmp_path / "view.html")
    assert (tmp_path / "view.html").stat().st_size < 15e6


def test_cuda_writes_the_same_page(cuda_backend, photo, tmp_path):
    corner = photo[76:, :22]
    write_view(gf.backend.xp.asarray(corner), "corner", tmp_path / "cuda.html")
    with backends.using("numpy"):
        write_view(corner, "corner", tmp_path / "numpy.html")
    assert (tmp_path / "cuda.html").read_bytes() == (tmp_path / "numpy.html").read_bytes()
