from pathlib import Path

import pytest

import gpufacade as gf
from gpufacade.datasets.finding import Photo
from gpufacade.jobs.predict.corners import read_corners

HEADER = "photo,x1,y1,x2,y2,x3,y3,x4,y4\n"
POINTS = "10.5,20,1100,20,1100,80,10,80\n"
EXPECTED = [[[20, 10.5], [20, 1100], [80, 10], [80, 1100]]]


def read(text):
    names = ["house", "street/house", "street/007", "x/twin", "y/twin"]
    photos = [Photo(Path(f"in/{name}.jpg").resolve(), name) for name in names]
    Path("corners.csv").write_bytes(text.encode())
    found = read_corners(Path("corners.csv"), photos)
    return {photo.name: found[photo.path] for photo in photos if photo.path in found}


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}house.jpg,{POINTS}",
        f"\ufeff{HEADER}house,{POINTS},,,,,,,,\nx/twin,,,,,,,,\n".replace("\n", "\r\n"),
        "Survey;;\n\nPhoto;X1;Y1;X2;Y2;X3;Y3;X4;Y4\nHOUSE.JPG;10,5;20;1100,000;20;1 100;80;10;80\n",
        f"{HEADER}in/house.jpg,{POINTS}".replace(",", "\t"),
        f"{HEADER}house,{POINTS}".replace(",", ";")
        .replace("10.5", "10,5")
        .replace("1100", "1.100"),
        HEADER.replace(",", ";") + "house;10,5;20;1.100,0;20;1.100;80;10;80\n",
        f'{HEADER}house,10.5,20,"1,100.0",20,"1,100",80,10,80\n',
        f"{HEADER}house,10.5,20,1'100.0,20,1'100,80,10,80\n",
        "photo,row1,col1,row2,col2,row3,col3,row4,col4\nhouse,20,10.5,20,1100,80,10,80,1100\n",
        "id,file,x1,x2,x3,x4,y1,y2,y3,y4,note\n1,house,10.5,1100,1100,10,20,20,80,80,fine\n",
        "image,top left x,top left y,top_right_x,top_right_y,BR x,BR y,bl.x,bl.y\nhouse," + POINTS,
    ],
)
def test_spellings_of_one_table(text):
    assert read(text) == {"house": EXPECTED}


@pytest.mark.parametrize("name", ["street\\007.jpg", "007", "'007", "./in/street/007.jpg"])
def test_spellings_of_one_photo(name):
    assert read(f"{HEADER}{name},{POINTS}") == {"street/007": EXPECTED}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"house,{POINTS}", "needs a header that says which numbers are x and y"),
        (f"{HEADER}twin.jpg,{POINTS}", "line 2: twin.jpg could be"),
        (f"{HEADER}elsewhere/house.jpg,{POINTS}", "lists none of these photos"),
        (f"{HEADER}house,10,20,30\n", "line 2, y2: '' is not a number"),
        (f"{HEADER}house,nan,2,3,4,5,6,7,8\n", "x1: 'nan' is not a number"),
        (f"{HEADER}house,1,{POINTS}", "more cells than the header"),
        (f'{HEADER}house,"1,100",2,3,4,5,6,7,8\n', "1,100 could be about 1 or be 1100"),
        (f"{HEADER}house,1.100,2,3,4,5,6,7,8\n".replace(",", ";"), "1.100 could be"),
        (
            f"{HEADER}house,1.100,2.5,3_5,4,5,6,7,8\n".replace(",", ";").replace("_", ","),
            "1.100 could",
        ),
    ],
)
def test_doubtful_tables_are_refused(text, message):
    with pytest.raises(gf.DatasetError, match=message):
        read(text)


def test_each_row_of_a_photo_is_a_facade_unless_it_repeats_one():
    text = f"{HEADER}house,1,2,3,2,3,4,1,4\nhouse.jpg,{POINTS}house,3,4,1,4,1,2,3,2\n"
    assert read(text) == {"house": [[[2, 1], [2, 3], [4, 1], [4, 3]], *EXPECTED]}


def test_unmatched_rows_and_photos_are_named(caplog):
    read(f"{HEADER}house,{POINTS}hose,{POINTS}")
    assert "hose (line 3)" in caplog.text
    assert "no corners: street/house" in caplog.text
