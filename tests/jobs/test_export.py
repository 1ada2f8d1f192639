import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import gpufacade as gf
from gpufacade.datasets.synthetic import draw_facade
from gpufacade.jobs.export_formats import EXPORTS
from gpufacade.jobs.predict import predict_to_folder
from tests import small
from tests.datasets.builders import SHARED
from tests.geotags import tagged_photo
from tests.jobs.runs import set_aside, summary
from tests.small import files, photo, photos

ANNOTATION = {
    "coco": "annotations/instances_default.json",
    "labelme": "images/p000.json",
    "yolo": "labels/p000.txt",
    "masks": "SegmentationClass/p000.png",
}
each_format = pytest.mark.parametrize("kind", EXPORTS)


def export(kind, out="out", model=None, photos="in", **options):
    return predict_to_folder(photos, out, model or small.model(), export=kind, **options)


def agreements(model):
    """For each exported photo, the share of pixels that read back as they were labelled."""
    data, found = gf.open_dataset("out/export"), {}
    for sample in data:
        name = sample.name.split("/", 1)[-1]
        read = np.array([*data.class_names, "void"])[sample.read_annotation().class_map]
        with Image.open(f"out/labels/{name}.png") as labels:
            found[name] = (read == np.array(model.class_names)[np.array(labels)]).mean()
    return found


def correct(kind):
    """Change the first photo's annotation, as a tool would, and give its path and content."""
    path = Path("out/export", ANNOTATION[kind])
    if kind == "masks":
        with Image.open(path) as mask:
            mask.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(path)
    elif kind == "yolo":
        path.write_text("1 0.1 0.1 0.5 0.1 0.5 0.5\n")
    else:
        path.write_text(json.dumps(json.loads(path.read_text()), indent=2))
    return path, path.read_bytes()


def model_with(class_names):
    image, class_map = draw_facade(0, small.SHAPE)[0], np.indices(small.SHAPE)[0] // 24
    return gf.train(gf.make_dataset([image], [class_map], class_names), "paper")


@each_format
def test_an_export_opens_as_it_stands_with_upright_photos(kind):
    model, exif = gf.FacadeModel.load("street"), Image.Exif()
    exif[274] = 6
    Path("in/sub dir").mkdir(parents=True)
    facade = Image.fromarray(draw_facade(1, (240, 320))[0])
    facade.save("in/a.jpg")
    facade.save("in/sub dir/a.tif")
    facade.rotate(90, expand=True).save("in/türned.v2.jpg", exif=exif)
    export(kind, model=model)
    found = agreements(model)
    assert set(found) == {"a", "sub dir/a", "türned.v2"}
    assert min(found.values()) >= (1 if kind == "masks" else 0.95)

    folder = Path("out/export", "JPEGImages" if kind == "masks" else "images")
    np.testing.assert_array_equal(gf.read_image(folder / "a.jpg"), gf.read_image("in/a.jpg"))
    with Image.open(folder / "türned.v2.jpg") as turned:
        assert (turned.size, dict(turned.getexif())) == ((320, 240), {})


@each_format
@pytest.mark.parametrize(
    "names",
    [
        ["a.jpg", "a.png"],
        ["a.jpg", "photos/a.jpg", "images/a.jpg", "images_/a.jpg", "x/images/a.jpg"],
        ["train/a.jpg", "test/a.jpg", "#1.jpg", "ann_01.jpg", "b c.JPG"],
    ],
)
def test_photos_of_like_names_keep_their_own_labels(kind, names):
    model = small.model()
    for seed, name in enumerate(names):
        photo(f"in/{name}", seed)
    export(kind)
    data = gf.open_dataset("out/export")
    assert len(data) == len(names)
    for sample in data:
        read = np.array(data.class_names)[sample.read_annotation().class_map]
        assert (read == np.array(model.class_names)[model.predict(sample.path)]).mean() >= 0.95


def test_ultralytics_finds_the_labels_of_photos_from_a_folder_called_images():
    photos("in/images", 1)
    export("yolo")
    [image] = Path("out/export").rglob("*.jpg")
    labels = "/labels/".join(image.as_posix().rsplit("/images/", 1))  # as Ultralytics does
    assert Path(labels).with_suffix(".txt").exists()


@pytest.mark.real_data
@pytest.mark.parametrize(("name", "folder"), [("street", "roboflow"), ("rectified", "cmp")])
def test_exports_of_real_photos_agree_with_their_labels(name, folder):
    model, paths = gf.FacadeModel.load(name), sorted((SHARED / folder).rglob("*.jpg"))[:3]
    for kind in EXPORTS:
        export(kind, model=model, photos=paths)
        found = agreements(model)
        assert len(found) == 3 and min(found.values()) >= 0.95
        if kind != "masks":  # each whole window is a polygon of its own
            assert gf.evaluate(model, gf.open_dataset("out/export")).windows.precision >= 0.95


@each_format
def test_class_names_come_back_as_they_were(kind):
    model = model_with(["Fenêtre, 2", "no"])  # YAML reads a bare no as False
    photos("in", 1)
    export(kind, model=model)
    assert agreements(model)["p000"] >= 0.95


def test_a_class_that_the_labelmap_cannot_name_is_refused_before_the_work():
    photos("in", 1)
    with pytest.raises(gf.OutputError, match="'wall:brick'"):
        export("masks", model=model_with(["wall:brick", "sky"]))
    assert not Path("out/labels").exists()


@each_format
def test_a_run_that_is_stopped_and_extended_ends_as_a_fresh_one(kind):
    def stop(title, done, _):
        if (title, done) == ("Exporting", 2):
            raise KeyboardInterrupt

    photos("in", 4)
    with pytest.raises(KeyboardInterrupt):
        export(kind, progress=stop)
    photo("in/p001.jpg", 6)
    photo("in/new.jpg", 7)
    export(kind)
    export(kind, out="fresh")
    assert files("out") == files("fresh")
    written = {path: path.stat().st_mtime_ns for path in Path("out/export").rglob("[!.]*.*")}
    assert export(kind) == (0, 5, 0)
    assert written == {path: path.stat().st_mtime_ns for path in written}


@each_format
def test_a_correction_outlives_every_later_run(kind):
    photos("in", 2)
    export(kind)
    path, content = correct(kind)
    photo("in/later.jpg", 5)
    export(kind)
    export(kind, model=small.model(1), overwrite=True)
    export(None, overwrite=True)
    assert path.read_bytes() == content
    assert len(gf.open_dataset("out/export")) == 3

    with pytest.raises(gf.OutputError, match="holds your corrections"):
        export("yolo" if kind == "coco" else "coco")
    assert path.read_bytes() == content


@each_format
def test_a_correction_outlives_the_loss_of_the_records(kind):
    photos("in", 1)
    export(kind)
    path, content = correct(kind)
    for name in (".gpufacade", "labels", "overlays", "index-thumbnails", "index-photos"):
        shutil.rmtree(f"out/{name}")
    for name in ("summary.csv", "objects.json"):
        Path("out", name).unlink()
    export(kind)
    assert path.read_bytes() == content


def test_another_format_replaces_an_untouched_export_and_leaves_the_photos():
    originals = {path: path.read_bytes() for path in photos("in", 2)}
    for kind in EXPORTS:
        export(kind)
        export(kind, out=kind)
        assert files("out") == files(kind)
        assert all(any(folder.iterdir()) for folder in Path("out/export").glob("*/"))
    assert originals == {path: path.read_bytes() for path in originals}


def test_a_folder_of_the_users_own_is_left_alone():
    photos("in", 1)
    export(None)
    mine = photo("out/export/mine.jpg", 1)
    with pytest.raises(gf.OutputError, match="export"):
        export("yolo")
    assert list(mine.parent.iterdir()) == [mine]


def test_exported_photos_are_not_labelled_again():
    photos("in", 2)
    export("labelme", out="in/out")
    assert export("labelme", out="in/out") == (0, 2, 0)
    assert export(None, out="elsewhere") == (2, 0, 0)


def test_nothing_done_to_an_original_or_its_copy_changes_the_other():
    first, second = photos("in", 2)
    export("yolo")
    correct("yolo")
    original, before = second.read_bytes(), files("out/export")
    tagged_photo(first, 5)
    export("yolo")
    assert files("out/export") == before

    blurred = photo("out/export/images/p001.jpg", 6).read_bytes()
    export("yolo", overwrite=True)
    assert second.read_bytes() == original
    assert files("out/export")["images/p001.jpg"] == blurred


@each_format
def test_the_last_copy_of_a_photo_is_set_aside(kind):
    gone, changed, _ = photos("in", 3)
    export(kind)
    before = {name: it for name, it in files("out").items() if name.startswith("export/")}
    gone.unlink()
    photo(changed, 7)
    export(kind)
    saved = {name: it for name, it in set_aside().items() if name.startswith("export/")}
    assert sorted(Path(name).name for name in saved) == ["p000.jpg", "p001.jpg"]
    assert saved.items() <= before.items()


def test_an_edited_photo_stays_in_the_coco_file():
    photos("in", 2)
    export("coco")
    photo("out/export/images/p000.jpg", 6)
    export("coco", photos=photo("later/new.jpg", 3))
    assert len(gf.open_dataset("out/export")) == 3


def test_a_photo_that_has_moved_away_fails_unless_it_was_exported_before(caplog):
    export("yolo", photos=photo("w/a.jpg", 0))
    export(None, photos=photo("x/b.jpg", 1))
    for name in "wx":
        Path(name).rename(f"{name}-away")
    assert export("coco", photos=photo("y/c.jpg", 2)) == (1, 0, 1)
    [error] = (it.message for it in caplog.records if it.levelname == "ERROR")
    assert "b.jpg is gone" in error
    assert set(agreements(small.model())) == {"a", "c"}


@each_format
@pytest.mark.parametrize(
    "name", ["n" * 251, "back\\slash", "why?a=b", "two\nlines", " space", ".dot"]
)
def test_an_awkward_name_is_exported_or_named(kind, name, caplog):
    skipped = export(kind, photos=[photo("plain.jpg", 0), photo(f"{name}.jpg", 1)]).skipped
    errors = [it.message for it in caplog.records if it.levelname == "ERROR"]
    assert [name in error for error in errors] == [True] * skipped
    data = gf.open_dataset("out/export")
    assert (len(data), len(data.unannotated)) == (2 - skipped, 0)


def test_labels_of_another_size_cost_only_their_photo(caplog):
    photos("in", 2)
    export("coco")
    Image.new("P", (9, 9)).save("out/labels/p000.png")
    assert export("coco") == (0, 2, 1)
    assert "is for 9×9 pixels" in caplog.text and len(gf.open_dataset("out/export")) == 1


def listing(*lines):
    Path("list.txt").write_text("".join(f"{line}\n" for line in lines))
    return "list.txt"


def test_a_list_takes_names_and_paths_into_a_new_folder(caplog):
    for seed, name in enumerate(["a", "sub/b", "sub/c", "007", "#1, x", "d", "unlisted"]):
        photo(f"in/{name}.jpg", seed)
    lines = "a", "sub\\B.JPG", "c.jpg", "", '"\'007"', "#1, x", Path("in/d.jpg").resolve(), "typo"
    assert export("coco", list_file=listing(*lines)) == (6, 0, 0)
    assert set(agreements(small.model())) == {"a", "sub/b", "sub/c", "007", "#1, x", "d"}
    assert caplog.text.count("typo (line 8)") == 1
    with pytest.raises(gf.DatasetError, match="lists none of these photos"):
        export("coco", out="other", list_file=listing("typo"))
    assert not Path("other").exists()


@each_format
def test_a_list_narrows_the_export_and_loses_no_result_or_correction(kind):
    photos("in", 4)
    Path("in/empty.jpg").touch()  # which the page goes on showing as skipped
    export(None, projection="flat")
    results = files("out")
    predict_to_folder("in", "out", list_file=listing("p000"), export=kind)  # with no model
    assert set(agreements(small.model())) == {"p000"}
    path, content = correct(kind)

    Path("in/p003.jpg").unlink()
    for name in ("p001", "p002"):
        assert predict_to_folder("in", "out", list_file=listing(name), export=kind) == (0, 1, 0)
        assert set(agreements(small.model())) == {"p000", name}
    assert path.read_bytes() == content
    assert results.items() <= files("out").items() and not set_aside()


def test_a_list_has_the_folders_names():
    for seed, day in enumerate(["monday", "tuesday"]):
        export(None, photos=photo(f"{day}/house.jpg", seed).parent)
    assert list(summary()) == ["house", "tuesday/house"]
    assert export("yolo", photos="tuesday", list_file=listing("house")) == (0, 0, 0)
    assert [path.name for path in Path("out/export/images").iterdir()] == ["house.jpg"]
