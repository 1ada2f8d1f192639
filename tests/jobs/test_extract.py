import errno
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

import gpufacade as gf
from gpufacade.datasets.synthetic import write_dataset
from gpufacade.jobs.extract import extract_to_store
from gpufacade.jobs.outputs import check_file
from gpufacade.jobs.predict import predict_to_folder
from tests import backends, small
from tests.jobs.test_store import VERSION_1
from tests.small import photo, photos


def extract(data="in", out="out", overwrite=False, progress=None, **options):
    dataset = gf.open_dataset(data, need_annotations=False, **options)
    return extract_to_store(dataset, out, overwrite=overwrite, progress=progress)


def rows(out="out"):
    return pq.read_table(out).sort_by([("photo", "ascending"), ("id", "ascending")])


def assert_as_fresh(**options):
    extract(out="fresh", overwrite=True, **options)
    assert rows("out") == rows("fresh")


def counts():
    duckdb, pd, pl = map(pytest.importorskip, ("duckdb", "pandas", "polars"))
    ((by_duckdb,),) = duckdb.sql("SELECT count(*) FROM 'out/*.parquet'").fetchall()
    return {len(pd.read_parquet("out")), len(pl.read_parquet("out")), by_duckdb}


def two_colour_dataset():
    """A red window in a grey wall, and the same photo without a mask."""
    mask = np.zeros((90, 120), np.uint8)
    mask[20:70, 30:90] = 1
    for folder in ("in/images", "in/masks"):
        Path(folder).mkdir(parents=True)
    for name in "ab":
        Image.fromarray(np.uint8([(90, 90, 90), (200, 0, 0)])[mask]).save(f"in/images/{name}.png")
    Image.fromarray(mask).save("in/masks/a.png")
    Path("in/classes.csv").write_text("name,index\nwall,0\nwindow,1\n")
    return mask


def test_rows_are_those_of_extract_and_every_reader_opens_them():
    paths = photos("in", 10)
    assert extract() == (10, 0, 0)
    tables = [gf.extract(path).to_arrow() for path in paths]
    assert counts() == {sum(map(len, tables))}
    stored = pq.read_table("out")
    assert stored.column_names == ["photo", *tables[0].column_names]
    assert stored.slice(0, len(tables[0])).drop(["photo"]).to_pydict() == tables[0].to_pydict()
    header = json.loads(stored.schema.metadata[b"gpufacade"])
    assert (header["format_version"], len(header["settings"]["sigmas"])) == (1, 42)


def test_targets_follow_the_mask_and_the_classes(each_backend):
    mask = two_colour_dataset()
    extract()
    assert rows().select(["photo", "left", "target"]).to_pydict() == {
        "photo": ["images/a", "images/a", "images/b", "images/b"],
        "left": [0, 30, 0, 30],
        "target": ["wall", "window", None, None],
    }
    with backends.using("numpy"):
        Image.fromarray(1 - mask).save("in/masks/a.png")
        assert extract() == (1, 1, 0)
        assert rows()["target"].to_pylist() == ["window", "wall", None, None]
        Path("in/classes.csv").write_text("name,index\nwall,1\nwindow,0\n")
        extract(overwrite=True)
        assert rows()["target"].to_pylist() == ["wall", "window", None, None]
        with pytest.raises(gf.OutputError, match=r"classes.*--overwrite"):
            extract(mapping={"wall": "building"})


def test_a_changed_export_redoes_its_photos():
    def export(box):
        images = [
            {"id": k, "file_name": f"{n}.png", "width": 120, "height": 90}
            for k, n in enumerate("ab")
        ]
        boxes = [{"id": k, "image_id": k, "category_id": 1, "bbox": box} for k in (0, 1)]
        coco = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "window"}]}
        Path("in/images/coco.json").write_text(json.dumps(coco))

    two_colour_dataset()
    export([30, 20, 60, 50])
    extract("in/images")
    assert rows()["target"].to_pylist() == ["background", "window"] * 2
    assert extract("in/images") == (0, 2, 0)
    export([0, 0, 5, 5])
    assert extract("in/images") == (2, 0, 0)
    assert rows()["target"].to_pylist() == ["background"] * 4


def test_splits_are_marked_and_never_mixed():
    write_dataset("in", 2, 1, shape=small.SHAPE)
    extract()
    assert rows()["split"].unique().to_pylist() == ["train", "test"]
    extract(list_file="train.txt", overwrite=True)
    assert rows()["split"].unique().to_pylist() == ["train"]
    with pytest.raises(gf.OutputError, match="leaves out"):
        extract(list_file="test.txt")
    Path("longer.txt").write_text(Path("in/train.txt").read_text() + "images/facade_0002.jpg")
    assert extract(list_file="longer.txt") == (1, 2, 0)
    assert rows()["split"].unique().to_pylist() == ["train", "test"]


def test_ctrl_c_keeps_finished_photos_in_order():
    photos("in", 12)
    with pytest.raises(KeyboardInterrupt):
        extract(progress=small.interrupt_after(10))
    assert len(counts()) == 1
    assert extract() == (2, 10, 0)
    extract(out="fresh")
    assert pq.read_table("out") == pq.read_table("fresh")


def test_a_part_is_invisible_while_it_is_written_and_a_full_disk_resumes(monkeypatch):
    def fsync(_):
        seen.append(sorted(path.name for path in Path("out").iterdir()))
        if len(seen) == 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    seen = []
    photos("in", 10)
    with monkeypatch.context() as patch, pytest.raises(gf.OutputError, match="No space left"):
        patch.setattr(os, "fsync", fsync)
        extract()
    assert seen == [[".lock"], [".lock", "part-000000.parquet"]]
    assert extract() == (2, 8, 0)
    assert_as_fresh()


@pytest.mark.parametrize("nameless_files", [True, False])
def test_changed_removed_and_corrupt_photos_lose_their_rows(monkeypatch, nameless_files):
    if not nameless_files:
        monkeypatch.setattr(os, "O_TMPFILE", os.O_DIRECTORY)  # fails as on a network disk
    paths = photos("in", 9)
    extract()
    photo(paths[0], 30)
    paths[1].write_bytes(b"")
    paths[8].unlink()
    assert extract() == (1, 6, 1)
    assert_as_fresh()
    assert counts() == {len(rows())}


def test_foreign_damaged_and_busy_folders_are_refused():
    def start_another(_, done, __):
        with pytest.raises(gf.OutputError, match="another run"):
            extract()

    photos("in", 1)
    with pytest.raises(gf.OutputError, match=r"other files \(p000.jpg\)"):
        extract(out="in")
    extract(progress=start_another)
    Path("out/part-000007.parquet").write_text("mine")
    with pytest.raises(gf.OutputError, match=r"part-000007\.parquet is damaged"):
        extract(overwrite=True)
    assert Path("out/part-000007.parquet").read_text() == "mine"


def test_a_store_moves_with_its_photos():
    photos("project/in", 2)
    extract("project/in", "project/in/features")
    shutil.copytree("project", "copy")
    Path("copy/in/p001.jpg").unlink()
    assert extract("copy/in", "copy/in/features") == (0, 1, 0)
    assert rows("copy/in/features")["photo"].unique().to_pylist() == ["p000"]


def test_a_store_of_the_first_release_is_extended():
    shutil.copytree(VERSION_1, "out")
    two_colour_dataset()
    Path("in/images/b.png").unlink()
    for folder in ("images", "masks"):
        Path(f"in/{folder}/a.png").rename(f"in/{folder}/c.png")
    assert extract(Path("in").rename("later")) == (1, 0, 0)
    assert counts() == {6}
    assert rows().slice(0, 4).to_pydict() == pq.read_table(VERSION_1).to_pydict()
    # While the format's version stays, the same photo must give the same rows.
    old, new = (rows().drop(["photo"]).slice(start, 2).to_pydict() for start in (0, 4))
    assert old == new


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_slip_in_the_classes_costs_no_rows(overwrite):
    two_colour_dataset()
    extract()
    classes = Path("in/classes.csv").read_text()
    Path("in/classes.csv").write_text(classes.replace("1", "11"))
    with pytest.raises(gf.DatasetError, match="no class of"):
        extract(overwrite=overwrite)
    Path("in/classes.csv").write_text(classes)
    assert extract() == (0, 2, 0)


def test_a_store_follows_photos_that_moved_without_it():
    photos("in", 2)
    extract()
    assert extract(Path("in").rename("moved")) == (0, 2, 0)
    Path("moved/p001.jpg").unlink()
    assert extract("moved") == (0, 1, 0)
    assert rows()["photo"].unique().to_pylist() == ["p000"]


def test_a_new_photo_never_takes_the_rows_of_a_moved_one_with_its_name():
    extract(photo("monday/a.jpg", 1).parent)
    before = rows()
    Path("monday").rename("archive")
    assert extract(photo("tuesday/a.jpg", 2).parent) == (1, 0, 0)
    assert extract(Path("tuesday").rename("second")) == extract("archive") == (0, 1, 0)
    assert rows()["photo"].unique().to_pylist() == ["a", "tuesday/a"]
    assert rows().slice(0, len(before)) == before


def test_a_moved_photo_with_a_new_mask_is_still_the_same_photo():
    mask = two_colour_dataset()
    extract()
    assert extract(Path("in").rename("moved")) == (0, 2, 0)
    Path("moved").rename("in")
    Image.fromarray(1 - mask).save("in/masks/a.png")
    assert extract() == (1, 1, 0)
    assert_as_fresh()


def test_a_store_of_the_first_release_knows_its_photos_after_a_move():
    shutil.copytree(VERSION_1, "out")
    two_colour_dataset()
    # The very files that it was made from: each version of Pillow compresses in its own way.
    shutil.copytree(Path(__file__).with_name("store-v1-photos"), "in", dirs_exist_ok=True)
    extract(Path("in").rename("later"))
    assert rows()["photo"].unique().to_pylist() == ["images/a", "images/b"]


@pytest.mark.parametrize("has_lock", [True, False])
def test_nothing_else_is_written_into_a_store(has_lock):
    photos("in", 1)
    extract()
    if not has_lock:
        Path("out/.lock").unlink()
    before = sorted(Path("out").rglob("*"))
    for write in (
        lambda: predict_to_folder("in", "out", small.model(), overwrite=True),
        lambda: predict_to_folder("in", "out/labelled", small.model()),
        lambda: extract(out="out/more"),
        lambda: check_file(Path("out/report.html"), b"page"),
    ):
        with pytest.raises(gf.OutputError, match="out is a feature store"):
            write()
    assert sorted(Path("out").rglob("*")) == before


def test_a_store_without_rows_is_not_filled_among_other_results():
    photos("in", 1)
    Path("out").mkdir()
    Path("out/.lock").touch()
    predict_to_folder("in", "out", small.model())
    with pytest.raises(gf.OutputError, match="holds other files"):
        extract()
