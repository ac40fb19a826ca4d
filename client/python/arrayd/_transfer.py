"""Moving values between Python and the daemon."""

from __future__ import annotations

import array
import collections
import itertools
import math
import operator
import struct
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, overload

import arrayd as xp

from . import _core, _dtypes
from ._array import Array
from ._devices import Device, DeviceLike, Home, resolve
from ._dtypes import DEFAULTS, REAL_PARTS, DType, DTypeLike, as_dtype, result_type
from ._errors import Traits, error
from ._operands import does_not_fit, is_numpy, is_sequence, plain_number, refuse, require

if TYPE_CHECKING:
    from numpy.typing import NDArray

__all__ = ["asarray", "read", "to_numpy", "transfer", "write"]

_READ_TOGETHER = 16  # arrays in one round trip
_FROM_NUMPY: dict[object, DType] = {}  # NumPy's native dtypes, as they are met
_PLAIN_NUMPY: set[type] = set()  # numpy.ndarray, once one has been met

# ---- Uploading ---------------------------------------------------------------------------------


def asarray(
    obj: Any,
    /,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
    copy: bool | None = None,
) -> Array:
    """An array from a number, nested sequences, a NumPy array, a buffer or another array.

    Anything but an arrayd array is copied, to the default device unless `device` names another. An
    arrayd array is copied only if `copy`, `dtype` or `device` calls for it.
    """
    if type(obj) in _PLAIN_NUMPY and dtype is None and (copy is None or copy):
        connection, placement = resolve(device)
        if (uploaded := _core.upload_dense(connection, placement, obj)) is not None:
            return uploaded
    wanted = None if dtype is None else as_dtype(dtype)
    if isinstance(obj, Array):
        return _convert(obj, wanted or obj.dtype, resolve(device, obj), copy)
    if copy is not None and not copy:
        message = f"a {type(obj).__name__} is in this process's own memory, so it must be copied."
        raise error("NEEDS_COPY", "asarray", message, "Leave out copy=False.")
    if is_numpy(obj, "ndarray"):
        _PLAIN_NUMPY.add(sys.modules["numpy"].ndarray)
        x = _send(device, *_dense_numpy(obj if wanted is None else _narrowed(obj, wanted)))
    else:
        x = _upload(obj, wanted, device)
    return x if wanted is None or x.dtype is wanted else _core.cast(x, wanted)


def _send(device: DeviceLike, dtype: DType, shape: tuple[int, ...], data: Any) -> Array:
    connection, placement = resolve(device)
    return _core.upload(connection, placement, dtype, shape, data)


def _convert(x: Array, dtype: DType, home: Home, copy: bool | None) -> Array:
    moves = home != (x._connection, x._placement)
    if not moves and dtype is x.dtype:
        return _core.copy(x, "C") if copy else x
    if copy is not None and not copy:
        message = "another dtype or device needs a copy."
        raise error("NEEDS_COPY", "asarray", message, "Leave out copy=False.")
    if home[0] is not x._connection:
        x = _core.upload(*home, x.dtype, x.shape, read_bytes(x))
    elif moves:
        x = _core.to(x, home[1])
    return x if dtype is x.dtype else _core.cast(x, dtype)


def _narrowed(values: Any, dtype: DType) -> Any:
    """Casts here if that gives the same values, and spares the device the wider copy."""
    narrows = values.dtype.kind == dtype.kind and values.itemsize > dtype.itemsize
    if not narrows or dtype is _dtypes.bfloat16:
        return values
    with sys.modules["numpy"].errstate(over="ignore"):
        return values.astype(dtype.dtype, order="C")


def _dense_numpy(values: Any) -> tuple[DType, tuple[int, ...], Any]:
    if type(values).__name__ == "MaskedArray":
        message, hint = "a masked array would lose its mask.", "Pass its .filled() or its .data."
        raise error("DTYPE_MISMATCH", "asarray", message, hint)
    dtype = _FROM_NUMPY.get(values.dtype)
    if dtype is None:
        dtype = as_dtype(values.dtype)
        if values.dtype.isnative:
            _FROM_NUMPY[values.dtype] = dtype
        else:
            values = values.astype(values.dtype.newbyteorder("="), order="C")
    return dtype, values.shape, values if values.flags.c_contiguous else values.copy(order="C")


def _dense_buffer(view: memoryview) -> tuple[DType, tuple[int, ...], Any]:
    letters = view.format.lstrip("@=<>!")
    kinds = {"b": "?", "i": "bhilqn", "u": "BHILQNc", "f": "efd", "c": ("Zf", "Zd")}
    for dtype in _dtypes.BY_NAME.values():  # float16 comes before bfloat16
        if letters in tuple(kinds[dtype.kind]) and view.itemsize == dtype.itemsize:
            break
    else:
        message = f"a buffer of format {view.format!r} does not hold numbers of any dtype."
        raise error("DTYPE_MISMATCH", "asarray", message)
    if view.format[0] not in (">!" if sys.byteorder == "little" else "<"):
        return dtype, view.shape or (), view if view.c_contiguous else view.tobytes()
    foreign, size = view.tobytes(), REAL_PARTS.get(dtype, dtype).itemsize
    native = bytearray(len(foreign))
    for byte in range(size):
        native[byte::size] = foreign[size - 1 - byte :: size]
    return dtype, view.shape or (), native


def _dense(op: str, obj: Any) -> tuple[DType, tuple[int, ...], Any]:
    """The dtype, shape and row-major bytes of something that holds an array's values."""
    if is_numpy(obj, "ndarray"):
        return _dense_numpy(obj)
    try:
        view = memoryview(obj)
    except TypeError:
        if not hasattr(obj, "__array__") and not hasattr(obj, "__array_interface__"):
            message = f"a {type(obj).__name__} is not a number, a sequence or an array."
            raise error("DTYPE_MISMATCH", op, message) from None
        import numpy

        return _dense_numpy(numpy.asarray(obj))
    return _dense_buffer(view)


def _upload(obj: Any, dtype: DType | None, device: DeviceLike) -> Array:
    if (
        isinstance(obj, range)
        and len(obj)
        and max(map(abs, (obj.start, obj.stop, obj.step))) < 2**63
    ):
        integers = dtype if dtype and dtype.kind in "iu" else None
        return xp.arange(obj.start, obj.stop, obj.step, dtype=integers, device=device)
    if is_sequence(obj) or plain_number(obj) is not None:
        return _upload_nested(obj, dtype, device)
    if isinstance(obj, collections.deque):
        return _upload_nested(list(obj), dtype, device)
    return _send(device, *_dense("asarray", obj))


def _flatten(obj: Any) -> tuple[tuple[int, ...], Sequence[Any], set[type]]:
    """The shape of the levels that are sequences throughout, what lies in them, and its types."""
    shape: list[int] = []
    items: Sequence[Any] = [obj]
    while True:
        types = set(map(type, items))
        if not items or not all(issubclass(kind, list | tuple | range) for kind in types):
            return tuple(shape), items, types
        lengths = set(map(len, items))
        if len(lengths) > 1:
            message = f"the sequences along axis {len(shape)} have different lengths."
            raise error("SHAPE_MISMATCH", "asarray", message)
        shape.append(lengths.pop())
        if len(shape) > _core.MAX_RANK:
            message = f"the sequences are nested past the limit of rank {_core.MAX_RANK}."
            raise error("LIMIT_EXCEEDED", "asarray", message)
        items = items[0] if len(items) == 1 else list(itertools.chain.from_iterable(items))


def _upload_nested(obj: Any, dtype: DType | None, device: DeviceLike) -> Array:
    shape, items, types = _flatten(obj)
    if any(issubclass(kind, Array) for kind in types):
        home = Device(resolve(device, next(x for x in items if isinstance(x, Array))))
        for operand, x in enumerate(items):
            if device is None and is_numpy(x, "ndarray"):
                refuse("asarray", x, operand)
        parts = [x if isinstance(x, Array) and device is None else asarray(x, dtype, device=home)
                 for x in items]  # fmt: skip
        return xp.stack(parts).reshape(shape + parts[0].shape)

    if not types <= DEFAULTS.keys():
        if "numpy" in sys.modules and any(hasattr(kind, "__array__") for kind in types):
            return _upload_by_numpy(obj, dtype, device)
        numbers = list(map(plain_number, items))
        if None in numbers:
            stray = items[numbers.index(None)]
            if is_sequence(stray):
                raise error(
                    "SHAPE_MISMATCH", "asarray", "numbers and sequences stand side by side."
                )
            raise error("DTYPE_MISMATCH", "asarray", f"a {type(stray).__name__} is not a number.")
        items, types = numbers, set(map(type, numbers))

    dtype = dtype or _infer(items, types)
    if not shape:
        return xp.full((), items[0], dtype, device=device)
    packed = _dtypes.float64 if dtype.kind == "f" and dtype.itemsize == 2 else dtype
    return _send(device, packed, shape, _pack(items, types, packed))


def _upload_by_numpy(obj: Any, dtype: DType | None, device: DeviceLike) -> Array:
    import numpy

    exact = dtype.dtype if dtype and dtype.kind in "iu" else None  # not by way of floats
    return _send(device, *_dense_numpy(numpy.asarray(obj, exact)))


def _infer(numbers: Sequence[Any], types: set[type]) -> DType:
    dtype = result_type(*(DEFAULTS[kind] for kind in types or [float]))
    if dtype is not _dtypes.int64 or max(numbers) < 1 << 63:
        return dtype
    return _dtypes.uint64 if min(numbers) >= 0 or max(numbers) >= 1 << 64 else _dtypes.float64


def _pack(numbers: Sequence[Any], types: set[type], dtype: DType) -> Any:
    if dtype.kind == "b":
        return bytes(map(operator.truth, numbers))
    if dtype.kind == "c":
        numbers = [part for number in numbers for part in (number.real, number.imag)]
    elif complex in types:
        message = f"a complex number would lose its imaginary part in {dtype}."
        raise error("DTYPE_MISMATCH", "asarray", message)
    try:
        truncates = dtype.kind in "iu" and float in types
        return array.array(dtype._format, map(int, numbers) if truncates else numbers)
    except (OverflowError, ValueError):
        limits = xp.iinfo(dtype) if dtype.kind in "iu" else xp.finfo(_dtypes.float64)
        candidates = (n for n in numbers if dtype.kind in "iu" or isinstance(n, int))
        misfit = next(n for n in candidates if not limits.min - 1 < n < limits.max + 1)
        raise does_not_fit("asarray", misfit, dtype) from None


# ---- Downloading -------------------------------------------------------------------------------


@overload
def to_numpy(x: Array, /) -> NDArray[Any]: ...
@overload
def to_numpy(x: Array, y: Array, /, *more: Array) -> tuple[NDArray[Any], ...]: ...
def to_numpy(*arrays: Array) -> NDArray[Any] | tuple[NDArray[Any], ...]:
    """Waits for an array's values, and copies them into a new NumPy array.

    Several arrays give a tuple, for the price of one round trip.
    """
    import numpy

    try:
        results = [numpy.empty(x.shape, x.dtype._numpy or x.dtype.dtype) for x in arrays]
    except AttributeError:
        require("to_numpy", *arrays)
        raise
    if len(arrays) <= 1:
        _core.read(arrays, results)
        return results[0]
    start = 0
    for end in range(1, len(arrays) + 1):
        if (
            end == len(arrays)
            or end - start == _READ_TOGETHER
            or arrays[end]._connection is not arrays[start]._connection
        ):
            _core.read(arrays[start:end], results[start:end])
            start = end
    return tuple(results)


def read_bytes(x: Array) -> bytearray:
    data = bytearray(x.nbytes)
    _core.read((x,), [data])
    return data


def read_numbers(x: Array) -> list[Any]:
    """The elements in row-major order, as Python numbers."""
    if x.dtype is _dtypes.bfloat16:
        x = _core.cast(x, _dtypes.float32)
    data = read_bytes(x)
    if x.dtype.kind != "c":
        return list(struct.unpack(f"{x.size}{x.dtype._format}", data))
    return list(itertools.starmap(complex, struct.iter_unpack(2 * x.dtype._format, data)))


def to_list(x: Array) -> Any:
    items, shape = read_numbers(x), x.shape
    for axis in reversed(range(x.ndim)):
        length = shape[axis]
        items = [items[i * length : (i + 1) * length] for i in range(math.prod(shape[:axis]))]
    return items[0]


# ---- Into what exists already ------------------------------------------------------------------


def _check_match(op: str, x: Array, dtype: DType, shape: tuple[int, ...], whole: bool) -> None:
    fields = {"operand": 1, "expected": Traits(x.shape, x.dtype), "actual": Traits(shape, dtype)}
    if dtype is not x.dtype:
        code, message = "DTYPE_MISMATCH", f"the buffer holds {dtype} but the array {x.dtype}."
    elif whole and shape != x.shape:
        code, message = "SHAPE_MISMATCH", f"the buffer has shape {shape} but the array {x.shape}."
    else:
        return
    raise error(code, op, message, "", None, **fields)


def write(x: Array, values: Any, /, *, first: int | None = None) -> None:
    """Uploads a NumPy array or a buffer into `x`, whose dtype and shape it must have.

    With `first` it may have any shape, and goes to that element of x onwards, in row-major order.
    """
    require("write", x)
    dtype, shape, data = _dense("write", values)
    _check_match("write", x, dtype, shape, first is None)
    _core.move_range(x, data, first or 0, True)


def read(x: Array, out: Any, /, *, first: int | None = None) -> None:
    """Downloads `x` into a writable, row-major NumPy array or buffer of its dtype and shape.

    With `first` it may have any shape, and is filled from that element of x onwards.
    """
    require("read", x)
    dtype, shape, data = _dense("read", out)
    lends = isinstance(data, memoryview) and not data.readonly
    if not (lends or (data is out and out.flags.writeable)):
        message = "the buffer must be writable, row-major and in this machine's byte order."
        raise error("INVALID_ARGUMENT", "read", message, operand=1)
    _check_match("read", x, dtype, shape, first is None)
    _core.move_range(x, data, first or 0, False)


def transfer(target: Array, source: Array, /) -> None:
    """Copies between host and device, into an array of the same shape and dtype.

    Reusing one host array is the fastest way on and off a GPU, because its memory stays pinned.
    """
    _core.transfer(target, source)
