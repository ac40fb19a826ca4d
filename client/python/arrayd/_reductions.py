"""Reductions, running totals and normalisation."""

from __future__ import annotations

from . import _core
from ._array import Array
from ._dtypes import DTypeLike
from ._errors import error
from ._operands import Integers, require

__all__ = [
    "all",
    "any",
    "argmax",
    "argmin",
    "count_nonzero",
    "cumulative_prod",
    "cumulative_sum",
    "l2_normalize",
    "layer_norm",
    "log_softmax",
    "max",
    "mean",
    "min",
    "prod",
    "softmax",
    "std",
    "sum",
    "var",
]


def sum(
    x: Array,
    /,
    axis: Integers | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
) -> Array:
    """The sum over these axes, or over all. Small integers are summed in 64 bits."""
    return _core.reduce("sum", x, axis, keepdims, dtype, 0)


def prod(
    x: Array,
    /,
    axis: Integers | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
) -> Array:
    """The product over these axes, or over all."""
    return _core.reduce("prod", x, axis, keepdims, dtype, 0)


def min(x: Array, /, axis: Integers | None = None, *, keepdims: bool = False) -> Array:
    """The least element, or NaN if there is one."""
    return _core.reduce("min", x, axis, keepdims, None, 0)


def max(x: Array, /, axis: Integers | None = None, *, keepdims: bool = False) -> Array:
    """The greatest element, or NaN if there is one."""
    return _core.reduce("max", x, axis, keepdims, None, 0)


def argmin(x: Array, /, axis: Integers | None = None, *, keepdims: bool = False) -> Array:
    """The index of the first least element, or of the first NaN."""
    return _core.reduce("argmin", x, axis, keepdims, None, 0)


def argmax(x: Array, /, axis: Integers | None = None, *, keepdims: bool = False) -> Array:
    """The index of the first greatest element, or of the first NaN."""
    return _core.reduce("argmax", x, axis, keepdims, None, 0)


def mean(x: Array, /, axis: Integers | None = None, *, keepdims: bool = False) -> Array:
    """The arithmetic mean. Integers give float64."""
    return _core.reduce("mean", x, axis, keepdims, None, 0)


def var(
    x: Array, /, axis: Integers | None = None, *, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """The variance: squared deviations, divided by their number less `correction`."""
    return _core.reduce("var", x, axis, keepdims, None, correction)


def std(
    x: Array, /, axis: Integers | None = None, *, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """The square root of var()."""
    return _core.reduce("std", x, axis, keepdims, None, correction)


def any(x: Array, /, axis: Integers | None = None, *, keepdims: bool = False) -> Array:
    """Whether any element is true."""
    return _core.reduce("any", x, axis, keepdims, None, 0)


def all(x: Array, /, axis: Integers | None = None, *, keepdims: bool = False) -> Array:
    """Whether every element is true."""
    return _core.reduce("all", x, axis, keepdims, None, 0)


def count_nonzero(x: Array, /, axis: Integers | None = None, *, keepdims: bool = False) -> Array:
    """How many elements are not zero."""
    return _core.reduce("count_nonzero", x, axis, keepdims, None, 0)


def _along(op: str, x: Array, axis: int | None) -> tuple[Array, int]:
    require(op, x)
    if axis is None and x.ndim > 1:
        raise error("INVALID_ARGUMENT", op, f"an array of shape {x.shape} needs an axis.")
    return x if x.ndim else x[None], axis or 0


def cumulative_sum(
    x: Array,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """The running sums along an axis. With `include_initial` they start with 0."""
    return _core.cumulate(*_along("cumulative_sum", x, axis), dtype, include_initial, False)


def cumulative_prod(
    x: Array,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """The running products along an axis. With `include_initial` they start with 1."""
    return _core.cumulate(*_along("cumulative_prod", x, axis), dtype, include_initial, True)


def softmax(x: Array, /, axis: Integers | None = -1) -> Array:
    """exp(x) / sum(exp(x)) over these axes, without overflow on the way."""
    return _core.softmax(x, axis)


def log_softmax(x: Array, /, axis: Integers | None = -1) -> Array:
    """log(softmax(x)), without underflow on the way."""
    return _core.log_softmax(x, axis)


def layer_norm(x: Array, /, axis: Integers | None = -1, *, epsilon: float = 1e-5) -> Array:
    """(x - mean(x)) / sqrt(var(x) + epsilon) over these axes."""
    return _core.layer_norm(x, axis, epsilon)


def l2_normalize(x: Array, /, axis: Integers | None = -1, *, epsilon: float = 1e-12) -> Array:
    """x / maximum(norm(x), epsilon), with the Euclidean norm over these axes."""
    return _core.l2_normalize(x, axis, epsilon)
