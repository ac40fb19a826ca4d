"""repr() and str(). They wait for the daemon, but read only the few elements that they show."""

from __future__ import annotations

import math
from typing import Any

import arrayd as xp

from ._array import Array
from ._errors import ArraydError
from ._transfer import read_numbers

MOST_SHOWN = 256  # elements
_EDGE = 3  # shown at each end of a long axis
_WIDTH = 80
_DIGITS = {2: 4, 4: 7, 8: 8}  # significant ones, by the size of a float
_GAP = None  # stands for the places along an axis that are left out


def _places(shape: tuple[int, ...]) -> list[list[int | None]]:
    """For each axis, the indices that are shown. Leading axes give way first."""
    kept = list(shape) if math.prod(shape) <= MOST_SHOWN else [min(n, 2 * _EDGE) for n in shape]
    for fewest in (2, 1):
        for axis in range(len(kept)):
            if math.prod(kept) > MOST_SHOWN:
                kept[axis] = min(kept[axis], fewest)
    return [
        [*range(n)] if k == n else [*range(k - k // 2), _GAP, *range(n - k // 2, n)]
        for n, k in zip(shape, kept, strict=True)
    ]


def _corners(x: Array, places: list[list[int | None]]) -> Array:
    """One gather takes them, so a huge array is never copied."""
    if not any(_GAP in line for line in places):
        return x
    key = []
    for axis, line in enumerate(places):
        indices = xp.asarray([i for i in line if i is not _GAP], device=x.device)
        key.append(indices.reshape(-1, *[1] * (x.ndim - 1 - axis)))
    return x[tuple(key)]


def _number(value: Any, digits: int) -> str:
    if isinstance(value, complex):
        return f"{value.real:.{digits}g}{value.imag:+.{digits}g}j"
    if not isinstance(value, float):
        return str(value)
    if 10**digits <= abs(value) < 1e16:  # where repr() would pad what is rounded off with zeros
        return repr(round(value, 0))
    return repr(float(f"{value:.{digits}g}"))


def _layout(cells: Any, places: list[list[int | None]], indent: int, comma: str) -> str:
    """`cells` is an iterator over the texts of the elements that are shown."""
    if not places:
        return str(next(cells))
    inner = [
        "..." if i is _GAP else _layout(cells, places[1:], indent + 1, comma) for i in places[0]
    ]
    margin = " " * (indent + 1)
    if len(places) > 1:
        return "[" + (comma + "\n" * (len(places) - 1) + margin).join(inner) + "]"
    per_line = max((_WIDTH - indent) // (max(map(len, inner)) + len(comma) + 1), 1)
    lines = [f"{comma} ".join(inner[i : i + per_line]) for i in range(0, len(inner), per_line)]
    return "[" + f"{comma}\n{margin}".join(lines) + "]"


def _values(x: Array, indent: int, comma: str) -> str:
    if not x.size:
        return "[]"
    places = _places(x.shape)
    try:
        numbers = read_numbers(_corners(x, places))
    except ArraydError as failure:  # a debugger or a log must still be able to show it
        return f"<no values: {failure}>"
    digits = _DIGITS[xp.finfo(x).bits // 8] if x.dtype.kind in "fc" else 0
    if not x.ndim and digits == _DIGITS[8]:
        return str(numbers[0])
    cells = [_number(number, digits) for number in numbers]
    width = max(map(len, cells))
    return _layout((cell.rjust(width) for cell in cells), places, indent, comma)


def show(x: Array) -> str:
    return _values(x, 0, "")


def describe(x: Array) -> str:
    values = "Array(" + _values(x, len("Array("), ",") + ","
    facts = f"shape={x.shape}, dtype={x.dtype}, device={x.device!r})"
    fits = len(values.rpartition("\n")[2]) + len(facts) < _WIDTH
    return values + (" " if fits else "\n      ") + facts
