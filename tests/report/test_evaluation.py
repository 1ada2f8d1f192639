import io
from base64 import b64decode
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import gpufacade as gf
from gpufacade.execution.runner import Failure
from gpufacade.report.evaluation import VOID_STRIPES, WRONG, write_report
from gpufacade.report.overlay import overlay
from gpufacade.studies.scores import ObjectCounts
from tests.references import color
from tests.report.layout import unreadable
from tests.report.names import AWKWARD


@pytest.fixture(scope="module")
def evaluation(model, data):
    scores = gf.evaluate(model, data)
    objects = dict.fromkeys(scores.class_names, ObjectCounts(1500, 1200, 1200))
    photos = tuple(replace(photo, objects=objects) for photo in scores.photos)
    return replace(scores, photos=photos, failures=(Failure("a", AWKWARD[1]),))


@pytest.fixture(scope="module")
def report(evaluation, model, data, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(evaluation, model, data, path, AWKWARD[0])
    return path


def percentages(page, selector):
    texts = page.locator(selector).all_inner_texts()
    return np.array([text.replace("n/a", "nan").rstrip("%\xa0") for text in texts], float) / 100


def picture(page, caption):
    url = page.get_attribute(f"#worst img[alt='{caption}']", "src")
    return np.array(Image.open(io.BytesIO(b64decode(url.split(",")[1]))), int)


def test_the_scores_are_the_evaluations_and_names_stay_text(open_page, report, evaluation, data):
    page = open_page(report)
    assert page.inner_text("h1") == f"Evaluation on {data.path.name}"
    assert "trained on 3 of these photos" in page.inner_text("p.warning")
    assert AWKWARD[1] in page.text_content("details.warning")

    overall = [evaluation.pixel_accuracy, evaluation.class_accuracy, evaluation.mean_iou]
    shown = percentages(page, ".figures > :nth-child(-n + 3) dt + dd")
    np.testing.assert_allclose(shown, overall, atol=5.1e-4)
    names = page.locator("#classes tbody th").all_inner_texts()
    assert names == list(evaluation.class_names)
    scores = [[s["recall"], s["precision"], s["iou"]] for s in evaluation.per_class.values()]
    shown = percentages(page, "#classes .bar").reshape(-1, 3)
    np.testing.assert_allclose(shown, scores, atol=5.1e-4)


@pytest.mark.parametrize("score", ["recall", "precision"])
def test_a_matrix_divides_each_class_by_its_pixels(open_page, report, evaluation, score):
    cells = open_page(report).eval_on_selector_all(
        f"#{score} td", "all => all.map(c => [c.title, c.innerText])"
    )
    names, pixels = evaluation.class_names, evaluation.confusion
    title = "true {}, predicted {}" if score == "recall" else "predicted {}, true {}"
    expected = [
        (f"{title.format(own, other)}: {count:,} pixels", round(100 * count / row.sum()))
        for own, row in zip(names, pixels if score == "recall" else pixels.T, strict=True)
        if row.any()
        for other, count in zip(names, row, strict=True)
    ]
    assert [(title, int(text.strip("·") or 0)) for title, text in cells] == expected


def test_a_trace_of_a_large_class_that_swamps_a_small_one_is_shown(
    open_page, evaluation, model, data, tmp_path
):
    wall, window = map(evaluation.class_names.index, ("building", "window"))
    pixels = np.zeros_like(evaluation.confusion)
    pixels[wall, wall], pixels[wall, window], pixels[window, window] = 99_700, 300, 100
    write_report(replace(evaluation, confusion=pixels), model, data, tmp_path / "report.html")
    page = open_page(tmp_path / "report.html")
    assert page.inner_text("#recall [title^='true building, predicted window']") == "·"
    assert page.inner_text("#precision [title^='predicted window, true building']") == "75"


def test_the_best_and_worst_photos_stand_beside_their_truth(open_page, report, evaluation, model):
    page = open_page(report)
    ranked = sorted(evaluation.photos, key=lambda photo: photo.pixel_accuracy)
    assert page.locator(".example bdi").first.inner_text() == ranked[0].name
    assert page.locator("#worst figcaption bdi").all_inner_texts() == [p.name for p in ranked[:4]]
    assert page.locator("#best figcaption bdi").all_inner_texts() == [
        p.name for p in ranked[:-5:-1]
    ]

    image, truth = ranked[0].sample.read_image(), ranked[0].sample.read_annotation().class_map
    expected = {
        "Photo": image,
        "Truth": overlay(image, evaluation.from_data[truth], evaluation.colours),
        "Prediction": overlay(image, model.predict(image), model.overlay_colours),
    }
    for caption in expected:
        shown = picture(page, caption)
        assert min(expected, key=lambda key: abs(shown - expected[key]).mean()) == caption


def test_one_photo_with_absent_classes(open_page, model, data, tmp_path):
    walls = data.subset(data.samples[-1:]).renamed({"window": "void", AWKWARD[3]: "void"})
    write_report(gf.evaluate(model, walls), model, walls, tmp_path / "report.html")
    page = open_page(tmp_path / "report.html")
    assert page.locator(".example").count() == 1
    assert "window" not in page.locator("#recall tbody th").all_inner_texts()
    assert "n/a" in page.locator("#classes tr", has_text="window").inner_text()
    assert "nan" not in page.inner_text("main")


def test_the_model_is_named(open_page, report, model):
    said = open_page(report).inner_text("#model")
    assert said == f"Model {AWKWARD[0]} · the paper preset · SHA-256 {model.fingerprint[:12]}"


@pytest.mark.parametrize("scale", [1, 16], ids=["whole", "shrunk"])
def test_wrong_pixels_are_red_and_void_is_striped(open_page, model, data, tmp_path, scale):
    image = data.samples[0].read_image().repeat(scale, 0).repeat(scale, 1)
    truth = model.predict(image).astype(np.int16)
    wrong, void = np.zeros((2, *truth.shape), bool)
    wrong[8 * scale : 32 * scale, 16 * scale : 48 * scale] = void[48 * scale :] = True
    truth[wrong], truth[void] = (truth[wrong] + 1) % len(model.class_names), -1
    one = gf.make_dataset([image], [truth], model.class_names)
    write_report(gf.evaluate(model, one), model, one, tmp_path / "report.html")
    page = open_page(tmp_path / "report.html")

    def has(caption, colour):
        return (abs(picture(page, caption) - colour) < 50).all(axis=2)

    step = 1 if scale == 1 else 2
    np.testing.assert_array_equal(has("Wrong pixels", WRONG), wrong[::step, ::step])
    for caption in ("Truth", "Wrong pixels"):
        shares = [has(caption, colour)[void[::step, ::step]].mean() for colour in VOID_STRIPES]
        assert shares == pytest.approx([0.5, 0.5], abs=0.02)


def test_a_dark_car_does_not_look_like_the_light_pavement(open_page, tmp_path):
    model = gf.FacadeModel.load("street")
    image, truth = np.full((64, 64, 3), 150, np.uint8), np.zeros((64, 64), np.int16)
    image[32:], truth[32:] = 20, 1
    one = gf.make_dataset([image], [truth], ["pavement", "car"])
    write_report(gf.evaluate(model, one), model, one, tmp_path / "report.html")
    shown = color.rgb2lab(picture(open_page(tmp_path / "report.html"), "Truth") / 255)
    assert color.deltaE_ciede2000(shown[16, 32], shown[48, 32]) > 40


def test_the_page_finds_no_objects_again(evaluation, model, data, tmp_path, monkeypatch):
    monkeypatch.delattr(gf.FacadeModel, "measure_batch")
    write_report(evaluation, model, data, tmp_path / "report.html")
    assert "Wrong pixels" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_keyboard_enlarges_a_picture_and_flips_to_the_next(open_page, report):
    page = open_page(report)
    small = page.locator(".example").nth(1).locator("button")
    small.nth(2).focus()
    page.keyboard.press("Enter")
    assert page.inner_text("dialog h2") == page.locator(".example bdi").nth(1).inner_text()
    assert page.locator("dialog img").bounding_box()["height"] > 600
    for index in (2, 3, 0):
        source = small.nth(index).locator("img").get_attribute("src")
        assert page.get_attribute("dialog img", "src") == source
        page.click("dialog img")  # which takes the focus from the buttons
        page.keyboard.press("ArrowRight")
    page.keyboard.press("Escape")
    assert page.is_hidden("dialog")
    assert small.nth(2).evaluate("button => button === document.activeElement")


def test_a_finger_does_the_same(open_page, report):
    page = open_page(report, width=390)
    page.tap("#worst img[alt=Truth]")
    assert page.locator("dialog img").bounding_box()["width"] > 370
    page.tap("dialog :text-is('Wrong pixels')")
    assert page.get_attribute("dialog img", "alt") == "Wrong pixels"
    page.tap("dialog :text('Close')")
    assert page.is_hidden("dialog")


@pytest.mark.parametrize("width", [360, 390, 700, 1280])
def test_every_score_is_in_sight(open_page, report, width):
    page = open_page(report, width)
    page.click("summary")
    assert page.is_visible("#classes th:text('IoU')")
    assert page.is_visible("#objects th:text('F1')")
    assert unreadable(page) == []
