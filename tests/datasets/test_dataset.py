import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import gpufacade as gf
from gpufacade.datasets.dataset import merge
from gpufacade.datasets.locator import Locator
from gpufacade.datasets.splits import repeats
from tests.datasets.builders import (
    CLASSES,
    PALETTE,
    SHARED,
    indices,
    letters,
    mask,
    masked,
    names,
    photo,
    write,
)


def test_a_survey_says_what_was_found(tmp_path):
    masked(tmp_path, "a", "b", "broken")
    photo(tmp_path / "images/bare.jpg")
    write(tmp_path / "images/broken.jpg", "")
    data = gf.open_dataset(tmp_path)
    assert data.colours.tolist() == [[200, 0, 0], [0, 0, 200]]
    assert data.survey().pixels == {"wall": 144, "window": 24}
    assert str(data.survey()).splitlines() == [
        "Annotated photos: 3",
        "  wall     85.7%",
        "  window   14.3%",
        "Void and left out: 12.5% of all pixels",
        "Photos with no annotation: 1 (images/bare)",
        "Photos with a fault: 1 (images/broken)",
    ]


def test_a_sample_is_small_and_works_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(masked(tmp_path, *map(str, range(30))))
    pickled = pickle.dumps(gf.open_dataset(".").samples[0])
    monkeypatch.chdir(tmp_path / "masks")
    assert len(pickled) < 1000
    assert pickle.loads(pickled).read_annotation().class_map.shape == (8, 12)


def test_classes_are_never_guessed(tmp_path):
    photo(tmp_path / "a.jpg")
    mask(tmp_path / "masks/a.png", indices(), [(0, 0, 0), (128, 0, 0), (0, 0, 128)])
    with pytest.raises(gf.DatasetError, match="would fit --classes etrims;"):
        gf.open_dataset(tmp_path)
    with pytest.raises(gf.DatasetError, match="built-in class sets are etrims, cmp, ecp"):
        gf.open_dataset(tmp_path, "etrim")
    assert letters(gf.open_dataset(tmp_path, "eTRIMS"))[2] == "bbbwwwwbbbbb"


@pytest.mark.parametrize(
    ("extra", "cause"),
    [("labels/a.png", "any of labels/a.png, masks/a.png"), ("images/a.webp", "a.jpg or .*a.webp")],
)
def test_an_ambiguous_pairing_is_an_error(tmp_path, extra, cause):
    (mask if "labels" in extra else photo)(masked(tmp_path, "a") / extra)
    with pytest.raises(gf.DatasetError, match=cause):
        gf.open_dataset(tmp_path)


@pytest.mark.parametrize("folder", ["data/drawn by me", "elsewhere"])
def test_masks_may_be_in_any_folder(tmp_path, folder):
    root = masked(tmp_path / "data", "a")
    for name in ("images/x/b", "images/y/b", "images/c"):
        photo(root / f"{name}.jpg")
    for name in ("a_mask", "x/b", "y/b", "late/c"):
        mask(tmp_path / folder / f"{name}.png")
    data = gf.open_dataset(root, masks=tmp_path / folder)
    found = [sample.files[1].relative_to(tmp_path / folder).as_posix() for sample in data]
    assert (found, data.unannotated) == (["a_mask.png", "late/c.png", "x/b.png", "y/b.png"], [])


@pytest.mark.parametrize(
    "text",
    [
        "images/a 1.jpg\nimages/\u00e9.jpg\n",
        "\ufeff.\\Images\\A 1.JPG \r\n\r\n# comment\r\nimages\\e\u0301.jpg\r\nimages\\a 1.jpg",
        '"C:\\old\\images\\a 1.jpg"\n/old/images/\u00e9.jpg\n',
        "sep=;\nNo;File name\n1;a 1.jpg\n1;\u00e9.jpg\n;\n",
        "image,mask\nimages/a 1.jpg,masks/a 1.png\nimages/\u00e9.jpg masks/\u00e9.png\n",
        "a 1\n\u00e9\n",
        "https://example.org/images/a%201.jpg?size=2\n/data/local-files/?d=images/%C3%A9.jpg\n",
    ],
)
def test_lists_as_people_save_them(tmp_path, caplog, text):
    write(masked(tmp_path, "1", "a 1", "\u00e9") / "some.txt", text)
    assert names(gf.open_dataset(tmp_path, list_file="some.txt")) == ["images/a 1", "images/\u00e9"]
    assert not caplog.text


def test_lines_that_name_no_photo_or_several(tmp_path, caplog):
    masked(tmp_path, "x/a", "y/a")
    write(tmp_path / "some.txt", "images/z/a.jpg\nimages/x/a.jpg")
    assert names(gf.open_dataset(tmp_path, list_file="some.txt")) == ["images/x/a"]
    assert "images/z/a.jpg" in caplog.text
    for text, cause in (("a.jpg", "could be any of"), ("b.jpg", "names no photo")):
        with pytest.raises(gf.DatasetError, match=cause):
            gf.open_dataset(tmp_path, list_file=write(tmp_path / "some.txt", text))


def test_each_use_takes_its_own_split(tmp_path):
    data = gf.open_dataset(masked(tmp_path, "train/a", "valid/a", "test/a", "train station/a"))
    assert len(data) == 4
    assert (
        names(data.for_training()) == names(data.for_training().for_testing()) == ["images/train/a"]
    )
    assert names(data.for_testing()) == ["images/test/a"]
    assert names(gf.open_dataset(tmp_path, split="val").for_training()) == ["images/valid/a"]
    assert len(gf.open_dataset(tmp_path, split="all").for_training()) == 4
    with pytest.raises(gf.DatasetError, match="no split 'dev': its splits are test, train, val"):
        gf.open_dataset(tmp_path, split="dev")


def test_one_list_of_its_own(tmp_path):
    write(masked(tmp_path, "a", "b") / "test.txt", "a")
    assert names(gf.open_dataset(tmp_path).for_training()) == ["images/b"]
    (tmp_path / "test.txt").rename(tmp_path / "train.txt")
    with pytest.raises(gf.DatasetError, match="no annotated test split"):
        gf.open_dataset(tmp_path).for_testing()


@pytest.mark.parametrize(
    ("data", "train", "test"),
    [
        ("unzipped", "unzipped/train.txt", "unzipped/test.txt"),
        (".", "train.csv", "test.csv"),
        (".", "lists/train_list.txt", "lists/test_list.txt"),
    ],
)
def test_lists_of_splits_are_found_wherever_they_lie(tmp_path, data, train, test):
    masked(tmp_path / data, "a", "b", "c")
    write(tmp_path / train, "images/a.jpg")
    write(tmp_path / test, "images/b.jpg")
    data = gf.open_dataset(tmp_path)
    assert [[s.path.stem for s in d] for d in (data.for_training(), data.for_testing())] == [
        ["a"],
        ["b"],
    ]


def test_a_list_names_the_photos_of_its_own_folder(tmp_path):
    for folder, name in (("one", "a"), ("two", "b")):
        write(masked(tmp_path / folder, "a", "b") / "train.txt", f"images/{name}.jpg")
    assert names(gf.open_dataset(tmp_path).for_training()) == ["one/images/a", "two/images/b"]


def test_a_folder_of_charts_is_no_split(tmp_path):
    photo(masked(tmp_path, "a") / "runs/train/batch.jpg")
    assert names(gf.open_dataset(tmp_path).for_training()) == ["images/a"]


def test_the_mask_of_a_deleted_photo_goes_to_no_other(tmp_path):
    root = masked(tmp_path / "data", "x/b", "y/a")
    for name in ("x/a", "x/b"):
        mask(tmp_path / f"drawn/{name}.png")
    assert names(gf.open_dataset(root, masks=tmp_path / "drawn")) == ["images/x/b"]


def test_arguments_of_the_wrong_type_are_named(tmp_path):
    with pytest.raises(gf.InputError, match="classes must be one path or name, not list"):
        gf.open_dataset(masked(tmp_path, "a"), ["wall", "window"])
    with pytest.raises(gf.DatasetError, match="cannot map 'wall' to None"):
        gf.open_dataset(tmp_path, mapping={"wall": None})


def test_nothing_held_out_is_trained_on(tmp_path, caplog):
    crops = [f"IMG_1_scaled_{n}_png_jpg.rf.{n}abc" for n in (0, 1)]
    masked(tmp_path, "own", "both", "copy", "held", *crops)
    shutil.copyfile(tmp_path / "images/held.jpg", tmp_path / "images/copy.jpg")
    write(tmp_path / "train.txt", f"own\nboth\ncopy\n{crops[0]}")
    write(tmp_path / "test.txt", f"both\nheld\n{crops[1]}")
    assert names(gf.open_dataset(tmp_path).for_training()) == ["images/own"]
    assert "images/both, images/copy" in caplog.text
    assert len(gf.open_dataset(tmp_path).for_testing()) == 3


@pytest.mark.parametrize("name", ["eval", "Evaluation"])
def test_eval_is_the_validation_split(tmp_path, name):
    masked(tmp_path, "train/a", "train/b", f"{name}/c")
    shutil.copyfile(tmp_path / "images/train/b.jpg", tmp_path / f"images/{name}/c.jpg")
    assert names(gf.open_dataset(tmp_path).for_training()) == ["images/train/a"]
    for split in ("val", "eval"):
        assert names(gf.open_dataset(tmp_path, split=split)) == [f"images/{name}/c"]


def test_a_line_may_begin_with_a_slash(tmp_path):
    masked(tmp_path / "train", "a", "b")
    write(tmp_path / "pick.txt", "/images/a.jpg /masks/a.png")
    assert names(gf.open_dataset(tmp_path, list_file="pick.txt")) == ["train/images/a"]


def test_photos_with_equal_middles_are_not_compared_in_pairs(tmp_path, monkeypatch):
    files = [write(tmp_path / f"{n}.bmp", f"{n % 39:03}" + "x" * 999) for n in range(40)]
    opened, real_open = [], Path.open
    monkeypatch.setattr(Path, "open", lambda *given: opened.append(given) or real_open(*given))
    assert repeats(files[:20], files[20:]) == {files[0]}
    assert len(opened) == 2 * len(files)


def test_missing_lines_do_not_search_all_photos_of_their_name():
    class Counted(str):
        uses = 0

        def __getattribute__(self, name):
            Counted.uses += 1
            return super().__getattribute__(name)

    locator = Locator(Path("data"), [Counted(f"val/{n}/front.jpg") for n in range(200)])
    for number in range(200, 400):
        assert locator.listed(f"{number}/front.jpg", Path("data/list.txt")) is None
        assert locator.annotated(f"{number}/front.jpg", "train.json") is None
    assert Counted.uses < 20 * 200


def test_mapping_renames_merges_and_drops(tmp_path):
    data = gf.open_dataset(masked(tmp_path, "a"))
    assert letters(data.renamed({"Window": "glass", "wall": "void"}))[2] == "???gggg?????"
    assert data.renamed({"window": "wall", "wall": "window"}).class_names == ("window", "wall")
    merged = data.renamed({"wall": "window"})
    assert (merged.survey().pixels, merged.colours.tolist()) == ({"window": 84}, [[0, 0, 200]])
    with pytest.raises(gf.DatasetError, match=r"cannot map 'wal' .* wall, window"):
        data.renamed({"wal": "x"})


def test_merging_unites_classes_and_keeps_splits(tmp_path):
    first = gf.open_dataset(masked(tmp_path / "one", "train/a", "test/b"))
    write(masked(tmp_path / "two", "c") / "classes.csv", CLASSES.replace("wall", "brick"))
    data = merge([first, gf.open_dataset(tmp_path / "two")])
    assert data.survey().pixels == {"wall": 144, "window": 36, "brick": 72}
    assert len(np.unique(data.colours, axis=0)) == 3
    assert names(data.for_training()) == ["one/images/train/a", "two/images/c"]
    assert names(data.for_testing()) == ["one/images/test/b"]


def test_folders_without_annotations(tmp_path):
    with pytest.raises(gf.DatasetError, match="holds no photos"):
        gf.open_dataset(tmp_path)
    photo(tmp_path / "a.jpg")
    with pytest.raises(gf.DatasetError, match="--masks"):
        gf.open_dataset(tmp_path)
    assert gf.open_dataset(tmp_path, need_annotations=False).unannotated == [
        (tmp_path / "a.jpg", "a")
    ]


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("folder", "classes", "counts", "largest"),
    [
        ("labelmefacade", "etrims", (100, 141, 0, 8), "building"),
        ("etrims", "etrims", (40, 20, 0, 8), "building"),
        ("ecp", "ecp", (84, 20, 5, 8), "wall"),
        ("cmp", "cmp", (95, 31, 0, 12), "facade"),
        ("exports/coco", None, (12, 12, 0, 11), "facade"),
        ("exports/yolo", None, (4, 4, 0, 7), "background"),
        ("exports/via", None, (10, 10, 0, 6), "wall"),
        ("exports/labelme", None, (1, 1, 0, 9), "wall"),
    ],
)
def test_real_data_opens_as_it_stands(folder, classes, counts, largest):
    data = gf.open_dataset(SHARED / folder, classes)
    training, testing = data.for_training(), data.for_testing()
    assert (len(training), len(testing), len(data.unannotated), len(data.class_names)) == counts
    survey = data.survey()
    assert max(survey.shares, key=survey.shares.get) == largest
    assert 0.03 < survey.shares["window"] < 0.2
    assert (survey.blended, survey.unreadable) == (0, [])


@pytest.mark.real_data
def test_real_cmp_boxes_lie_on_their_masks():
    boxes = gf.open_dataset(SHARED / "cmp/base/cmp_b0001.xml").samples[0].read_annotation()
    masks = gf.open_dataset(SHARED / "cmp", "cmp").samples[0].read_annotation()
    assert (boxes.class_map == masks.class_map).mean() > 0.98


def test_cvats_export_of_masks(tmp_path, caplog):
    photo(tmp_path / "JPEGImages/a.jpg")
    mask(tmp_path / "SegmentationClass/a.png", PALETTE[indices()])
    mask(tmp_path / "SegmentationObject/a.png")
    write(tmp_path / "labelmap.txt", "background:0,0,0::\nbrick:200,0,0::\nwindow:0,0,200::\n")
    data = gf.open_dataset(tmp_path)
    assert letters(data)[:3] == ["............", "bbbbbbbbbbbb", "bbbwwwwbbbbb"]
    assert not data.unannotated and not caplog.text
