"""Making arrays."""

from __future__ import annotations

from typing import Any, Literal

from . import _core
from ._array import Array
from ._devices import Device, DeviceLike, resolve
from ._dtypes import (
    DEFAULTS,
    DType,
    DTypeLike,
    Scalar,
    as_dtype,
    float64,
    int64,
    result_type,
    uint64,
)
from ._errors import choose
from ._functions import logical_not
from ._graphs import under_way
from ._manipulation import broadcast_arrays
from ._operands import Integers, beside, is_numpy, literal, plain_number, refuse, require
from ._transfer import asarray

__all__ = [
    "arange",
    "astype",
    "copy",
    "empty",
    "empty_like",
    "eye",
    "full",
    "full_like",
    "linspace",
    "meshgrid",
    "ones",
    "ones_like",
    "tril",
    "triu",
    "zeros",
    "zeros_like",
]


def _or(dtype: DTypeLike | None, default: DType) -> DType:
    return default if dtype is None else as_dtype(dtype)


def _like(
    op: str, x: Any, value: Scalar | Array, dtype: DTypeLike | None, device: DeviceLike
) -> Array:
    if not isinstance(x, Array):
        if not hasattr(type(x), "__arrayd_full__"):
            refuse(op, x)
        return x.__arrayd_full__(value, _or(dtype, x.dtype))  # type: ignore[no-any-return]
    dtype = x.dtype if dtype is None else dtype
    if device is None and under_way.get() is not None:
        made = _core.cast(logical_not(x), dtype)  # from x, so that the graph records it and owns it
        made[...] = value
        return made
    if device is None and value is False:
        return _core.alloc(x._connection, x._placement, dtype, x.shape, "C")
    home = Device(resolve(device, x))
    return full(x.shape, value, dtype, device=home)


def zeros(
    shape: Integers,
    dtype: DTypeLike | None = None,
    order: Literal["C", "F"] = "C",
    *,
    device: DeviceLike = None,
) -> Array:
    """An array of zeros, row-major ("C") or column-major ("F")."""
    connection, placement = resolve(device)
    return _core.alloc(connection, placement, float64 if dtype is None else dtype, shape, order)


def empty(
    shape: Integers,
    dtype: DTypeLike | None = None,
    order: Literal["C", "F"] = "C",
    *,
    device: DeviceLike = None,
) -> Array:
    """The same as zeros(): new memory never shows what it held before."""
    return zeros(shape, dtype, order, device=device)


def ones(shape: Integers, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Array:
    """An array of ones."""
    connection, placement = resolve(device)
    return _core.full(connection, placement, float64 if dtype is None else dtype, shape, 1)


def full(
    shape: Integers,
    fill_value: Scalar | Array,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """An array with one value in every element. Its dtype is by default the value's."""
    number = plain_number(fill_value)
    if number is None:
        home = Device(resolve(device, fill_value if isinstance(fill_value, Array) else None))
        values = beside("full", fill_value, zeros((), device=home), 0)
        x = zeros(shape, _or(dtype, values.dtype), device=home)
        x[...] = values
        return x
    if is_numpy(fill_value, "generic"):
        own = result_type(fill_value)
    else:
        own = uint64 if isinstance(number, int) and number >= 1 << 63 else DEFAULTS[type(number)]
    dtype = _or(dtype, own)
    return _core.full(*resolve(device), dtype, shape, literal("full", number, dtype))


def zeros_like(x: Array, /, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Array:
    """Zeros with the shape of x, and by default its dtype and device."""
    return _like("zeros_like", x, False, dtype, device)


def empty_like(x: Array, /, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Array:
    """The same as zeros_like()."""
    return _like("empty_like", x, False, dtype, device)


def ones_like(x: Array, /, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Array:
    """Ones with the shape of x, and by default its dtype and device."""
    return _like("ones_like", x, 1, dtype, device)


def full_like(
    x: Array,
    /,
    fill_value: Scalar | Array,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """One value, with the shape of x, and by default its dtype and device."""
    return _like("full_like", x, fill_value, dtype, device)


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """start, start + step, ... up to but not including stop. One argument alone is the stop."""
    bounds = (0, start, step) if stop is None else (start, stop, step)
    numbers = [literal("arange", bound) for bound in bounds]
    numbers = [int(n) if isinstance(n, bool) else n for n in numbers]
    return _core.arange(*resolve(device), _or(dtype, result_type(int64, *numbers)), *numbers)


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int = 50,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
    endpoint: bool = True,
) -> Array:
    """`num` evenly spaced numbers from start to stop."""
    ends = literal("linspace", start), literal("linspace", stop)
    dtype = _or(dtype, result_type(float64, *ends))
    return _core.linspace(*resolve(device), dtype, *ends, num, endpoint)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """A matrix with ones on diagonal k, and zeros elsewhere."""
    columns = n_rows if n_cols is None else n_cols
    return _core.eye(*resolve(device), _or(dtype, float64), n_rows, columns, k)


def meshgrid(*arrays: Array, indexing: Literal["xy", "ij"] = "xy") -> tuple[Array, ...]:
    """The coordinates of every point of a grid, in one array for each vector."""
    require("meshgrid", *arrays)
    axes = list(range(len(arrays)))
    if choose("meshgrid", "indexing", indexing, ("ij", "xy")):
        axes[:2] = axes[1::-1]
    lines = [
        x.reshape([x.size if other == axis else 1 for other in range(len(axes))])
        for x, axis in zip(arrays, axes, strict=True)
    ]
    return tuple(map(copy, broadcast_arrays(*lines)))


def _matrices(op: str, x: Array) -> Array:
    require(op, x)
    return _core.broadcast(x, x.shape * 2) if x.ndim == 1 else x  # as NumPy takes a vector


def tril(x: Array, /, k: int = 0) -> Array:
    """x with zeros above diagonal k of its last two axes."""
    return _core.tril(_matrices("tril", x), k)


def triu(x: Array, /, k: int = 0) -> Array:
    """x with zeros below diagonal k of its last two axes."""
    return _core.triu(_matrices("triu", x), k)


def copy(x: Array, /, order: Literal["C", "F"] = "C") -> Array:
    """A writable copy on the same device, row-major ("C") or column-major ("F")."""
    return _core.copy(x, order)


def astype(x: Array, dtype: DTypeLike, /, *, copy: bool = True, device: DeviceLike = None) -> Array:
    """x in another dtype. Integers wrap. Floats saturate as integers, and NaN becomes 0."""
    if not isinstance(x, Array) and hasattr(type(x), "__arrayd_cast__"):
        return x.__arrayd_cast__(as_dtype(dtype))
    require("astype", x)
    return asarray(x, as_dtype(dtype), device=device, copy=True if copy else None)
