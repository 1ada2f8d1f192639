import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from gpufacade import InputError, backend
from gpufacade.learning.coding import code_table
from tests.backends import using
from tests.emulator import machine


def plain(coded):
    """The codes as (rows, features), and each feature's thresholds."""
    codes = coded.codes.tiles.transpose(1, 2, 0).reshape(len(coded), -1)[:, : coded.n_features]
    return codes, [
        row[:count] for row, count in zip(coded.thresholds, coded.codes.cuts, strict=False)
    ]


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(
    arrays(
        np.float32,
        array_shapes(min_dims=2, max_dims=2, max_side=20),
        elements=st.floats(width=32, allow_nan=False, allow_infinity=False),
    ),
    st.sampled_from([None, 2, 3, 8, 256]),
)
def test_a_code_counts_the_thresholds_below_the_value(table, max_codes):
    codes, thresholds = plain(code_table(table, max_codes))
    for column, own, edges in zip(table.T, codes.T, thresholds, strict=True):
        distinct = np.unique(column)
        np.testing.assert_array_equal(own, (column[:, None] > edges).sum(axis=1))
        if max_codes is None or len(distinct) <= max_codes:
            np.testing.assert_array_equal(edges, distinct[:-1])
        else:
            assert len(edges) < max_codes
            assert np.isin(edges, distinct[:-1]).all()


def test_exact_codes_are_ranks():
    table = np.random.default_rng(0).permuted(np.arange(70_000, dtype=np.float32))[:, None]
    np.testing.assert_array_equal(plain(code_table(table, None))[0], table)


def test_quantile_codes_hold_equal_shares():
    table = np.random.default_rng(0).lognormal(0, 3, (2560, 17)).astype(np.float32)
    for column in plain(code_table(table))[0].T:
        assert np.bincount(column).tolist() == [10] * 256


def test_weights_count_as_repeats():
    rng = np.random.default_rng(0)
    table, repeats = rng.random((200, 3), np.float32), rng.integers(1, 9, 200)
    expected = code_table(table.repeat(repeats, axis=0), 16).thresholds
    np.testing.assert_array_equal(code_table(table, 16, repeats * 12345).thresholds, expected)


@pytest.mark.parametrize("rare", [0.0, 2.0])
def test_a_nearly_constant_feature_can_still_be_split(rare):
    column = np.ones(3000, np.float32)
    column[:5] = rare + np.arange(5) / 100
    codes, _ = plain(code_table(column[:, None], 4))
    assert not set(codes[:5, 0]) & set(codes[5:, 0])


def test_strided_and_read_only_tables_are_left_as_they_are():
    table = np.random.default_rng(0).random((40, 30), np.float32)
    view = table[::-2, ::3]
    view.flags.writeable = False
    before = view.copy()
    np.testing.assert_array_equal(code_table(view).codes.tiles, code_table(before).codes.tiles)
    np.testing.assert_array_equal(view, before)


@pytest.mark.parametrize(
    ("value", "name"),
    [(np.nan, "NaN"), (-np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity")],
)
def test_values_that_are_not_finite_are_named(each_backend, value, name):
    table = np.zeros((3, 20), np.float32)
    table[1, 18] = value
    with pytest.raises(InputError, match=f"column 18 .* {name}"):
        code_table(table)


@pytest.mark.parametrize(
    ("table", "max_codes", "cause"),
    [
        (np.zeros(3, np.float32), 256, r"shape .*\(3,\)"),
        (np.zeros((3, 0), np.float32), 256, "shape"),
        (np.zeros((0, 3), np.float32), 256, "rows, not 0"),
        (np.zeros((3, 3)), 256, "float64"),
        (np.zeros((3, 3), np.float32), 257, "max_codes"),
        (np.zeros((3, 3), np.float32), 1, "max_codes"),
    ],
)
def test_bad_input_is_named(table, max_codes, cause):
    with pytest.raises(InputError, match=cause):
        code_table(table, max_codes)


@pytest.mark.parametrize("weights", [[1, 1], [2, -1, 1], [0, 0, 0]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(InputError, match="3 weights"):
        code_table(np.eye(3, dtype=np.float32), 2, np.array(weights))


@pytest.mark.parametrize("weighted", [False, True])
def test_all_columns_are_coded_with_a_dozen_launches_and_one_download(weighted):
    table = np.random.default_rng(0).random((40, 164), np.float32)
    with using("emulated", checked=False):
        backend.device.describe()  # starts the device
        with machine.counting() as counts:
            code_table(table, 16, np.arange(40) if weighted else None)
    assert counts.launches.total() <= 12
    assert counts.waits <= 2  # the stand-in counts one for the sort


def test_a_large_table_is_coded_in_a_few_groups_of_bounded_memory(monkeypatch):
    """Each row stands for 5,000, and the budget is shrunk to match."""
    table, scale = np.random.default_rng(0).random((200, 164), np.float32), 5000
    with using("emulated", checked=False):
        coding, remote = backend.coding, backend.device.upload(table)
        monkeypatch.setattr(coding, "_VALUES_AT_ONCE", coding._VALUES_AT_ONCE // scale)
        before = machine.state.memory
        with machine.counting() as counts:
            thresholds = code_table(remote, 2).thresholds
    assert counts.launches["summarise"] == 5
    assert counts.launches.total() <= 60
    assert counts.waits <= 10
    assert (counts.peak_memory - before) * scale < 300e6
    np.testing.assert_array_equal(thresholds[:, 0], np.sort(table, axis=0)[99])
