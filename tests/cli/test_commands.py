import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import gpufacade as gf
from gpufacade import cli
from gpufacade.backend.choice import Choice
from gpufacade.cli import console
from gpufacade.datasets.synthetic import write_dataset
from gpufacade.jobs import demo
from gpufacade.models.presets import PRESETS
from tests import small

PROGRAM = [sys.executable, "-m", "gpufacade"]


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        ended = cli.run(line.split())
        said = capsys.readouterr()
        assert ended == status, said.err
        return said

    small.model().save("m.model")
    return run


def test_train_evaluate_extract_select_and_view(run):
    write_dataset("data", 4, 1, shape=small.SHAPE)
    said = run("train data --preset paper --out m.model")
    assert gf.FacadeModel.load("m.model").fingerprint == small.model().fingerprint
    assert said.err.index("Annotated photos: 4") < said.err.index("Boosting")
    for _ in range(2):  # earlier outputs may be replaced
        scores = json.loads(run("evaluate data --model m.model --json --report r.html").out)
        run("view data/images/facade_0000.jpg --out v.html --model m.model")
    assert scores == gf.evaluate(small.model(), gf.open_dataset("data")).to_dict()
    assert (
        f"pixel accuracy {scores['pixel_accuracy']:.3f}" in run("evaluate data --model m.model").out
    )
    assert run("extract data --out store").out == "Photos: 5 extracted. Results: store\n"
    merged = " ".join(f"--map {n}=void" for n in ("car", "door", "pavement", "road", "sky"))
    for _ in range(2):
        said = run(f"select data --out ranks --regions annotated --folds 2 --rounds 2 {merged}")
    assert "Not studied: vegetation (regions of this class: " in said.out
    assert "window" in said.out and Path("ranks/selection.html").exists()


def test_train_unites_data_sets_and_takes_roles(run):
    for seed, name in enumerate("ab"):
        write_dataset(name, 2, 1, seed, small.SHAPE)
    Path("a/images/facade_0000.jpg").write_bytes(b"")
    lists, roles = "--list train.txt --list test.txt", "--map window=glass --role window=glass"
    said = run(f"train a b {lists} {roles} --preset paper --out new.model", 1)
    assert "Annotated photos: 3" in said.err and "facade_0000.jpg is empty" in said.err
    model = gf.FacadeModel.load("new.model")
    assert [model.class_names[index] for index in model.roles.window] == ["glass"]


def test_demo_says_that_it_is_synthetic_and_spares_the_users_files(run, monkeypatch):
    for name, value in {"TRAINING_PHOTOS": 4, "TEST_PHOTOS": 1, "SHAPE": small.SHAPE}.items():
        monkeypatch.setattr(demo, name, value)
    said = run("demo --out here")
    assert "synthetic" in said.out and Path(said.out.split()[-1]).name == "report.html"
    assert [path.name for path in Path("here/labelled/overlays").iterdir()] == ["facade_0004.jpg"]
    Path("report.html").write_text("mine")
    assert "in the way" in run("demo --out .", 1).err


def test_a_file_named_like_a_bundled_model_gets_a_warning(run):
    small.photo("a.jpg", 0)
    Path("m.model").rename("street")
    assert "--model ./street" in run("predict a.jpg --model street --out bundled").err
    assert "bundled" not in run("predict a.jpg --model ./street --out own").err


def test_bad_photos_are_named_as_plain_text_and_the_rest_finish(run):
    small.photos("in", 2)
    Path("in/[bold]\x1b[2J.jpg").write_text("not a photo")
    said = run("predict in --model m.model --out out --no-overlays", 1)
    assert "[bold]\\x1b[2J.jpg" in said.err
    assert said.out == "Photos: 2 labelled, 1 skipped. Results: out\n"


def test_predict_leaves_out_facades_or_saves_them_upright(run):
    write_dataset("data", 1, 0)
    run("predict data/images --out out --no-facades --model street")
    assert Path("out/index.html").exists() and not Path("out/facades.csv").exists()
    run("predict data/images --out out --rectify")
    assert Path("out/facades.csv").exists() and any(Path("out/rectified").iterdir())


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("predict", 2, "Missing argument"),
        ("predict a.jpg --out x --rectify --no-facades", 2, "needs --corners"),
        ("train data --out x --preset best", 2, "'default', 'paper'"),
        ("train data --out x --map window", 2, "NAME=NAME"),
        ("train data --out x --classes a --classes b", 2, "once for each DATA"),
        ("select data --out x --folds 1", 2, "leave-one-out"),
        ("predict nowhere --model m.model --out x", 1, "nowhere does not exist"),
        ("predict a.jpg --model a.jpg --out x", 1, "not a gpufacade model"),
        ("predict a.jpg --model m.model --out a.jpg/x", 1, "a.jpg is not a folder"),
        ("predict a.jpg --model m.model --corners c.csv --out x", 1, "c.csv cannot be read"),
        ("train . --out a.jpg", 1, "not an earlier output"),
        ("train . --out .", 1, "not a file"),
        ("view a.jpg --out a.jpg", 1, "not an earlier output"),
        ("evaluate . --model m.model --report m.model", 1, "not an earlier output"),
        ("evaluate . --model m.model", 1, "none of the 1 photos"),
    ],
)
def test_mistakes_get_a_message_and_change_nothing(run, line, status, message):
    small.photo("a.jpg", 0)
    before = small.files(".")
    said = run(line, status)
    assert message in said.err and not said.out
    assert small.files(".") == before and not Path("x").exists()


def test_info_gives_the_reason_the_hint_or_the_cure(run, monkeypatch):
    monkeypatch.setattr(gf.backend, "_choice", Choice("numpy", "no CuPy", "install the extra"))
    said = run("info")
    assert "numpy" in said.out and "no CuPy" in said.out
    assert said.err == "warning: install the extra\n"
    monkeypatch.setattr(gf.backend, "_choice", Choice(None, "install a driver"))
    for line in ("info", "predict . --out out"):
        assert run(line, 1).err == "error: install a driver\n"


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_gives_rate_and_time_left(capsys, monkeypatch, terminal):
    now = [0]
    monkeypatch.setattr(console, "monotonic", lambda: now[0])
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    with console.Console() as shown:
        shown.progress("Labelling", 0, 1000)
        now[0] = 20
        shown.progress("Labelling", 100, 1000)
        console.log.warning("[/red] stays")
    said = capsys.readouterr().err
    assert "Labelling: 100 of 1,000, 5.0 a second, 0:03:00 left" in said
    assert "warning: [/red] stays" in said


def test_only_a_first_run_says_that_it_is_compiling(tmp_path):
    code = """
import gpufacade as gf
from gpufacade.cli.console import Console
with Console():
    gf.backend.runs.encode(gf.backend.xp.zeros((2, 2), "int32"))
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "GPUFACADE_BACKEND": "numpy"}
    environment["NUMBA_OPT"] = "0"
    for notices in (1, 0):
        said = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
        assert (said.returncode, said.stderr.count(b"Compiling")) == (0, notices)


def test_help_loads_nothing_heavy_and_lists_every_preset():
    line = [sys.executable, "-X", "importtime", *PROGRAM[1:], "train", "--help"]
    said = subprocess.run(line, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in said.stderr.splitlines()}
    assert "typer" in loaded and not loaded & {"numpy", "numba", "rich.console", "PIL"}
    assert "|".join(PRESETS) in said.stdout


def test_a_closed_pipe_is_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    said = subprocess.run([*PROGRAM, "info"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (said.returncode, said.stderr) == (1, b"")


@pytest.mark.parametrize(
    ("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)], ids=["kill", "ctrl-c"]
)
def test_a_stopped_process_resumes_to_the_same_files(run, stop, status):
    small.photos("in", 60)
    line = "predict in --model m.model --out out"
    with subprocess.Popen(
        PROGRAM + line.split(),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # `&` would ignore it
    ) as process:
        while not Path("out/labels/p002.png").exists():
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == status
    assert "already done" in run(line).out
    run("predict in --model m.model --out unbroken")
    assert small.files("out") == small.files("unbroken")


def test_info_describes_a_model(run):
    said = run("info street").out
    model = gf.FacadeModel.load("street")
    assert ", ".join(model.class_names) in said
    assert f"{model.working_pixels:,} pixels" in said
    assert f"{model.file_size:,} bytes" in said
    assert "window: window" in said
    assert "no.model" in run("info no.model", 1).err


def test_train_prints_its_roles_and_says_when_there_is_no_ratio(run):
    write_dataset("data", 2, 1, shape=small.SHAPE)
    said = run("train data --preset paper --out a.model").out
    assert "window: window" in said and "no window-to-wall ratio" not in said
    said = run("train data --preset paper --map window=xyz --out b.model").out
    assert "no window-to-wall ratio" in said and "--role window=CLASS" in said


def test_prelabel_retrain_and_evaluate(run):
    small.photos("in", 3)
    run("predict in --model m.model --out out --export labelme")
    run("train out/export --preset paper --out new.model")
    assert "whole objects" in run("evaluate out/export --model new.model").out
    write_dataset("data", 1, 1, shape=small.SHAPE)
    assert "always guessing the median errs by 0.000" in run("evaluate data --model m.model").out
