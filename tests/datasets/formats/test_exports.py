"""Every format of drawn objects, on one scene: a door in a facade."""

import base64
import io
import math
import pickle

import numpy as np
import pytest
from PIL import Image

import gpufacade as gf
from gpufacade.regions import sets
from tests.datasets.builders import letters, mask, names, photo, write

SHAPE = (4, 8)
SCENE = [
    ".ffffff.",
    ".fddfff.",
    ".fddfff.",
    "........",
]
DOOR, FACADE = [[2, 1], [4, 1], [4, 3], [2, 3]], [[1, 0], [7, 0], [7, 3], [1, 3]]


def coco(file_name="a.jpg", shape=SHAPE, facade=FACADE, **door):
    return {
        "images": [
            {"id": 0, "file_name": file_name, "height": shape[0], "width": shape[1]},
            {"id": 1, "file_name": "blank.jpg"},
        ],
        "categories": [
            {"id": n, "name": name} for n, name in enumerate(["facade", "door", "car", "facade"])
        ],
        "annotations": [
            {"image_id": 0, "category_id": 1, "bbox": [2, 1, 2, 2], **door},
            {"image_id": 0, "category_id": 3, "segmentation": [np.ravel(facade).tolist()]},
        ],
    }


def labelme(*door, **fields):
    shapes = [{"label": "door", **shape} for shape in door or [{"points": DOOR}]]
    shapes += [
        {"label": "facade", "points": FACADE},
        {"label": "x", "points": [[0, 0]], "shape_type": "point"},
    ]
    return {
        "shapes": shapes,
        "imagePath": "..\\old\\a.jpg",
        "imageHeight": 4,
        "imageWidth": 8,
        **fields,
    }


def via(door=None, attributes=lambda name: {"part": name}, collect=list):
    xs, ys = np.transpose(FACADE).tolist()
    shapes = {
        "door": door or {"name": "rect", "x": 2, "y": 1, "width": 2, "height": 2},
        "facade": {"name": "polygon", "all_points_x": xs, "all_points_y": ys},
    }
    regions = [
        {"shape_attributes": s, "region_attributes": attributes(n)} for n, s in shapes.items()
    ]
    return {"a.jpg123": {"filename": "a.jpg", "regions": collect(regions)}}


def cmp_object(name, rows, columns):
    values = [f"<x>\n{row / 4}\n</x>" for row in rows] + [f"<y> {c / 8} </y>" for c in columns]
    return f"<object><points>{''.join(values)}</points><labelname>\n{name}\n</labelname></object>\n"


def encoded(values):
    Image.fromarray(values).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


YOLO = "1 0.375 0.5 0.25 0.5\r\n\r\n0 0.125 0 0.875 0 0.875 0.75 0.125 0.75\r\n"
CMP = cmp_object("door", (2, 3), (3, 4)) + cmp_object("facade", (1, 3), (2, 7))
HALVES = [
    {"points": [[x, 1], [x + 1, 3]], "shape_type": "rectangle", "group_id": 0} for x in (2, 3)
]
PATCH = {
    "points": [[2, 1], [3, 2]],
    "shape_type": "mask",
    "mask": encoded(np.ones((2, 2), np.uint8)),
}
TURNED = {"name": "ellipse", "cx": 3, "cy": 2, "rx": "1.1", "ry": 1, "theta": math.pi / 2}
EXPORTS = {
    "coco box": {"x.json": coco(segmentation=[])},
    "coco polygons": {
        "x.json": coco(segmentation=[[2, 1, 3, 1, 3, 3, 2, 3], [3, 1, 4, 1, 4, 3, 3, 3]])
    },
    "coco counts": {"x.json": coco(segmentation={"size": [4, 8], "counts": [9, 2, 2, 2, 17]})},
    # 9, 2, 2, then 2 - 2 and 17 - 2
    "coco packed": {"x.json": coco(segmentation={"size": [4, 8], "counts": "9220?"})},
    "coco counts in a list": {"x.json": coco(segmentation=[{"size": [4, 8], "counts": "9220?"}])},
    "coco painted in cvat": {"x.json": coco(iscrowd=1, attributes={"occluded": False})},
    "coco local files": {"x.json": coco("/data/local-files/?d=old/a.jpg")},
    "coco moved": {"annotations/x.json": coco("C:\\old\\A.JPG"), "other.json": {"a": 1}},
    "labelme polygon": {"images/a.json": labelme()},
    "labelme elsewhere": {"labels/x.json": labelme()},
    "labelme renamed": {"images/a.json": labelme(imagePath="before.jpg")},
    "labelme group": {"images/a.json": labelme(*HALVES)},
    "labelme circle": {
        "images/a.json": labelme({"points": [[3, 2], [4, 2]], "shape_type": "circle"})
    },
    "labelme mask": {"images/a.json": labelme(PATCH)},
    "via": {"x.json": via()},
    "via 1": {"x.json": via(collect=lambda regions: dict(enumerate(regions)))},
    "via project": {"x.json": {"_via_settings": {}, "_via_img_metadata": via(TURNED)}},
    "via check boxes": {
        "x.json": via(attributes=lambda name: {"age": "old", "Class": {name: True}})
    },
    "yolo": {"labels/a.txt": YOLO, "data.yaml": "names: [facade, door]"},
    "yolo numbered": {"labels/a.txt": YOLO, "data.yml": "names:\n  1: door\n  0: facade"},
    "yolo beside": {"images/a.txt": YOLO, "images/classes.txt": "facade\ndoor\n"},
    "yolo darknet": {"images/a.txt": YOLO, "images/_darknet.labels": "facade\ndoor"},
    "cmp": {"images/a.xml": CMP},
}


def export(root, files):
    photo(root / "images/a.jpg", SHAPE)
    for name, content in files.items():
        write(root / name, content)
    return root


@pytest.mark.parametrize("name", EXPORTS)
def test_every_format_gives_the_same_scene(tmp_path, name):
    data = pickle.loads(pickle.dumps(gf.open_dataset(export(tmp_path, EXPORTS[name]))))
    assert letters(data) == SCENE
    annotation = data.samples[0].read_annotation()
    assert [data.class_names[i] for i in annotation.region_classes] == [
        "door",
        "facade",
        "background",
    ]
    assert sets.areas(annotation.regions).tolist() == [4, 18, 14]
    assert len(annotation.regions.runs) == 2 + 3 + 7


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("coco moved", "annotations/x.json"),
        ("via", "x.json"),
        ("yolo", "data.yaml"),
        ("cmp", "images/a.xml"),
    ],
)
def test_data_may_be_the_annotation_file(tmp_path, name, file):
    export(tmp_path, EXPORTS[name] | {"rival.json": coco()})
    assert letters(gf.open_dataset(tmp_path / file)) == SCENE


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"x.json": coco(shape=(40, 80))}, r"x.json is for 80×40 pixels.*a.jpg is 8×4"),
        ({"x.json": coco(segmentation={"size": [2, 2], "counts": [4]})}, "is for 2×2 pixels"),
        ({"x.json": coco(segmentation={"size": [4, 8], "counts": [4]})}, "does not add up"),
        ({"x.json": coco(bbox=[20, 10, 20, 20])}, "x = 40.*a.jpg is 8×4; was it resized"),
        ({"x.json": coco(category_id=9)}, "category 9, which it does not list"),
        ({"x.json": coco(bbox=[math.nan, 0, 1, 1])}, "not pairs of coordinates"),
        ({"x.json": coco("gone.jpg")}, "1 annotated photos are not in .*gone.jpg"),
        ({"x.json": coco(), "y.json": coco()}, "annotated in .*x.json and again in .*y.json"),
        ({"x.json": coco(), "y.json": via()}, "several formats, COCO .* and VIA"),
        ({"x.json": '{"images": ['}, "x.json is not valid JSON"),
        ({"a.json": labelme(imageWidth=4, imageHeight=8)}, "EXIF rotation"),
        ({"a.json": labelme({})}, "the field 'points' is missing"),
        ({"x.json": via({"name": "circle", "cx": 30, "cy": 2, "r": 1})}, "x = 31.*a.jpg is 8×4"),
        ({"x.json": via(attributes=lambda name: {"a": name, "b": "x"})}, "rename that one"),
        ({"labels/a.txt": YOLO}, "give the names with --classes"),
        (
            {"labels/a.txt": YOLO, "classes.txt": "facade"},
            "line 1 has the class 1, which has no name",
        ),
        ({"labels/a.txt": "0 3 2 2 2", "classes.txt": "facade"}, "line 1 is no box"),
        (
            {"labels/a.txt": "0 0,5 0,5 0,2 0,2", "classes.txt": "facade"},
            "line 1 is not all numbers",
        ),
        ({"images/a.xml": CMP[:-20]}, "a.xml is not CMP's XML"),
        ({"images/a.xml": "<object>" * 33 + CMP}, "nested deeper than the limit of 32"),
        ({"images/a.txt": "a house with a door"}, "none of the 1 .* by a mask of its name"),
        ({"images/a.xml": "<annotation></annotation>"}, "a.xml is Pascal VOC's XML"),
        ({"x.xml": "<annotations><image/></annotations>"}, "x.xml is CVAT's XML.*export COCO"),
        ({"x.json": [{"annotations": [{"completed_by": 1}]}]}, "Label Studio's own JSON"),
        ({"x.json": coco() | {"annotations": []}}, "x.json is COCO and has 0 annotations"),
        ({"images/a.txt": "", "obj.names": "door"}, "the 1 YOLO label files are all empty"),
        ({"labels/b.txt": YOLO}, "no photo has the name of labels/b.txt"),
        (
            {"x.json": coco(bbox=[0.25, 0.25, 0.25, 0.5], facade=np.divide(FACADE, [8, 4]))},
            "no coordinate exceeds 1",
        ),
    ],
)
def test_faults_are_named(tmp_path, files, cause):
    with pytest.raises(gf.DatasetError, match=cause):
        gf.open_dataset(export(tmp_path, files)).survey()


def test_a_crowd_has_pixels_but_is_no_object(tmp_path):
    data = gf.open_dataset(export(tmp_path, {"x.json": coco(iscrowd=1)}))
    assert letters(data) == SCENE
    classes = data.samples[0].read_annotation().region_classes
    assert [data.class_names[index] for index in classes] == ["facade", "background"]


@pytest.mark.parametrize(("name", "stray"), [("yolo", "labels/b.txt"), ("cmp", "images/b.xml")])
def test_an_annotation_without_a_photo_is_named(tmp_path, caplog, name, stray):
    files = {stray: YOLO if name == "yolo" else CMP, "ids.txt": "1\n2\n3\n4\n5"}
    gf.open_dataset(export(tmp_path, EXPORTS[name] | files))
    assert caplog.messages == [f"1 files of annotations have no photo: {stray}"]


def test_percent_encoded_names_pair_and_an_exact_name_wins(tmp_path):
    for name in ("façade 1", "b c", "b%20c"):
        photo(tmp_path / f"images/{name}.jpg", SHAPE)
    for name in ("fa%C3%A7ade%201", "b%20c"):
        write(tmp_path / f"labels/{name}.txt", YOLO)
    write(tmp_path / "classes.txt", "facade\ndoor")
    assert names(gf.open_dataset(tmp_path)) == ["images/b%20c", "images/façade 1"]


def test_given_classes_may_not_shift_yolos_own(tmp_path):
    given = write(tmp_path / "mine.txt", "door\nfacade")
    with pytest.raises(
        gf.DatasetError, match=r"0 is door in .*mine.txt, but facade in .*data.yaml"
    ):
        gf.open_dataset(export(tmp_path / "data", EXPORTS["yolo"]), given)


def test_yolo_labels_drawn_without_a_quarter_turn_are_refused(tmp_path):
    export(tmp_path, {"labels/a.txt": "0 0.25 0.25 0.25 0.25", "classes.txt": "door"})
    pixels, exif = np.zeros((80, 160), np.uint8), Image.Exif()
    pixels[10:30, 20:60], exif[274] = 255, 6
    Image.fromarray(pixels).save(tmp_path / "images/a.jpg", exif=exif)
    with pytest.raises(gf.DatasetError, match="EXIF orientation tag 6"):
        gf.open_dataset(tmp_path).survey()
    write(tmp_path / "labels/a.txt", "0 0.75 0.25 0.25 0.25")
    assert gf.open_dataset(tmp_path).survey().pixels["door"] == 800


def test_cvat_turns_a_box_clockwise(tmp_path):
    document = coco(bbox=[1.5, 1.75, 3, 0.5], attributes={"occluded": False, "rotation": 45.0})
    data = gf.open_dataset(export(tmp_path, {"x.json": document}))
    assert letters(data) == [".ffffff.", ".fdffff.", ".ffdfff.", "........"]


def test_yolo_labels_as_powershell_writes_them(tmp_path):
    export(tmp_path, EXPORTS["yolo"]).joinpath("labels/a.txt").write_text(YOLO, "utf-16")
    assert letters(gf.open_dataset(tmp_path)) == SCENE


def test_packed_counts_that_are_long_or_shrink(tmp_path):
    photo(tmp_path / "a.jpg", (10, 10))
    # 40 = 8 + 32 * 1 takes two characters; then 5, 5, then 2 - 5 and 48 - 5
    document = coco(shape=(10, 10), segmentation={"size": [10, 10], "counts": "X155M[1"})
    write(tmp_path / "x.json", document)
    door = sets.mask(gf.open_dataset(tmp_path).samples[0].read_annotation().regions, 0)
    assert np.flatnonzero(door.T).tolist() == [40, 41, 42, 43, 44, 50, 51]


def test_coco_keeps_the_classes_and_photos_in_use(tmp_path):
    photo(tmp_path / "blank.jpg")
    data = gf.open_dataset(export(tmp_path, {"x.json": coco()}))
    assert data.class_names == ("background", "door", "facade")
    assert (names(data), [p.name for p in data.unannotated]) == (["images/a"], ["blank"])


def test_each_split_finds_its_own_photo_of_a_name(tmp_path):
    for split in ("train", "valid"):
        photo(tmp_path / split / "unnamed" / "a.jpg", SHAPE)
        write(tmp_path / split / "_annotations.coco.json", coco())
    data = gf.open_dataset(tmp_path)
    assert names(data.for_training()) == ["train/unnamed/a"]
    assert names(data.for_testing()) == ["valid/unnamed/a"]


@pytest.mark.parametrize(
    "files",
    [
        {"export.json": coco("x/a.jpg")},
        {"annotations/export.json": coco("C:\\old\\x\\a.jpg")},
        {"x/a.json": labelme(imagePath="a.jpg")},
        {"x/export.json": via()},
    ],
)
def test_the_annotation_of_a_deleted_photo_goes_to_no_other(tmp_path, files):
    for name in ("x/b.jpg", "y/a.jpg"):
        photo(tmp_path / name, SHAPE)
    for name, content in files.items():
        write(tmp_path / name, content)
    with pytest.raises(gf.DatasetError, match=r"1 annotated photos are not in .*a\.jpg"):
        gf.open_dataset(tmp_path)


def test_yolo_splits_lie_below_its_path(tmp_path, caplog):
    for name in ("p/test_1", "q/test_2"):
        photo(tmp_path / f"set/{name}.jpg", SHAPE)
        write(tmp_path / f"set/{name}.txt", YOLO)
    write(tmp_path / "data.yaml", "path: /home/test/set\ntrain: p\nval: q\nnames: [a, b]")
    assert gf.open_dataset(tmp_path).splits == {"train": {"set/p/test_1"}, "val": {"set/q/test_2"}}
    assert not caplog.text
    write(tmp_path / "data.yaml", "train: gone\nnames: [a, b]")
    gf.open_dataset(tmp_path)
    assert "no photo found for train: gone" in caplog.text


def test_yolo_validation_that_repeats_training_is_no_split(tmp_path):
    photo(tmp_path / "held/b.jpg", SHAPE)
    settings = "train: images\nval: images\ntest: held\nnames: [facade, door]"
    export(tmp_path, {"labels/a.txt": YOLO, "held/b.txt": YOLO, "data.yaml": settings})
    data = gf.open_dataset(tmp_path)
    assert (names(data.for_training()), names(data.for_testing())) == (["images/a"], ["held/b"])


def test_files_name_the_splits_of_one_folder(tmp_path):
    photo(tmp_path / "images/b.jpg", SHAPE)
    export(tmp_path, {"instances_train2017.json": coco(), "instances_val2017.json": coco("b.jpg")})
    assert names(gf.open_dataset(tmp_path).for_testing()) == ["images/b"]
    assert names(gf.open_dataset(tmp_path / "instances_val2017.json").for_training()) == [
        "images/b"
    ]


def test_labelme_may_embed_its_photo(tmp_path):
    pixels = np.arange(96, dtype=np.uint8).reshape(*SHAPE, 3)
    data = gf.open_dataset(write(tmp_path / "a.json", labelme(imageData=encoded(pixels))))
    assert (names(data), letters(data)) == (["a"], SCENE)
    np.testing.assert_array_equal(data.samples[0].read_image(), pixels)


def test_yolo_splits_survive_a_renamed_folder(tmp_path):
    for name, labels in (("x/a", YOLO), ("y/b", ""), ("y/c", None)):
        photo(tmp_path / f"images/{name}.jpg", SHAPE)
        if labels is not None:
            write(tmp_path / f"labels/{name}.txt", labels)
    settings = (
        "train: ../old/images/x/\nval: [/old/images/y]\ntest: ../test/images\nnames: [no, 1.10]"
    )
    data = gf.open_dataset(write(tmp_path / "data.yaml", settings).parent)
    assert data.class_names == ("background", "no", "1.10")
    assert names(data.for_training()) == ["images/x/a"]
    assert letters(data.for_testing()) == ["........"] * 4
    assert [p.name for p in data.unannotated] == ["images/y/c"]


def test_cmp_has_pixels_from_masks_and_objects_from_boxes(tmp_path):
    mask(tmp_path / "images/a.png", np.repeat(np.uint8([[2], [2], [3], [3]]), 8, axis=1))
    data = gf.open_dataset(export(tmp_path, EXPORTS["cmp"]), "cmp", mapping={"door": "gate"})
    assert letters(data) == ["ffffffff"] * 2 + ["wwwwwwww"] * 2
    classes = data.samples[0].read_annotation().region_classes
    assert [data.class_names[i] for i in classes] == ["gate", "facade", "background"]
    assert [file.name for file in data.samples[0].files] == ["a.jpg", "a.png", "a.xml"]


@pytest.mark.parametrize("given", [None, "may/classes.txt"])
def test_each_yolo_export_in_a_folder_has_its_own_classes(tmp_path, given):
    for month, classes in (("june", "door\nwall"), ("may", "wall\ndoor")):
        photo(tmp_path / f"{month}/images/a.jpg", (1, 2))
        write(tmp_path / f"{month}/labels/a.txt", "0 0.25 0.5 0.5 1\n1 0.75 0.5 0.5 1")
        write(tmp_path / f"{month}/classes.txt", classes)
    data = gf.open_dataset(tmp_path, given)
    assert (letters(data, 0), letters(data, 1)) == (["dw"], ["wd"])


@pytest.mark.parametrize(
    ("picture", "label"),
    [
        ("a 1.v2", "?d=a%201.v2"),
        ("a", "_d=a"),
        ("street/a", "?d=street%2Fa"),
        ("street/a", "?d=street%5Ca"),
        ("street/a", "a"),
        ("a", "3f2a9c01-a"),
        ("a", "77b0e1d4__3f2a9c01-a"),
    ],
)
def test_yolo_labels_as_label_studio_names_them(tmp_path, picture, label):
    for name in (picture, "b"):
        photo(tmp_path / f"images/{name}.jpg", SHAPE)
    for name, text in ((label, YOLO), ("?d=b", ""), ("20240501-b", YOLO)):
        write(tmp_path / f"labels/{name}.txt", text)
    write(tmp_path / "classes.txt", "door\nfacade")
    write(tmp_path / "notes.json", {"info": {"contributor": "Label Studio"}})
    files = {sample.name: sample.files[1].stem for sample in gf.open_dataset(tmp_path)}
    assert files == {f"images/{picture}": label, "images/b": "?d=b"}


def test_coco_of_photos_that_were_uploaded_to_label_studio(tmp_path):
    document = coco()
    document["images"][0]["file_name"] = "/data/upload/1/3f2a9c01-a.jpg"
    assert names(gf.open_dataset(export(tmp_path, {"x.json": document}))) == ["images/a"]
