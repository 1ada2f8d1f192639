import logging

import numpy as np
import pytest
from PIL import Image

import gpufacade as gf
from gpufacade.datasets.synthetic import write_dataset
from gpufacade.learning.chance import some_of
from gpufacade.models.presets import default, paper
from gpufacade.models.presets.variants import Original, draw_rows, variants
from tests.datasets.builders import SHARED
from tests.models.fixture_models import EXACT_PRESETS

each_preset = pytest.mark.parametrize("preset", EXACT_PRESETS)


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")
    write_dataset(folder, n_train=8, n_test=4, shape=(72, 96))
    return gf.open_dataset(folder)


def few(data, count=2):
    return data.subset(data.for_training().samples[:count])


def halves(folder, *pairs, shape=(24, 32)):
    """Photos whose left and right halves have these classes: 0 void, 1 wall, 2 door, 3 sky."""
    colours = np.array([[0, 0, 0], [200, 60, 40], [20, 90, 20], [90, 150, 250]], np.uint8)
    for name in "images", "masks":
        (folder / name).mkdir()
    (folder / "classes.csv").write_text("name,index\nvoid,0\nwall,1\ndoor,2\nsky,3\n")
    for number, pair in enumerate(pairs):
        mask = np.tile(np.repeat(np.array(pair, np.uint8), shape[1] // 2), (shape[0], 1))
        Image.fromarray(mask).save(folder / "masks" / f"{number}.png")
        Image.fromarray(colours[mask]).save(folder / "images" / f"{number}.png")
    return gf.open_dataset(folder)


@pytest.mark.parametrize(("preset", "least"), [("default", 0.75), ("paper", 0.55)])
def test_a_model_labels_unseen_photos_at_any_size_and_knows_its_own(drawn, preset, least):
    stages = {}
    model = gf.train(
        drawn, preset, progress=lambda title, *at: stages.setdefault(title, []).append(at)
    )
    for steps in stages.values():
        assert steps == [(done, len(steps) - 1) for done in range(len(steps))]
    right = np.zeros(2)
    for sample in drawn.for_testing():
        image, truth = sample.read_image(), sample.read_annotation().class_map
        large = np.array(Image.fromarray(image).resize((480, 360), Image.Resampling.BICUBIC))
        answers = model.predict(image), model.predict(large)[2::5, 2::5]
        right += [(answer == truth).mean() / 4 for answer in answers]
        assert not model.was_trained_on(image)
    assert right.min() > least
    assert all(model.was_trained_on(sample.read_image()) for sample in drawn.for_training())


@each_preset
def test_the_same_data_give_the_same_bytes_on_any_number_of_threads(drawn, preset, monkeypatch):
    prints = set()
    for threads in "13":
        monkeypatch.setenv("GPUFACADE_THREADS", threads)
        prints.add(gf.train(few(drawn), preset).fingerprint)
    assert len(prints) == 1


def test_dask_workers_give_the_same_bytes(drawn):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        far = gf.train(few(drawn), scheduler=cluster.scheduler_address)
    assert far.fingerprint == gf.train(few(drawn)).fingerprint


@each_preset
def test_one_photo_trains_and_a_class_that_never_occurs_is_never_found(preset, tmp_path, caplog):
    data = halves(tmp_path, (1, 3))
    model = gf.train(data, preset)
    assert "no training photo shows them: door" in caplog.text
    image = data.samples[0].read_image()
    classes = model.predict(image)
    assert (classes[:, :12] == 0).all()
    assert (classes[:, 20:] == 2).all()
    assert not model.predict_proba(image)[..., 1].any()


@each_preset
def test_one_class_beside_void_is_nothing_to_learn(preset, tmp_path):
    with pytest.raises(gf.DatasetError, match="one class, so there is nothing to learn"):
        gf.train(halves(tmp_path, (0, 2), (0, 0)), preset)


def test_nothing_to_learn_from_is_an_error(tmp_path):
    with pytest.raises(gf.DatasetError, match="annotated pixel"):
        gf.train(halves(tmp_path, (0, 0)))


def test_wrong_arguments_are_named(drawn):
    with pytest.raises(gf.InputError, match="default, paper"):
        gf.train(drawn, "best")
    with pytest.raises(gf.InputError, match="only the preset dino has a backbone"):
        gf.train(drawn, backbone="facebook/dinov2-base")
    for data in "folder", ["folder"], None:
        with pytest.raises(gf.InputError, match="open_dataset"):
            gf.train(data)


@each_preset
def test_a_damaged_photo_is_named_once_and_skipped(preset, tmp_path, caplog):
    data = halves(tmp_path, (1, 3), (3, 1))
    path = data.samples[1].path
    path.write_bytes(path.read_bytes()[:70])
    model = gf.train(data, preset)
    [error] = [record for record in caplog.records if record.levelno == logging.ERROR]
    assert "1.png" in error.getMessage()
    assert model.fingerprint == gf.train(data.subset(data.samples[:1]), preset).fingerprint


@each_preset
def test_rows_and_photos_stay_within_their_budgets(drawn, preset, monkeypatch):
    module, tables = {"default": default, "paper": paper}[preset], []
    code_table = module.code_table

    def spy(table, *rest):
        tables.append(table.base.nbytes)
        return code_table(table, *rest)

    monkeypatch.setattr(module, "code_table", spy)
    monkeypatch.setattr(module, "MAX_PHOTOS", 2)
    monkeypatch.setattr(default, "TABLE_BYTES", 200_000)
    monkeypatch.setattr(paper, "MAX_ROWS", 10)
    model = gf.train(drawn, preset)
    assert 0 < max(tables) <= {"default": 200_000, "paper": 10 * 164 * 4}[preset]
    seen = [model.was_trained_on(sample.read_image()) for sample in drawn.for_training()]
    assert sum(seen) == 2


@pytest.mark.parametrize("period", [2, 3, 4, 10])
def test_photos_past_the_budget_are_drawn_at_random(period):
    """Of photos that alternate front and back, even steps would take only one side."""
    drawn = some_of(4000 * period, 4000)
    assert len(set(drawn.tolist())) == 4000
    shares = np.bincount(drawn % period) / 4000
    np.testing.assert_allclose(shares, [1 / period] * period, atol=0.03)
    assert some_of(5, 9).tolist() == [0, 1, 2, 3, 4]


def test_large_photos_are_worked_on_at_a_bounded_scale(tmp_path, monkeypatch):
    monkeypatch.setattr(default, "WORKING_PIXELS", 2000)
    data = halves(tmp_path, (1, 3), shape=(300, 5000))
    model = gf.train(data)
    assert model.working_pixels == 2000
    assert (model.predict(data.samples[0].read_image())[:, [1000, 4000]] == [0, 2]).all()


@pytest.mark.parametrize("number", range(4))
def test_a_variant_keeps_its_classes_on_its_pixels(number):
    classes = np.zeros((80, 120), np.int16)
    classes[20:60, 30:55] = 1
    image = gf.backend.device.upload(np.dstack([classes * 200] * 3).astype(np.uint8))
    images, [moved] = variants([Original(image, classes, 0)], [6000], number)
    [varied] = images.pictures()
    assert abs(moved.size - 6000) < 100
    assert ((gf.to_numpy(varied)[..., 1] > 70) == moved).mean() > 0.985
    assert (np.argwhere(moved)[:, 1].mean() > moved.shape[1] / 2) == number % 2


def test_drawn_rows_stand_for_all_the_weight():
    weights = np.array([0, 50, 0, 30, *[0.2] * 100, 0])
    rows, stands_for = draw_rows(weights, 20, "seed")
    assert rows[:2].tolist() == [1, 3]
    assert weights[rows].all()
    np.testing.assert_allclose(stands_for, [50, 30, 5, 5, 5, 5], rtol=1e-5)


@pytest.mark.real_data
def test_street_finds_the_window_pixels_of_etrims():
    data = gf.open_dataset(SHARED / "etrims", classes="etrims", list_file="test.txt")
    found = gf.evaluate(gf.FacadeModel.load("street"), data)
    window = found.class_names.index("window")
    truth, predicted = found.confusion[window].sum(), found.confusion[:, window].sum()
    assert found.confusion[window, window] >= 0.7 * truth
    assert 0.8 * truth <= predicted <= 1.2 * truth
    assert not any(photo.seen_in_training for photo in found.photos)
