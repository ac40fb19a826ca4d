"""The array class. Its description, operators and indexing are in the extension."""

from __future__ import annotations

from collections.abc import Iterator
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex

import arrayd as xp

from . import _core
from ._devices import Device, DeviceLike
from ._dtypes import REAL_PARTS, DTypeLike, Scalar
from ._errors import ArraydError, Traits, choose, error

if TYPE_CHECKING:
    from ._operands import Integers

__all__ = ["Array"]

_API_VERSIONS = (None, "2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


class Array(_core.ArrayBase):
    """An array that a daemon holds. Make one with asarray(), zeros(), open() and the like.

    It is freed when the last reference to it, and to any view of it, has gone.
    """

    __module__ = "arrayd"
    __slots__ = ("__weakref__",)

    @property
    def device(self) -> Device:
        """Where it is. This equals "device" or "host"."""
        return Device((self._connection, self._placement))

    @property
    def itemsize(self) -> int:
        """The bytes in one element."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes in all elements, if they were dense."""
        return self.size * self.dtype.itemsize

    @property
    def real(self) -> Array:
        """A view of the real part."""
        return self._part(0) if self.dtype.kind == "c" else self

    @real.setter
    def real(self, value: Array | Scalar) -> None:
        self.real[...] = value

    @property
    def imag(self) -> Array:
        """A view of the imaginary part; for real numbers, zeros that cannot be written."""
        if self.dtype.kind == "c":
            return self._part(1)
        return xp.broadcast_to(xp.zeros((), self.dtype, device=self.device), self.shape)

    @imag.setter
    def imag(self, value: Array | Scalar) -> None:
        self.imag[...] = value

    def _part(self, which: int) -> Array:
        return xp.reinterpret(self[..., None], REAL_PARTS[self.dtype])[..., which]

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        choose("__array_namespace__", "api_version", api_version, _API_VERSIONS)
        return xp

    def to_device(self, device: DeviceLike, /, *, stream: None = None) -> Array:
        """A copy on `device`, or the array itself if it is there already."""
        choose("to_device", "stream", stream, (None,))
        return xp.asarray(self, device=device)

    # ---- As a Python value. These wait for the daemon. -----------------------------------------

    def tolist(self) -> Any:
        """Downloads the values, as nested lists of Python numbers."""
        return xp._transfer.to_list(self)

    def item(self) -> Any:
        """Downloads the only element, as a Python number."""
        if self.size != 1:
            raise self._not_one("item", "a number", "Index it first, or use xp.to_numpy(x).")
        return xp._transfer.read_numbers(self)[0]

    def _not_one(
        self, op: str, wanted: str, hint: str, kind: type[ArraydError] | None = None
    ) -> ArraydError:
        message = f"an array of shape {self.shape} and dtype {self.dtype} is not {wanted}."
        actual = Traits(self.shape, self.dtype)
        return error("SHAPE_MISMATCH", op, message, hint, kind, operand=0, actual=actual)

    def _number(self, op: str, kinds: str) -> Any:
        if self.size != 1 or self.dtype.kind not in kinds or (op == "index" and self.ndim):
            raise self._not_one(op, f"one {op}", "", xp.DTypeError)
        return self.item()

    def __bool__(self) -> bool:
        if self.size != 1:
            hint = "Use xp.any(x) or xp.all(x), or choose by element with xp.where."
            raise self._not_one("bool", "true or false", hint)
        return bool(self.item())

    def __int__(self) -> int:
        return int(self._number("int", "buif"))

    def __float__(self) -> float:
        return float(self._number("float", "buif"))

    def __complex__(self) -> complex:
        return complex(self._number("complex", "buifc"))

    def __index__(self) -> int:
        return int(self._number("index", "ui"))

    def __format__(self, spec: str) -> str:
        return format(self._number("number", "buifc"), spec) if spec else str(self)

    def __repr__(self) -> str:
        return xp._printing.describe(self)

    def __str__(self) -> str:
        return xp._printing.show(self)

    def __len__(self) -> int:
        if not self.ndim:
            raise self._not_one("len", "a sequence", "", xp.DTypeError)
        return self.shape[0]

    def __contains__(self, value: object) -> bool:
        matches: object = self == value
        return isinstance(matches, Array) and bool(xp.any(matches))

    def __iter__(self) -> Iterator[Array]:
        xp._numpy.need_host("iter", self, ", or split it with xp.unstack(x)")
        return map(self.__getitem__, range(len(self)))

    def __reversed__(self) -> Iterator[Array]:
        return iter(self[::-1])

    def __divmod__(self, other: Array | Scalar) -> tuple[Array, Array]:
        return self // other, self % other

    def __rdivmod__(self, other: Array | Scalar) -> tuple[Array, Array]:
        return other // self, other % self

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self._number("number", "buif"), ndigits)

    # ---- In NumPy's hands ----------------------------------------------------------------------

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return xp._numpy.as_ndarray(self, dtype, copy)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return xp._numpy.call_ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return xp._numpy.call_function(function, args, options)

    # ---- In other libraries and processes ------------------------------------------------------

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        return xp._interchange.to_dlpack(self, max_version, dl_device, copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return xp._interchange.dlpack_device(self)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return xp._processes.by_value(self, int(protocol))

    def __copy__(self) -> Array:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Array:
        return self.copy()

    # ---- NumPy's methods -----------------------------------------------------------------------

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Array:
        """See xp.astype()."""
        return xp.astype(self, dtype, copy=copy)

    def copy(self, order: Literal["C", "F"] = "C") -> Array:
        """See xp.copy()."""
        return xp.copy(self, order)

    def fill(self, value: Array | Scalar) -> None:
        """Sets every element."""
        self[...] = value

    def view(self, dtype: DTypeLike) -> Array:
        """See xp.reinterpret()."""
        return xp.reinterpret(self, dtype)

    def ravel(self, order: Literal["C", "F"] = "C") -> Array:
        """A vector of the elements, which is a view if the strides allow."""
        return self.reshape(-1, order=order)

    def flatten(self, order: Literal["C", "F"] = "C") -> Array:
        """A vector of the elements, which is always a copy."""
        return self.reshape(-1, order=order, copy=True)

    def transpose(self, *axes: Any) -> Array:
        """A view with the axes in this order, or reversed."""
        given = axes[0] if len(axes) == 1 else axes or None
        return self.T if given is None else _core.permute(self, given)

    def swapaxes(self, axis1: int, axis2: int) -> Array:
        """A view with two axes swapped."""
        axes = list(range(self.ndim))
        first, second = (
            xp._operands.resolve_axis("swapaxes", a, self.ndim) for a in (axis1, axis2)
        )
        axes[first], axes[second] = second, first
        return self.transpose(axes)

    def squeeze(self, axis: Integers | None = None) -> Array:
        """See xp.squeeze()."""
        return xp.squeeze(self, axis)

    def clip(self, min: Array | Scalar | None = None, max: Array | Scalar | None = None) -> Array:
        """See xp.clip()."""
        return xp.clip(self, min, max)

    def conj(self) -> Array:
        """See xp.conj()."""
        return xp.conj(self)

    def round(self) -> Array:
        """See xp.round()."""
        return xp.round(self)

    def dot(self, other: Array) -> Array:
        """Sums products over its last axis and the other's last but one, as numpy.dot() does."""
        other = xp._operands.beside("dot", other, self, 1)
        if not self.ndim or not other.ndim:
            return self * other
        return xp.tensordot(self, other, (-1, max(other.ndim - 2, 0)))

    def take(self, indices: Array, axis: int | None = None) -> Array:
        """See xp.take()."""
        return xp.take(self, indices, axis)

    def repeat(self, repeats: int | Array, axis: int | None = None) -> Array:
        """See xp.repeat()."""
        return xp.repeat(self, repeats, axis)

    def argsort(self, axis: int = -1) -> Array:
        """See xp.argsort()."""
        return xp.argsort(self, axis)

    def sort(self, axis: int = -1) -> None:
        """Sorts in place."""
        self[...] = xp.sort(self, axis)

    def nonzero(self) -> tuple[Array, ...]:
        """See xp.nonzero()."""
        return xp.nonzero(self)

    def cumsum(self, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
        """The running sums along an axis, or of the flattened array."""
        return xp.cumulative_sum(self.ravel() if axis is None else self, axis=axis, dtype=dtype)

    def cumprod(self, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
        """The running products along an axis, or of the flattened array."""
        return xp.cumulative_prod(self.ravel() if axis is None else self, axis=axis, dtype=dtype)

    def sum(
        self,
        axis: Integers | None = None,
        dtype: DTypeLike | None = None,
        *,
        keepdims: bool = False,
    ) -> Array:
        """See xp.sum()."""
        return xp.sum(self, axis, dtype, keepdims=keepdims)

    def prod(
        self,
        axis: Integers | None = None,
        dtype: DTypeLike | None = None,
        *,
        keepdims: bool = False,
    ) -> Array:
        """See xp.prod()."""
        return xp.prod(self, axis, dtype, keepdims=keepdims)

    def mean(self, axis: Integers | None = None, *, keepdims: bool = False) -> Array:
        """See xp.mean()."""
        return xp.mean(self, axis, keepdims=keepdims)

    def var(
        self, axis: Integers | None = None, *, ddof: float = 0, keepdims: bool = False
    ) -> Array:
        """See xp.var(), whose `correction` is `ddof` here."""
        return xp.var(self, axis, correction=ddof, keepdims=keepdims)

    def std(
        self, axis: Integers | None = None, *, ddof: float = 0, keepdims: bool = False
    ) -> Array:
        """See xp.std(), whose `correction` is `ddof` here."""
        return xp.std(self, axis, correction=ddof, keepdims=keepdims)

    def min(self, axis: Integers | None = None, *, keepdims: bool = False) -> Array:
        """See xp.min()."""
        return xp.min(self, axis, keepdims=keepdims)

    def max(self, axis: Integers | None = None, *, keepdims: bool = False) -> Array:
        """See xp.max()."""
        return xp.max(self, axis, keepdims=keepdims)

    def argmin(self, axis: Integers | None = None, *, keepdims: bool = False) -> Array:
        """See xp.argmin()."""
        return xp.argmin(self, axis, keepdims=keepdims)

    def argmax(self, axis: Integers | None = None, *, keepdims: bool = False) -> Array:
        """See xp.argmax()."""
        return xp.argmax(self, axis, keepdims=keepdims)

    def any(self, axis: Integers | None = None, *, keepdims: bool = False) -> Array:
        """See xp.any()."""
        return xp.any(self, axis, keepdims=keepdims)

    def all(self, axis: Integers | None = None, *, keepdims: bool = False) -> Array:
        """See xp.all()."""
        return xp.all(self, axis, keepdims=keepdims)


_core.register_array(Array)
