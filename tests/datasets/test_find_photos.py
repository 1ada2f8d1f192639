import os
import shutil
import sys
from pathlib import Path

import pytest

import gpufacade as gf
from gpufacade.datasets.finding import find_photos, unique_names
from gpufacade.datasets.pairing import pair
from gpufacade.errors import PhotoError
from gpufacade.io.listing import fold
from tests.datasets.builders import CLASSES, PALETTE, indices, mask, masked, photo, write


def found(*paths, **options):
    return [item.name for item in find_photos(paths, **options)]


def test_nested_photos_are_named_by_their_path(tmp_path, monkeypatch):
    for name in ("b.JPG", "deep/er/東.v2.png", "e\u0301.webp"):
        photo(tmp_path / name)
    photo(tmp_path / "download", format="JPEG")
    write(tmp_path / "broken.jpg", "")
    monkeypatch.chdir(tmp_path)
    assert found(".") == ["b", "broken", "deep/er/東.v2", "download", "\u00e9"]
    assert all(item.path.is_absolute() and item.path.exists() for item in find_photos(["."]))


def test_stray_files_are_passed_over(tmp_path, caplog):
    for name in (
        "a.jpg",
        "._a.jpg",
        "a.jpg~",
        "a.jpg.bak",
        ".cache/b.jpg",
        "__MACOSX/c.jpg",
        "d.NEF",
    ):
        photo(tmp_path / name, format="TIFF")
    for name in (".DS_Store", "Thumbs.db", "filelist.txt~", "README"):
        write(tmp_path / name, "text")
    assert found(tmp_path) == ["a"]
    assert "d.NEF" in caplog.text


def test_recycle_bins_and_snapshots_are_passed_over(tmp_path):
    bins = ["#recycle", "@Recycle", "$Recycle.Bin", "RECYCLER", "#SynoRecycle", "trashbox"]
    copies = ["#snapshot", "@Recently-Snapshot", "~snapshot", "@GMT-2024.05.01-10.00.00", "@eaDir"]
    users = ["#12 Main St", "@home", "recycled", "snapshots"]
    for folder in bins + copies + users:
        photo(tmp_path / folder / "a.jpg")
    assert found(tmp_path) == [f"{folder}/a" for folder in users]
    assert found(tmp_path / "#recycle") == ["a"]


def test_videos_are_named_as_left_out_and_avif_is_taken(tmp_path, caplog):
    photo(tmp_path / "a.avif")
    photo(tmp_path / "download", format="AVIF")
    photo(tmp_path / "ortho.tif.msk", format="TIFF")
    for name in ("drive.MP4", "a.mov"):
        write(tmp_path / name, "\0\0\0\x18ftypmp42")
    assert found(tmp_path) == ["a", "download"]
    assert "left out videos (save their frames as photos): a.mov, drive.MP4" in caplog.text


def test_results_are_not_photos(tmp_path):
    for name in ("a.jpg", "out/b.jpg", "old/overlays/a.jpg", "old/labels/a.png", "old/mine.jpg"):
        photo(tmp_path / name)
    (tmp_path / "old/.gpufacade").mkdir()
    assert found(tmp_path, exclude=[tmp_path / "out"]) == ["a", "old/mine"]


def test_links_are_followed_but_not_in_circles(tmp_path):
    photo(tmp_path / "far/a.jpg")
    (tmp_path / "in").mkdir()
    (tmp_path / "in/link").symlink_to(tmp_path / "far")
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    assert found(tmp_path / "in") == ["link/a"]


def test_colliding_names_grow(tmp_path):
    for name in ("x/a.jpg", "x/a.png", "x/a.png.png", "x/b.jpg", "y/b.jpg", "y/c.jpg"):
        photo(tmp_path / name)
    assert found(tmp_path / "x", tmp_path / "y", tmp_path / "y/c.jpg") == (
        ["a.jpg", "x/a", "a.png.png", "x/b", "y/b", "c"]
    )


@pytest.mark.parametrize("paths", [["a.jpg", "A.jpg", "a.JPG"], ["\u00e9.jpg", "e\u0301.jpg"]])
def test_names_differ_on_any_file_system(paths):
    names = unique_names(paths, paths)
    assert len(set(map(fold, names))) == len(paths)
    assert unique_names(paths[::-1], paths[::-1]) == names[::-1]


@pytest.mark.skipif(sys.platform != "linux", reason="file names must be Unicode here")
def test_a_name_that_is_not_unicode_can_be_printed(tmp_path):
    path = photo(tmp_path / os.fsdecode(b"caf\xe9.jpg"))
    assert find_photos([tmp_path]) == [(path, "caf\ufffd")]


def test_the_longest_names_leave_room_for_an_extension():
    paths = [f"x/{'東' * 83}{ending}" for ending in (".jpg", ".png", "abcdef", "a.jpg")]
    names = unique_names(paths, paths)
    assert len(set(names)) == 4 and names[3] == paths[3].removesuffix(".jpg")
    assert all(len(name.removeprefix("x/").encode()) <= 251 for name in names)


def test_a_missing_path_is_an_error(tmp_path):
    with pytest.raises(PhotoError, match="nowhere does not exist"):
        found(tmp_path / "nowhere")


@pytest.mark.parametrize(
    ("picture", "annotation"),
    [
        ("images/a.jpg", "masks/a.png"),
        ("Images/A.JPG", "Masks/a.PNG"),
        ("images/\u00e9.png", "labels/e\u0301.png"),
        ("images/a.jpg", "masks/a_mask.png"),
        ("images/a.jpg", "masks/a.jpg.png"),
        ("images/img_1.jpg", "masks/mask_1.png"),
        ("images/ann_1.jpg", "masks/ann_1_mask.png"),
        ("house/image.jpg", "house/mask.png"),
        ("a.jpg", "masks/a.png"),
        ("a.png", "a_mask.png"),
        ("train/images/a.jpg", "train/annotations/a.png"),
        ("images/train/x/a.jpg", "annotations/train/x/a.png"),
        ("images/x/a.jpg", "masks/a.png"),
        ("train_images/a.jpg", "train_masks/a.png"),
        ("train/a.png", "trainannot/a.png"),
        ("img_dir/val/a.jpg", "ann_dir/val/a.png"),
        ("JPEGImages/a.jpg", "SegmentationClass/a.png"),
        ("segmentation/images/a.png", "segmentation/ground_truth/a.png"),
    ],
)
def test_usual_layouts_pair(tmp_path, picture, annotation):
    pairing = pair(tmp_path, [picture, annotation])
    assert (pairing.photos, pairing.masks) == ([picture], {picture: [annotation]})


def test_a_mask_never_goes_to_a_photo_of_another_split(tmp_path):
    paths = ["test/images/1.jpg", "train/images/2.jpg", "train/masks/1.png", "train/masks/2.png"]
    pairing = pair(tmp_path, paths)
    assert pairing.masks == {"train/images/2.jpg": ["train/masks/2.png"]}
    assert (pairing.photos, pairing.orphans) == (paths[:2], ["train/masks/1.png"])


def test_photos_that_only_sound_like_masks_stay(tmp_path):
    paths = ["mask house/1.png", "wine.jpg", "wine_label.jpg", "x/1.jpg", "zorro_mask.png"]
    assert pair(tmp_path, paths).photos == paths


def test_content_tells_a_mask_from_a_second_photo(tmp_path):
    files = [photo(tmp_path / name) for name in ("a.jpg", "b.jpg", "b.png")]
    files.append(mask(tmp_path / "a.png"))
    assert found(tmp_path) == found(*files) == ["a", "b.jpg", "b.png"]
    assert found(tmp_path / "a.png") == ["a"]


@pytest.mark.parametrize("folder", ["Ann", "GT", "wine labels", "Masks"])
@pytest.mark.parametrize("extension", ["jpg", "png"])
def test_a_folders_name_makes_no_mask_of_a_photo(tmp_path, folder, extension):
    expected = sorted([f"{folder}/1", f"{folder}/2", "Bob/1"])
    for name in expected:
        photo(tmp_path / f"{name}.{extension}")
    assert found(tmp_path) == expected


def test_ann_has_masks_too(tmp_path):
    data = gf.open_dataset(masked(tmp_path, "Ann/1", "Bob/1", "GT/1"))
    assert [sample.files[1].parent.name for sample in data] == ["Ann", "Bob", "GT"]


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize(
    ("picture", "annotation", "views"),
    [
        (
            "leftImg8bit/val/town/a_leftImg8bit.png",
            "gtFine/val/town/a_gtFine_labelIds.png",
            ["gtFine/val/town/a_gtFine_color.png", "gtFine/val/town/a_gtFine_instanceIds.png"],
        ),
        (
            "training/images/a.jpg",
            "training/v2.0/labels/a.png",
            ["training/v2.0/instances/a.png", "training/v2.0/panoptic/a.png"],
        ),
        ("images/a.png", "labels/a.png", ["instances/a.png", "overlays/a.png"]),
        ("images/a.jpg", "masks/a.png", ["masks/a_color.png", "instance_masks/a.png"]),
    ],
)
def test_further_views_are_neither_photos_nor_masks(
    tmp_path, caplog, picture, annotation, views, given
):
    files = (photo(tmp_path / picture), mask(tmp_path / annotation))
    for view in views:
        mask(tmp_path / view, PALETTE[indices()[::-1]])
    write(tmp_path / "classes.csv", CLASSES)
    folder = "gtFine" if "gtFine" in annotation else files[1].parent
    data = gf.open_dataset(tmp_path, masks=folder if given else None)
    assert ([sample.files for sample in data], data.unannotated) == ([files], [])
    assert [item.path for item in find_photos([tmp_path])] == [files[0]]
    assert not caplog.text


def test_masks_without_photos_are_named(tmp_path, caplog):
    masked(tmp_path, "a")
    for name in ("masks/b", "masks/x/c", "instances/a", "instances/b"):
        mask(tmp_path / f"{name}.png")
    data = gf.open_dataset(tmp_path)
    assert ([sample.name for sample in data], data.unannotated) == (["images/a"], [])
    assert "have no photo: masks/b.png, masks/x/c.png" in caplog.text


def test_an_exact_name_wins(tmp_path):
    names = ("a", "a_color", "a_mask", "ann_1", "images/a")
    data = gf.open_dataset(masked(tmp_path, *names))
    assert [sample.files[1] for sample in data] == [tmp_path / f"masks/{n}.png" for n in names]


@pytest.mark.parametrize("left", ["objects.json", "summary.csv", "overlays"])
def test_copied_results_are_not_photos(tmp_path, left):
    saved = Path(__file__).parents[1] / "jobs/predict-v1/results"
    for name in ("house.jpg", "copy/overlays/house.jpg"):
        photo(tmp_path / name)
    if left != "overlays":
        shutil.copy(saved / left, tmp_path / "copy")
        photo(tmp_path / "copy/rectified/other.jpg")
        mask(tmp_path / "copy/labels/house.png")
    assert found(tmp_path) == ["house"]
    assert found(tmp_path / "copy/overlays") == ["house"]
