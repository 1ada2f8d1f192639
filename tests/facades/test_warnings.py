import numpy as np
import pytest

import gpufacade as gf
from gpufacade.datasets.synthetic import draw_facade
from gpufacade.facades.objects import Objects
from gpufacade.facades.roles import Roles
from gpufacade.facades.warnings import Glimpse, warnings_about
from tests.datasets.builders import SHARED

SKY, WALL, GLASS = range(3)
ROLES = Roles(window=(GLASS,), door=(), wall=(WALL, GLASS))
BUNDLED = ["street", pytest.param("street-dino", marks=pytest.mark.backbone)]


def warnings(level, wall_percent, scores, roles=ROLES, roofs=()):
    classes = np.where(np.arange(100) < wall_percent, WALL, SKY).astype(np.uint8)
    count = len(scores)
    windows = Objects(np.zeros((count, 4)), np.ones(count), np.array(scores), [None] * count)
    glimpse = Glimpse(np.full((100, 3), level, np.uint8), classes)
    return warnings_about(glimpse, windows, roles, roofs, 0.6)


@pytest.mark.parametrize(
    ("level", "wall_percent", "scores", "expected"),
    [
        (120, 50, [0.5, 0.7], ()),
        (20, 50, [0.7], ()),
        (120, 50, [0.5, 0.59], ("unsure",)),
        (120, 100, [], ("unsure",)),
        (120, 1, [0.9], ("no_facade",)),
        (20, 50, [0.5], ("dark",)),
        (2, 50, [0.9], ("dark",)),
    ],
)
def test_each_warning_has_its_code(level, wall_percent, scores, expected):
    assert warnings(level, wall_percent, scores) == expected


def test_a_roof_shows_that_there_is_a_building():
    assert warnings(120, 1, [0.9], roofs=[SKY]) == ()


def test_a_model_gets_no_warning_for_a_class_that_it_lacks():
    assert warnings(120, 0, [0.9], ROLES._replace(wall=())) == ()
    assert warnings(120, 50, [], ROLES._replace(window=())) == ()


def test_a_warned_photo_has_labels_but_no_figures():
    model, photo = gf.FacadeModel.load("street"), draw_facade(0)[0]
    assert model.measure(photo).warnings == ()
    result = model.measure(photo // 50)
    assert (result.warnings, result.window_to_wall_ratio) == (("dark",), None)
    assert (len(result.windows), len(result.doors), len(result.objects("window"))) == (0, 0, 0)
    assert result.to_coco()["annotations"] == []
    assert result.classes.shape == photo.shape[:2]
    assert "dark" in repr(result)


@pytest.mark.real_data
@pytest.mark.parametrize("name", BUNDLED)
def test_most_photos_without_a_building_get_no_figures(name):
    results = gf.FacadeModel.load(name).measure_many(sorted((SHARED / "no-facade").iterdir()))
    assert np.mean([bool(result.warnings) for result in results]) >= 0.8


@pytest.mark.real_data
def test_few_facades_by_day_get_no_figures():
    data = gf.open_dataset(SHARED / "etrims", "etrims", list_file="test.txt")
    assert len(gf.evaluate(gf.FacadeModel.load("street"), data).blank_photos) <= 0.05 * len(data)
