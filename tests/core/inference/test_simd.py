"""Each SIMD intrinsic against NumPy, in both precisions."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from crfcnv_core.inference import simd

LANE_COUNTS = {np.float64: simd.LANES, np.float32: simd.SINGLE_LANES}


@pytest.fixture(params=LANE_COUNTS)
def dtype(request):
    return request.param


@pytest.fixture
def operands(dtype):
    """Two vectors' worth of random values."""
    return np.random.default_rng(0).normal(size=(2, LANE_COUNTS[dtype])).astype(dtype)


def test_load_and_store_use_unaligned_flat_indices(operands):
    @numba.njit
    def copy_vector(source, target):
        simd.store(target, 1, simd.load(source, 3))

    lane_count = operands.shape[1]
    actual, expected = np.zeros_like(operands), np.zeros_like(operands)
    copy_vector(operands, actual)
    expected.flat[1 : 1 + lane_count] = operands.flat[3 : 3 + lane_count]
    assert_array_equal(actual, expected)


def test_load_masked_fills_the_lanes_beyond_count(operands):
    @numba.njit
    def copy_masked(source, count, target):
        simd.store(target, 0, simd.load_masked(source, 2, count, -np.inf))

    actual = np.empty_like(operands[0])
    lanes = np.arange(len(actual))
    for count in range(len(actual) + 3):
        copy_masked(operands, count, actual)
        assert_array_equal(actual, np.where(lanes < count, operands.flat[lanes + 2], -np.inf))


def test_accumulate_adds_to_the_array(operands):
    @numba.njit
    def add_second_row(array):
        simd.accumulate(array, 0, simd.load(array, array.shape[1]))

    expected = [operands[0] + operands[1], operands[1].copy()]
    add_second_row(operands)
    assert_array_equal(operands, expected)


def test_lane_operations_address_every_lane(operands):
    @numba.njit
    def apply_lane_operations(values, lane, scalar, results):
        vector = simd.load(values, 0)
        simd.store(results[0], 0, simd.splat(scalar))
        simd.store(results[1], 0, simd.broadcast_lane(vector, lane))
        simd.store(results[2], 0, simd.insert_lane(vector, lane, scalar))

    values, scalar = operands[0], operands[1, 0]
    results = np.empty((3, len(values)), values.dtype)
    for lane in range(len(values)):
        apply_lane_operations(values, lane, scalar, results)
        assert_array_equal(results[0], scalar)
        assert_array_equal(results[1], values[lane])
        assert_array_equal(results[2], np.where(np.arange(len(values)) == lane, scalar, values))


def test_reductions_include_every_lane(operands):
    @numba.njit
    def reduce_lanes(values):
        vector = simd.load(values, 0)
        return simd.reduce_sum(vector), simd.reduce_max(vector)

    for shift in range(operands.shape[1]):
        values = np.roll(operands[0], shift)
        total, maximum = reduce_lanes(values)
        assert total == pytest.approx(values.sum(), abs=20 * float(np.spacing(values.max())))
        assert maximum == values.max()


def test_lane_wise_functions_equal_numpy(operands):
    @numba.njit
    def apply_functions(left, right, results):
        x, y = simd.load(left, 0), simd.load(right, 0)
        simd.store(results[0], 0, simd.maximum(x, y))
        simd.store(results[1], 0, simd.minimum(x, y))
        simd.store(results[2], 0, simd.minimum(x, 0.5))
        simd.store(results[3], 0, simd.absolute(x))
        simd.store(results[4], 0, simd.sqrt(simd.absolute(x)))

    x, y = operands
    x[0], y[1] = -np.inf, np.inf
    expected = [np.maximum(x, y), np.minimum(x, y), np.minimum(x, 0.5), abs(x), np.sqrt(abs(x))]
    actual = np.empty_like(expected)
    apply_functions(x, y, actual)
    assert_array_equal(actual, expected)


def test_operators_accept_vectors_and_scalars_of_either_precision(operands):
    @numba.njit
    def apply_operators(left, right, results):
        x, y = simd.load(left, 0), simd.load(right, 0)
        simd.store(results[0], 0, x + y)
        simd.store(results[1], 0, x - y)
        simd.store(results[2], 0, x * y)
        simd.store(results[3], 0, x / y)
        simd.store(results[4], 0, 1.5 - x)
        simd.store(results[5], 0, x / np.float32(3))
        x += y
        x *= 2.5
        simd.store(results[6], 0, x)

    x, y = operands
    expected = [x + y, x - y, x * y, x / y, 1.5 - x, x / 3, (x + y) * 2.5]
    actual = np.empty_like(expected)
    apply_operators(x, y, actual)
    assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    ("dtype", "min_argument", "tolerance"), [(np.float64, -200, 4e-13), (np.float32, -30, 2e-6)]
)
def test_exp_is_accurate_and_clamps_its_argument(dtype, min_argument, tolerance):
    @numba.njit
    def apply_exp(values, results):
        for row in range(len(values)):
            simd.store(results[row], 0, simd.exp(simd.load(values[row], 0)))

    values = np.linspace(min_argument - 10, 30, 16_000, dtype=dtype).reshape(-1, LANE_COUNTS[dtype])
    values[0, :2] = -np.inf, 0
    actual = np.empty_like(values)
    apply_exp(values, actual)
    assert_allclose(actual, np.exp(values.astype(float).clip(min_argument)), rtol=tolerance)
    assert actual[0, 1] == 1


def test_strided_array_is_rejected_at_compile_time():
    @numba.njit
    def sum_lanes(values):
        return simd.reduce_sum(simd.load(values, 0))

    with pytest.raises(TypeError, match="array must be C-contiguous"):
        sum_lanes(np.zeros(2 * simd.LANES)[::2])
