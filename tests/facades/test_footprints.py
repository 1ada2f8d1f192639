"""The recipe of docs/footprints.md, from a rendered street to its footprints."""

import re
from pathlib import Path

import pytest
import shapely

from tests.facades.streets import Panorama, Placed, house, result_of, seen

pd, gpd = pytest.importorskip("pandas"), pytest.importorskip("geopandas")

PAGE = Path(__file__).parents[2] / "docs/footprints.md"
AROUND_CAMERA = "+proj=aeqd +lat_0=59.9 +lon_0=10.7"  # metres east and north


def test_each_building_gets_the_facades_that_face_the_camera(tmp_path):
    recipe = {}
    exec(re.search(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1], recipe)
    # The camera looks east, so ahead is east and right is south.
    east, north = Placed(house(3, 4), (-6, 12)), Placed(house(2, 3, shop=True), (-10, -6), 90)
    result = result_of(*seen(Panorama(), east, north), projection="sphere", heading=90)
    rows = [row | {"latitude": 59.9, "longitude": 10.7} for row in result.to_dict()["facades"]]
    pd.DataFrame([*rows, rows[0] | {"bearing": None}]).to_csv(tmp_path / "facades.csv")
    boxes = {"behind": (25, -6, 35, 6), "east": (12, -6, 20, 6), "north": (-6, 10, 3, 18)}
    shapes = [shapely.box(*it) for it in boxes.values()]
    footprints = gpd.GeoDataFrame({"name": list(boxes)}, geometry=shapes, crs=AROUND_CAMERA)
    footprints.to_crs(4326).to_file(tmp_path / "footprints.gpkg")

    found = recipe["buildings_with_figures"](tmp_path / "facades.csv", tmp_path / "footprints.gpkg")
    found = found.set_index("name").drop(columns="geometry")
    assert found.loc["behind"].isna().all()
    for name, placed, storeys, side in (("east", east, 3, "W"), ("north", north, 2, "S")):
        expected = {"storeys": storeys, f"ratio_{side}": placed.house.ratio}
        assert found.loc[name].dropna().to_dict() == pytest.approx(expected, abs=0.012)
