"""Folders that earlier releases wrote, and the choice of the model that goes on with a folder."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import gpufacade as gf
from gpufacade.jobs.predict import choice, predict_to_folder
from gpufacade.jobs.predict.ledger import LEDGER, VERSION
from tests import small
from tests.geotags import PLACE
from tests.jobs.runs import edit_keeping_its_size, set_aside, summary
from tests.models.fixture_models import model_path
from tests.small import files, photo

HERE = Path(__file__).parent
RELEASES = ["0.1.0", "0.2.0", "0.2.0-dino", "0.3.0"]
MODELS = dict.fromkeys(RELEASES, "street") | {"0.2.0-dino": "street-dino"}


@pytest.fixture(autouse=True)
def _released_folders(_work_in_an_empty_folder):
    shutil.copytree(HERE / "released", ".", dirs_exist_ok=True)


@pytest.fixture(autouse=True)
def _street_dino_is_another_file(monkeypatch):
    bundled = Path(shutil.copytree(choice.BUNDLED_FOLDER, "bundled")).resolve()
    (bundled / "street-dino.model").write_bytes(b"retrained")
    monkeypatch.setattr(choice, "BUNDLED_FOLDER", bundled)


@pytest.fixture
def no_model(monkeypatch):
    def load(*_):
        raise gf.ModelError("no network")

    monkeypatch.setattr(gf.FacadeModel, "load", load)


def everything(out):
    return {path: path.read_bytes() for path in Path(out).rglob("*") if path.is_file()}


@pytest.mark.parametrize("is_same_command", [False, True])
@pytest.mark.parametrize("out", RELEASES)
def test_a_released_folder_opens_whole_without_a_model(out, is_same_command, no_model):
    options = {"model": MODELS[out], "corners": "corners.csv"} if is_same_command else {}
    before, rows = files(out), summary(out)
    for _ in range(2):
        assert predict_to_folder("photos", out, **options) == (0, 3, 0)
    after = files(out)
    changed = {name for name in before if before[name] != after[name]}
    if out == "0.1.0":  # which had fewer columns, and other paths in its COCO file
        assert changed == {"summary.csv", "objects.json"}
        annotations = [it["objects.json"].partition(b'"annotations"')[2] for it in (before, after)]
        assert annotations[0] == annotations[1]
    else:
        copied = set() if out == "0.3.0" else {"export/images/plain.jpg"}  # that had a comment
        assert changed == {"index.html", "summary.csv", "facades.csv", "photos.geojson", *copied}
        for table in ("summary.csv", "facades.csv"):  # only new columns, at the end
            lines = zip(before[table].splitlines(), after[table].splitlines(), strict=True)
            assert all(new.startswith(old + b",") for old, new in lines)
    assert all(rows[name].items() <= row.items() for name, row in summary(out).items())
    assert summary(out)["tagged"]["latitude"] == str(PLACE[0])
    assert not set_aside(out)


@pytest.mark.parametrize("kind", ["coco", "labelme", "masks"])
@pytest.mark.parametrize("out", RELEASES)
def test_a_released_folder_is_exported_without_a_model(out, kind, no_model):
    assert predict_to_folder("photos", out, export=kind) == (0, 3, 0)
    data = gf.open_dataset(f"{out}/export")
    assert len(data) == 3
    for sample in data:
        row, class_map = summary(out)[sample.path.stem], sample.read_annotation().class_map
        assert class_map.shape == (int(row["height"]), int(row["width"]))
        share = np.mean(class_map == data.class_names.index("window"))
        assert share == pytest.approx(float(row["share_window"]), abs=0.01)


@pytest.mark.parametrize("link", [Path.hardlink_to, Path.symlink_to])
def test_an_exports_links_become_copies_and_its_corrections_stay(link):
    original, exported = Path("photos/plain.jpg").resolve(), Path("0.2.0/export/images/plain.jpg")
    exported.unlink()
    link(exported, original)
    correction = exported.with_suffix(".json")
    correction.write_text(correction.read_text() + "\n")
    before = original.read_bytes(), correction.read_bytes()
    for export in (None, "labelme"):
        predict_to_folder("photos", "0.2.0", export=export)
        assert not exported.samefile(original) and b"Invented" not in exported.read_bytes()
        np.testing.assert_array_equal(gf.read_image(exported), gf.read_image(original))
        assert (original.read_bytes(), correction.read_bytes()) == before


def test_a_link_that_broke_when_the_photos_moved_becomes_a_copy():
    exported = Path("0.2.0/export/images/plain.jpg")
    exported.unlink()
    exported.symlink_to(Path("photos/plain.jpg").resolve())
    Path("photos").rename("moved")
    assert predict_to_folder("moved", "0.2.0") == (0, 3, 0)
    np.testing.assert_array_equal(gf.read_image(exported), gf.read_image("moved/plain.jpg"))


def test_the_last_copy_of_an_original_is_set_aside_with_its_tags():
    original = Path("photos/plain.jpg").read_bytes()
    Path("photos/plain.jpg").unlink()
    predict_to_folder("photos", "0.2.0")
    assert set_aside("0.2.0")["export/images/plain.jpg"] == original


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize("out", ["0.1.0", "0.2.0-dino"])
def test_adding_to_a_folder_whose_model_is_gone_is_refused_with_the_cure(out, is_named, no_model):
    photo("photos/new.jpg", 1)
    before = everything(out)
    cure = rf"release's {MODELS[out]} .*new\.jpg.*another folder.*--overwrite.*only photos"
    with pytest.raises(gf.OutputError, match=cure):
        predict_to_folder("photos", out, MODELS[out] if is_named else None)
    assert everything(out) == before
    assert predict_to_folder("photos/plain.jpg", out, export="yolo") == (0, 1, 0)
    assert len(summary(out)) == len(gf.open_dataset(f"{out}/export", split="all")) == 3


def test_a_corrected_export_stays_when_its_model_is_gone(no_model):
    correction = Path("0.2.0-dino/export/annotations/instances_default.json")
    correction.write_bytes(corrected := correction.read_bytes() + b"\n")
    assert predict_to_folder("photos", "0.2.0-dino", export="coco") == (0, 3, 0)
    assert correction.read_bytes() == corrected
    assert len(gf.open_dataset("0.2.0-dino/export")) == 3


def test_a_file_with_a_bundled_models_name_is_not_taken_for_it():
    small.model().save("street")
    with pytest.raises(gf.OutputError, match="differ from this run in: model"):
        predict_to_folder("photos", "0.2.0", "./street")


def test_a_folder_keeps_its_model_even_if_no_photo_was_finished():
    with pytest.raises(KeyboardInterrupt):
        predict_to_folder("photos", "out", "street", progress=small.interrupt_after(0))
    assert predict_to_folder("photos", "out") == (3, 0, 0)
    predict_to_folder("photos", "fresh", "street")
    assert summary("out") == summary("fresh")


def test_a_bad_photo_or_a_missing_picture_does_not_close_such_a_folder(caplog):
    Path("photos/empty.jpg").touch()
    Path("0.1.0/overlays/plain.jpg").unlink()
    assert predict_to_folder("photos", "0.1.0") == (0, 3, 1)
    assert "missing pictures or facades of plain" in caplog.text


def test_a_released_folder_gains_the_main_facades_columns_that_it_can(no_model):
    predict_to_folder("photos", "0.3.0")
    columns = "facade_ratio", "facade_ratio_margin", "facade_warning"
    assert [summary("0.3.0")["plain"][it] for it in columns] == ["0.181521", "", "cut_side"]


@pytest.mark.parametrize("out", ["0.2.0", "0.3.0"])
def test_a_folder_goes_on_with_the_bundled_model_that_began_it(out):
    photo("photos/new.jpg", 1)
    assert predict_to_folder("photos", out) == (1, 3, 0)
    predict_to_folder("photos/new.jpg", "fresh", "street")
    assert summary(out)["new"] == summary("fresh")["new"]
    with pytest.raises(gf.OutputError, match="differ from this run in: model"):
        predict_to_folder("photos", out, "rectified")


def test_a_result_of_a_rectified_facade_is_redone_on_the_whole_photo():
    edited = edit_keeping_its_size("0.2.0/labels/skewed.png")
    Path("0.2.0/overlays/skewed.jpg").unlink()
    assert predict_to_folder("photos", "0.2.0", export="labelme") == (1, 2, 0)
    predict_to_folder("photos", "fresh", "street", corners="corners.csv", export="labelme")
    now, fresh = (
        {k: v for k, v in files(it).items() if "skewed" in k} for it in ("0.2.0", "fresh")
    )
    assert now == fresh and set_aside("0.2.0")["labels/skewed.png"] == edited


@pytest.mark.parametrize("out", RELEASES)
def test_overwriting_a_released_folder_deletes_no_edit(out):
    edited = edit_keeping_its_size(f"{out}/labels/plain.png")
    assert predict_to_folder("photos", out, small.model(), overwrite=True) == (3, 0, 0)
    assert set_aside(out)["labels/plain.png"] == edited


@pytest.mark.parametrize(("out", "overwrite"), [("new", False), ("0.2.0", True), ("0.2.0", False)])
def test_a_model_that_cannot_be_loaded_changes_nothing(out, overwrite, no_model):
    photo("photos/plain.jpg", 1)
    before = everything(".")
    with pytest.raises(gf.ModelError, match="no network"):
        predict_to_folder("photos", out, overwrite=overwrite)
    assert everything(".") == before and not Path("new").exists()


def test_a_model_of_the_users_own_is_given_once_and_for_new_photos():
    shutil.rmtree("photos")
    shutil.copytree(HERE / "predict-v1", ".", dirs_exist_ok=True)
    with pytest.raises(gf.OutputError, match="give that file with --model"):
        predict_to_folder("photos", "results")
    assert predict_to_folder("photos", "results", model_path("default")) == (0, 1, 0)
    assert predict_to_folder("photos", "results", export="yolo") == (0, 1, 0)

    labels = files("results")["labels/house.png"]
    photo("photos/new.jpg", 1)
    with pytest.raises(gf.OutputError, match=r"labelled by default\.model"):
        predict_to_folder("photos", "results")
    assert predict_to_folder("photos", "results", model_path("default"), rectify=True) == (2, 0, 0)
    assert files("results")["labels/house.png"] == labels


@pytest.mark.parametrize("name", ["street", "rectified"])
def test_a_bundled_model_is_known_by_its_file(name):
    model = gf.FacadeModel.load(name)
    assert choice.Choice.of(name).fingerprint == model.fingerprint
    assert choice.Choice.of(model).name == name


def test_a_folder_of_a_newer_release_is_refused():
    with closing(sqlite3.connect(f"0.2.0/{LEDGER}")) as ledger:
        ledger.execute(f"PRAGMA user_version = {VERSION + 1}")
    with pytest.raises(gf.OutputError, match="a newer gpufacade"):
        predict_to_folder("photos", "0.2.0")
