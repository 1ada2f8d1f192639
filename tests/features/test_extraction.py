import itertools
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import gpufacade as gf
from gpufacade.features.extraction import extract_batch
from tests.backends import using
from tests.shapes import textured_photo

PHOTOS = [textured_photo(seed) for seed in range(3)]


def table_of(photo):
    return gf.extract(photo).to_arrow()


def test_features_are_those_of_each_regions_mask():
    photo = textured_photo(0, 72, 96)
    regions = gf.extract(photo)
    assert len(regions) > 3
    for row in range(len(regions)):
        mask = regions.mask(row)
        (expected,) = gf.region_features(photo, mask, background=0)
        np.testing.assert_array_equal(regions.features[row], expected)
        pixels = np.argwhere(mask)
        assert regions.box[row].tolist() == [*pixels.min(axis=0), *pixels.max(axis=0) + 1]


def test_the_table_holds_every_column():
    regions = gf.extract(PHOTOS[1])
    last = regions.to_arrow().to_pylist()[-1]
    assert [last[name] for name in gf.FEATURE_NAMES] == regions.features[-1].tolist()
    assert [last["polygon_rows"], last["polygon_columns"]] == regions.polygon(-1).T.tolist()
    assert (last["id"], last["parent"]) == (len(regions) - 1, None)


def test_a_batch_equals_its_photos_one_by_one():
    for photo, regions in zip(PHOTOS, extract_batch(PHOTOS), strict=True):
        assert regions.to_arrow() == table_of(photo)
        np.testing.assert_array_equal(regions.mask(-1), gf.extract(photo).mask(-1))


@pytest.mark.parametrize("shape", [(1, 1), (1, 49), (7, 7)])
def test_a_tiny_photo_has_no_regions(shape):
    regions = gf.extract(np.zeros((*shape, 3), np.uint8))
    assert regions.features.shape == (0, 164)
    assert regions.to_arrow().schema == table_of(PHOTOS[0]).schema
    with pytest.raises(gf.InputError, match="no region 0"):
        regions.mask(0)


@pytest.mark.parametrize(
    ("name", "value"),
    [("min_area", bad) for bad in (-1, np.nan, np.inf, "50", None, True)]
    + [("min_stability", bad) for bad in (0, 75, np.nan, "0.8", None)],
)
def test_a_wrong_limit_is_refused_at_the_call(name, value):
    for function, given in (gf.extract, PHOTOS[0]), (gf.extract_many, PHOTOS):
        with pytest.raises(gf.InputError, match=name):
            function(given, **{name: value})


def test_many_takes_the_limits(each_backend):
    photo, limits = textured_photo(0, 30, 40), {"min_area": np.int64(5), "min_stability": 0.4}
    (found,) = gf.extract_many([photo], **limits)
    with using("numpy"):
        assert found.to_arrow() == gf.extract(photo, **limits).to_arrow()
        assert len(found) > len(gf.extract(photo))
    assert len(gf.extract(photo, min_area=10**12)) == 0


@pytest.mark.parametrize("min_area", [1, 10**6])
def test_labels_show_the_smallest_region_where_the_photo_was(each_backend, min_area):
    photo = textured_photo(0, 30, 40)
    regions = gf.extract(photo, min_area, 0.3)
    masks = [regions.mask(row) for row in range(len(regions))]
    assert min_area > 1 or np.sum(masks, axis=0).max() > 1
    expected = np.full((30, 40), -1, np.int32)
    for row in sorted(range(len(masks)), key=lambda row: (masks[row].sum(), row), reverse=True):
        expected[masks[row]] = row
    np.testing.assert_array_equal(regions.labels(), expected, strict=True)
    remote = gf.extract(gf.backend.device.upload(photo), min_area, 0.3).labels()
    assert isinstance(remote, gf.backend.xp.ndarray)
    np.testing.assert_array_equal(gf.to_numpy(remote), expected, strict=True)


def test_the_thread_count_changes_nothing(monkeypatch):
    photo, tables = textured_photo(5, 400, 520), []
    for threads in "13":
        monkeypatch.setenv("GPUFACADE_THREADS", threads)
        tables.append(table_of(photo))
    assert tables[0] == tables[1]


def test_many_takes_paths_and_arrays_lazily_and_in_order(tmp_path):
    Image.fromarray(PHOTOS[0]).save(tmp_path / "a.png")
    endless = itertools.cycle([tmp_path / "a.png", PHOTOS[1][:30], str(tmp_path / "a.png")])
    found = [regions.to_arrow() for regions in itertools.islice(gf.extract_many(endless), 3)]
    assert found == [table_of(photo) for photo in (PHOTOS[0], PHOTOS[1][:30], PHOTOS[0])]


def test_many_is_safe_from_a_reader_that_refills_one_buffer():
    def frames():
        buffer = np.empty_like(PHOTOS[0])
        for photo in PHOTOS:
            buffer[:] = photo
            yield buffer

    assert [regions.to_arrow() for regions in gf.extract_many(frames())] == [*map(table_of, PHOTOS)]


def test_many_yields_what_precedes_a_bad_photo(tmp_path):
    results = gf.extract_many([*PHOTOS[:2], tmp_path / "missing.jpg"])
    assert [next(results).to_arrow() for _ in range(2)] == [*map(table_of, PHOTOS[:2])]
    with pytest.raises(gf.PhotoError, match=r"missing\.jpg"):
        next(results)


def test_calls_from_several_threads():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(table_of, PHOTOS * 3)) == [*map(table_of, PHOTOS)] * 3


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_calls_from_worker_processes(method):
    expected = gf.extract(PHOTOS[0]).to_arrow()  # the pool's threads now exist
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(gf.extract, PHOTOS[:1]).get(300).to_arrow() == expected
