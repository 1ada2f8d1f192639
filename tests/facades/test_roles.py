import pytest

from gpufacade import InputError
from gpufacade.facades.roles import find_roles


def named(classes, given=None):
    classes = classes.split(",")
    return ["+".join(classes[k] for k in role) for role in find_roles(classes, given)]


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        ("building,car,door,sky,window", ["window", "door", "building+door+window"]),
        ("window,wall,balcony,roof,chimney,shop", ["window", "", "window+wall+balcony+shop"]),
        ("background,Façade,Windows,window sill", ["Windows", "", "Façade+Windows+window sill"]),
        ("wall,basement_window,tree", ["basement_window", "", "wall+basement_window"]),
        ("facade,balcony-fence,fence,non-building", ["", "", "facade+balcony-fence"]),
        ("background,window,arch,door", ["window", "door", ""]),
        ("1,2", ["", "", ""]),
    ],
)
def test_names_say_their_roles(classes, expected):
    assert named(classes) == expected


def test_the_first_synonym_that_names_a_part_counts():
    walls = ["building, edifice", "house", "Wall (brick)", "edifice;building", "column, pillar"]
    openings = ["windowpane, window", "screen door, screen"]
    others = ["car, auto", "sky (no building)", "other (non-wall)"]
    assert find_roles(openings + walls + others, None) == ((0,), (1,), tuple(range(7)))


def test_given_roles_replace_the_guess_and_the_wall_keeps_its_openings():
    given = {"window": ["Fenster"], "wall": ["Wand"]}
    assert named("Wand,Fenster,door,sill,window", given) == ["Fenster", "door", "Wand+Fenster+door"]


@pytest.mark.parametrize("given", [{"roof": ["wall"]}, {"wall": ["Wand"]}, {"wall": "wall"}])
def test_unknown_roles_and_classes_are_named(given):
    with pytest.raises(InputError, match=next(iter(given))):
        find_roles(["wall"], given)
