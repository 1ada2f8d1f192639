import io
import json
import pickle

import numpy as np
import pytest
from PIL import Image

import gpufacade as gf
from gpufacade.datasets.synthetic import draw_facade
from tests import small


@pytest.fixture(scope="module")
def street():
    return gf.FacadeModel.load("street")


@pytest.fixture(scope="module")
def result(street):
    return street.measure(draw_facade(1, (240, 320))[0])


def test_the_figures_follow_from_the_classes(street, result):
    window, door, building = (street.class_names.index(n) for n in ("window", "door", "building"))
    assert result.pixels.tolist() == np.bincount(result.classes.ravel(), minlength=8).tolist()
    gross_wall = result.pixels[[window, door, building]].sum()
    assert result.window_to_wall_ratio == result.pixels[window] / gross_wall
    assert len(result.windows) > 1
    for (top, left, bottom, right), area in zip(
        result.windows.boxes, result.windows.areas, strict=True
    ):
        assert (result.classes[top:bottom, left:right] == window).sum() >= area


def test_objects_are_had_by_the_name_of_any_class(street, result):
    assert result.objects("Window") is result.windows
    sky = result.pixels[street.class_names.index("sky")]
    assert 0.9 * sky <= result.objects("sky").areas.sum() <= sky
    with pytest.raises(gf.InputError, match=r"no class 'moat'.*building"):
        result.objects("moat")


def test_a_result_can_be_sent_and_shown(result):
    copy = pickle.loads(pickle.dumps(result))
    assert json.loads(json.dumps(copy.to_coco("a.jpg"))) == result.to_coco("a.jpg")
    np.testing.assert_array_equal(Image.open(io.BytesIO(copy._repr_png_())), result.overlay())
    assert f"{len(result.windows)} windows" in repr(result)


def test_a_batch_of_mixed_sizes_gives_what_each_photo_gives_alone(each_backend):
    model = small.model()
    photos = [draw_facade(seed, shape)[0] for seed, shape in enumerate([(48, 64), (70, 50)])]
    for photo, batched in zip(photos, model.measure_many(photos), strict=True):
        alone = model.measure(photo)
        assert batched.to_coco() == alone.to_coco()
        np.testing.assert_array_equal(batched.classes, model.predict(photo))
        np.testing.assert_array_equal(batched.overlay(), alone.overlay())


def test_a_result_outlives_the_callers_buffer():
    frame = draw_facade(0, small.SHAPE)[0].copy()
    result = small.model().measure(frame)
    before = result.overlay()
    frame[:] = 0
    np.testing.assert_array_equal(result.overlay(), before)


def test_the_dict_has_plain_values_and_the_tables_blanks(result, monkeypatch):
    row = result.to_dict()
    assert json.loads(json.dumps(row)) == row
    assert (row["width"], row["windows"], row["warning"]) == (320, len(result.windows), None)
    assert row["share_sky"] == round(np.mean(result.classes == result.class_names.index("sky")), 6)
    assert [(it["y1"], it["x1"]) for it in row["facades"]] == [
        tuple(facade.corners[0].round(1)) for facade in result.facades
    ]
    [main] = [it for it in row["facades"] if it["main"]]
    assert row["facade_ratio"] == main["window_to_wall_ratio"] > 0
    blanks = "storeys", "facades", "facade_ratio", "facade_ratio_margin", "facade_warning"
    assert result.to_dict(facades=False) == row | dict.fromkeys(blanks)

    monkeypatch.setattr(gf.FacadeResult, "warnings", ("dark", "unsure"))
    row = result.with_corners([]).to_dict()
    assert {row[key] for key in ("windows", "doors", "window_to_wall_ratio", "storeys")} == {None}
    assert (row["warning"], row["facades"]) == ("dark unsure", [])
