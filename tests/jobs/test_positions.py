import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import gpufacade as gf
from gpufacade.datasets.finding import Photo
from gpufacade.datasets.synthetic import draw_facade
from gpufacade.io.exif import Shot
from gpufacade.io.photos import Decoded
from gpufacade.io.photosphere import Coverage
from gpufacade.jobs.predict.positions import Position, read_positions
from tests.jobs.runs import assert_as_fresh, predict, summary, table

ID = "1234567890123456"
HEADER = "id,lon,lat,compass_angle\n"
EXPECTED = Position(48.208, -11.5, 264.2)


def read(text, names=(f"batch_1/{ID}",)):
    photos = [Photo(Path(f"in/{name}.jpg").resolve(), name) for name in names]
    Path("positions.csv").write_bytes(text.encode())
    found = read_positions(Path("positions.csv"), photos)
    return [found.get(photo.path) for photo in photos]


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}7,x,y,z\n{ID},-11.5,48.208,264.2\n{ID},-11.50,48.208,-95.8\n",
        f"\ufeffSurvey;\r\n\r\nPhoto;Latitude (°);Longitude (°);Heading\r\n{ID};48,208;-11,5;264,2",
        f"id;lon;lat;compass_angle\n{ID}.0;-11.500;48.208;264.200\n",
        f",panoid,input_latitude,input_longitude,lat,lon,heading\n0,{ID},1,2,48.208,-11.5,264.2\n",
        f"uuid,orig_id,lat,lon,heading,hFoV\nab-cd,{ID},48.208,-11.5,264.2,NaN\n",
        f"Bild\tGPSLatitude\tGPSLongitude\tca\n{ID}.JPG\t48 deg 12' 28.8\" N\t11.5° W\t264.2\n",
        f"id,geometry,compass_angle,computed_compass_angle\n{ID},POINT (-11.5 48.208),264.2,\n",
        "id,lat,lon,computed_geometry,compass_angle,computed_compass_angle\n"
        f"{ID},1,2,\"{{'type': 'Point', 'coordinates': [-11.5, 48.208]}}\",3,264.2\n",
        f'id,note,lon,lat,heading\n{ID},"two\nlines",-11.5,48.208,264.2\n',
    ],
)
def test_spellings_of_one_table(text):
    assert read(text) == [EXPECTED]


def test_what_a_row_leaves_out_is_none(caplog):
    found = read(f"{HEADER}a,,,0\nb,0,0,-1\nc,0,51.5,\n", "abcd")
    assert found == [Position(heading=0), Position(), Position(51.5, 0), None]
    assert json.dumps(found[2]) == "[51.5, 0.0, null, null]"
    assert "no row in positions.csv: d" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{ID},-11.5,48.2,264\n", "needs a header"),
        (f"id,lat,heading\n{ID},48.2,264\n", "needs a header"),
        (f"{HEADER}other,1,2,3\n", "lists none of these photos, only other"),
        (f"{HEADER}1.23457E+15,1,2,3\n", r"line 2: a spreadsheet has turned an id into 1.23457E"),
        (f"{HEADER}{ID},35.7,139.7,3\n", "line 2: lat '139.7' is not a number of degrees from -90"),
        (f"{HEADER}{ID},11.500.123,48,3\n", "lon '11.500.123' is not"),
        (f"{HEADER}{ID},11 N,48,3\n", "lon '11 N' is not"),
        (f"{HEADER}{ID},,48,3\n", "needs both a latitude and a longitude"),
        (f"{HEADER}{ID},11,5,48,2,3\n", "more cells than the header"),
        (f"{HEADER}{ID},1,2,3\n\n{ID},1,2,4\n", "lines 2 and 4 disagree"),
    ],
)
def test_doubtful_tables_are_refused(text, message):
    with pytest.raises(gf.DatasetError, match=message):
        read(text)


def test_the_files_values_win_over_the_tags():
    tagged = Shot(1, 2, 3, "2024-05-01T14:03:22", True, 0.9)
    photo = Decoded(np.zeros((15, 20, 3), np.uint8), (30, 40), 2, shot=tagged)
    assert Position().applied_to(photo).shot == tagged
    assert Position(5, 0, 0, 90).applied_to(photo).shot == Shot(5, 0, 0, tagged.taken, False, 0.4)


def test_a_whole_turn_makes_a_panorama():
    photo = Decoded(np.zeros((20, 40, 3), np.uint8), (20, 40))
    assert Position(field_of_view=360).applied_to(photo).coverage == Coverage()


def test_a_run_takes_positions_keeps_them_and_follows_a_change():
    def places():
        return {name: (row["latitude"], row["heading"]) for name, row in summary().items()}

    Path("in").mkdir()
    for seed, name in enumerate("ab"):
        Image.fromarray(draw_facade(seed)[0]).save(f"in/{name}.png")
    Path("positions.csv").write_text(f"{HEADER}a,11.5,48.25,90\n")
    predict("in", model="street", positions="positions.csv")
    assert places() == {"a": ("48.25", "90.0"), "b": ("", "")}
    bearings = {row["photo"]: row["bearing"] for row in table("out/facades.csv")}
    assert 50 < float(bearings["a"]) < 130 and bearings["b"] == ""
    assert predict("in", model="street") == (0, 2, 0)
    assert predict("in", model="street", positions="positions.csv") == (0, 2, 0)

    Path("positions.csv").write_text(f"{HEADER}b,11.5,48.5,180\n")
    assert predict("in", model="street", positions="positions.csv") == (1, 1, 0)
    assert places() == {"a": ("48.25", "90.0"), "b": ("48.5", "180.0")}
    Path("positions.csv").write_text(f"{HEADER}a,,,\nb,11.5,48.5,180\n")
    assert predict("in", model="street", positions="positions.csv") == (1, 1, 0)
    assert_as_fresh("in", model="street", positions="positions.csv")
    with pytest.raises(gf.OutputError, match="give a copy of it as the positions"):
        predict("in", model="street", positions="out/summary.csv")
