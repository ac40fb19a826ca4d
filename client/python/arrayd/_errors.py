"""The exceptions, and the library's errors in Python's words."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from ._dtypes import DType

__all__ = [
    "ArgumentError",
    "ArraydError",
    "AxisError",
    "DTypeError",
    "DaemonError",
    "IndexingError",
    "InterchangeError",
    "LimitError",
    "NotFoundError",
    "OutOfMemoryError",
    "PlacementError",
    "RangeError",
    "ReadOnlyError",
    "ShapeError",
    "StorageError",
    "TracingError",
    "Traits",
]

MAX_TEXT = 299
PLACEMENTS = (None, "device", "host")  # by ad_placement


class Traits(NamedTuple):
    """What an operand was, or should have been. A part that does not bear on the error is None."""

    shape: tuple[int, ...] | None = None
    dtype: DType | None = None
    device: str | None = None


class ArraydError(Exception):
    """Any failure of arrayd. Branch on `code`, or catch a subclass."""

    __module__ = "arrayd"

    code: str = ""  # such as "SHAPE_MISMATCH"
    op: str = ""  # for a queued call that failed later, the first op that did
    operand: int | None = None  # which of the op's arrays is at fault
    operand_name: str = ""
    expected: Traits = Traits()
    actual: Traits = Traits()
    message: str = ""  # the cause
    hint: str = ""  # what to do about it


class ArgumentError(ArraydError, ValueError):
    """INVALID_ARGUMENT or NEEDS_COPY."""


class RangeError(ArgumentError, OverflowError):
    """INVALID_ARGUMENT, for a number that does not fit the dtype that it meets."""


class TracingError(ArgumentError, TypeError):
    """INVALID_ARGUMENT, for what a traced callable may not do, such as branch on a traced value."""


class InterchangeError(ArraydError, BufferError, ValueError):
    """NEEDS_COPY, UNSUPPORTED or MISSING_LIBRARY: DLPack cannot share memory as it was asked to."""


class ShapeError(ArraydError, ValueError):
    """SHAPE_MISMATCH."""


class DTypeError(ArraydError, TypeError):
    """DTYPE_MISMATCH."""


class PlacementError(ArraydError, TypeError, ValueError):
    """PLACEMENT_MISMATCH: values would have had to cross to or from the device unasked."""


class IndexingError(ArraydError, IndexError):
    """INDEX_OUT_OF_RANGE, or any other fault in what stands between the brackets of x[...]."""


class AxisError(IndexingError, ValueError):
    """INDEX_OUT_OF_RANGE, for an axis that the array does not have."""


class ReadOnlyError(ArraydError, ValueError):
    """READ_ONLY or OVERLAPPING_WRITE."""


class LimitError(ArraydError, ValueError):
    """LIMIT_EXCEEDED."""


class OutOfMemoryError(ArraydError, MemoryError):
    """OUT_OF_MEMORY or QUOTA_EXCEEDED."""


class NotFoundError(ArraydError, LookupError, ValueError):
    """NOT_FOUND: there is no such name or token, or not for this user."""


class StorageError(ArraydError, OSError):
    """STORAGE_ERROR: the daemon's disk failed or is full, or a stored file is damaged."""


class DaemonError(ArraydError, ConnectionError):
    """NO_DAEMON, DAEMON_RESTARTED, DEVICE_FAULT or PROTOCOL_ERROR. The next call connects again."""


_CLASSES: dict[str, type[ArraydError]] = {
    "INVALID_ARGUMENT": ArgumentError,
    "NEEDS_COPY": ArgumentError,
    "SHAPE_MISMATCH": ShapeError,
    "DTYPE_MISMATCH": DTypeError,
    "PLACEMENT_MISMATCH": PlacementError,
    "INDEX_OUT_OF_RANGE": IndexingError,
    "READ_ONLY": ReadOnlyError,
    "OVERLAPPING_WRITE": ReadOnlyError,
    "LIMIT_EXCEEDED": LimitError,
    "OUT_OF_MEMORY": OutOfMemoryError,
    "QUOTA_EXCEEDED": OutOfMemoryError,
    "NOT_FOUND": NotFoundError,
    "STORAGE_ERROR": StorageError,
    "NO_DAEMON": DaemonError,
    "DAEMON_RESTARTED": DaemonError,
    "DEVICE_FAULT": DaemonError,
    "PROTOCOL_ERROR": DaemonError,
}

# Faults that have classes of their own, but share their codes with others.
_REFINEMENTS: list[tuple[str, str, type[ArraydError]]] = [
    ("INVALID_ARGUMENT", " does not fit in ", RangeError),
    ("INVALID_ARGUMENT", " placeholder", TracingError),
    ("INDEX_OUT_OF_RANGE", " has no axis ", AxisError),
]

# Where the library's name for an op, or for a call in a hint, is not Python's.
_OPS = {
    "alloc": "zeros",
    "broadcast": "broadcast_to",
    "cast": "astype",
    "gather": "index",
    "gather_masked": "index",
    "permute": "permute_dims",
    "repeat_each": "repeat",
    "scatter": "assign",
    "scatter_masked": "assign",
    "shift_left": "bitwise_left_shift",
    "shift_right": "bitwise_right_shift",
    "to": "to_device",
}
_CALLS = {
    "ad_open()": "xp.open()",
    "by name; 'arrayctl ls' shows them": "with xp.open_group(name)",
    "ad_share() on one daemon, or else read it and upload it": "x.to_device(y.device)",
    "a copy made inside the graph": "xp.capture(x).copy()",
    "use 'where'": "use xp.where",
}

for _name in __all__:
    globals()[_name].__module__ = "arrayd"  # as tracebacks and pickles name them


def error(
    code: str,
    op: str,
    message: str,
    hint: str = "",
    kind: type[ArraydError] | None = None,
    **fields: Any,
) -> ArraydError:
    """Makes an exception, whose class follows from the code unless `kind` is given."""
    if kind is None:
        refined = (k for c, phrase, k in _REFINEMENTS if c == code and phrase in message)
        kind = next(refined, _CLASSES.get(code, ArraydError))
    head, tail = f"{code} {op}".rstrip() + ": ", f" {hint}".rstrip()
    room = MAX_TEXT - len(head) - len(tail)
    made = kind(head + (message if len(message) <= room else message[: room - 3] + "...") + tail)
    vars(made).update(fields, code=code, op=op, message=message, hint=hint)
    return made


def _word_hint(fix: int, hint: str, name: str, expected: Traits) -> str:
    name = name if name.isidentifier() else "x"
    match fix:  # an ad_fix
        case 1:
            return f'Move it with {name}.to_device("{expected.device}").'
        case 2:
            return f"Cast it with xp.astype({name}, xp.{expected.dtype})."
        case 3:
            return f"Use a copy, from {name}.copy()."
        case 4:
            return "Leave out copy=False, if later writes need not reach the original."
    for c_call, call in _CALLS.items():
        hint = hint.replace(c_call, call)
    return hint


def from_library(
    code: str,
    op: bytes,
    operand: int,
    operand_name: bytes,
    expected: tuple[Any, Any, int],
    actual: tuple[Any, Any, int],
    message: bytes,
    fix: int,
    hint: bytes,
) -> ArraydError:
    """The extension calls this with the fields of an ad_error."""
    op_text, name, cause, advice = (
        text.decode(errors="replace") for text in (op, operand_name, message, hint)
    )
    wanted, given = (Traits(*t[:2], PLACEMENTS[t[2]]) for t in (expected, actual))
    return error(
        code,
        _OPS.get(op_text, op_text),
        cause,
        _word_hint(fix, advice, name, wanted),
        operand=operand if operand >= 0 else None,
        operand_name=name,
        expected=wanted,
        actual=given,
    )


def choose(op: str, parameter: str, value: object, choices: tuple[object, ...]) -> int:
    """The position of `value` among `choices`, which are in the order of the library's enum."""
    if value in choices:
        return choices.index(value)
    listed = ", ".join(map(repr, choices))
    raise error("INVALID_ARGUMENT", op, f"{parameter} must be one of {listed}, not {value!r}.")
