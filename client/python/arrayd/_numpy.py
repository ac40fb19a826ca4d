"""Arrays in NumPy's hands. A host array is lent, and a device array is refused."""

from __future__ import annotations

from typing import Any

import arrayd as xp

from . import _core
from ._array import Array
from ._devices import HOST
from ._errors import Traits, error
from ._interchange import numpy_view
from ._operands import is_numpy, refuse

# The ufuncs behind Python's operators, where NumPy's name for one is not the standard's.
_UFUNCS = {"power": "pow", "left_shift": "bitwise_left_shift", "right_shift": "bitwise_right_shift"}

# These read no values.
_DESCRIBERS = {"shape", "ndim", "size", "iscomplexobj", "isrealobj"}


def need_host(op: str, x: Array, alternative: str = "") -> None:
    if x._placement != HOST:
        raise error(
            "PLACEMENT_MISMATCH",
            op,
            "the array is on the device, and nothing is downloaded silently.",
            f"Download it with xp.to_numpy(x){alternative}.",
            operand=0,
            expected=Traits(device="host"),
            actual=Traits(x.shape, x.dtype, "device"),
        )


def as_ndarray(x: Array, dtype: Any, copy: bool | None) -> Any:
    import numpy

    need_host("numpy.asarray", x)
    view = numpy_view(x)
    return numpy.asarray(view, dtype) if copy is None else numpy.array(view, dtype, copy=copy)


def _call(function: Any, name: str, args: Any, options: dict[str, Any]) -> Any:
    alternative = f", or use xp.{name}" if hasattr(xp, name) else ""

    def lend(value: Any) -> Any:
        if isinstance(value, Array):
            need_host(f"numpy.{name}", value, alternative)
            return numpy_view(value)
        if isinstance(value, list | tuple):
            return (list if isinstance(value, list) else tuple)(map(lend, value))
        return value

    return function(*lend(args), **{key: lend(value) for key, value in options.items()})


def call_ufunc(ufunc: Any, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """NumPy also comes here for an operator that has its own value on the left."""
    name = _UFUNCS.get(ufunc.__name__, ufunc.__name__)
    if method != "__call__":
        return _call(getattr(ufunc, method), f"{name}.{method}", inputs, options)
    if len(inputs) == 2:
        left, right = inputs
        if is_numpy(left, "ndarray") and not left.ndim and not options:
            left = left[()]  # NumPy wraps a scalar in order to compare it
        if is_numpy(left, "generic") and not options and name in _core.FUNCTIONS:
            return _core.apply(_core.FUNCTIONS[name], left, right)
        if is_numpy(left, "ndarray") and isinstance(right, Array) and right._placement != HOST:
            refuse(name, left, 0, right)
    return _call(ufunc, name, inputs, options)


def call_function(function: Any, args: Any, options: dict[str, Any]) -> Any:
    """Left to convert a device array itself, numpy.array_equal() would catch the refusal and say
    False."""
    plain = getattr(function, "_implementation", function)  # which does not come back here
    if function.__name__ in _DESCRIBERS:
        return plain(*args, **options)
    return _call(plain, function.__name__, args, options)
