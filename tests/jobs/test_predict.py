import errno
import hashlib
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import gpufacade as gf
from gpufacade.datasets.synthetic import draw_facade
from gpufacade.io.encoding import jpeg_of
from tests import backends, small
from tests.jobs.runs import assert_as_fresh, edit_keeping_its_size, predict, set_aside, summary
from tests.models.fixture_models import model_path
from tests.small import files, photo, photos


def file_names():
    images = json.loads(Path("out/objects.json").read_text())["images"]
    return [image["file_name"] for image in images]


@pytest.mark.parametrize("shape", [(240, 320), (1500, 2100)])
def test_the_files_hold_what_measure_gives(shape):
    model = gf.FacadeModel.load("street")
    Image.fromarray(draw_facade(1, (240, 320))[0]).resize(shape[::-1]).save("a.jpg")
    predict("a.jpg", model=model)
    result, row = model.measure("a.jpg"), summary()["a"]
    assert (int(row["windows"]), int(row["doors"])) == (len(result.windows), len(result.doors))
    assert len(result.windows) > 1
    assert float(row["window_to_wall_ratio"]) == pytest.approx(
        result.window_to_wall_ratio, abs=1e-6
    )
    assert (
        json.loads(Path("out/objects.json").read_text())["annotations"]
        == result.to_coco()["annotations"]
    )
    with Image.open("out/labels/a.png") as labels:
        np.testing.assert_array_equal(labels, result.classes)
    assert Path("out/overlays/a.jpg").read_bytes() == jpeg_of(result.overlay())


def test_labels_summary_and_objects_agree_with_the_model():
    model, path = gf.FacadeModel.load("street"), photo("in/sub/a.jpg", 0)
    Image.fromarray(draw_facade(1, (240, 320))[0]).save(path)
    assert predict("in", model=model) == (1, 0, 0)
    assert set(files("out")) == {
        "labels/sub/a.png",
        "overlays/sub/a.jpg",
        "index-thumbnails/sub/a.jpg",
        "index-photos/sub/a.jpg",
        "summary.csv",
        "facades.csv",
        "objects.json",
        "index.html",
    }
    classes = model.predict(gf.read_image(path))
    with Image.open("out/labels/sub/a.png") as labels:
        assert labels.mode == "P"
        np.testing.assert_array_equal(labels, classes)
        np.testing.assert_array_equal(labels.convert("RGB"), model.colours[classes])

    row, index = summary()["sub/a"], model.class_names.index
    for name in model.class_names:
        assert float(row[f"share_{name}"]) == pytest.approx(
            np.mean(classes == index(name)), abs=1e-6
        )
    wall = np.isin(classes, [index("building"), index("window"), index("door")]).sum()
    ratio = (classes == index("window")).sum() / wall
    assert float(row["window_to_wall_ratio"]) == pytest.approx(ratio, abs=1e-6)

    coco = json.loads(Path("out/objects.json").read_text())
    assert coco["images"] == [
        {"id": 1, "file_name": "sub/a.jpg", "name": "sub/a", "width": 320, "height": 240}
    ]
    windows = [entry for entry in coco["annotations"] if entry["category_id"] == 1]
    assert len(windows) == int(row["windows"]) > 0
    for entry in windows:
        x, y, width, height = entry["bbox"]
        assert (classes[y : y + height, x : x + width] == index("window")).sum() >= entry["area"]
        points = np.reshape(entry["segmentation"][0], (-1, 2))
        assert len(points) >= 3
        assert (points >= (x, y)).all() and (points <= (x + width, y + height)).all()


def test_both_back_ends_write_the_same_files(cuda_backend):
    photos("in", 2)
    with backends.using("numpy"):
        predict("in", out="cpu")
    predict("in")
    assert files("out") == files("cpu")


def test_ctrl_c_keeps_finished_photos():
    photos("in", 6)
    with pytest.raises(KeyboardInterrupt):
        predict("in", progress=small.interrupt_after(4))
    assert not Path("out/summary.csv").exists()
    assert predict("in") == (2, 4, 0)
    assert_as_fresh("in")


@pytest.mark.parametrize(
    "full_at", ["overlays/p001.jpg", "summary.csv", "objects.json", "index.html"]
)
def test_a_full_disk_is_an_error_and_the_run_resumes(monkeypatch, full_at):
    def replace(self, target):
        if target.as_posix().endswith(full_at):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return os.rename(self, target)  # noqa: PTH104

    photos("in", 3)
    with monkeypatch.context() as patch, pytest.raises(gf.OutputError, match="No space left"):
        patch.setattr(Path, "replace", replace)
        predict("in")
    assert predict("in").resumed >= 1
    assert_as_fresh("in")


def test_a_changed_photo_is_redone_even_with_its_old_size_and_date():
    path = photo("in/a.bmp", 1)
    before = path.stat()
    photo("in/b.jpg", 2)
    predict("in")
    old = files("out")["labels/a.png"]
    os.utime(photo(path, 3), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert predict("in") == (1, 1, 0)
    assert_as_fresh("in")
    assert set_aside()["labels/a.png"] == old != files("out")["labels/a.png"]


def test_touched_or_moved_photos_are_not_redone():
    photos("in", 2)[0].touch()
    predict("in")
    Path("in/p000.jpg").touch()
    assert predict("in") == (0, 2, 0)
    Path("in").rename("moved")
    assert predict("moved") == (0, 2, 0)
    photo("moved/p001.jpg", 5)
    assert predict("moved") == (1, 1, 0)
    assert_as_fresh("moved")


def test_a_new_photo_never_takes_the_results_of_a_moved_one_with_its_name(monkeypatch):
    monkeypatch.setattr("gpufacade.jobs.resume.stamp_of", lambda _: "1:1:1")  # as in one second
    predict(photo("monday/a.bmp", 1).parent)
    before = files("out")["labels/a.png"]
    Path("archive").mkdir()
    Path("monday").rename("archive/monday")
    assert predict(photo("tuesday/a.bmp", 2).parent) == (1, 0, 0)
    assert list(summary()) == ["a", "tuesday/a"]
    Path("tuesday").rename("archive/second")
    assert predict("archive/second") == predict("archive/monday") == (0, 1, 0)
    assert list(summary()) == ["a", "tuesday/a"]
    assert files("out")["labels/a.png"] == before and not set_aside()


def test_a_moved_photo_is_counted_once_under_its_new_name():
    predict(photo("monday/a.jpg", 1).parent)
    Path("archive").mkdir()
    Path("monday").rename("archive/monday")
    predict("archive")
    assert_as_fresh("archive")
    Path("archive/monday/a.jpg").rename("archive/a.jpg")
    predict("archive")
    assert_as_fresh("archive")


@pytest.mark.parametrize("folder", ["house.png", "HOUSE.PNG", "house.jpg", "house.json"])
@pytest.mark.parametrize("first", [None, "file", "folder"])
def test_a_photo_beside_a_folder_with_its_labels_name(folder, first):
    paths = {"file": photo("in/house.bmp", 1), "folder": photo(f"in/{folder}/crop.jpg", 2)}
    if first:
        [later] = (path for kind, path in paths.items() if kind != first)
        later.rename("later")
        predict("in", export="labelme")
        Path("later").rename(later)
    assert predict("in", export="labelme") == ((1, 1, 0) if first else (2, 0, 0))
    names = {"house", f"in/{folder}/crop"} if first == "file" else {"in/house", f"{folder}/crop"}
    assert set(summary()) == names
    assert len(gf.open_dataset("out/export").samples) == 2
    assert predict("in", export="labelme") == (0, 2, 0)


def test_a_photo_and_a_folder_of_its_name_may_replace_each_other():
    for path in ("in/house.png/crop.jpg", "in/house.png", "in/house.png/crop.jpg"):
        shutil.rmtree("in", ignore_errors=True)
        photo(path, len(path))
        assert predict("in", export="labelme") == (1, 0, 0)
        assert_as_fresh("in", export="labelme")


@pytest.mark.parametrize("picture", ["labels/p000.png", "overlays/p000.jpg"])
@pytest.mark.parametrize("part", [(0, 1), (0.5, 1), (0.6, 0.9)], ids=["all", "end", "middle"])
def test_a_picture_with_zeros_in_it_is_written_again(picture, part):
    photos("in", 2)
    predict("in")
    before = files("out")
    content = bytearray(before[picture])
    start, stop = (int(share * len(content)) for share in part)
    content[start:stop] = bytes(stop - start)
    Path("out", picture).write_bytes(content)
    assert predict("in") == (1, 1, 0)
    assert files("out") == before


def test_files_that_a_power_cut_zeroed_under_their_stamps_are_written_again(monkeypatch):
    for module in ("resume", "predict.files"):
        monkeypatch.setattr(f"gpufacade.jobs.{module}.stamp_of", lambda _: "1:1:1")
    photos("in", 1)
    predict("in", export="masks")
    before = files("out")
    for name in ("labels/p000.png", "export/SegmentationClass/p000.png"):
        Path("out", name).write_bytes(bytes(len(before[name])))
    assert predict("in", export="masks") == (1, 0, 0)
    assert files("out") == before


def test_resuming_reads_no_photo_and_a_touched_picture_once(monkeypatch):
    def noted(function):
        return lambda file, name: (read.append(Path(file.name)), function(file, name))[1]

    read = []
    photos("in", 3)
    predict("in")
    monkeypatch.setattr(hashlib, "file_digest", noted(hashlib.file_digest))
    os.utime("out/labels/p001.png", (0, 0))
    assert predict("in") == predict("in") == (0, 3, 0)
    assert [path.name for path in read if path.suffix in (".png", ".jpg")] == ["p001.png"]


@pytest.mark.parametrize(
    ("runs", "root"),
    [
        ([["in/tue"]], "in/tue"),
        ([["in/mon", "in/tue"]], "in"),
        ([["in/mon"], ["in/tue"]], "in"),
        ([["in/tue/b.jpg"], ["other"]], "."),
    ],
)
def test_one_folder_is_the_root_of_every_file_name(runs, root):
    for seed, path in enumerate(["in/mon/a.jpg", "in/tue/a.jpg", "in/tue/b.jpg", "other/c.png"]):
        photo(path, seed)
    for paths in runs:
        predict(*paths)
    found = [Path(root, name) for name in file_names()]
    given = [Path(path) for paths in runs for path in paths]
    assert sorted(found) == sorted(
        file for path in given for file in ([path] if path.is_file() else path.iterdir())
    )


def test_removed_and_newly_corrupt_photos_leave_the_results(caplog):
    removed, corrupt, _ = photos("in", 3)
    predict("in")
    before = files("out")
    removed.unlink()
    corrupt.write_bytes(corrupt.read_bytes()[:900])
    assert predict("in") == (0, 1, 1)
    assert list(summary()) == ["p002"]
    assert "p001.jpg" in caplog.text
    assert_as_fresh("in")
    assert files("out") | set_aside() == before


def test_another_model_is_refused_unless_overwriting():
    photos("in", 2)
    predict("in")
    before = files("out")
    with pytest.raises(gf.OutputError, match=r"model.*--overwrite"):
        predict("in", model=small.model(1))
    assert files("out") == before
    assert predict("in/p000.jpg", model=small.model(1), overwrite=True) == (1, 0, 0)
    assert_as_fresh("in/p000.jpg", model=small.model(1))


def large_jpeg(path):
    Image.fromarray(draw_facade(1, (300, 400))[0]).resize((2001, 1499)).save(path)
    return Path(path)


def test_a_large_jpeg_is_reduced_alike_for_the_command_and_for_python():
    model, path = gf.FacadeModel.load(model_path("default")), large_jpeg("large.jpg")
    predict(path, model=model)
    [classes] = model.predict_many([path])
    np.testing.assert_array_equal(Image.open("out/labels/large.png"), classes)
    assert 0.98 < (classes == model.predict(gf.read_image(path))).mean() < 1
    assert Image.open("out/overlays/large.jpg").size == (1000, 749)


def test_later_runs_add_to_a_folder_and_lose_nothing():
    predict(photo("card/first.jpg", 1))
    shutil.rmtree("card")
    predict(photo("monday/house.jpg", 2))
    before = files("out")
    for expected in [(1, 0, 0), (0, 1, 0)]:
        assert predict(photo("tuesday/house.jpg", 3)) == expected
    assert list(summary()) == ["first", "house", "tuesday/house"]
    assert files("out")["labels/house.png"] == before["labels/house.png"]
    assert len(json.loads(Path("out/objects.json").read_text())["images"]) == 3


def test_a_new_photo_with_the_same_stem_renames_both():
    photo("in/a.jpg", 1)
    predict("in")
    photo("in/a.png", 2)
    predict("in")
    assert list(summary()) == ["a.jpg", "a.png"]
    assert_as_fresh("in")
    assert predict("in/a.png") == (0, 1, 0)


def test_missing_or_damaged_outputs_are_redone_and_edited_ones_kept():
    photos("in", 4)
    predict("in", overlays=False)
    assert not Path("out/overlays").exists()
    assert predict("in") == (4, 0, 0)
    before = files("out")
    Path("out/labels/p000.png").unlink()
    Path("out/overlays/p001.jpg").write_bytes(b"")
    Image.new("P", (64, 48)).save("out/labels/p002.png")
    Path("out/overlays/p002.jpg").unlink()
    Path("out/summary.csv").write_text("my notes")
    edited = files("out")["labels/p002.png"]
    assert predict("in") == (3, 1, 0)
    assert files("out") == before | {"labels/p002.png": edited}
    assert set_aside()["summary.csv"] == b"my notes"


@pytest.mark.parametrize(
    "own", ["labels/p000.txt", "overlays/x.jpg", "summary.csv", "objects.json"]
)
def test_a_folder_with_the_users_own_files_is_left_alone(own):
    photos("data/images", 1)
    Path("data", own).parent.mkdir(exist_ok=True)
    Path("data", own).write_text("mine")
    before = sorted(Path("data").rglob("*"))
    with pytest.raises(gf.OutputError, match="in the way"):
        predict("data/images", out="data", overwrite=True)
    assert sorted(Path("data").rglob("*")) == before


def test_a_users_file_among_the_results_is_not_replaced():
    predict(photo("a.jpg", 1))
    Path("out/labels/b.png").write_text("mine")
    with pytest.raises(gf.OutputError, match=r"b\.png.*in the way"):
        predict(photo("b.jpg", 2))
    with pytest.raises(gf.OutputError, match="where the results go"):
        predict("out/overlays", overwrite=True)
    assert Path("out/labels/b.png").read_text() == "mine"


@pytest.mark.parametrize("out", ["in", "in/results"])
def test_results_inside_the_input_are_never_read_as_photos(out):
    photos("in", 2)
    predict("in", out=out)
    assert predict("in", out=out) == (0, 2, 0)
    assert predict(".", out="elsewhere") == (2, 0, 0)


def test_a_second_run_at_once_is_refused():
    def start_another(_, done, __):
        if done == 1:
            with pytest.raises(gf.OutputError, match="another run"):
                predict("in")
            refused.append(done)

    refused = []
    photos("in", 2)
    assert predict("in", progress=start_another) == (2, 0, 0)
    assert refused
    assert_as_fresh("in")


def test_names_stay_text_in_the_summary():
    for seed, name in enumerate(["=1+1", "007", 'é, "x"', os.fsdecode(b"caf\xe9")]):
        photo(f"in/{name}.jpg", seed)
    predict("in")
    assert set(summary()) == {"'=1+1", "'007", 'é, "x"', "caf\N{REPLACEMENT CHARACTER}"}
    assert predict("in") == (0, 4, 0)


def test_overwriting_sets_aside_just_what_was_edited_even_at_the_same_size():
    photos("in", 2)
    predict("in")
    edited = edit_keeping_its_size("out/labels/p000.png")
    assert predict("in") == (0, 2, 0)
    assert predict("in", overwrite=True) == (2, 0, 0)
    assert set_aside() == {"labels/p000.png": edited}
    assert_as_fresh("in")


def test_an_edit_is_removed_only_once_its_zip_is_on_the_disk(monkeypatch):
    predict(photo("a.jpg", 1))
    edit_keeping_its_size("out/labels/a.png")
    was_there = []
    monkeypatch.setattr(os, "fsync", lambda _: was_there.append(Path("out/labels/a.png").exists()))
    predict("a.jpg", overwrite=True)
    assert was_there == [True]


def test_a_photo_whose_files_cannot_be_written_is_skipped(caplog):
    photos("in", 3)
    predict("in/p000.jpg")
    Path("out/overlays/p001.jpg/mine").mkdir(parents=True)
    assert predict("in") == (1, 1, 1)
    assert "p001.jpg: its files cannot be written" in caplog.text
    assert list(summary()) == ["p000", "p002"]
    assert [name for name in files("out") if "p001" in name] == []
    shutil.rmtree("out/overlays/p001.jpg")
    assert predict("in") == (1, 2, 0)
    assert_as_fresh("in")


def test_files_whose_entries_a_power_cut_lost_are_written_again():
    photos("in", 2)
    with pytest.raises(KeyboardInterrupt):
        predict("in", progress=small.interrupt_after(1))
    Path("out/labels/p001.png").write_bytes(bytes(300))
    assert predict("in") == (1, 1, 0)
    assert_as_fresh("in")
