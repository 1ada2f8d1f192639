"""Bars, strips and panoramas, with a labeller that reads the classes off the colours."""

import io

import numpy as np
import pytest
from PIL import Image

import gpufacade as gf
from gpufacade.backend.stacks import Stack
from gpufacade.datasets.synthetic import draw_facade
from gpufacade.facades.objects import WindowScores
from gpufacade.geometry import spheres
from gpufacade.geometry.spheres import Sphere
from gpufacade.geometry.tiles import MAX_TILES, Tiles
from gpufacade.io.photos import decoded
from gpufacade.io.photosphere import Coverage
from gpufacade.models.model_file import pack, unpack
from tests.backends import same_as_cpu
from tests.emulator import machine
from tests.models.fixture_models import model_path

WALL, WINDOW, SKY = (200, 60, 60), (60, 200, 60), (60, 60, 200)
GPANO = 'xmlns:GPano="http://ns.google.com/photos/1.0/panorama/"'


class ByColour:
    side_step, window_scores, rig = 1, WindowScores(), spheres.MANY_VIEWS

    def __init__(self, names):
        self.channels = [names.index(name) for name in ("building", "window", "sky")]
        self.count, self.seen = len(names), []

    def scores(self, images):
        self.seen += images.frames.shapes
        colours = gf.to_numpy(images.values)
        scores = np.zeros((len(colours), self.count), np.uint8)
        scores[:, self.channels] = np.clip(2 * colours.astype(int) - 130, 1, 250)
        return Stack(images.frames, gf.backend.device.upload(scores))


def colour_model(**header_changes):
    header, arrays = unpack(model_path("paper").read_bytes(), "")
    model = gf.FacadeModel(pack(header | {"working_pixels": 14_400} | header_changes, arrays))
    model._labeller = ByColour(model.class_names)
    model._learnt = np.arange(len(model.class_names))
    return model


def facade():
    """120×160, with 12 windows."""
    image = np.full((120, 160, 3), WALL, np.uint8)
    image[:20] = SKY
    for top in (30, 60, 90):
        for left in (12, 52, 92, 132):
            image[top : top + 18, left : left + 16] = WINDOW
    return image


def panorama(turn=0, rows=400):
    """Six such facades around the camera, turned by that many degrees."""
    longitudes = ((np.arange(2 * rows) + 0.5) * 180 / rows + turn) % 60 - 30
    latitudes = np.radians(90 - (np.arange(rows) + 0.5) * 180 / rows)[:, None]
    distance = 80 / np.tan(np.radians(30))
    x = 80 + distance * np.tan(np.radians(longitudes))
    y = 90 - distance * np.tan(latitudes) / np.cos(np.radians(longitudes))
    image = facade()[y.clip(0, 119).astype(int), x.clip(0, 159).astype(int)]
    image[y >= 120] = SKY
    return image


def saved(image, kind="JPEG", **options):
    content = io.BytesIO()
    Image.fromarray(image).save(content, kind, **options)
    return content.getvalue()


def padded(image, top, left, bottom, right, level=0):
    return np.pad(image, ((top, bottom), (left, right), (0, 0)), constant_values=level)


def framing_of(photo, projection="auto", model=None):
    return (model or colour_model()).framings([decoded(photo)], projection)[0]


@pytest.mark.parametrize("level", [0, 255])
@pytest.mark.parametrize("bars", [(0, 0, 30, 44), (25, 0, 25, 0), (0, 150, 0, 150), (9, 7, 5, 3)])
def test_bars_change_nothing_but_the_positions(bars, level):
    model, image = gf.FacadeModel.load("street"), draw_facade(3, (192, 256))[0]
    plain, barred = model.measure(image), model.measure(padded(image, *bars, level))
    top, left = bars[:2]
    assert len(plain.windows) > 5
    np.testing.assert_array_equal(barred.windows.boxes, plain.windows.boxes + [top, left] * 2)
    assert barred.window_to_wall_ratio == plain.window_to_wall_ratio
    assert barred.pixels.tolist() == plain.pixels.tolist()
    assert np.count_nonzero(barred.confidence) == plain.confidence.size
    assert set(barred.classes[barred.confidence == 0].tolist()) == {model.class_names.index("sky")}


@pytest.mark.parametrize("quality", [50, 75, 95])
def test_bars_are_found_in_a_jpeg(quality):
    photo = saved(padded(draw_facade(3, (192, 256))[0], 21, 13, 30, 45), quality=quality)
    np.testing.assert_allclose(framing_of(photo).box, (21, 13, 213, 269), atol=1)


def test_bars_of_a_large_jpeg_are_given_in_its_own_pixels():
    large = np.kron(padded(facade(), 0, 10, 30, 0), np.ones((16, 16, 1), np.uint8))
    result = colour_model().measure(saved(large))
    assert result.classes.shape == large.shape[:2]
    np.testing.assert_allclose(result.windows.boxes[0], np.array([30, 22, 48, 38]) * 16, atol=12)


@pytest.mark.parametrize("level", [0, 255])
def test_a_black_or_white_sky_is_no_bar(level):
    image = facade()
    rows, columns = np.indices(image.shape[:2])
    image[rows < 15 + abs(columns - 80) // 2] = level
    assert framing_of(image).box == (0, 0, 120, 160)


def test_a_white_sky_over_a_level_roof_is_no_bar():
    assert framing_of(padded(facade()[20:], 20, 0, 0, 0, 255)).box == (0, 0, 120, 160)


@pytest.mark.parametrize("as_photo", [lambda it: saved(it, "PNG"), Image.fromarray])
def test_transparent_pixels_count_for_nothing_whatever_their_colour(as_photo):
    image = np.dstack([facade(), np.full((120, 160), 255, np.uint8)])
    image[100:, 150:, 3] = 0
    image = np.pad(image, ((10, 20), (30, 40), (0, 0)))
    image[image[..., 3] == 0, :3] = WINDOW
    model = colour_model()
    result = model.measure(as_photo(image))
    assert (len(result.windows), result.pixels.sum()) == (12, 120 * 160 - 200)
    assert result.window_to_wall_ratio == pytest.approx(12 * 18 * 16 / (16_000 - 200), rel=0.03)
    assert (model.predict_proba(as_photo(image)).argmax(axis=2) == result.classes).all()


def test_a_photo_that_is_all_bar_or_all_transparent_has_no_figures():
    model = gf.FacadeModel.load("street")
    for photo in np.zeros((96, 192, 3), np.uint8), Image.new("RGBA", (64, 48)):
        result = model.measure(photo)
        assert result.warnings
        assert result.window_to_wall_ratio is None


@pytest.mark.parametrize("axis", [0, 1])
def test_a_strip_is_seen_at_a_facades_scale_and_no_window_is_cut(axis):
    model, strip = colour_model(), np.concatenate([facade()] * 6, axis=axis)
    result, alone = model.measure(strip), colour_model().measure(facade())
    assert len(result.windows) == 72
    assert result.window_to_wall_ratio == pytest.approx(alone.window_to_wall_ratio, rel=0.05)
    assert min(map(min, model._labeller.seen)) >= 98
    truth = np.array(model._labeller.channels)[strip.argmax(axis=2)]
    assert (result.classes == truth).mean() > 0.98


def test_a_model_that_learnt_from_long_photos_sees_such_photos_whole():
    model, strip = colour_model(aspect=4.0), np.hstack([facade()] * 3)
    assert framing_of(strip).views
    assert not framing_of(strip, model=model).views
    assert not framing_of(panorama(), model=model).views
    assert len(framing_of(np.hstack([strip] * 3), model=model).views) == 4


def test_the_tiles_of_a_very_long_photo_are_bounded():
    photo = np.tile(facade()[30:94, :40], (1, 1500, 1))
    assert len(framing_of(photo).views) <= MAX_TILES
    assert colour_model().predict(photo).shape == (64, 60_000)


@pytest.mark.parametrize("turn", [0, 7, 22])
def test_a_panorama_has_each_window_once_even_on_its_join(turn):
    model, photo = colour_model(), panorama(turn)
    result, alone = model.measure(photo), colour_model().measure(facade())
    assert len(result.windows) == 72
    assert result.window_to_wall_ratio == pytest.approx(alone.window_to_wall_ratio, rel=0.1)
    truth = np.array(model._labeller.channels)[photo.argmax(axis=2)]
    assert (result.classes == truth).mean() > 0.98
    top, left, bottom, right = result.windows.boxes.T
    assert (photo[(top + bottom) // 2, (left + right) // 2 % 800] == WINDOW).all()
    assert (left.min() >= 0, left.max() < 800, (right > 800).sum()) == (True, True, 3 * bool(turn))
    for polygon, box in zip(result.windows.polygons, result.windows.boxes, strict=True):
        assert (polygon >= box[:2]).all() and (polygon <= box[2:]).all()


def test_a_panorama_is_found_inside_bars_and_with_a_black_sky_and_ground():
    photo = panorama(7)
    inside = framing_of(padded(photo, 0, 0, 112, 224))
    assert (inside.views.coverage, inside.box) == (Coverage(), (0, 0, 400, 800))
    assert len(colour_model().measure(padded(photo, 0, 0, 112, 224)).windows) == 72
    photo[:40] = photo[300:] = 0
    assert framing_of(photo).views.coverage == Coverage(72, -45, 360)
    assert len(colour_model().measure(photo).windows) == 72


def test_a_flat_photo_of_two_to_one_is_no_panorama_unless_the_user_says_so():
    flat = np.array(Image.fromarray(draw_facade(1, (200, 300))[0]).resize((400, 200)))
    flat[:, :100] //= 2
    assert framing_of(flat).views is None
    assert isinstance(framing_of(flat, "sphere").views, Sphere)
    assert framing_of(panorama(), "flat").views is None
    with pytest.raises(gf.InputError, match="auto, flat, sphere"):
        colour_model().measure_many([flat], "round")


def xmp(as_elements, **tags):
    tags = {"ProjectionType": "equirectangular"} | {f"{k}Pixels": v for k, v in tags.items()}
    if as_elements:
        inner = "".join(f"<GPano:{name}>{value}</GPano:{name}>" for name, value in tags.items())
        return f"<rdf:Description {GPANO}>{inner}</rdf:Description>".encode()
    inner = " ".join(f'GPano:{name}="{value}"' for name, value in tags.items())
    return f"<rdf:Description {GPANO} {inner}/>".encode()


@pytest.mark.parametrize("kind", ["JPEG", "WEBP"])
@pytest.mark.parametrize("as_elements", [False, True])
def test_tags_say_what_part_of_the_sphere_a_resized_photo_shows(kind, as_elements):
    sizes = {"CroppedAreaImageWidth": 4000, "CroppedAreaImageHeight": 2600, "CroppedAreaTop": 400}
    tags = xmp(as_elements, FullPanoWidth=8000, FullPanoHeight=4000, **sizes)
    photo = saved(panorama()[40:300, :400], kind, xmp=tags, quality=95)
    for given in photo, Image.open(io.BytesIO(photo)):
        framing = framing_of(given)
        assert (framing.views.coverage, framing.wraps) == (Coverage(72, -45, 180), False)
    assert len(colour_model().measure(photo).windows) == 36
    cropped_since = saved(panorama()[40:300, :300], kind, xmp=tags)
    assert framing_of(cropped_since).views is None


def test_a_low_band_of_a_panorama_is_tiled_and_still_closed():
    framing = framing_of(panorama(7)[130:270], "sphere")
    assert (type(framing.views), framing.wraps) == (Tiles, True)


@pytest.mark.parametrize(
    "coverage",
    [
        Coverage(),
        Coverage(90, 0, 360),
        Coverage(50, -85, 100),
        Coverage(-20, -90, 361 / 2),
        Coverage(49, -23),
        Coverage(pitch=-24.5, roll=9),
        Coverage(60, -30, 200, 70, 8, -5),
    ],
)
@pytest.mark.parametrize("rig", [spheres.MANY_VIEWS, spheres.FEW_VIEWS])
def test_the_views_leave_no_part_of_a_panorama_unseen(coverage, rig):
    sphere = Sphere((400, 800), coverage, 14_400, rig)
    maps = [np.full((30, 30, 1), 77, np.uint8)] * len(sphere)
    assert (sphere.merged(maps) == 77).all()


def test_a_mixed_batch_gives_the_cpus_bits(cuda_backend):
    def measured(*photos):
        results = list(colour_model().measure_many(photos))
        return [(it.classes, it.confidence, it.windows.boxes, it.pixels) for it in results]

    photos = facade(), padded(facade(), 3, 0, 9, 20), np.vstack([facade()] * 5), panorama(7, 200)
    with machine.configured(checked=False):
        found = same_as_cpu(measured, *photos)
    assert [len(boxes) for _, _, boxes, _ in found[:3]] == [12, 12, 60]
