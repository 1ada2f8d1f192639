import io
from base64 import b64decode
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import gpufacade as gf
from gpufacade.execution.runner import Failure
from gpufacade.report.evaluation import write_report
from gpufacade.report.overlay import overlay
from tests.report.names import AWKWARD


@pytest.fixture(scope="module")
def evaluation(model, data):
    return replace(gf.evaluate(model, data), failures=(Failure("a", AWKWARD[1]),))


@pytest.fixture(scope="module")
def report(evaluation, model, data, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(evaluation, model, data, path)
    return path


def percentages(page, selector):
    texts = page.locator(selector).all_inner_texts()
    return np.array([text.replace("n/a", "nan").rstrip("%\xa0") for text in texts], float) / 100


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

    cells = page.eval_on_selector_all(
        "#confusion td", "all => all.map(c => [c.title, c.innerText])"
    )
    expected = [
        (f"{true} as {predicted}: {count:,} pixels", 100 * count / row.sum())
        for true, row in zip(names, evaluation.confusion, strict=True)
        if row.any()
        for predicted, count in zip(names, row, strict=True)
    ]
    for (title, text), (expected_title, share) in zip(cells, expected, strict=True):
        assert (title, int(text.strip("·") or 0)) == (expected_title, round(share))


def test_the_best_and_worst_photos_stand_beside_their_truth(open_page, report, evaluation, model):
    page = open_page(report)
    ranked = sorted(evaluation.photos, key=lambda photo: photo.pixel_accuracy)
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
        url = page.get_attribute(f"#worst img[alt={caption}]", "src")
        shown = np.array(Image.open(io.BytesIO(b64decode(url.split(",")[1]))), int)
        assert min(expected, key=lambda key: abs(shown - expected[key]).mean()) == caption


def test_one_photo_with_absent_classes(open_page, model, data, tmp_path):
    walls = data.subset(data.samples[-1:]).renamed({"window": "void", AWKWARD[3]: "void"})
    write_report(gf.evaluate(model, walls), model, walls, tmp_path / "report.html")
    page = open_page(tmp_path / "report.html")
    assert page.locator(".example").count() == 1
    assert "window" not in page.locator("#confusion tbody th").all_inner_texts()
    assert "n/a" in page.locator("#classes tr", has_text="window").inner_text()
    assert "nan" not in page.inner_text("main")
