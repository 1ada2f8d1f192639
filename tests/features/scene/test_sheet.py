import numpy as np

from gpufacade import backend, to_numpy
from gpufacade.features.scene.sheet import Sheet, derive, looked_up, minimum, slots_of, square_root


def test_formulas_give_numpys_bits(each_backend):
    random = np.random.default_rng(0)
    a, b = given = random.random((2, 1100), np.float32) + np.float32(0.1)
    source, rows = random.random((6, 50), np.float32), random.integers(0, 50, 1100, np.int32)
    sheet, other = Sheet(n_features=5), Sheet()
    other.scratch()
    theirs = looked_up(other.scratch())
    left, right = sheet.scratch(), sheet.scratch()
    sheet.feature("copy", left)
    sheet.feature("nested", (left + 0.1) * (right - left) / ((3 - right) * (left * left + right)))
    lesser = sheet.feature("lesser", minimum(left, right))
    sheet.feature("root", square_root(abs(lesser - 0.7)))
    sheet.feature("theirs", theirs / left)

    table = sheet.new_table(len(a))
    table[slots_of([left, right])] = backend.device.upload(given)
    derive(table, sheet.take_steps(), *map(backend.device.upload, (source, rows)))
    expected = [
        a,
        (a + 0.1) * (b - a) / ((3 - b) * (a * a + b)),
        np.minimum(a, b),
        np.sqrt(abs(np.minimum(a, b) - 0.7)),
        source[5, rows] / a,
    ]
    np.testing.assert_array_equal(to_numpy(table[:5]), expected)
