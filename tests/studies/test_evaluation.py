import json
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import gpufacade as gf
from gpufacade.backend.stacks import Stack
from gpufacade.datasets.synthetic import write_dataset
from gpufacade.facades.objects import WindowScores
from gpufacade.facades.roles import Roles
from tests import small


class ReadsTheRedChannel(gf.FacadeModel):
    class_names = ("sky", "Window", "wall")
    colours = np.eye(3, dtype=np.uint8)
    roles = Roles(window=(1,), door=(), wall=(1, 2))

    working_pixels = 4000
    _aspect, _labeller = 2.5, SimpleNamespace(window_scores=WindowScores(), rig=None)

    def __init__(self):
        pass

    def _labels(self, images, photos):
        return [Stack(images.frames, images.values[:, channel].copy()) for channel in (0, 1)]

    def recognises(self, images):
        return [False] * len(images.frames)


def as_photo(classes):
    return np.dstack([classes, *[np.full_like(classes, 200)] * 2])


@pytest.fixture
def scene(tmp_path):
    """Three true windows; the model finds one whole and 45 % of another."""
    truth, predicted = np.full((40, 100), 1, np.uint8), np.full((40, 100), 2, np.uint8)
    for left in (10, 40, 70):
        truth[10:30, left : left + 10] = 2
    predicted[10:30, 10:20] = predicted[10:20, 40:49] = 1
    truth[39] = 0
    truth[0, :10] = 3
    for folder, picture in (("images", as_photo(predicted)), ("masks", truth)):
        (tmp_path / folder).mkdir()
        Image.fromarray(picture).save(tmp_path / folder / "a.png")
    (tmp_path / "classes.csv").write_text("name,index\nvoid,0\nwall,1\nwindow,2\nbird,3\n")
    return tmp_path


def test_scores_of_a_scene_that_can_be_counted_by_hand(scene, each_backend, caplog):
    scores = gf.evaluate(ReadsTheRedChannel(), gf.open_dataset(scene))
    assert scores.class_names == ("sky", "Window", "wall", "bird")
    assert scores.confusion.tolist() == [[0] * 4, [0, 290, 310, 0], [0, 0, 3290, 0], [0, 0, 10, 0]]
    assert "count as wrong (see --map): bird (0.3%)" in caplog.text
    found = json.loads(json.dumps(scores.to_dict(), allow_nan=False))
    expected = {
        "pixel_accuracy": 3580 / 3900,
        "class_accuracy": (290 / 600 + 1 + 0) / 3,
        "mean_iou": (290 / 600 + 3290 / 3610 + 0) / 3,
        "window_precision": 1 / 2,
        "window_recall": 1 / 3,
        "window_f1": 2 / 5,
        "window_to_wall_ratio_error": 600 / 3890 - 290 / 3900,
        "window_to_wall_ratio_bias": 290 / 3900 - 600 / 3890,
        "window_to_wall_ratio_baseline_error": 0,
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    assert found["per_class"]["sky"]["recall"] is None
    assert found["objects"] == {}  # masks do not say where one object ends


def test_the_ratio_is_held_against_always_guessing_the_median():
    true, predicted = [0.1, 0.2, 0.6], [0.2, 0.1, 0.3]
    maps = np.full((2, 3, 10, 10), 2, np.uint8)
    for plane, ratio in zip(maps.reshape(6, 100), true + predicted, strict=True):
        plane[: round(100 * ratio)] = 1
    photos = map(as_photo, maps[1])
    model = ReadsTheRedChannel()
    scores = gf.evaluate(model, gf.make_dataset(photos, maps[0], model.class_names))
    found = scores.ratio_error, scores.ratio_bias, scores.ratio_baseline_error
    assert found == pytest.approx((0.5 / 3, -0.1, 0.5 / 3))


def test_a_blank_counts_as_the_median_and_the_error_is_also_given_without_it():
    true, predicted = [0.1, 0.2, 0.6], [0.2, 0.1, 0]
    maps = np.full((2, 3, 10, 10), 2, np.uint8)
    for plane, ratio in zip(maps.reshape(6, 100), true + predicted, strict=True):
        plane[: round(100 * ratio)] = 1
    model = ReadsTheRedChannel()
    scores = gf.evaluate(model, gf.make_dataset(map(as_photo, maps[1]), maps[0], model.class_names))
    assert scores.to_dict()["blank"] == ["2"]
    assert (scores.ratio_error, scores.ratio_error_without_blanks) == pytest.approx((0.6 / 3, 0.1))


def test_every_class_that_was_drawn_as_objects_is_scored_whole(tmp_path, each_backend):
    predicted = as_photo(np.full((40, 100), 2, np.uint8))
    predicted[5:15, 10:20, 0] = predicted[5:15, 70:80, 0] = 0
    predicted[20:30, 10:20, 0] = 1
    Image.fromarray(predicted).save(tmp_path / "a.png")
    boxes = [
        ("wall", 0, 0, 100, 40),
        ("sky", 10, 5, 20, 15),
        ("sky", 30, 5, 40, 15),
        ("sky", 40, 5, 50, 15),
        ("window", 10, 20, 20, 30),
    ]
    shapes = [
        {"label": name, "shape_type": "rectangle", "points": [box[:2], box[2:]]}
        for name, *box in boxes
    ]
    (tmp_path / "a.json").write_text(json.dumps({"imagePath": "a.png", "shapes": shapes}))
    objects = gf.evaluate(ReadsTheRedChannel(), gf.open_dataset(tmp_path)).to_dict()["objects"]
    assert objects["sky"] == pytest.approx(
        {"precision": 1 / 2, "recall": 1 / 3, "f1": 2 / 5, "annotated": 3, "found": 2}
    )
    assert (objects["Window"]["f1"], objects["wall"]["f1"]) == (1, 1)


def test_data_without_a_wall_has_no_ratio(scene):
    data = gf.open_dataset(scene, mapping={"wall": "void", "bird": "void"})
    scores = gf.evaluate(ReadsTheRedChannel(), data).to_dict()
    assert (scores["window_recall"], scores["window_to_wall_ratio_error"]) == (1 / 3, None)


@pytest.mark.parametrize("name", ["void", "wall"])
def test_data_without_a_window_class_has_no_window_scores(scene, name):
    data = gf.open_dataset(scene, mapping={"window": name})
    scores = gf.evaluate(ReadsTheRedChannel(), data).to_dict()
    assert {value for key, value in scores.items() if key.startswith("window_")} == {None}


def test_a_sizeable_class_without_a_match_is_refused(scene):
    data = gf.open_dataset(scene, mapping={"wall": "facade"})
    with pytest.raises(gf.ModelError, match=r"facade \(84.4%\).*--map facade=CLASS"):
        gf.evaluate(ReadsTheRedChannel(), data)


def test_takes_the_test_split_and_warns_of_training_photos(tmp_path, caplog):
    model = small.model()
    write_dataset(tmp_path, 4, 1, shape=small.SHAPE)
    scores = gf.evaluate(model, gf.open_dataset(tmp_path))
    assert [(p.name, p.seen_in_training) for p in scores.photos] == [("images/facade_0004", False)]
    assert "trained on" not in caplog.text
    (tmp_path / "images/facade_0000.jpg").write_bytes(b"")
    scores = gf.evaluate(model, gf.open_dataset(tmp_path, split="all"))
    assert "trained on 3 of these 4 photos" in caplog.text
    assert scores.to_dict()["skipped"] == ["images/facade_0000"]


@pytest.mark.parametrize(("names", "accuracy"), [(["wall"], 1), (["wall", "roof"], 0.5)])
def test_a_roof_counts_as_wall_only_for_data_without_roofs(names, accuracy):
    photo, truth = np.zeros((40, 40, 3), np.uint8) + 60, np.zeros((40, 40), int)
    photo[:20], truth[:20] = (200, 60, 60), 1
    model = gf.train(gf.make_dataset([photo], [truth], ["wall", "roof"]))
    all_wall = gf.make_dataset([photo], [0 * truth], names)
    assert gf.evaluate(model, all_wall).pixel_accuracy == pytest.approx(accuracy, abs=0.03)
