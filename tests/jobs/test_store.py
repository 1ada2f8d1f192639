import json
from pathlib import Path

import pyarrow as pa
import pytest

import gpufacade as gf
from gpufacade.jobs import store

# Written by the first release from a red window in a grey wall. Never regenerate it.
VERSION_1 = Path(__file__).parent / "store-v1"


def test_version_1_still_reads():
    pl = pytest.importorskip("polars")
    assert store.part_numbers(VERSION_1) == [0]
    part = store.read_part(VERSION_1, 0)
    assert part.settings["classes"] == ["wall", "window"]
    assert [json.loads(record)["name"] for record in part.photos] == ["images/a", "images/b"]
    rows = pl.read_parquet(VERSION_1)
    assert rows["target"].to_list() == ["wall", "window", None, None]
    assert rows["area"].to_list() == [7804, 2996] * 2  # the blur takes the corners off
    assert rows["polygon_columns"][1].to_list() == [31, 89, 90, 31]
    assert tuple(rows.columns[-164:]) == gf.FEATURE_NAMES


def test_a_part_is_replaced_whole(tmp_path):
    for values in ([1, 2], [3]):
        part = store.Part(4, {"a": 1}, [str(values)])
        store.write_part(tmp_path, part, pa.table({"id": values}))
    assert [path.name for path in tmp_path.iterdir()] == ["part-000004.parquet"]
    assert store.read_part(tmp_path, 4) == part
    assert store.read_rows(tmp_path, 4)["id"].to_pylist() == [3]


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(store, "FORMAT_VERSION", 2)
        store.write_part(tmp_path, store.Part(0, {}, []), pa.table({"id": [1]}))
    with pytest.raises(gf.OutputError, match=r"version 2.*upgrade"):
        store.read_part(tmp_path, 0)
