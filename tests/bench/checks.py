"""How answers are compared with NumPy's."""

import numpy as np


class WrongAnswerError(Exception):
    pass


def require(condition, problem):
    if not condition:
        raise WrongAnswerError(problem)


def check_equal(actual, expected):
    require(np.array_equal(actual, expected), "the result differs from NumPy's")


def check_close(actual, expected, tolerance=1e-4):
    """`tolerance` is relative to the largest expected magnitude. A NaN fails."""
    require(actual.shape == expected.shape, f"the shape is {actual.shape}, not {expected.shape}")
    error = np.abs(actual - expected).max() / np.abs(expected).max()
    require(error <= tolerance, f"the result is off by {error:.2g} of NumPy's largest value")


def check_top(scores, values, positions, expected_values, compare):
    """Libraries break ties as they like, so positions are judged by what they select."""
    compare(values, expected_values)
    require(positions.min() >= 0 and positions.max() < scores.shape[-1], "a position is outside")
    compare(np.take_along_axis(scores, positions, -1), expected_values)
    require(np.diff(np.sort(positions)).all(), "a position is repeated")
