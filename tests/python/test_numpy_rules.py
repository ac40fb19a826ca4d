"""Promotion, casts and arange give NumPy 2's dtypes and values."""

import math

import numpy as np
import pytest
from raw_client import DaemonError, dtype_value
from reference import DTYPES, assert_same, sample

pytestmark = [pytest.mark.backend, pytest.mark.filterwarnings("ignore::RuntimeWarning")]


@pytest.mark.parametrize("left", DTYPES)
def test_promotion(client, left):
    a = np.array([[1, 0, 3], [-2, 5, 1]]).astype(left)
    a_handle = client.upload(a)
    for right in DTYPES:
        b = np.array([2, 1, 4]).astype(right)
        product, expected = client.download(client.op("MATMUL", a_handle, client.upload(b))), a @ b
        assert product.dtype == expected.dtype, right
        if expected.dtype.kind in "fc":
            np.testing.assert_allclose(product, expected, rtol=2 * np.finfo(expected.dtype).eps)
        else:
            assert_same(product, expected)


def edge_values(dtype):
    """The limits of every dtype, and values on both sides of a tie in rounding."""
    bits = (0, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63, 64)
    integers = [sign * 2**bit + step for bit in bits for sign in (1, -1) for step in (-1, 0, 1, 3)]
    integers += [65504, 65519, 65520, 2**60 + 2**36 + 1]
    if np.dtype(dtype).kind in "biu":
        edges = np.array([value % 2**64 for value in integers], np.uint64)
    else:
        ties = [1 + 2**-11, 1 + 2**-11 + 2**-40, 2**-25, 2**-25 * 1.001, 3 * 2**-25, 2**-150]
        others = [-0.0, 0.5, -0.99, 2.5, 1e-40, 1e300, math.inf, -math.inf, math.nan]
        edges = np.array(integers + ties + others, np.float64)
    imaginary = [1j] if np.dtype(dtype).kind == "c" else []
    return np.concatenate([edges.astype(dtype), np.array(imaginary, dtype), sample(dtype, 50)])


def cast(x, dtype):
    """astype, with arrayd's choice where NumPy leaves it open: floats saturate, and NaN gives 0."""
    if x.dtype.kind != "f" or np.dtype(dtype).kind not in "iu":
        return x.astype(dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    clamped = [0 if math.isnan(v) else int(min(max(v, low), high)) for v in x.tolist()]
    return np.array(clamped, dtype)


@pytest.mark.parametrize("source", DTYPES)
def test_casts(client, source):
    x = edge_values(source)
    handle = client.upload(x)
    for target in DTYPES:
        form = {"dtype": dtype_value(target)}
        if x.dtype.kind == "c" and np.dtype(target).kind in "iuf":
            with pytest.raises(DaemonError, match="DTYPE_MISMATCH"):
                client.op("CAST", handle, form=form)
            continue
        actual, expected = client.download(client.op("CAST", handle, form=form)), cast(x, target)
        np.testing.assert_array_equal(actual, expected, f"to {target}", strict=True)
        numbers = ~np.isnan(expected)  # a NaN's payload is not promised
        assert_same(actual[numbers], expected[numbers])


def arange(client, dtype, *numbers):
    scalars = [
        {"real" if isinstance(n, float) else "integer" if n < 2**63 else "natural": n}
        for n in numbers
    ]
    params = dict(zip(("start", "stop", "step"), scalars, strict=True))
    params |= {"dtype": dtype_value(dtype), "placement": "PLACEMENT_DEVICE"}
    return client.download(client.op("ARANGE", range=params))


@pytest.mark.parametrize(
    ("dtype", "start", "stop", "step"),
    [
        ("int64", 0, 10, 3),
        ("int64", 5, 5, 1),
        ("int64", 5, 0, 1),
        ("int64", 2**62 + 1, 2**62 + 9, 2),
        ("int32", 10, -10, -7),
        ("int8", -128, 128, 1),
        ("uint8", 255, -1, -5),
        ("uint64", 2**64 - 9, 2**64 - 1, 3),
        ("float64", 0, 5, 1),
        ("float64", 1.0, 1.3, 0.1),
        ("float64", 0.1, -7.0, -0.3),
        ("float32", 0.1, 100.0, 0.7),
        ("float16", -3.0, 3.0, 0.1),
        ("complex128", 0.5, 4.0, 0.3),
    ],
)
def test_arange(client, dtype, start, stop, step):
    expected = np.arange(start, stop, step, dtype)
    assert_same(arange(client, dtype, start, stop, step), expected)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_arange_over_random_ranges(client, dtype):
    rng = np.random.default_rng(0)
    for _ in range(50):
        start, step = round(rng.uniform(-50, 50), 2), round(rng.uniform(-3, 3), 2) or 1.0
        stop = start + step * int(rng.integers(0, 200))  # on the edge, where the length is delicate
        assert_same(arange(client, dtype, start, stop, step), np.arange(start, stop, step, dtype))
