"""The preset `dino`, with the real backbone where its weights matter and a tiny one elsewhere."""

import json
import logging
import os
import pickle
import shutil
import socket
import subprocess
import sys
import threading

import numpy as np
import pytest
from PIL import Image, ImageDraw

import gpufacade as gf
from gpufacade import backend
from gpufacade.cli import run
from gpufacade.datasets.synthetic import CLASS_NAMES, draw_facade, write_dataset
from gpufacade.models.model_file import unpack
from gpufacade.networks import runtimes
from tests.backbones import (
    VARIABLE,
    assert_within_tolerance,
    pytorch_as_on_a_gpu,
    tiny_backbone,
    with_budget,
)
from tests.backends import using
from tests.datasets.builders import SHARED
from tests.emulator import machine
from tests.models import fixture_models


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")
    write_dataset(folder, n_train=6, n_test=3, shape=(96, 128))
    return gf.open_dataset(folder)


@pytest.fixture(autouse=True)
def own_notes(monkeypatch, tmp_path):
    """Keep the notes of where backbones lie out of the user's cache."""
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "notes"))


@pytest.fixture
def quick(drawn, monkeypatch):
    """Two photos and two steps, for tests that need a file but no skill."""
    monkeypatch.setattr("gpufacade.models.presets.dino_training._LEAST_STEPS", 2)
    monkeypatch.delenv(VARIABLE, raising=False)
    return drawn.subset(drawn.for_training().samples[:2])


def at_scale(patches):
    """The default model, made quick."""
    return with_budget(gf.FacadeModel.load(), patches, patches // 5, patches // 2)


@pytest.mark.dino
@pytest.mark.backbone
def test_it_learns_from_a_few_photos_and_records_its_backbone(drawn, tmp_path):
    model = gf.train(drawn, "dino")
    assert gf.evaluate(model, drawn).pixel_accuracy > 0.8
    model.save(tmp_path / "my.model")
    header, arrays = unpack((tmp_path / "my.model").read_bytes(), "")
    backbone = header["settings"]["backbone"]
    assert backbone["name"] == "facebook/dinov2-small"
    assert (len(backbone["revision"]), len(backbone["sha256"])) == (40, 64)
    assert all(name.startswith(("head/", "signatures")) for name in arrays)
    photo = draw_facade(50, (90, 130))[0]
    sent = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(sent.predict(photo), model.predict(photo))
    for shape in (1, 1), (3, 500), (300, 2):
        assert model.predict(np.resize(photo, (*shape, 3))).shape == shape


@pytest.mark.backbone
def test_the_bundled_head_finds_drawn_windows():
    image, truth = draw_facade(0)[:2]
    result = gf.FacadeModel.load().measure(image)
    found = result.classes == result.class_names.index("window")
    drawn = truth == CLASS_NAMES.index("window")
    assert (found & drawn).sum() > 0.5 * (found | drawn).sum()
    assert not result.warnings
    assert result.class_names[8:] == ("roof", "fence", "other")
    assert max(gf.FacadeModel.load().roles.wall) < 8


@pytest.mark.backbone
@pytest.mark.parametrize("has_banner", [False, True])
def test_a_stamp_is_neither_wall_nor_window(has_banner):
    model, photo = gf.FacadeModel.load(), Image.fromarray(draw_facade(0, (480, 640))[0])
    pen = ImageDraw.Draw(photo)
    if has_banner:
        pen.rectangle((0, 400, 640, 480), "black")
    pen.text((150, 430), "2026-03-14 15:09:26", "white", font_size=32)
    classes = model.predict(photo)[437:462, 155:450]
    assert np.isin(classes, model.roles.wall).mean() < 0.1


@pytest.mark.backbone
def test_the_default_model_needs_no_pytorch_and_then_no_network():
    code = (
        "import sys, socket, numpy as np, gpufacade as gf;"
        "sys.modules['torch'] = sys.modules['transformers'] = None;"
        "socket.socket.connect = socket.getaddrinfo = lambda *_: sys.exit('it used the network');"
        "print(gf.FacadeModel.load().predict(np.ones((9, 12, 3), 'u1')).shape)"
    )
    environment = os.environ | {"GPUFACADE_BACKEND": "numpy"}
    said = subprocess.check_output([sys.executable, "-c", code], text=True, env=environment)
    assert said.strip() == "(9, 12)"


def test_a_version_2_model_answers_as_it_did(version_2_model):
    model, photo = gf.FacadeModel.load(version_2_model), fixture_models.photo()
    assert model.unpacked()[0]["version"] == 2
    recorded = np.load(version_2_model.with_suffix(".npz"))["scores"] / 255
    assert_within_tolerance(model.predict_proba(photo), recorded)


@pytest.mark.backbone
def test_back_ends_batches_and_threads_agree_within_the_tolerance(cuda_backend, monkeypatch):
    photos = [
        draw_facade(seed, shape)[0] for seed, shape in enumerate([(60, 80), (80, 50), (60, 80)])
    ]
    with using("numpy"), monkeypatch.context() as patch:
        patch.setenv("GPUFACADE_THREADS", "1")
        expected = [at_scale(200).predict_proba(photo) for photo in photos]
    with machine.configured(checked=False):
        model = at_scale(200)
        remote = model.predict_proba(backend.device.upload(photos[0]))
        batch = list(model.predict_many(photos))
    assert isinstance(remote, backend.xp.ndarray)
    assert_within_tolerance(gf.to_numpy(remote), expected[0])
    for classes, shares in zip(batch, expected, strict=True):
        assert (classes == shares.argmax(axis=2)).mean() >= 0.95


@pytest.mark.dino
@pytest.mark.backbone
@pytest.mark.parametrize("in_half_precision", [False, True])
def test_pytorch_as_on_a_gpu_stays_within_the_tolerance(in_half_precision):
    photo = draw_facade(0, (240, 320))[0]
    with using("numpy"):
        expected = at_scale(400).predict_proba(photo)
        with pytorch_as_on_a_gpu(in_half_precision):
            found = at_scale(400).predict_proba(photo)
    assert (found != expected).any()
    assert_within_tolerance(found, expected)


@pytest.mark.dino
@pytest.mark.backbone
@pytest.mark.real_data
def test_the_runtimes_agree_on_real_photos_within_the_stated_tolerance(monkeypatch):
    photos = sorted((SHARED / "elsewhere").rglob("*.jpg"))[::10]
    with using("numpy"):
        on_onnx = list(map(gf.FacadeModel.load().predict_proba, photos))
        monkeypatch.setattr(runtimes, "is_on_gpu", lambda: True)
        pairs = list(zip(on_onnx, map(gf.FacadeModel.load().predict_proba, photos), strict=True))
    same = [np.mean(one.argmax(axis=2) == other.argmax(axis=2)) for one, other in pairs]
    differences = [abs(one - other).max(axis=2).mean() for one, other in pairs]
    assert np.mean(same) >= 0.97
    assert min(same) >= 0.85
    assert np.mean(differences) <= 0.03
    assert 0 < max(differences) <= 0.15


@pytest.mark.backbone
@pytest.mark.real_data
def test_the_sky_above_a_frontal_facade_and_the_ground_of_a_panorama_are_no_wall():
    model = gf.FacadeModel.load()
    sphere = model.predict(SHARED / "panoramas" / "gsv-blocks-1.jpg")
    assert np.isin(sphere[len(sphere) * 2 // 3 :], model.roles.wall).mean() < 0.02
    frontal = gf.open_dataset(SHARED / "cmp", "cmp", list_file="train.txt").samples[54]
    classes = model.predict(frontal.path)
    assert np.isin(classes[: len(classes) // 5], model.roles.wall).mean() < 0.2


@pytest.mark.dino
def test_a_backbone_from_a_folder_is_found_again_and_its_path_is_not_in_the_file(
    quick, tmp_path, monkeypatch
):
    folder, out = tiny_backbone(tmp_path / "private" / "tiny"), tmp_path / "my.model"
    options = ["--preset", "dino", "--backbone", str(folder), "--out", str(out)]
    assert run(["train", str(quick.path), *options]) == 0
    assert b"private" not in out.read_bytes()
    photo = quick.samples[0].read_image()
    before = gf.FacadeModel.load(out).predict(photo)

    moved = shutil.move(folder, tmp_path / "moved")
    with pytest.raises(gf.ModelError, match=f"folder named 'tiny'.*set {VARIABLE}"):
        gf.FacadeModel.load(out)
    monkeypatch.setenv(VARIABLE, str(moved))
    np.testing.assert_array_equal(gf.FacadeModel.load(out).predict(photo), before)
    monkeypatch.setenv(VARIABLE, str(tiny_backbone(tmp_path / "other", seed=1)))
    with pytest.raises(gf.ModelError, match=f"does not hold the weights.*set {VARIABLE}"):
        gf.FacadeModel.load(out)


@pytest.mark.dino
def test_only_safetensors_are_read_and_no_code_from_the_folder_runs(quick, tmp_path):
    folder = tiny_backbone(tmp_path / "tiny")
    settings = json.loads((folder / "config.json").read_text())
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    settings |= {"auto_map": {"AutoModel": "own.Own"}, "attn_implementation": "someone/kernel"}
    (folder / "config.json").write_text(json.dumps(settings))
    assert gf.train(quick, "dino", backbone=folder).preset == "dino"
    assert not (tmp_path / "ran").exists()
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(gf.ModelError, match=r"lacks model\.safetensors"):
        gf.train(quick, "dino", backbone=folder)


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("config.json", lambda it: it.replace(b'"dinov2"', b'"bert"'), "not a DINOv2"),
        (
            "config.json",
            lambda it: it.replace(b'layers": 4', b'layers": 8'),
            "lacks 'encoder.layer.4",
        ),
        ("model.safetensors", lambda it: it[:1000], "cannot be used"),
    ],
)
def test_a_folder_with_another_or_a_damaged_network_is_named(
    tmp_path, monkeypatch, file, change, cause
):
    path = tiny_backbone(tmp_path / "tiny") / file
    path.write_bytes(change(path.read_bytes()))
    monkeypatch.setenv(VARIABLE, str(path.parent))
    with pytest.raises(gf.ModelError, match=cause):
        gf.FacadeModel.load()


@pytest.mark.parametrize("offline", ["", "1"])
def test_without_a_network_predict_stops_and_names_the_cures(tmp_path, offline):
    with socket.socket() as hub:  # which refuses every connection, as it does not listen
        hub.bind(("127.0.0.1", 0))
        others = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", VARIABLE))}
        others |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}", "no_proxy": "*"}
        others |= {"HF_HOME": str(tmp_path / "empty"), "HF_HUB_OFFLINE": offline}
        photo, out = fixture_models.FOLDER / "photo.png", tmp_path / "out"
        command = [sys.executable, "-m", "gpufacade", "predict", photo, "--out", out]
        said = subprocess.run(command, env=others, capture_output=True, text=True)
    assert said.returncode == 1
    for words in "facebook/dinov2-small", "with a network", VARIABLE, "--model street":
        assert words in said.stderr
    assert "Retrying" not in said.stderr
    assert not (out / "summary.csv").exists()


@pytest.mark.dino
def test_the_host_programs_torch_is_left_as_it_was(quick, tmp_path, monkeypatch, caplog):
    import torch

    def threads_of_a_new_thread():
        found = []
        thread = threading.Thread(target=lambda: found.append(torch.get_num_threads()))
        thread.start()
        thread.join()
        return found[0]

    folder = tiny_backbone(tmp_path / "tiny")
    monkeypatch.setenv("GPUFACADE_THREADS", "3")
    before = torch.get_num_threads(), threads_of_a_new_thread(), torch.get_rng_state().tolist()
    with torch.no_grad():
        model = gf.train(quick, "dino", backbone=folder)
    list(model.predict_many([sample.path for sample in quick] * 3))
    assert (
        torch.get_num_threads(),
        threads_of_a_new_thread(),
        torch.get_rng_state().tolist(),
    ) == before
    assert not [record for record in caplog.records if record.levelno >= logging.ERROR]
