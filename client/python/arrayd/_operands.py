"""Operands other than arrays and plain numbers, which the extension hands to this module."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Iterable
from typing import Any, NoReturn, SupportsIndex, TypeAlias

import arrayd as xp

from . import _core
from ._array import Array
from ._devices import HOST
from ._dtypes import DEFAULTS, KIND_ORDER, DType, Scalar, as_dtype, result_type
from ._errors import ArraydError, Traits, error

__all__ = ["clip"]

Integers: TypeAlias = SupportsIndex | Iterable[SupportsIndex]  # a shape, or axes

NAMES = {code: name for name, code in _core.FUNCTIONS.items()}
_COMPARISONS = {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"}
_LITERAL_INTEGERS = range(-(1 << 63), 1 << 64)


def is_numpy(value: object, kind: str) -> bool:
    """Whether `value` is NumPy's "ndarray" or "generic". If NumPy is not loaded it cannot be."""
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, getattr(numpy, kind))


def integers(given: Any) -> tuple[int, ...]:
    if hasattr(given, "__index__") and not getattr(given, "ndim", 0):
        return (operator.index(given),)
    if not hasattr(given, "__iter__"):
        raise error("DTYPE_MISMATCH", "", f"{given!r} is not an int or a sequence of ints.")
    return tuple(map(operator.index, given))


def resolve_axis(op: str, axis: SupportsIndex, rank: int) -> int:
    axis = operator.index(axis)
    if not -rank <= axis < rank:
        raise error("INDEX_OUT_OF_RANGE", op, f"an array of rank {rank} has no axis {axis}.")
    return axis % rank


def resolve_axes(op: str, axes: Integers | None, rank: int) -> list[int]:
    if axes is None:
        return list(range(rank))
    resolved = [resolve_axis(op, axis, rank) for axis in integers(axes)]
    if len(set(resolved)) < len(resolved):
        raise error("INVALID_ARGUMENT", op, f"an axis is listed twice in {axes}.")
    return resolved


def refuse(op: str, value: Any, operand: int = 0, beside: Array | None = None) -> NoReturn:
    """Raises the error for something that stands where an array must."""
    if hasattr(type(value), "__arrayd_apply__"):
        message = "a traced value is one element, so only elementwise functions take it."
        raise error("INVALID_ARGUMENT", op, message, "For more, use xp.graph.", xp.TracingError)
    if not is_numpy(value, "ndarray"):
        message = f"operand {operand} is of type {type(value).__name__}, not an arrayd array."
        raise error("DTYPE_MISMATCH", op, message, "Make one with xp.asarray().", operand=operand)
    place = "device" if beside is None else str(beside.device)
    where = ', device="host"' if place == "host" else ""
    raise error(
        "PLACEMENT_MISMATCH",
        op,
        f"operand {operand} is a NumPy array, in this process's own memory.",
        f"Move it to the {place} with xp.asarray(x{where}).",
        operand=operand,
        expected=Traits(device=place),
        actual=Traits(value.shape, device="host"),
    )


def require(op: str, *values: object) -> None:
    for operand, value in enumerate(values):
        if not isinstance(value, Array):
            refuse(op, value, operand)


def does_not_fit(op: str, value: object, dtype: DType | str) -> ArraydError:
    if isinstance(value, int) and value.bit_length() > 128:
        value = f"an int of {value.bit_length()} bits"
    return error("INVALID_ARGUMENT", op, f"{value} does not fit in {dtype}.")


def plain_number(value: Any) -> Scalar | None:
    """Python's own number for a NumPy scalar, an IntEnum and the like."""
    if is_numpy(value, "generic"):
        as_dtype(value.dtype)
        value = value.item()
    return next((kind(value) for kind in DEFAULTS if isinstance(value, kind)), None)


def literal(op: str, value: object, dtype: DType | None = None) -> Scalar:
    """A number that the library can take, on its way to becoming `dtype`."""
    if isinstance(value, Array) or is_numpy(value, "ndarray"):
        hint = "If it has one element, pass its .item()."
        raise error("DTYPE_MISMATCH", op, "an array was given where a number is needed.", hint)
    number = plain_number(value)
    if number is None:
        raise error("DTYPE_MISMATCH", op, f"a {type(value).__name__} is not a number.")
    if not isinstance(number, int) or number in _LITERAL_INTEGERS:
        return number
    if dtype is not None and dtype.kind == "b":
        return True
    if (dtype is None or dtype.kind in "fc") and abs(number) <= sys.float_info.max:
        return float(number)
    raise does_not_fit(op, number, dtype or "float64")


def is_sequence(value: object) -> bool:
    return isinstance(value, list | tuple | range)


def beside(op: str, value: Any, x: Array, operand: int, dtype: DType | None = None) -> Array:
    """`value` as an array next to `x`. Only what is written out in the program may be uploaded."""
    if isinstance(value, Array):
        return value
    if is_numpy(value, "ndarray") and x._placement != HOST:
        refuse(op, value, operand, x)
    if not (is_sequence(value) or is_numpy(value, "ndarray") or plain_number(value) is not None):
        refuse(op, value, operand)
    return xp.asarray(value, dtype, device=x.device)


def index_array(op: str, value: Any, x: Array) -> Array:
    """beside(), but an empty list holds integers."""
    indices = beside(op, value, x, 1)
    return indices.astype(xp.int64) if is_sequence(value) and not indices.size else indices


def number_operand(name: str, number: Scalar, operands: tuple[Any, ...]) -> Scalar:
    if not isinstance(number, int) or number in _LITERAL_INTEGERS:
        return number
    others = operands[1:] if name == "where" else operands
    dtype = result_type(0, *(other for other in others if not is_sequence(other)))
    if dtype.kind in "iu" and name in _COMPARISONS:
        return math.inf if number > 0 else -math.inf
    return literal(name, number, None if name == "divide" else dtype)


def apply(code: int, operands: tuple[Any, ...]) -> Any:
    """An elementwise function. It defers to an operand that has __arrayd_apply__."""
    for value in operands:
        if hasattr(type(value), "__arrayd_apply__"):
            return value.__arrayd_apply__(code, operands)
    name = NAMES[code]
    x = next((value for value in operands if isinstance(value, Array)), None)
    if x is None:
        for operand, value in enumerate(operands):
            if not is_sequence(value) and plain_number(value) is None:
                refuse(name, value, operand)
        return _core.apply(code, xp.asarray(operands[0]), *operands[1:])

    ready: list[Array | Scalar] = []
    for operand, value in enumerate(operands):
        # A NumPy scalar keeps its dtype, as in NumPy, where a Python number takes the array's.
        number = None if is_numpy(value, "generic") else plain_number(value)
        if number is None:
            ready.append(beside(name, value, x, operand))
        else:
            ready.append(number_operand(name, number, operands))
    return _core.apply(code, *ready)


def _is_operand(value: object) -> bool:
    return (
        isinstance(value, Array | int | float | complex)
        or is_sequence(value)
        or is_numpy(value, "ndarray")
        or is_numpy(value, "generic")
        or hasattr(type(value), "__arrayd_apply__")
    )


def operate(code: int, operands: tuple[Any, ...]) -> Any:
    return apply(code, operands) if all(map(_is_operand, operands)) else NotImplemented


def multiply_matrices(a: Any, b: Any) -> Any:
    if not (_is_operand(a) and _is_operand(b)):
        return NotImplemented
    x = a if isinstance(a, Array) else b
    return beside("matmul", a, x, 0) @ beside("matmul", b, x, 1)


def check_in_place(target: Array, result: object) -> None:
    """NumPy's rules for an in-place operator whose result is not just like its target."""
    hint = "Write x = x + y in place of x += y, or the like."
    if not isinstance(result, Array):
        raise error("INVALID_ARGUMENT", "assign", "a traced value cannot be stored.", hint)
    expected, actual = Traits(target.shape, target.dtype), Traits(result.shape, result.dtype)
    if result.shape != target.shape:
        code, gives, has = "SHAPE_MISMATCH", f"shape {result.shape}", f"shape {target.shape}"
    elif KIND_ORDER.index(result.dtype.kind) > KIND_ORDER.index(target.dtype.kind):
        code, gives, has = "DTYPE_MISMATCH", str(result.dtype), str(target.dtype)
    else:
        return
    message = f"a result of {gives} cannot be stored in place, in an array of {has}."
    raise error(code, "assign", message, hint, operand=0, expected=expected, actual=actual)


def clip(
    x: Array, /, min: Array | Scalar | None = None, max: Array | Scalar | None = None
) -> Array:
    """x, but no less than `min` and no more than `max`. NaN in any of the three gives NaN."""
    dtype = getattr(x, "dtype", None)
    if isinstance(dtype, DType) and dtype.kind in "iu":  # a bound past the dtype's own is no bound
        limits = xp.iinfo(dtype)
        min = None if isinstance(min, int) and min <= limits.min else min
        max = None if isinstance(max, int) and max >= limits.max else max
    if min is None:
        return xp.minimum(x, x if max is None else max)
    return xp.maximum(x, min) if max is None else _core.apply(_core.FUNCTIONS["clip"], x, min, max)
