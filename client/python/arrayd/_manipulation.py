"""Views, and the functions that join, repeat and pad arrays."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, Literal

from . import _core
from ._array import Array
from ._dtypes import DTypeLike, Scalar, as_dtype
from ._errors import Traits, choose, error
from ._functions import reshape
from ._operands import (
    Integers,
    beside,
    index_array,
    integers,
    is_numpy,
    literal,
    require,
    resolve_axes,
    resolve_axis,
)

__all__ = [
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_to",
    "concat",
    "diff",
    "expand_dims",
    "flip",
    "matrix_transpose",
    "moveaxis",
    "pad",
    "permute_dims",
    "reinterpret",
    "repeat",
    "roll",
    "squeeze",
    "stack",
    "tile",
    "unstack",
]


def along(x: Array, axis: int | None) -> tuple[Array, int]:
    """For a function that takes axis=None to mean the flattened array."""
    return (reshape(x, -1), 0) if axis is None else (x, axis)


def permute_dims(x: Array, /, axes: Integers) -> Array:
    """A view whose axis i is axis axes[i] of x."""
    return _core.permute(x, axes)


def matrix_transpose(x: Array, /) -> Array:
    """A view with the last two axes swapped."""
    require("matrix_transpose", x)
    return x.mT


def moveaxis(x: Array, source: Integers, destination: Integers, /) -> Array:
    """A view with some axes in new places, and the rest in their old order."""
    require("moveaxis", x)
    moved, places = (resolve_axes("moveaxis", axes, x.ndim) for axes in (source, destination))
    if len(moved) != len(places):
        message = f"{len(moved)} axes cannot go to {len(places)} places."
        raise error("INVALID_ARGUMENT", "moveaxis", message)
    order = [axis for axis in range(x.ndim) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return _core.permute(x, tuple(order))


def expand_dims(x: Array, /, axis: Integers = 0) -> Array:
    """A view with axes of length 1 added, at these places in the result."""
    require("expand_dims", x)
    rank = x.ndim + len(integers(axis))
    added, lengths = resolve_axes("expand_dims", axis, rank), iter(x.shape)
    return reshape(x, tuple([1 if i in added else next(lengths) for i in range(rank)]))


def squeeze(x: Array, /, axis: Integers | None = None) -> Array:
    """A view without these axes of length 1, or without any."""
    require("squeeze", x)
    units = [i for i, length in enumerate(x.shape) if length == 1]
    dropped = units if axis is None else resolve_axes("squeeze", axis, x.ndim)
    for i in dropped:
        if i not in units:
            message = f"axis {i} of shape {x.shape} does not have length 1."
            raise error("SHAPE_MISMATCH", "squeeze", message, operand=0, actual=Traits(x.shape))
    return reshape(x, tuple(length for i, length in enumerate(x.shape) if i not in dropped))


def flip(x: Array, /, axis: Integers | None = None) -> Array:
    """A view that is reversed along these axes, or along all."""
    require("flip", x)
    for one in resolve_axes("flip", axis, x.ndim):
        x = _core.flip(x, one)
    return x


def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    """A view for each place along an axis."""
    rows = moveaxis(x, axis, 0)
    return tuple(rows[i, ...] for i in range(len(rows)))


def reinterpret(x: Array, dtype: DTypeLike, /) -> Array:
    """A view of the same bytes as another dtype. If the sizes differ, the last axis adapts."""
    return _core.reinterpret(x, as_dtype(dtype))


def broadcast_to(x: Array, /, shape: Integers) -> Array:
    """A view that repeats x along new leading axes and axes of length 1. It cannot be written."""
    return _core.broadcast(x, shape)


def broadcast_shapes(*shapes: Integers) -> tuple[int, ...]:
    """The shape that arrays of these shapes broadcast to."""
    given = [integers(shape) for shape in shapes]
    result = []
    for lengths in itertools.zip_longest(*map(reversed, given), fillvalue=1):
        others = set(lengths) - {1} or {1}
        if len(others) > 1 or min(others) < 0:
            message = f"shapes {', '.join(map(str, given))} do not broadcast together."
            raise error("SHAPE_MISMATCH", "broadcast_shapes", message)
        result.append(others.pop())
    return tuple(reversed(result))


def broadcast_arrays(*arrays: Array) -> tuple[Array, ...]:
    """Views of the arrays, all broadcast to one shape."""
    require("broadcast_arrays", *arrays)
    shape = broadcast_shapes(*(x.shape for x in arrays))
    return tuple(_core.broadcast(x, shape) for x in arrays)


def concat(arrays: Sequence[Array], /, axis: int | None = 0) -> Array:
    """Joins arrays along an axis, or with axis=None end to end, once flattened."""
    if axis is None:
        return _core.concat([reshape(x, -1) for x in arrays], 0)
    return _core.concat(arrays, axis)


def stack(arrays: Sequence[Array], /, axis: int = 0) -> Array:
    """Joins arrays of one shape along a new axis."""
    return _core.stack(arrays, axis)


def roll(x: Array, /, shift: Integers, axis: Integers | None = None) -> Array:
    """Shifts elements along axes, or in row-major order. What leaves one end enters the other."""
    require("roll", x)
    if axis is None:
        return reshape(roll(reshape(x, -1), shift, 0), x.shape)
    shifts, axes = integers(shift), integers(axis)
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise error(
            "INVALID_ARGUMENT", "roll", f"{len(shifts)} shifts do not fit {len(axes)} axes."
        )
    if not shifts or not axes:
        return x.copy()
    for i in range(max(len(shifts), len(axes))):
        along = resolve_axis("roll", axes[i % len(axes)], x.ndim)
        x = _core.roll(x, shifts[i % len(shifts)] % (x.shape[along] or 1), along)
    return x


def repeat(x: Array, repeats: int | Array | Sequence[int], /, axis: int | None = None) -> Array:
    """Repeats each element along an axis, or of the flattened array: all alike, or each its own
    number of times."""
    require("repeat", x)
    x, axis = along(x, axis)
    if isinstance(repeats, Array | Sequence) or is_numpy(repeats, "ndarray"):
        return _core.repeat_each(x, index_array("repeat", repeats, x), axis)
    return _core.repeat(x, repeats, axis)


def tile(x: Array, repetitions: Integers, /) -> Array:
    """Repeats the whole of x along each axis."""
    return _core.tile(x, repetitions)


def pad(
    x: Array,
    /,
    pad_width: int | Sequence[Any],
    mode: Literal["constant", "edge", "reflect", "wrap"] = "constant",
    *,
    constant_values: Scalar = 0,
) -> Array:
    """Lengthens each axis: by one number, by one (before, after), or by such a pair for each."""
    require("pad", x)
    how = choose("pad", "mode", mode, ("constant", "edge", "reflect", "wrap"))
    if is_numpy(pad_width, "ndarray"):
        pad_width = pad_width.tolist()  # type: ignore[union-attr]
    nested = isinstance(pad_width, Sequence) and all(isinstance(p, Sequence) for p in pad_width)
    rows: Any = pad_width if nested else [pad_width]
    pairs = [integers(row) for row in rows]
    if len(pairs) not in (1, x.ndim) or any(len(pair) not in (1, 2) for pair in pairs):
        message = f"pad_width {pad_width} does not fit the {x.ndim} axes of x."
        raise error("INVALID_ARGUMENT", "pad", message, "Give one (before, after) for each axis.")
    pairs = pairs * x.ndim if len(pairs) == 1 else pairs
    before, after = tuple(pair[0] for pair in pairs), tuple(pair[-1] for pair in pairs)
    return _core.pad(x, before, after, how, literal("pad", constant_values, x.dtype))


def diff(
    x: Array,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: Array | Scalar | None = None,
    append: Array | Scalar | None = None,
) -> Array:
    """The differences between neighbours along an axis, taken n times."""
    require("diff", x)
    axis = resolve_axis("diff", axis, x.ndim)
    if n < 0:
        raise error("INVALID_ARGUMENT", "diff", f"n is {n}, and must not be negative.")
    edge = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    parts = [beside("diff", part, x, 1) for part in (prepend, x, append) if part is not None]
    if n and len(parts) > 1:
        x = concat([part if part.ndim else broadcast_to(part, edge) for part in parts], axis)
    whole = (slice(None),) * axis
    for _ in range(min(n, x.shape[axis])):
        later, earlier = x[(*whole, slice(1, None))], x[(*whole, slice(-1))]
        x = later != earlier if x.dtype.kind == "b" else later - earlier
    return x
