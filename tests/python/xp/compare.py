"""Comparing arrayd's results with NumPy's."""

import arrayd as xp
import numpy as np


def same(got, expected):
    """The same shape, dtype and values; or for a tuple, each of them."""
    if isinstance(expected, tuple):
        for pair in zip(got, expected, strict=True):
            same(*pair)
    else:
        np.testing.assert_array_equal(xp.to_numpy(got), np.asarray(expected), strict=True)


def close(got, expected, rtol=1e-12):
    np.testing.assert_allclose(xp.to_numpy(got), np.asarray(expected), rtol, rtol, strict=True)


def scrambled(*shape, dtype=np.float64):
    """Small whole numbers, with ties, whose sums and products are exact."""
    return np.random.default_rng(sum(shape)).integers(-6, 7, shape).astype(dtype)
