"""Data types. The rules of promotion are the library's."""

from __future__ import annotations

import builtins
import sys
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from . import _core
from ._errors import choose, error

if TYPE_CHECKING:
    from ._array import Array

__all__ = [
    "DType",
    "bfloat16",
    "bool",
    "can_cast",
    "complex64",
    "complex128",
    "finfo",
    "float16",
    "float32",
    "float64",
    "iinfo",
    "int8",
    "int16",
    "int32",
    "int64",
    "isdtype",
    "result_type",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]

Scalar: TypeAlias = builtins.bool | int | float | complex
DTypeLike: TypeAlias = "DType | str | type | Any"  # Any for NumPy's dtypes

KIND_ORDER = "buifc"  # a value may be stored in place into its own kind, or a later one


class DType:
    """The type of an array's elements. Wherever one is asked for, its name serves too, and so does
    NumPy's dtype or Python's bool, int, float or complex."""

    __module__ = "arrayd"
    __slots__ = ("_code", "_format", "_numpy", "itemsize", "kind", "name")

    def __init__(self, name: str, kind: str, struct_format: str) -> None:
        self.name = name
        self.kind = kind  # NumPy's letter, from KIND_ORDER
        self._format = struct_format  # of an element, or of each part of a complex one
        self._numpy: Any = None
        self._code, self.itemsize = _core.register_dtype(self, name)
        BY_NAME[name] = self

    def __repr__(self) -> str:
        return f"arrayd.{self.name}"

    def __str__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __eq__(self, other: object) -> builtins.bool:
        return self is (other if type(other) is DType else _find(other))

    @property
    def dtype(self) -> Any:
        """NumPy's dtype. By this attribute NumPy accepts arrayd's dtypes as its own."""
        if self._numpy is None:
            self._numpy = _import_for_numpy(self).dtype(self.name)
        return self._numpy


def _import_for_numpy(dtype: DType) -> Any:
    import numpy

    if dtype is bfloat16:
        try:
            __import__("ml_dtypes")  # gives NumPy the name
        except ImportError:
            hint = "Install ml_dtypes, or cast it with xp.astype(x, xp.float32)."
            raise error("DTYPE_MISMATCH", "to_numpy", "NumPy has no bfloat16.", hint) from None
    return numpy


BY_NAME: dict[str, DType] = {}

bool = DType("bool", "b", "?")
int8 = DType("int8", "i", "b")
int16 = DType("int16", "i", "h")
int32 = DType("int32", "i", "i")
int64 = DType("int64", "i", "q")
uint8 = DType("uint8", "u", "B")
uint16 = DType("uint16", "u", "H")
uint32 = DType("uint32", "u", "I")
uint64 = DType("uint64", "u", "Q")
float16 = DType("float16", "f", "e")
bfloat16 = DType("bfloat16", "f", "")
float32 = DType("float32", "f", "f")
float64 = DType("float64", "f", "d")
complex64 = DType("complex64", "c", "f")
complex128 = DType("complex128", "c", "d")

DEFAULTS: dict[type, DType] = {builtins.bool: bool, int: int64, float: float64, complex: complex128}
_ALIASES = {kind.__name__: dtype for kind, dtype in DEFAULTS.items()} | {
    f"{dtype.kind}{dtype.itemsize}": dtype for dtype in BY_NAME.values() if dtype is not bfloat16
}
REAL_PARTS = {complex64: float32, complex128: float64}

KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


def _find(like: object) -> DType | None:
    if isinstance(like, str):
        return BY_NAME.get(like) or _ALIASES.get(like)
    if isinstance(like, type) and like in DEFAULTS:
        return DEFAULTS[like]
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(like, numpy.dtype):
        return BY_NAME.get(like.name)
    if numpy and isinstance(like, type) and issubclass(like, numpy.generic):
        return BY_NAME.get(like.__name__.replace("longlong", "int64"))
    return None


def as_dtype(like: DTypeLike) -> DType:
    found = like if type(like) is DType else _find(like)
    if found is None:
        hint = "It has bool, integers of 8 to 64 bits, floats of 16 to 64, and complex numbers."
        raise error("DTYPE_MISMATCH", "", f"{like!r} is not a dtype of arrayd.", hint)
    return found


def _dtype_of(item: Array | DTypeLike) -> DType:
    if type(item) is DType or isinstance(item, type | str):
        return as_dtype(item)
    return as_dtype(getattr(item, "dtype", item))


def result_type(*arrays_and_dtypes: Array | DTypeLike | Scalar) -> DType:
    """The dtype that these are promoted to together, by NumPy 2's rules."""
    if not arrays_and_dtypes:
        raise error("INVALID_ARGUMENT", "result_type", "it needs at least one array or dtype.")
    dtypes = {_dtype_of(item) for item in arrays_and_dtypes if type(item) not in DEFAULTS}
    # A number counts by its kind alone, so a zero stands in for it.
    zeros = [kind() for kind in DEFAULTS if kind in map(type, arrays_and_dtypes)]
    return _core.result_type(tuple(dtypes or [bool]), tuple(zeros))


def can_cast(from_: Array | DTypeLike, to: DTypeLike, /) -> builtins.bool:
    """Whether promotion leads from one dtype to the other: NumPy's safe casting."""
    return result_type(from_, to) is as_dtype(to)


def isdtype(dtype: DType, kind: DType | str | tuple[DType | str, ...]) -> builtins.bool:
    """Whether `dtype` is a given dtype, of a kind such as "integral", or any of a tuple of them."""
    dtype = as_dtype(dtype)
    if isinstance(kind, tuple):
        return True in [isdtype(dtype, one) for one in kind]
    if not isinstance(kind, str):
        return dtype is as_dtype(kind)
    choose("isdtype", "kind", kind, tuple(KINDS))
    return dtype.kind in KINDS[kind]


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType

    @property
    def tiny(self) -> float:
        return self.smallest_normal


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


_FRACTION_BITS = {float16: 10, bfloat16: 7, float32: 23, float64: 52}


def finfo(type: Array | DTypeLike, /) -> FloatInfo:
    """The limits of a floating dtype, or of each part of a complex one."""
    dtype = _dtype_of(type)
    dtype = REAL_PARTS.get(dtype, dtype)
    if dtype.kind != "f":
        raise error("INVALID_ARGUMENT", "finfo", f"{dtype} is not a floating dtype.", "Use iinfo.")
    bits, fraction = 8 * dtype.itemsize, _FRACTION_BITS[dtype]
    top = 2 ** (bits - fraction - 2) - 1
    largest = (2 - 2.0**-fraction) * 2.0**top
    return FloatInfo(bits, 2.0**-fraction, largest, -largest, 2.0 ** (1 - top), dtype)


def iinfo(type: Array | DTypeLike, /) -> IntegerInfo:
    """The limits of an integer dtype."""
    dtype = _dtype_of(type)
    if dtype.kind not in "iu":
        raise error("INVALID_ARGUMENT", "iinfo", f"{dtype} is not an integer dtype.")
    bits = 8 * dtype.itemsize
    least = -(1 << (bits - 1)) if dtype.kind == "i" else 0
    return IntegerInfo(bits, least + (1 << bits) - 1, least, dtype)
