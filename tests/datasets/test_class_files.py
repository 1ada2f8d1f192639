import pytest

from gpufacade.datasets.class_files import read_class_file
from gpufacade.datasets.classes import distinct_colours, unite
from gpufacade.errors import DatasetError
from tests.datasets.builders import write

INDICES = {0: "brick wall", 1: "fenêtre"}
COLOURS = {(200, 0, 0): "brick wall", (0, 16, 255): "fenêtre"}


@pytest.mark.parametrize(
    ("text", "by_index", "by_colour"),
    [
        ("name,index,r,g,b\nbrick wall,0,200,0,0\nfenêtre,1,0,16,255", INDICES, COLOURS),
        (
            "\ufeffsep=;\r\nClasses;\r\n;\r\nID;Name\r\n1,0;fenêtre\r\n0;brick wall \r\n;\r\n",
            INDICES,
            {},
        ),
        ("Pixel Value, Class\n0, brick wall\n1, fenêtre\n", INDICES, {}),
        ("label,name,notes\n0,brick wall,\n1,fenêtre,new\n", INDICES, {}),
        ("Color\tClass name\n#C80000\tbrick wall\n0010ff\tfenêtre\n", {}, COLOURS),
        ('class,rgb\nbrick wall,"200,0,0"\nfenêtre,"(0, 16, 255)"\n', {}, COLOURS),
        ("name;colour\nbrick wall;200,0,0\nfenêtre;0,16,255\n", {}, COLOURS),
        ("0,brick wall,200,0,0\n1,fenêtre,0,16,255\n", INDICES, COLOURS),
        ("brick wall,#c80000\nfenêtre,#0010ff\n", {}, COLOURS),
        ("1 fenêtre\n0 brick wall\n", INDICES, {}),
        ("brick wall\rfenêtre\r", INDICES, {}),
        ("1: fenêtre\n0: brick wall\n", INDICES, {}),
        ("Labels\nbrick wall\nfenêtre\n", INDICES, {}),
        ("7\n3\n", {0: "7", 1: "3"}, {}),
        ("__ignore__\n_background_\nx", {255: "__ignore__", 0: "_background_", 1: "x"}, {}),
        ("type 1\nlabel\n", {0: "type 1", 1: "label"}, {}),
        ("type 1\ntype 2\n", {0: "type 1", 1: "type 2"}, {}),
        (
            "# label:color_rgb:parts:actions\nbrick wall:200,0,0::\nfenêtre:0,16,255::\n",
            INDICES,
            COLOURS,
        ),
        ("brick wall:200;0;0::\r\nfenêtre:0;16;255::\r\n;;\r\n", INDICES, COLOURS),
    ],
)
def test_files_as_people_save_them(tmp_path, text, by_index, by_colour):
    classes = read_class_file(write(tmp_path / "classes", text))
    assert (classes.by_index, classes.by_colour) == (by_index, by_colour)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "names no class"),
        ("name,index\nwall,1\ndoor,1", "line 3 gives 'door' the index 1 of 'wall'"),
        ("name,colour\nwall,#000000\ndoor,0 0 0", "line 3 gives 'door' the colour"),
        ("name,index\nwall,one", "line 2 has 'one' where a whole number"),
        ("name,r,g,b\nwall,300,0,0", "line 2 has '300 0 0' where a colour"),
        ("name,colour\nwall,1,2,3", "line 2 has more cells"),
        ("name,notes\nwall,old", "needs a column headed index"),
        ("1 wall 7\n2 door 9", "line 1 is not a name with an index"),
        ("#c80000\n#0010ff", "line 1"),
    ],
)
def test_an_unclear_file_is_refused_with_its_line(tmp_path, text, cause):
    with pytest.raises(DatasetError, match=cause):
        read_class_file(write(tmp_path / "classes", text))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_usual_encodings_are_read(tmp_path, encoding):
    (tmp_path / "classes").write_bytes("fenêtre,1\r\nmur,2\r\n".encode(encoding))
    assert read_class_file(tmp_path / "classes").names == ("fenêtre", "mur")


@pytest.mark.parametrize("names", ["[brick wall, fenêtre]", "\n  1: fenêtre\n  0: brick wall"])
def test_yolos_settings_are_a_file_of_classes(tmp_path, names):
    assert (
        read_class_file(write(tmp_path / "data.yaml", f"nc: 2\nnames: {names}")).by_index == INDICES
    )


def test_spellings_of_one_class_are_united():
    spellings = ["_background_", "Cafe\u0301", "caf\u00e9 ", "__ignore__", "Void"]
    classes, lookup = unite(spellings)
    assert classes == ("background", "Caf\u00e9")
    assert [lookup[name] for name in spellings] == [0, 1, 1, -1, -1]


def test_no_two_classes_share_a_colour():
    classes = ["wall", "facade", *map(str, range(253))]
    colours = distinct_colours(classes, {"0": (1, 2, 3), "1": (1, 2, 3)}).tolist()
    assert len(set(map(tuple, colours))) == 255
    assert colours[2] == [1, 2, 3]
