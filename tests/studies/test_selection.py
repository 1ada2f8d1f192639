import shutil

import numpy as np
import pytest
from PIL import Image

import gpufacade as gf
from gpufacade.studies import selection as module
from tests.backends import using

PHOTOS = 5


def draw(seed):
    """Twelve patches of any colour on a wall: doors are tall, windows are low. Also a speck."""
    rng = np.random.default_rng(seed)
    image, mask = np.full((120, 160, 3), 20, np.uint8), np.ones((120, 160), np.uint8)
    for index in range(12):
        top, left, door = index // 4 * 40 + 5, index % 4 * 40 + 5, index % 2
        height, width = rng.integers(14, 17) + 13 * door, rng.integers(14, 31)
        patch = np.s_[top : top + height, left : left + width]
        image[patch], mask[patch] = rng.integers(90, 256, 3), 2 + door
    mask[:3, :3] = 2
    return image, mask


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("patches")
    (folder / "classes.csv").write_text("name,index\nvoid,0\nwall,1\nwindow,2\ndoor,3\nroof,4\n")
    for seed in range(PHOTOS):
        for name, array in zip(("images", "masks"), draw(seed), strict=True):
            (folder / name).mkdir(exist_ok=True)
            Image.fromarray(array).save(folder / name / f"{seed}.png")
    return folder


@pytest.fixture(scope="module")
def data(folder):
    return gf.open_dataset(folder)


def test_annotated_regions_leave_out_specks_and_reveal_the_planted_feature(data):
    steps = []
    selection = gf.select_features(data, "annotated", progress=lambda *step: steps.append(step))
    study = selection.study("window")
    assert (study.rows, study.positives, study.folds) == (13 * PHOTOS, 6 * PHOTOS, 5)
    assert (selection.photos, selection.regions_found) == (PHOTOS, 13 * PHOTOS)
    assert selection.ranking("window")[0][0] == "height"
    assert study.error[-1] == 0
    assert set(selection.skipped) == {("annotated", "wall"), ("annotated", "roof")}
    assert steps[-6:] == [("Boosting folds", done, 5) for done in range(6)]
    with pytest.raises(gf.InputError, match="5, fewer than 10"):
        selection.ranking("wall")
    with pytest.raises(gf.InputError, match="no study"):
        selection.study("chimney")


def test_stable_regions_are_studied_as_a_whole_and_at_four_scales(data):
    selection = gf.select_features(data, folds=2, rounds=5)
    assert selection.region_sets == ("stable", *(f"stable at σ = {s}" for s in (1, 2, 4, 8)))
    assert len(selection.studies) + len(selection.skipped) == 5 * 4
    found = [gf.extract(draw(seed)[0]) for seed in range(PHOTOS)]
    at_two = sum(np.sum((own.sigma_min <= 2) & (own.sigma_max >= 2)) for own in found)
    assert selection.study("door").rows == sum(map(len, found))
    study = selection.study("door", "stable at σ = 2")
    assert (study.rows, study.positives) == (at_two, 6 * PHOTOS)
    assert study.error[-1] < study.baseline_error / 4


@pytest.mark.parametrize(
    ("folds", "expected"), [(2, [0, 1, 0, 1, 0]), (9, range(5)), ("leave-one-out", range(5))]
)
def test_folds_keep_a_photos_regions_together(data, monkeypatch, folds, expected):
    seen, study_classes = [], module.study_classes
    monkeypatch.setattr(module, "study_classes", lambda *a: seen.append(a[2]) or study_classes(*a))
    gf.select_features(data, "annotated", folds=folds, rounds=1)
    assert seen[0].tolist() == np.repeat(expected, 13).tolist()


def test_past_the_budget_the_same_even_sample_is_used_on_any_threads(data, monkeypatch):
    studies = []
    for count in "12":
        monkeypatch.setenv("GPUFACADE_THREADS", count)
        selection = gf.select_features(data, "annotated", max_rows=40, rounds=3)
        assert (selection.regions_found, selection.regions_used, selection.photos) == (65, 40, 5)
        studies.append(vars(selection.study("door")))
    np.testing.assert_equal(*studies)


def test_damaged_photos_and_photos_without_regions_are_passed_over(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    speck = np.zeros((120, 160), np.uint8)
    speck[0, 0] = 1
    Image.fromarray(speck).save(tmp_path / "masks/1.png")
    data = gf.open_dataset(tmp_path)
    (tmp_path / "images/0.png").write_bytes(b"not a photo")
    selection = gf.select_features(data, "annotated", rounds=1)
    assert (selection.photos, [failure.name for failure in selection.failures]) == (3, ["images/0"])


def test_both_back_ends_select_alike(cuda_backend, data):
    def select():
        two = data.subset(data.samples[:2])
        return vars(gf.select_features(two, "annotated", rounds=2).study("window"))

    with using(cuda_backend, checked=False):
        found = select()
    with using("numpy"):
        np.testing.assert_equal(found, select())


@pytest.mark.parametrize(
    "setting", [{"regions": "all"}, {"folds": 1}, {"folds": "loo"}, {"rounds": 0}, {"max_rows": 0}]
)
def test_bad_settings_are_named(data, setting):
    with pytest.raises(gf.InputError, match=next(iter(setting))):
        gf.select_features(data, **setting)


def test_too_little_data_is_named(data):
    with pytest.raises(gf.DatasetError, match="at least 2 annotated photos"):
        gf.select_features(data.subset(data.samples[:1]))
    with pytest.raises(gf.DatasetError, match="no class can be studied"):
        gf.select_features(data, "annotated", max_rows=12)
    with pytest.raises(gf.InputError, match="open_dataset"):
        gf.select_features("facades")
