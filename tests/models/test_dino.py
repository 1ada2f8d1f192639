"""The preset `dino`, with the real backbone where its weights matter and a tiny one elsewhere."""

import json
import logging
import pickle
import shutil
import threading

import numpy as np
import pytest

import gpufacade as gf
from gpufacade import backend
from gpufacade.cli import run
from gpufacade.datasets.synthetic import CLASS_NAMES, draw_facade, write_dataset
from gpufacade.models.model_file import pack, unpack
from tests.backends import using
from tests.emulator import machine

pytestmark = pytest.mark.dino

VARIABLE = "GPUFACADE_BACKBONE"


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")
    write_dataset(folder, n_train=6, n_test=3, shape=(96, 128))
    return gf.open_dataset(folder)


@pytest.fixture(autouse=True)
def own_notes(monkeypatch, tmp_path):
    """Keep the notes of where backbones lie out of the user's cache."""
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "notes"))
    monkeypatch.delenv(VARIABLE, raising=False)


def tiny_backbone(folder, seed=0):
    import torch
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(seed)
    config = Dinov2Config(hidden_size=16, num_hidden_layers=4, num_attention_heads=1, patch_size=14)
    Dinov2Model(config).save_pretrained(folder)
    return folder


@pytest.fixture
def quick(drawn, monkeypatch):
    """Two photos and two steps, for tests that need a file but no skill."""
    monkeypatch.setattr("gpufacade.models.presets.dino._LEAST_STEPS", 2)
    return drawn.subset(drawn.for_training().samples[:2])


def assert_within_tolerance(found, expected):
    """The tolerance that docs/models.md states."""
    assert np.abs(found - expected).max() <= 0.05
    assert (found.argmax(axis=2) == expected.argmax(axis=2)).mean() >= 0.995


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


def test_the_bundled_head_finds_drawn_windows():
    image, truth = draw_facade(0)[:2]
    result = gf.FacadeModel.load("street-dino").measure(image)
    found = result.classes == result.class_names.index("window")
    drawn = truth == CLASS_NAMES.index("window")
    assert (found & drawn).sum() > 0.5 * (found | drawn).sum()
    assert not result.warnings


def test_back_ends_batches_and_threads_agree_within_the_tolerance(cuda_backend, monkeypatch):
    street = gf.FacadeModel.load("street-dino")
    header, arrays = unpack(street._content, "")
    model = gf.FacadeModel(pack(header | {"working_pixels": 25_000}, arrays))
    photos = [
        draw_facade(seed, shape)[0] for seed, shape in enumerate([(60, 80), (80, 50), (60, 80)])
    ]
    with using("numpy"), monkeypatch.context() as patch:
        patch.setenv("GPUFACADE_THREADS", "1")
        expected = [model.predict_proba(photo) for photo in photos]
    with machine.configured(checked=False):
        remote = model.predict_proba(backend.device.upload(photos[0]))
        batch = list(model.predict_many(photos))
    assert isinstance(remote, backend.xp.ndarray)
    assert_within_tolerance(gf.to_numpy(remote), expected[0])
    for classes, shares in zip(batch, expected, strict=True):
        assert (classes == shares.argmax(axis=2)).mean() >= 0.995


def test_half_precision_as_on_a_gpu_stays_within_the_tolerance(monkeypatch):
    import torch

    header, arrays = unpack(gf.FacadeModel.load("street-dino")._content, "")
    model = gf.FacadeModel(pack(header | {"working_pixels": 12_000}, arrays))
    photo = draw_facade(0, (96, 128))[0]
    expected, autocast = model.predict_proba(photo), torch.autocast
    monkeypatch.setattr(torch, "autocast", lambda kind, dtype, enabled: autocast(kind, dtype))
    found = model.predict_proba(photo)
    assert (found != expected).any()
    assert_within_tolerance(found, expected)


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
        ("config.json", lambda it: it.replace(b'layers": 4', b'layers": 8'), "lacks some"),
        ("model.safetensors", lambda it: it[:1000], "cannot be used"),
    ],
)
def test_a_folder_with_another_or_a_damaged_network_is_named(quick, tmp_path, file, change, cause):
    path = tiny_backbone(tmp_path / "tiny") / file
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(gf.ModelError, match=cause):
        gf.train(quick, "dino", backbone=path.parent)


def test_without_a_network_the_error_names_the_cure(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    with pytest.raises(gf.ModelError, match=f"facebook/dinov2-small.*network.*{VARIABLE}"):
        gf.FacadeModel.load("street-dino")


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
