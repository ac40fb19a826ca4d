"""Sorting, selecting, searching and counting.

One order serves all: NaN is largest, all NaNs tie, -0.0 ties with +0.0, and ties keep their input
order in both directions.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

import arrayd as xp

from . import _core
from ._array import Array
from ._dtypes import Scalar, result_type
from ._errors import choose, error
from ._manipulation import along
from ._operands import Integers, beside, require, resolve_axes

__all__ = [
    "argsort",
    "bincount",
    "histogram",
    "isin",
    "median",
    "nanmedian",
    "nanquantile",
    "quantile",
    "searchsorted",
    "sort",
    "topk",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]


class TopK(NamedTuple):
    values: Array
    indices: Array


class UniqueAll(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    values: Array
    inverse_indices: Array


def sort(
    x: Array, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True
) -> Array:
    """A sorted copy. The sort is stable whatever `stable` says."""
    return _core.sort(*along(x, axis), bool(descending))


def argsort(
    x: Array, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True
) -> Array:
    """The indices that sort x. The sort is stable whatever `stable` says."""
    return _core.argsort(*along(x, axis), bool(descending))


def topk(x: Array, k: int, axis: int = -1, largest: bool = True) -> TopK:
    """(values, indices) of the k largest or smallest along an axis, best first."""
    return tuple.__new__(TopK, _core.topk(x, k, axis, largest))


def _over(
    op: str, x: Array, axis: Integers | None, keepdims: bool, run: Callable[[Array, int], Array]
) -> Array:
    """Runs an op that removes one axis over any number of them."""
    require(op, x)
    axes = resolve_axes(op, axis, x.ndim)
    if len(axes) == 1:
        result = run(x, axes[0])
    else:
        kept = [length for i, length in enumerate(x.shape) if i not in axes]
        rows = xp.moveaxis(x, axes, range(len(kept), x.ndim))
        result = run(rows.reshape(*kept, math.prod(x.shape[i] for i in axes)), -1)
    return xp.expand_dims(result, axes) if keepdims else result


def median(x: Array, /, axis: Integers | None = None, *, keepdims: bool = False) -> Array:
    """The middle value, or the mean of the two. A NaN among them gives NaN."""
    return _over("median", x, axis, keepdims, lambda rows, at: _core.median(rows, at, False))


def nanmedian(x: Array, /, axis: Integers | None = None, *, keepdims: bool = False) -> Array:
    """median(), with NaNs left out."""
    return _over("median", x, axis, keepdims, lambda rows, at: _core.median(rows, at, True))


def _quantile(
    x: Array, q: float | Sequence[float], axis: Integers | None, keepdims: bool, skip: bool
) -> Array:
    if isinstance(q, Sequence) or (isinstance(q, Iterable) and getattr(q, "ndim", 0) > 0):
        return xp.stack([_quantile(x, one, axis, keepdims, skip) for one in q])
    return _over("quantile", x, axis, keepdims, lambda rows, at: _core.quantile(rows, q, at, skip))


def quantile(
    x: Array, /, q: float | Sequence[float], axis: Integers | None = None, *, keepdims: bool = False
) -> Array:
    """The value a fraction q of the way through the sort, interpolated linearly."""
    return _quantile(x, q, axis, keepdims, False)


def nanquantile(
    x: Array, /, q: float | Sequence[float], axis: Integers | None = None, *, keepdims: bool = False
) -> Array:
    """quantile(), with NaNs left out."""
    return _quantile(x, q, axis, keepdims, True)


def searchsorted(
    x1: Array,
    x2: Array | Scalar,
    /,
    side: Literal["left", "right"] = "left",
    sorter: Array | None = None,
) -> Array:
    """Where each of x2 would go in the ascending vector x1, or in x1[sorter]."""
    require("searchsorted", x1)
    after = choose("searchsorted", "side", side, ("left", "right"))
    ordered = x1 if sorter is None else xp.take(x1, sorter)
    return _core.searchsorted(ordered, beside("searchsorted", x2, x1, 1), after)


def isin(x1: Array | Scalar, x2: Array | Scalar, /, *, invert: bool = False) -> Array:
    """Whether each element of x1 equals any element of x2."""
    x = x1 if isinstance(x1, Array) else x2
    if not isinstance(x, Array):
        raise error("DTYPE_MISMATCH", "isin", "neither operand is an arrayd array.")
    wanted, known = beside("isin", x1, x, 0), beside("isin", x2, x, 1).ravel()
    dtype = result_type(wanted, known)
    possible: Array | bool = True
    if dtype.kind == "c":  # which has no order, so each value gives way to its place among all
        places = unique_inverse(xp.concat([known, wanted], axis=None)).inverse_indices
        dtype, known, wanted = (
            places.dtype,
            places[: known.size],
            places[known.size :].reshape(wanted.shape),
        )
    if dtype.kind == "f" and {wanted.dtype.kind, known.dtype.kind} == {"i", "u"}:
        dtype, known, possible = xp.uint64, known[known >= 0], wanted >= 0  # floats would round
    if known.size:
        wanted, known = wanted.astype(dtype, copy=False), sort(known.astype(dtype, copy=False))
        nearest = xp.take(known, xp.minimum(searchsorted(known, wanted), known.size - 1))
        found = (nearest == wanted) & possible
    else:
        found = xp.zeros_like(wanted, xp.bool)
    return ~found if invert else found


def unique_all(x: Array, /) -> UniqueAll:
    """The distinct values, where each first occurs, each element's place among them, and counts."""
    return UniqueAll(*_core.unique(x, True, True, True))


def unique_counts(x: Array, /) -> UniqueCounts:
    """The distinct values, and how often each occurs."""
    return UniqueCounts(*_core.unique(x, False, False, True))


def unique_inverse(x: Array, /) -> UniqueInverse:
    """The distinct values, and each element's place among them."""
    return UniqueInverse(*_core.unique(x, False, True, False))


def unique_values(x: Array, /) -> Array:
    """The distinct values in ascending order. Each NaN stands by itself."""
    return _core.unique(x, False, False, False)[0]


def bincount(x: Array, /, weights: Array | None = None, minlength: int = 0) -> Array:
    """How often each of 0, 1, ... occurs in a vector, or the float64 sum of their weights."""
    if weights is None:
        return _core.bincount(x, minlength)
    return _core.bincount_weighted(x, weights, minlength)


def histogram(
    x: Array, /, bins: int = 10, range: tuple[float, float] | None = None
) -> tuple[Array, Array]:
    """(counts, edges) of equal bins. Without a range it waits for the least and greatest of x."""
    require("histogram", x)
    low, high = range or ((float(xp.min(x)), float(xp.max(x))) if x.size else (0.0, 1.0))
    counts = _core.histogram(x, bins, low, high)
    margin = 0.5 if low == high else 0
    dtype = x.dtype if x.dtype.kind == "f" else None
    return counts, xp.linspace(low - margin, high + margin, bins + 1, dtype=dtype, device=x.device)
