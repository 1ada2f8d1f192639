"""What `predict` writes of facades, and how that resumes."""

import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import gpufacade as gf
from gpufacade.datasets.synthetic import draw_facade
from gpufacade.facades import result as results
from gpufacade.io.encoding import jpeg_of
from tests import small
from tests.jobs.runs import (
    assert_as_fresh,
    edit_keeping_its_size,
    predict,
    set_aside,
    summary,
    table,
)
from tests.small import files, photo, photos

LEFT, RIGHT = [(6, 4), (4, 30), (40, 30), (38, 4)], [(4, 30), (8, 60), (36, 60), (40, 30)]
CORNER_COLUMNS = [f"{axis}{corner}" for corner in "1234" for axis in "xy"]


@pytest.fixture
def searches(monkeypatch):
    """Every photo is believed, and the search finds LEFT and RIGHT in it. Lists the searches."""
    measured, done = results.FacadeResult.facades.func, []

    def facades(result):
        if result._given is None:
            done.append(result)
            result = result.with_corners([LEFT, RIGHT])
        return measured(result)

    monkeypatch.setattr(results.FacadeResult, "facades", property(facades))
    monkeypatch.setattr(results.FacadeResult, "warnings", ())
    return done


def write_corners(*rows, path="corners.csv"):
    lines = [f"{name},{','.join(f'{x},{y}' for y, x in corners)}" for name, corners in rows]
    Path(path).write_text("\n".join([f"photo,{','.join(CORNER_COLUMNS)}", *lines]))
    return path


def corners_in(row):
    return np.reshape([float(row[column]) for column in CORNER_COLUMNS], (4, 2))[:, ::-1]


def cell(value):
    return "" if value is None else str(round(value, 6))


def assert_rows_are(rows, facades):
    assert [row["facade"] for row in rows] == [str(n + 1) for n in range(len(facades))]
    for row, facade in zip(rows, facades, strict=True):
        counts = len(facade.windows), len(facade.doors)
        is_partial = {"cut_top", "cut_bottom", "cut_side", "merged_windows"} & {*facade.warnings}
        figures = facade.main * 1, *((None, None) if is_partial else counts), facade.storeys
        assert [row[c] for c in ("main", "windows", "doors", "storeys")] == [*map(cell, figures)]
        assert row["window_to_wall_ratio"] == cell(facade.window_to_wall_ratio)
        assert row["warning"].split() == list(facade.warnings)


def test_the_files_hold_the_facades_that_measure_gives():
    model = gf.FacadeModel.load("street")
    Image.fromarray(draw_facade(0)[0]).save("a.jpg")
    predict("a.jpg", model=model, rectify=True)
    result, rows = model.measure("a.jpg"), table("out/facades.csv")
    assert rows
    assert_rows_are(rows, result.facades)
    assert summary()["a"]["storeys"] == cell(result.storeys)
    for row, facade in zip(rows, result.facades, strict=True):
        np.testing.assert_allclose(corners_in(row), facade.corners, atol=0.051)
        assert row["picture"] == f"rectified/a_facade{row['facade']}.jpg"
        assert Path("out", row["picture"]).read_bytes() == jpeg_of(result.rectified(facade))
    overlay = Path("out/overlays/a.jpg").read_bytes()
    assert overlay == jpeg_of(result.overlay()) != jpeg_of(result.overlay(facades=False))


def test_the_counts_of_a_facade_that_the_frame_cuts_off_are_blank(searches):
    photo("a.png", 0)
    past_the_edge = [(4, 30), (8, 69), (36, 69), (40, 30)]
    predict("a.png", corners=write_corners(("a.png", LEFT), ("a.png", past_the_edge)))
    whole, cut = table("out/facades.csv")
    assert (whole["windows"].isdecimal(), "cut_side" in whole["warning"]) == (True, False)
    assert (cut["windows"], cut["doors"], "cut_side" in cut["warning"]) == ("", "", True)


def test_no_facades_searches_for_none_and_a_later_run_adds_them(searches):
    photos("in", 3)
    predict("in", facades=False)
    assert not searches and not Path("out/facades.csv").exists()
    assert {row["storeys"] for row in summary().values()} == {""}
    Image.new("RGB", (64, 48)).save("out/overlays/p000.jpg")
    edited = files("out")["overlays/p000.jpg"]

    assert predict("in") == (3, 0, 0)
    predict("in", out="fresh")
    assert files("out") == files("fresh") | {"overlays/p000.jpg": edited}
    assert len(table("out/facades.csv")) == 6 and not set_aside()


def test_an_overlay_gains_its_facades_whichever_options_came_between(searches):
    photos("in", 2)
    for options in ({"facades": False}, {"overlays": False}, {}):
        predict("in", **options)
    assert_as_fresh("in")


def test_a_dropped_option_takes_nothing_away(searches):
    photos("in", 2)
    predict("in")
    assert not Path("out/rectified").exists()
    assert predict("in", rectify=True) == (2, 0, 0)
    assert_as_fresh("in", rectify=True)
    before = files("out")
    assert predict("in", rectify=True) == predict("in", facades=False) == (0, 2, 0)
    Path("out/overlays/p000.jpg").unlink()
    assert predict("in", facades=False) == (1, 1, 0)
    assert files("out") == before

    shutil.rmtree("out/rectified")
    assert predict("in") == (0, 2, 0)
    assert_as_fresh("in")


def test_upright_pictures_are_mended_and_go_with_their_photo(searches):
    first, _ = photos("in", 2)
    predict("in", rectify=True)
    Path("out/rectified/p001_facade2.jpg").write_bytes(b"")
    first.unlink()
    assert predict("in", rectify=True) == (1, 0, 0)
    assert_as_fresh("in", rectify=True)
    assert "rectified/p000_facade2.jpg" in set_aside()
    predict("in", overwrite=True, facades=False)
    assert_as_fresh("in", facades=False)


def test_a_run_that_broke_off_between_two_facades_resumes(searches, monkeypatch):
    def replace(self, target):
        if target.name == "p001_facade2.jpg":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return os.rename(self, target)  # noqa: PTH104

    photos("in", 2)
    with monkeypatch.context() as patch, pytest.raises(gf.OutputError, match="No space left"):
        patch.setattr(Path, "replace", replace)
        predict("in", rectify=True)
    assert predict("in", rectify=True) == (1, 1, 0)
    assert_as_fresh("in", rectify=True)


def test_a_users_file_with_a_facades_name_is_not_replaced(searches):
    predict(photo("a.jpg", 1), rectify=True)
    Path("out/rectified/b_facade2.jpg").write_text("mine")
    for _ in range(2):
        with pytest.raises(gf.OutputError, match=r"b_facade2\.jpg.*in the way"):
            predict(photo("b.jpg", 2), rectify=True)
    assert Path("out/rectified/b_facade2.jpg").read_text() == "mine"


def test_the_longest_names_have_pictures_too(searches):
    for seed in range(2):
        photo(f"in/{'é' * 125}{seed}.jpg", seed)
    assert predict("in", rectify=True) == (2, 0, 0)
    assert predict("in", rectify=True) == (0, 2, 0)
    assert len({Path("out", row["picture"]).read_bytes() for row in table("out/facades.csv")}) == 4


@pytest.mark.parametrize("given", [[RIGHT], [RIGHT, LEFT]])
def test_rows_of_corners_are_facades_of_a_photo_that_is_labelled_as_it_is(searches, given):
    path, _ = photos("in", 2)
    corners = write_corners(*(("p000.jpg", own[::-1]) for own in given))
    predict("in", corners=corners, facades=False)
    result, rows = small.model().measure(path).with_corners(given), table("out/facades.csv")
    assert_rows_are(rows, result.facades)
    np.testing.assert_array_equal([corners_in(row) for row in rows], given)
    for row, facade in zip(rows, result.facades, strict=True):
        assert files("out")[row["picture"]] == jpeg_of(result.rectified(facade))
    assert summary()["p000"]["rectified"] == "0"
    np.testing.assert_array_equal(Image.open("out/labels/p000.png"), result.classes)


def test_given_corners_get_their_picture_even_in_a_photo_with_a_warning(monkeypatch):
    monkeypatch.setattr(results.FacadeResult, "warnings", ("unsure",))
    predict(photo("a.jpg", 1), corners=write_corners(("a", LEFT)))
    assert Path("out/rectified/a_facade1.jpg").exists() and table("out/facades.csv") == []


def test_corners_outlast_a_run_without_them_and_change_no_edited_label(searches):
    photos("in", 2)
    predict("in")
    edited = edit_keeping_its_size("out/labels/p000.png")
    assert predict("in", corners=write_corners(("p000", LEFT))) == (1, 1, 0)
    before = files("out")
    assert predict("in") == (0, 2, 0)
    assert files("out") == before and before["labels/p000.png"] == edited


def test_changed_rows_redo_their_photo_and_bad_ones_skip_it(searches, caplog):
    photos("in", 2)
    predict("in", corners=write_corners(("p000", LEFT), ("p000", RIGHT)))
    assert predict("in", corners=write_corners(("p000", LEFT))) == (1, 1, 0)
    assert_as_fresh("in", corners="corners.csv")
    far = [(row, column + 4000) for row, column in RIGHT]
    assert predict("in", corners=write_corners(("p000", LEFT), ("p000", far))) == (0, 1, 1)
    assert "p000.jpg cannot be rectified" in caplog.text


def test_the_model_for_upright_facades_is_sent_to_their_pictures(caplog):
    predict(photo("a.jpg", 1), model="rectified", corners=write_corners(("a", LEFT)))
    assert "rectified in a second run" in caplog.text
    caplog.clear()
    assert predict("out/rectified", out="second", model="rectified") == (1, 0, 0)
    assert list(summary("second")) == ["a_facade1"] and "second run" not in caplog.text


def test_a_copy_of_the_table_is_a_corners_file_that_gives_the_same_rows():
    Image.fromarray(draw_facade(0, (120, 160))[0]).save("=a.jpg")
    predict("=a.jpg", model="street", rectify=True)
    before = files("out")
    assert {row["warning"] for row in table("out/facades.csv")} >= {"cut_side"}
    with pytest.raises(gf.OutputError, match="give a copy"):
        predict("=a.jpg", model="street", corners="out/facades.csv")
    copy = shutil.copy("out/facades.csv", "copy.csv")
    for out in ("out", "new"):
        assert predict("=a.jpg", model="street", out=out, corners=copy) == (1, 0, 0)
        assert files(out) == before


def test_a_warned_photo_has_blanks_and_no_facades(monkeypatch, caplog):
    monkeypatch.setattr(results.FacadeResult, "warnings", ("dark", "unsure"))
    predict(photo("a.jpg", 1), rectify=True)
    row = summary()["a"]
    assert {row[c] for c in ("windows", "doors", "window_to_wall_ratio", "storeys")} == {""}
    assert row["warning"] == "dark unsure"
    assert table("out/facades.csv") == []
    assert "1 of the folder's 1 photos have no counts" in caplog.text
    assert predict("a.jpg", rectify=True) == (0, 1, 0)
