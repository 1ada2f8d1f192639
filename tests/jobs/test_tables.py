"""The positions in the tables and on the map, and the files that cover a whole folder."""

import json
import os
import shutil
from pathlib import Path

import pytest
from PIL import Image
from PIL.ExifTags import IFD

import gpufacade as gf
from gpufacade.datasets.finding import find_photos
from gpufacade.io import photos as reading
from tests import small
from tests.geotags import HEADING, PLACE, TAKEN, tagged_photo
from tests.jobs.runs import assert_as_fresh, predict, set_aside, summary, table
from tests.small import files, photo

ORIGIN = ["path", "latitude", "longitude", "heading", "taken"]
CORNERS = "photo,x1,y1,x2,y2,x3,y3,x4,y4\nb,4,6,54,6,54,36,4,36\n"


def features():
    return json.loads(Path("out/photos.geojson").read_bytes())["features"]


def test_the_summary_says_where_and_when_and_the_map_has_the_same_fields():
    tagged_photo("in/sub/=a.jpg", GPSImgDirectionRef="M")
    photo("in/plain.png", 1)
    predict("in")
    row, plain = summary()["sub/=a"], summary()["plain"]
    assert list(row)[-10:-3] == ["storeys", "warning", *ORIGIN]
    assert list(row)[-3:] == ["facade_ratio", "facade_ratio_margin", "facade_warning"]
    assert [row[c] for c in ORIGIN] == ["sub/=a.jpg", *map(str, (*PLACE, HEADING)), TAKEN]
    assert [plain[c] for c in ORIGIN] == ["plain.png", "", "", "", ""]

    document = json.loads(Path("out/photos.geojson").read_bytes())
    assert document["type"] == "FeatureCollection" and "crs" not in document
    assert "where the camera stood" in document["description"]
    [feature] = document["features"]
    assert feature["geometry"] == {"type": "Point", "coordinates": [PLACE[1], PLACE[0]]}
    fields = feature["properties"]
    assert fields.pop("heading_is_magnetic") is True
    assert {key: "" if it is None else str(it) for key, it in fields.items()} == row


def test_a_facade_has_its_photos_position(monkeypatch):
    monkeypatch.setattr(gf.FacadeResult, "warnings", ())
    Path("corners.csv").write_text(CORNERS)
    predict(tagged_photo("b.jpg"), corners="corners.csv")
    [row] = table("out/facades.csv")
    assert [row[c] for c in ORIGIN] == ["b.jpg", *map(str, (*PLACE, HEADING)), TAKEN]


def test_the_map_has_names_as_they_are_and_in_valid_unicode():
    for name in ("=1+1", os.fsdecode(b"caf\xe9")):
        tagged_photo(f"in/{name}.jpg")
    predict("in")
    assert [it["properties"]["path"] for it in features()] == ["=1+1.jpg", "caf\\udce9.jpg"]


def test_the_map_is_there_only_while_a_photo_has_a_position():
    tagged_photo("in/void.jpg", GPSStatus="V")
    predict("in")
    assert not Path("out/photos.geojson").exists()
    tagged = tagged_photo("in/a.jpg")
    predict("in")
    assert len(features()) == 1
    tagged.unlink()
    predict("in")
    assert_as_fresh("in")


@pytest.mark.parametrize("kind", ["coco", "masks"])
def test_no_picture_or_page_holds_a_position(kind):
    for name in ("a.jpg", "b.jpg", "c.png", "d.webp"):
        tagged_photo(f"in/{name}")
    tagged_photo("in/void.jpg", GPSStatus="V")
    originals = files("in")
    Path("corners.csv").write_text(CORNERS)
    predict("in", corners="corners.csv", rectify=True, export=kind)
    pictures = [path for path in Path("out").rglob("*") if path.suffix in (".jpg", ".png")]
    assert len([path for path in pictures if "export" in path.parts]) >= 5
    for path in pictures:
        with Image.open(path) as picture:
            assert IFD.GPSInfo not in picture.getexif(), path
    telling = {name for name, content in files("out").items() if b"33.4375" in content}
    assert telling - {"facades.csv"} == {"summary.csv", "photos.geojson"}
    assert files("in") == originals


def test_a_photo_is_opened_once(monkeypatch):
    opened, open_picture = [], reading.open_picture
    small.model()
    monkeypatch.setattr(reading, "open_picture", lambda *it: opened.append(it) or open_picture(*it))
    predict(tagged_photo("a.png"), rectify=True)
    predict("a.png", rectify=True)
    assert len(opened) == 1


@pytest.mark.parametrize("name", ["facades.csv", "photos.geojson", "index.html"])
def test_a_users_file_of_a_tables_name_stays_and_an_edited_table_is_set_aside(name, caplog):
    own = Path("out", name)
    own.parent.mkdir()
    own.write_text("mine")
    for seed, overwrite in enumerate([False, False, True]):
        assert predict(tagged_photo("a.jpg", seed), overwrite=overwrite) == (1, 0, 0)
    assert own.read_text() == "mine" and name not in set_aside()
    assert f"{name} was not written by gpufacade predict" in caplog.text

    own.unlink()
    predict("a.jpg")
    own.write_text("edited")
    predict("a.jpg")
    assert set_aside()[name] == b"edited"
    assert_as_fresh("a.jpg")


@pytest.mark.parametrize("table_name", ["summary.csv", "objects.json", "index.html"])
def test_a_copy_of_the_results_is_known_by_any_one_table(table_name):
    predict(photo("in/a.jpg", 1), rectify=True)
    shutil.copytree("out", "in/copy", ignore=lambda *_: [".gpufacade", "summary.csv"])
    for name in ("objects.json", "index.html"):
        Path("in/copy", name).unlink()
    shutil.copy(f"out/{table_name}", "in/copy")
    assert [found.name for found in find_photos(["in"])] == ["a"]
