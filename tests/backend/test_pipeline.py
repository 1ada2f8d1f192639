"""Whole pipelines give the same bits in CUDA as on the CPU, and ask little of the host."""

from dataclasses import replace

import numpy as np
import pytest

import gpufacade as gf
from gpufacade import backend
from gpufacade.datasets.synthetic import write_dataset
from gpufacade.learning.trees import fit_trees
from gpufacade.models.presets import PRESETS, default, paper
from tests.backends import assert_identical, on_host, same_as_cpu, using
from tests.emulator import machine
from tests.emulator.counts import BATCH, SHAPE, standing_for
from tests.shapes import textured_photo


def test_extract_many(cuda_backend):
    photos = [textured_photo(0, 30, 40), np.zeros((1, 1, 3), np.uint8), textured_photo(1, 30, 40)]
    found = same_as_cpu(lambda *photos: list(gf.extract_many(photos)), *photos)
    assert [len(features) > 1 for features, *_ in found] == [True, False, True]


def test_a_batch_takes_at_most_100_launches_and_4_waits_a_photo():
    photos = [textured_photo(seed, 16, 21) for seed in range(BATCH)]
    with standing_for(SHAPE[0] * SHAPE[1], photos[0]) as counts:
        found = list(gf.extract_many(photos))
    assert counts.launches["describe_pixels"] == 1 < counts.launches["blurred_reliefs"]
    assert counts.launches.total() <= 100 * BATCH
    assert counts.waits <= 4 * BATCH
    with using("numpy"):
        assert_identical(on_host(found), on_host(list(gf.extract_many(photos))))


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


@pytest.mark.parametrize("preset", PRESETS)
def test_train_and_predict(few_rounds, preset, tmp_path):
    write_dataset(tmp_path / "data", n_train=3, n_test=1, shape=(32, 40))
    data = gf.open_dataset(tmp_path / "data")
    with using("numpy"):
        expected = gf.train(data, preset)
    with machine.configured(checked=False):  # each stage's own tests have the checks on
        model = gf.train(data, preset)
    assert model.fingerprint == expected.fingerprint
    photo = data.for_testing().samples[0].read_image()
    _, shares = same_as_cpu(lambda it: (model.predict(it), model.predict_proba(it)), photo)
    assert (shares != shares[0, 0]).any()
