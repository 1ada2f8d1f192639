import io
import json
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from PIL import Image

import gpufacade as gf
from gpufacade import backend
from gpufacade.models.model_file import pack, unpack
from tests.emulator import machine
from tests.models.fixture_models import EXACT_PRESETS, answer, model_path, photo


@pytest.fixture(params=EXACT_PRESETS)
def model(request):
    return gf.FacadeModel.load(model_path(request.param))


def test_a_version_1_model_answers_as_it_always_did(each_backend, model):
    with machine.configured(checked=False):  # each primitive's own tests have the checks on
        [found] = model.predict_batch([photo()])
    assert np.array_equal(found, answer(model.preset))
    assert len(np.unique(found[0])) > 2


@pytest.mark.parametrize("shape", [(60, 80), (1, 1), (1, 300), (200, 3), (333, 517)])
def test_probabilities_agree_with_classes_at_any_size(model, shape):
    image = np.array(Image.fromarray(photo()).resize(shape[::-1]))
    shares, classes = model.predict_proba(image), model.predict(image)
    assert shares.shape == (*shape, len(model.class_names))
    assert (shares.dtype, classes.dtype) == (np.float32, np.uint8)
    assert np.array_equal(shares.argmax(axis=2), classes)
    np.testing.assert_allclose(shares.sum(axis=2), 1, atol=1e-6)


def test_batches_lists_and_paths_answer_as_single_photos(model, tmp_path):
    images = [photo(), photo()[:, ::-1], photo()[:40]]
    images[0].flags.writeable = False
    Image.fromarray(images[2]).save(tmp_path / "a.png")
    expected = [model.predict(image.copy()) for image in images]
    many = list(model.predict_many([*images[:2], tmp_path / "a.png"]))
    batch = [classes for classes, _ in model.predict_batch(images)]
    for found, wanted in zip(many + batch, expected * 2, strict=True):
        assert np.array_equal(found, wanted)
    with pytest.raises(gf.InputError, match="uint8"):
        model.predict(photo() * 1.0)


def test_a_device_image_is_answered_on_the_device(cuda_backend):
    model = gf.FacadeModel.load(model_path("default"))
    with machine.configured(checked=False):
        shares = model.predict_proba(backend.device.upload(photo()))
    assert isinstance(shares, backend.xp.ndarray)
    assert np.array_equal(gf.to_numpy(shares).argmax(axis=2), answer("default")[0])


def test_saving_and_sending_keep_every_byte(model, tmp_path):
    model.save(tmp_path / "copy.model")
    assert (tmp_path / "copy.model").read_bytes() == model_path(model.preset).read_bytes()
    assert pickle.loads(pickle.dumps(model)).fingerprint == model.fingerprint


def test_the_file_is_json_and_plain_arrays(model):
    with zipfile.ZipFile(model_path(model.preset)) as archive:
        header = json.loads(archive.read("model.json"))
    assert (header["version"], header["preset"]) == (1, model.preset)
    assert [entry["name"] for entry in header["classes"]] == list(model.class_names)
    with np.load(model_path(model.preset), allow_pickle=False) as arrays:
        assert arrays["signatures"].shape == (2, 32)


def test_a_damaged_file_is_refused_or_reads_the_same(model):
    content = model_path(model.preset).read_bytes()
    for length in (0, 10, len(content) // 2, len(content) - 1):
        with pytest.raises(gf.ModelError, match=r"my\.model is damaged"):
            gf.FacadeModel(content[:length], "my.model")
    refused = 0
    for place in [*range(0, len(content), len(content) // 60), *range(-150, 0, 3)]:
        changed = bytearray(content)
        changed[place] ^= 0x41
        try:
            gf.FacadeModel(bytes(changed))
        except gf.ModelError:
            refused += 1
        else:  # a date or the like
            assert pack(*unpack(bytes(changed), "")) == content
    assert refused > 60


def rewritten(preset, change):
    header, arrays = unpack(model_path(preset).read_bytes(), "")
    change(header, arrays)
    return pack(header, arrays)


@pytest.mark.parametrize(
    ("preset", "change", "message"),
    [
        ("paper", lambda h, a: h.update(version=4), "version 4.*upgrade gpufacade"),
        ("paper", lambda h, a: h.update(preset="os"), "preset"),
        ("paper", lambda h, a: h.update(working_pixels=10**12), "scale"),
        ("paper", lambda h, a: h.update(aspect=0), "aspect"),
        ("paper", lambda h, a: h.pop("roles"), "lacks 'roles'"),
        ("paper", lambda h, a: h["roles"].update(wall=[99]), "roles"),
        ("paper", lambda h, a: h["settings"].update(least_area=1), "least_area"),
        ("paper", lambda h, a: a["stumps/features"].fill(164), "features"),
        ("default", lambda h, a: h["classes"][0].update(learnt=False), "number of classes"),
        ("default", lambda h, a: h["settings"].update(feature_set=3), "feature set"),
        ("default", lambda h, a: h["settings"]["layout"].update(grid_step=0), "layout"),
        ("default", lambda h, a: a["second/features"].fill(30_000), "features"),
        ("default", lambda h, a: a["first/thresholds"].fill(np.nan), "thresholds"),
    ],
)
def test_newer_or_inconsistent_files_say_what_is_wrong(preset, change, message):
    with pytest.raises(gf.ModelError, match=f"my.model.*{message}"):
        gf.FacadeModel(rewritten(preset, change), "my.model")


def test_a_pickled_array_is_never_loaded():
    file, array = io.BytesIO(model_path("paper").read_bytes()), io.BytesIO()
    np.save(array, np.array([print], object))
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("extra.npy", array.getvalue())
    with pytest.raises(gf.ModelError, match="pickle"):
        gf.FacadeModel(file.getvalue())


def test_a_missing_model_names_the_bundled_ones(tmp_path):
    for path in "stret", tmp_path:
        with pytest.raises(gf.ModelError, match="street-dino, street, rectified"):
            gf.FacadeModel.load(path)
    with pytest.raises(gf.InputError, match="name or path"):
        gf.FacadeModel.load(None)


@pytest.mark.parametrize(
    ("name", "glazing"),
    [
        ("street", ["window"]),
        pytest.param("street-dino", ["window"], marks=pytest.mark.backbone),
        ("rectified", ["window", "shop"]),
    ],
)
def test_bundled_models_are_small_and_count_all_glazing_as_window(name, glazing):
    model = gf.FacadeModel.load(name)
    assert model.file_size <= 3_000_000
    openings = model.roles.window + model.roles.door
    assert [model.class_names[k] for k in openings] == [*glazing, "door"]
    assert set(model.roles.window) < set(model.roles.wall)


def test_a_library_that_fails_to_import_is_named_and_not_taken_for_damage():
    code = (
        "import sys; sys.modules['safetensors'] = None;"
        "from gpufacade.cli import run; sys.exit(run(['info', 'street-dino']))"
    )
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert said.returncode == 1
    assert "safetensors" in said.stderr
    assert "damaged" not in said.stderr


def test_street_is_the_released_file():
    assert gf.FacadeModel.load("street").fingerprint == (
        "3200a65c905e634707a8a6de4e50828e6765a4acd0df04ca39a22530d7f8e782"
    )


def test_predicting_imports_no_slow_library():
    code = (
        "import sys, numpy as np, gpufacade as gf;"
        f"gf.FacadeModel.load({str(model_path('default'))!r}).predict(np.ones((9, 9, 3), 'u1'));"
        "print(*{'sklearn', 'skimage', 'scipy.ndimage', 'pyarrow', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.parametrize("many", ["measure_many", "predict_many"])
def test_a_bad_photo_may_be_skipped(each_backend, many, tmp_path, caplog):
    model, good = gf.FacadeModel.load(model_path(EXACT_PRESETS[0])), photo()
    photos = [tmp_path / "missing.jpg", good, b"no picture", None, good[..., 0], good]
    found = list(getattr(model, many)(photos, on_error="skip"))
    assert [it is None for it in found] == [True, False, True, True, True, False]
    assert np.array_equal(getattr(found[-1], "classes", found[-1]), model.predict(good))
    assert sorted(message[:15] for message in caplog.messages) == [
        f"skipped photo {place}" for place in (0, 2, 3, 4)
    ]
    with pytest.raises(gf.PhotoError, match=r"missing\.jpg"):
        list(getattr(model, many)(photos[:2]))
    with pytest.raises(gf.InputError, match="on_error must be"):
        getattr(model, many)(photos, on_error="ignore")
