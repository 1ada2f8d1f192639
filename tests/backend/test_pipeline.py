"""Whole pipelines give the same bits in CUDA as on the CPU, and ask little of the host."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from PIL import Image

import gpufacade as gf
from gpufacade import backend
from gpufacade.datasets.synthetic import write_dataset
from gpufacade.jobs.predict import predict_to_folder
from gpufacade.learning.trees import fit_trees
from gpufacade.models.presets import default, paper
from tests.backends import assert_identical, on_host, same_as_cpu, using
from tests.emulator import machine
from tests.emulator.counts import BATCH, SHAPE, standing_for
from tests.models.fixture_models import EXACT_PRESETS
from tests.shapes import textured_photo
from tests.small import files


def test_extract_many(cuda_backend):
    photos = [textured_photo(0, 30, 40), np.zeros((1, 1, 3), np.uint8), textured_photo(1, 41, 27)]
    found = same_as_cpu(lambda *photos: list(gf.extract_many(photos)), *photos)
    assert [len(features) > 1 for features, *_ in found] == [True, False, True]


def of_mixed_sizes(count):
    return [textured_photo(seed, 12 + seed % 8, 25 - seed % 8) for seed in range(count)]


@pytest.mark.parametrize("count", [8, BATCH])
def test_extraction_takes_at_most_50_launches_and_2_waits_a_photo(count):
    photos = of_mixed_sizes(count)
    with standing_for(SHAPE[0] * SHAPE[1], textured_photo(0, 16, 21)) as counts:
        list(gf.extract_many(photos))  # tables that stay on the device arrive with a wait
        counts.launches.clear()
        counts.waits = 0
        found = list(gf.extract_many(photos))
    assert counts.launches["describe_pixels"] == 1 < counts.launches["blurred_reliefs"]
    assert counts.launches["pad_images"] == 1
    assert counts.launches.total() <= 50 * count
    assert counts.waits <= 2 * count
    with using("numpy"):
        assert_identical(on_host(found), on_host(list(gf.extract_many(photos))))


@pytest.fixture
def quick_street():
    """`street` at a scale that suits the emulator. What it launches does not depend on that."""
    model = gf.FacadeModel.load("street")
    model.working_pixels = 300
    return model


def test_prediction_takes_at_most_25_launches_and_2_waits_a_photo(quick_street):
    photos = of_mixed_sizes(8)
    with using("emulated", checked=False):
        quick_street.predict(photos[0])
        with machine.counting() as counts:
            found = list(quick_street.predict_many(photos))
    assert counts.launches.total() <= 25 * len(photos)
    assert counts.waits <= 2 * len(photos)
    with using("numpy"):
        assert_identical(found, [quick_street.predict(photo) for photo in photos])


def test_the_command_uploads_a_batch_at_once_and_writes_the_cpus_files(
    quick_street, tmp_path, monkeypatch
):
    monkeypatch.setattr(gf.FacadeResult, "warnings", ())  # so that there are objects to compare
    photos = [textured_photo(seed, 40 + seed, 61 - 2 * seed) for seed in range(BATCH)]
    (tmp_path / "in").mkdir()
    for number, photo in enumerate(photos):
        Image.fromarray(photo).save(tmp_path / f"in/{number}.png")
    corners = tmp_path / "corners.csv"
    corners.write_text("photo,x1,y1,x2,y2,x3,y3,x4,y4\n3.png,2,3,50,1,48,40,4,37")
    run = partial(predict_to_folder, tmp_path / "in", model=quick_street, corners=corners)
    with using("numpy"):
        run(tmp_path / "cpu")
    with using("emulated", checked=False), machine.counting() as counts:
        run(tmp_path / "out")
    assert files(tmp_path / "out") == files(tmp_path / "cpu")
    sizes = [photo.size for photo in photos]
    assert counts.uploads.count(sum(sizes)) == 1 and set(sizes).isdisjoint(counts.uploads)
    assert counts.launches["paint"] == counts.launches["cut_seams"] == 1
    assert counts.launches.total() <= 25 * BATCH
    assert counts.waits <= 2 * BATCH


def test_a_24_megapixel_photo_takes_under_3_gb_and_no_image_visits_the_host():
    photo = textured_photo(0, 96, 128)
    pixels = photo.size // 3
    with standing_for(24_000_000, photo) as counts:
        remote = backend.device.upload(photo)
        counts.uploads.clear()
        assert len(gf.extract(remote)) > 10
    assert counts.peak_memory / pixels * 24_000_000 < 3e9
    assert max(counts.uploads + counts.downloads) < pixels


@pytest.fixture
def few_rounds(cuda_backend, monkeypatch):
    """The full number takes the emulator minutes."""

    def fit(coded, labels, classes, weights, settings, *rest, **options):
        settings = replace(settings, rounds=3, depth=3)
        return fit_trees(coded, labels, classes, weights, settings, *rest, **options)

    if cuda_backend == "emulated":
        monkeypatch.setattr(default, "fit_trees", fit)
        monkeypatch.setattr(paper, "ROUNDS", 8)


@pytest.mark.parametrize("preset", EXACT_PRESETS)
def test_train_and_predict(few_rounds, preset, tmp_path):
    write_dataset(tmp_path / "wide", n_train=3, n_test=1, shape=(32, 40))
    write_dataset(tmp_path / "upright", n_train=1, n_test=1, seed=1, shape=(37, 32))
    data = [gf.open_dataset(tmp_path / name) for name in ("wide", "upright")]
    with using("numpy"):
        expected = gf.train(data, preset)
    with machine.configured(checked=False):  # each stage's own tests have the checks on
        model = gf.train(data, preset)
    assert model.fingerprint == expected.fingerprint
    photo = data[0].for_testing().samples[0].read_image()
    _, shares = same_as_cpu(lambda it: (model.predict(it), model.predict_proba(it)), photo)
    assert (shares != shares[0, 0]).any()
