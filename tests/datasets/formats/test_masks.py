import numpy as np
import pytest
from PIL import Image

import gpufacade as gf
from gpufacade.regions import sets
from tests.datasets.builders import CLASSES, PALETTE, indices, mask, masked, photo, write
from tests.references import tifffile

SHAPE = (20, 30)
VALUES = indices(SHAPE)
VOC = [(0, 0, 0), (128, 0, 0), (0, 128, 0), (128, 128, 0)]
ONLY_INDICES = "name,index\nvoid,0\nwall,1\nwindow,2\n"


def read(root, values, palette=None, classes=CLASSES):
    photo(root / "images/a.jpg", SHAPE)
    mask(root / "masks/a.png", values, palette)
    write(root / "classes.csv", classes)
    return gf.open_dataset(root).samples[0].read_annotation()


@pytest.mark.parametrize(
    ("values", "palette", "classes"),
    [
        pytest.param(VALUES, None, CLASSES, id="grey"),
        pytest.param(VALUES.astype(np.uint16), None, CLASSES, id="16-bit"),
        pytest.param(np.dstack([VALUES] * 3), None, CLASSES, id="grey as RGB"),
        pytest.param(PALETTE[VALUES], None, CLASSES, id="colour"),
        pytest.param(np.dstack([PALETTE[VALUES], 255 + 0 * VALUES]), None, CLASSES, id="RGBA"),
        pytest.param(np.dstack([PALETTE[VALUES], 0 * VALUES]), None, CLASSES, id="padded"),
        pytest.param(
            np.dstack([PALETTE[VALUES.clip(1)], VALUES.clip(0, 1) * 255]),
            None,
            CLASSES.replace("void,0,0,0,0\n", ""),
            id="transparent",
        ),
        pytest.param(VALUES, PALETTE, CLASSES, id="palette"),
        pytest.param(2 - VALUES, PALETTE[::-1], CLASSES, id="renumbered palette"),
        pytest.param(
            2 - VALUES, [(2,) * 3, (1,) * 3, (0,) * 3], ONLY_INDICES, id="palette of greys"
        ),
        pytest.param(VALUES, VOC, CLASSES, id="stock palette"),
        pytest.param(VALUES, [(9, 9, 0), (7, 0, 7), (0, 5, 5)], ONLY_INDICES, id="any palette"),
    ],
)
def test_every_kind_of_mask_gives_the_same_classes(tmp_path, values, palette, classes):
    annotation = read(tmp_path, values, palette, classes)
    assert annotation.class_map.dtype == np.int16 and annotation.blended == 0
    np.testing.assert_array_equal(annotation.class_map, VALUES.astype(int) - 1)


@pytest.mark.parametrize("second", [1, 255])
def test_a_bilevel_mask(tmp_path, second):
    annotation = read(tmp_path, VALUES == 2, classes=f"wall,0\nwindow,{second}")
    np.testing.assert_array_equal(annotation.class_map, VALUES == 2)


def test_transparent_pixels_differ_from_black_ones(tmp_path):
    classes, drawn = "wall,#ffffff\nwindow,#000000", VALUES == 2
    annotation = read(
        tmp_path, np.dstack([0 * VALUES] * 3 + [np.uint8(255) * drawn]), None, classes
    )
    np.testing.assert_array_equal(annotation.class_map, np.where(drawn, 1, -1))

    shrunk = Image.fromarray(drawn.astype(np.uint8))
    shrunk.putpalette([255, 255, 255, 0, 0, 0])
    shrunk.save(tmp_path / "masks/a.png", transparency=0)
    again = gf.open_dataset(tmp_path).samples[0].read_annotation()
    np.testing.assert_array_equal(again.class_map, annotation.class_map)

    blank = read(tmp_path, np.dstack([0 * VALUES] * 4), None, "window,#ff0000")
    assert (blank.class_map == -1).all()


def test_indices_in_16_bit_colour_are_not_read_as_zeros(tmp_path):
    read(tmp_path, VALUES)
    (tmp_path / "masks/a.png").unlink()
    tifffile.imwrite(tmp_path / "masks/a.tif", np.dstack([VALUES] * 3).astype(np.uint16))
    with pytest.raises(gf.DatasetError, match="16-bit channels"):
        gf.open_dataset(tmp_path).survey()
    tifffile.imwrite(tmp_path / "masks/a.tif", PALETTE[VALUES] * np.uint16(257))
    assert gf.open_dataset(tmp_path).survey().pixels == {"wall": 558, "window": 12}


def test_regions_are_connected_areas(tmp_path, each_backend):
    values = VALUES.copy()
    values[5:7, 7:9] = 2  # touches the other window at a corner
    annotation = read(tmp_path, values)
    assert annotation.region_classes.tolist() == [0, 1, 1]
    assert sets.areas(annotation.regions).tolist() == [19 * 30 - 16, 12, 4]


def test_a_mask_of_void_has_no_regions(tmp_path):
    annotation = read(tmp_path, 0 * VALUES)
    assert len(annotation.regions) == len(annotation.region_classes) == 0


def test_blended_edges_become_void_and_are_counted(tmp_path):
    colours = PALETTE[VALUES]
    colours[2:5, 7], colours[5, 3:7] = (100, 0, 100), (150, 0, 50)
    annotation = read(tmp_path, colours)
    assert annotation.blended == 7
    assert (annotation.class_map == -1).sum() == 30 + 7
    assert "7 blended pixels" in str(gf.open_dataset(tmp_path).survey())


def test_an_unknown_area_is_named(tmp_path):
    colours, values = PALETTE[VALUES], VALUES.copy()
    colours[10:15, 10:15], values[10:15, 10:15] = (1, 2, 3), 255
    with pytest.raises(gf.DatasetError, match=r"a.png has 25 pixels of the colour \(1, 2, 3\)"):
        read(tmp_path, colours)
    with pytest.raises(gf.DatasetError, match="25 pixels of the value 255"):
        read(tmp_path, values)


def test_noise_is_not_taken_for_blending(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (*SHAPE, 3), np.uint8)
    with pytest.raises(gf.DatasetError, match=r"masks/a.png.* looks like a photo"):
        read(tmp_path, noise)
    with pytest.raises(gf.DatasetError, match="no class of"):
        gf.open_dataset(tmp_path, masks="masks").survey()


def test_a_palette_of_another_class_set_is_refused(tmp_path):
    with pytest.raises(gf.DatasetError, match=r"colour \(7, 0, 7\).*indices alone"):
        read(tmp_path, VALUES, [(0, 0, 0), (7, 0, 7), (0, 5, 5)])


def test_a_stock_palette_with_two_meanings_is_refused(tmp_path):
    classes = "void,0,0,0,0\nwall,1,0,128,0\nwindow,2,128,0,0"
    with pytest.raises(gf.DatasetError, match="wall by its index and window by its colour"):
        read(tmp_path, VALUES, VOC, classes)


def test_indices_are_refused_where_palettes_differ(tmp_path):
    photo(tmp_path / "images/b.jpg", SHAPE)
    mask(tmp_path / "masks/b.png", 2 - VALUES, PALETTE[::-1])
    with pytest.raises(gf.DatasetError, match=r"one colour in .*a.png and another in .*b.png"):
        read(tmp_path, VALUES, PALETTE, ONLY_INDICES)


def test_a_wrong_size_names_both_files(tmp_path):
    with pytest.raises(gf.DatasetError, match=r"a.png is for 12×8 pixels.*a.jpg is 30×20$"):
        read(tmp_path, indices())


def test_a_mask_fits_the_upright_photo(tmp_path):
    read(tmp_path, VALUES)
    sample = gf.open_dataset(tmp_path).samples[0]
    exif = Image.Exif()
    exif[274] = 6
    photo(sample.path, SHAPE[::-1], exif=exif)
    assert sample.read_annotation().class_map.shape == sample.read_image().shape[:2] == SHAPE
    photo(sample.path, SHAPE, exif=exif)
    with pytest.raises(gf.DatasetError, match="EXIF rotation"):
        sample.read_annotation()


def test_damaged_and_lossy_masks_are_errors_of_the_data_set(tmp_path):
    read(tmp_path, VALUES)
    data = gf.open_dataset(tmp_path)
    Image.fromarray(VALUES).save(tmp_path / "masks/a.png", "JPEG")
    with pytest.raises(gf.DatasetError, match="is a JPEG"):
        data.survey()
    write(tmp_path / "masks/a.png", "")
    with pytest.raises(gf.DatasetError, match=r"the mask .*a\.png is empty"):
        data.survey()


GREYS = "door:1,1,1::\nbackground:2,2,2::\nwall:3,3,3::\n"


@pytest.mark.parametrize(
    ("first", "second", "pixels"),
    [
        ([1, 2, 2], [1, 2, 3], {"door": 400, "background": 600, "wall": 200}),
        ([1, 2, 2], [0, 1, 2], {"door": 200, "background": 400, "wall": 600}),
        ([1, 2, 2], [1, 1, 2], "1 of .*a.png is background by its index and door by its colour"),
        ([1, 2, 3], [0, 1, 2], r"b.png has 200 pixels of the colour \(0, 0, 0\)"),
    ],
)
def test_grey_masks_are_all_read_one_way(tmp_path, first, second, pixels):
    for name, stripes in (("a", first), ("b", second)):
        photo(tmp_path / f"images/{name}.jpg", SHAPE)
        mask(tmp_path / f"masks/{name}.png", np.tile(np.repeat(np.uint8(stripes), 10), (20, 1)))
    write(tmp_path / "labelmap.txt", GREYS)
    if isinstance(pixels, dict):
        assert gf.open_dataset(tmp_path).survey().pixels == pixels
    else:
        with pytest.raises(gf.DatasetError, match=pixels):
            gf.open_dataset(tmp_path).survey()


def test_an_unknown_heading_shifts_no_class(tmp_path):
    with pytest.raises(gf.DatasetError, match=r"is 'Klasse' in .* a heading or the class 0"):
        read(tmp_path, VALUES, classes="Klasse\nLeer\nWand\nFenster")
    for classes in ("Leer\nWand\nFenster", "name\nLeer\nWand\nFenster\nTor", "sky\nx\ny\nunused"):
        np.testing.assert_array_equal(read(tmp_path, VALUES, classes=classes).class_map, VALUES)


def test_given_classes_are_compared_with_the_datas_own(tmp_path, caplog):
    root = masked(tmp_path / "data", "a")
    gf.open_dataset(root, write(tmp_path / "same.csv", "window,2\nWall,1\nvoid,0"))
    assert not caplog.text
    renamed = gf.open_dataset(root, write(tmp_path / "renamed.csv", "void,0\nbrick,1\nwindow,2"))
    assert renamed.survey().pixels == {"brick": 72, "window": 12}
    assert "1 is brick in" in caplog.text
    swapped = "void,0\nwindow,1\nwall,2"
    with pytest.raises(gf.DatasetError, match=r"1 is window in .*x.csv, but wall in .*classes.csv"):
        gf.open_dataset(root, write(tmp_path / "x.csv", swapped))
    chosen = gf.open_dataset(root, write(root / "masks/_classes.csv", swapped))
    assert chosen.survey().pixels == {"window": 72, "wall": 12}


@pytest.mark.parametrize(("tag", "axes"), [(2, 1), (3, (0, 1)), (4, 0)])
def test_a_mask_drawn_without_the_photos_turn_is_refused(tmp_path, tag, axes):
    read(tmp_path, VALUES)
    exif = Image.Exif()
    exif[274] = tag
    Image.fromarray(PALETTE[VALUES]).save(tmp_path / "images/a.jpg", exif=exif)
    with pytest.raises(gf.DatasetError, match=f"EXIF orientation tag {tag}"):
        gf.open_dataset(tmp_path).survey()
    mask(tmp_path / "masks/a.png", np.flip(VALUES, axes))
    assert gf.open_dataset(tmp_path).survey().pixels == {"wall": 558, "window": 12}


@pytest.fixture
def numbered_anew(tmp_path):
    """As LabelMe writes them: 1 is wall in one folder, and window in the other."""
    for folder, classes, values in (
        ("a", "wall\nwindow", indices()),
        ("b", "window", indices() // 2),
    ):
        photo(tmp_path / f"set/{folder}/img.png")
        mask(tmp_path / f"set/{folder}/label.png", values)
        write(tmp_path / f"set/{folder}/label_names.txt", f"_background_\n{classes}")
    return tmp_path / "set"


@pytest.mark.parametrize("given", [None, "a/label_names.txt", "b/label_names.txt"])
def test_each_mask_is_read_by_the_classes_beside_it(numbered_anew, given):
    pixels = gf.open_dataset(numbered_anew, given).survey().pixels
    assert pixels == {"background": 12 + 84, "wall": 72, "window": 12 + 12}


@pytest.mark.parametrize("place", ["all.txt", "set/all.txt", "set/label_names.txt"])
def test_one_file_for_masks_that_are_numbered_anew_is_refused(numbered_anew, place):
    given = write(numbered_anew.parent / place, "_background_\nwall\nwindow")
    with pytest.raises(gf.DatasetError, match=r"1 is wall in .*, but window in .*b.label_names"):
        gf.open_dataset(numbered_anew, given)
