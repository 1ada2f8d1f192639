"""Training that goes on from a model's head."""

import numpy as np
import pytest

import gpufacade as gf
from gpufacade.cli import run
from gpufacade.datasets.synthetic import CLASS_NAMES, draw_facade, write_dataset
from gpufacade.facades.roles import find_roles
from gpufacade.models.class_list import ClassList
from gpufacade.models.presets.variants import in_gap

NAMES = ("building", "car", "door", "sky", "window", "roof")


def meanings_of(*labels):
    table = ClassList(NAMES, None, find_roles(NAMES, None)).meanings(labels)
    return [{name for name, is_meant in zip(NAMES, row, strict=True) if is_meant} for row in table]


def test_a_label_means_its_class_and_void_means_any():
    assert meanings_of(*NAMES) == [*({name} for name in NAMES), set(NAMES)]


def test_the_wall_and_the_background_may_be_what_the_data_do_not_name():
    wall, window, background, _ = meanings_of("Building", "window", "_background_")
    assert (wall, window) == ({"building", "door", "roof"}, {"window"})
    assert background == {"car", "door", "sky", "roof"}


def test_only_narrow_gaps_between_windows_count_as_gaps():
    row = np.array([[mark == "#" for mark in "#.##...#....#."]])
    assert np.flatnonzero(in_gap(row)).tolist() == [1, 5]
    np.testing.assert_array_equal(in_gap(row.T), in_gap(row).T)


def test_only_a_dino_model_can_be_gone_on_from(tmp_path):
    write_dataset(tmp_path, n_train=2, n_test=1, shape=(48, 64))
    with pytest.raises(gf.InputError, match=r"only from a `dino` model.*`default` model"):
        gf.train(gf.open_dataset(tmp_path), start="street")


@pytest.mark.dino
@pytest.mark.backbone
def test_it_gains_a_class_and_keeps_those_that_the_photos_leave_void():
    """Only the walls and the windows are drawn, and the doors as a new class."""
    start, names = gf.FacadeModel.load(), ["building", "window", "hatch"]
    lookup = np.full(len(CLASS_NAMES) + 1, -1)
    lookup[[CLASS_NAMES.index(name) for name in ("building", "window", "door")]] = 0, 1, 2
    photos, truths = zip(*(draw_facade(seed, (120, 160))[:2] for seed in range(5)), strict=True)
    data = gf.make_dataset(photos[:3], [lookup[truth] for truth in truths[:3]], names)
    model = gf.train(data, start=start)

    assert model.class_names == (*start.class_names, "hatch")
    np.testing.assert_array_equal(model.colours[:-1], start.colours)
    assert model.roles == start.roles
    assert model.was_trained_on(photos[0])
    assert len(model.unpacked()[1]["signatures"]) > 500  # the start's photos too
    before, after = (np.array(list(it.predict_many(photos[3:]))) for it in (start, model))
    labels = lookup[np.array(truths[3:])]
    assert (after == before)[labels < 0].mean() > 0.9
    assert (after[labels == 2] == model.class_names.index("hatch")).mean() > 0.5
    with pytest.raises(gf.InputError, match="keeps its preset"):
        gf.train(data, "paper", start=start)


@pytest.mark.dino
def test_the_command_compares_the_two_models_on_photos_that_it_held_out(
    version_2_model, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("gpufacade.models.presets.dino_training._LEAST_STEPS", 2)
    write_dataset(tmp_path / "mine", n_train=4, n_test=1, shape=(96, 128))
    out = tmp_path / "my.model"
    options = ["--from", str(version_2_model), "--map", "car=van", "--out", str(out)]
    assert run(["train", str(tmp_path / "mine"), *options]) == 0
    said = capsys.readouterr().out
    assert "New classes: van." in said
    assert "without 1 of the 4 photos" in said
    [scores] = [line.split()[2:] for line in said.splitlines() if line.startswith("window IoU")]
    assert len(scores) == 2
    assert all(0 < float(score) <= 1 for score in scores)
    model, training = gf.FacadeModel.load(out), gf.open_dataset(tmp_path / "mine").for_training()
    assert model.class_names[-1] == "van"
    assert all(model.was_trained_on(sample.path) for sample in training)
