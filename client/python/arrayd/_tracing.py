"""Tracing a callable on single elements, for map() and for sort_together()'s comparator.

Nothing is cached: the callable runs on every call, so it cannot be out of date. The daemon knows a
kernel by its terms, and takes constants as arguments, so the same trace is not compiled again.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeAlias

import arrayd as xp

from . import _core, _operands
from ._array import Array
from ._dtypes import DType, DTypeLike, as_dtype
from ._errors import TracingError, error

__all__ = ["map", "sort_together"]

# A term is a kind, a detail, and the positions of earlier terms. src/expression.c reads them.
_INPUT, _LEFT, _RIGHT, _CONSTANT, _CAPTURE, _CAST, _FUNCTION = range(7)
_Term: TypeAlias = tuple[Any, ...]


def count_writes(arrays: Sequence[Array]) -> list[tuple[Array, int]]:
    return [(x, _core.writes_of(x)) for x in arrays]


def check_unwritten(op: str, counts: list[tuple[Array, int]]) -> None:
    """Traced ops run after the callable has returned, and so would see writes that came later."""
    for x, writes in counts:
        if _core.writes_of(x) != writes:
            message = "the callable wrote to an array that its traced ops have yet to read."
            hint = "Write to it before the call, or afterwards."
            raise error("INVALID_ARGUMENT", op, message, hint, TracingError)


class _Trace:
    """What one run of a callable has computed."""

    def __init__(self, op: str, arrays: Sequence[Array]) -> None:
        if not arrays:
            raise error("INVALID_ARGUMENT", op, "it needs at least one array.")
        _operands.require(op, *arrays)
        self.op = op
        self.arrays = arrays
        self.terms: list[_Term] = []
        self._known: dict[object, int] = {}  # constants and captures, which need one term each
        self._writes = count_writes(arrays)  # and to each captured array, when it is first used
        self._samples: list[Any] = []

    @property
    def device(self) -> xp.Device:
        """For empty arrays that ask the library a question. On the host each would wait."""
        return xp.Device((self.arrays[0]._connection, xp._devices.DEVICE))

    def add(self, *term: Any) -> Traced:
        self.terms.append(term)
        return Traced(self, len(self.terms) - 1)

    def elements(self, kind: int) -> tuple[Traced, ...]:
        return tuple(self.add(kind, operand) for operand in range(len(self.arrays)))

    def _once(self, key: object, kind: int, detail: Any) -> int:
        if key not in self._known:
            self._known[key] = self.add(kind, detail)._position
            if kind == _CAPTURE:
                self._writes += count_writes([detail])
        return self._known[key]

    def position_of(self, value: Any, operand: int = 0) -> int:
        if isinstance(value, Traced):
            if value._trace is self:
                return value._position
            raise self.misuse("a traced value was kept from another call.", "")
        if _operands.plain_number(value) is None:
            captured = _operands.beside(self.op, value, self.arrays[0], operand)
            return self._once(id(captured), _CAPTURE, captured)
        number = _operands.literal(self.op, value)
        constant = self._once(repr(number), _CONSTANT, number)  # for 1 == 1.0, and 0.0 == -0.0
        if _operands.is_numpy(value, "generic"):  # which keeps its dtype
            return self.add(_CAST, as_dtype(value.dtype), constant)._position
        return constant

    def dtype_at(self, position: int) -> DType:
        """Repeats the terms on empty arrays, so that the rules of promotion stay the library's."""
        for kind, detail, *earlier in self.terms[len(self._samples) : position + 1]:
            operands = [self._samples[i] for i in earlier]
            if kind == _CONSTANT:
                sample = detail
            elif kind == _FUNCTION:
                sample = _core.apply(detail, *operands)
            elif kind == _CAST:
                sample = xp.zeros(0, detail, device=self.device)
            else:
                source = detail if kind == _CAPTURE else self.arrays[detail]
                sample = xp.zeros(0, source.dtype, device=self.device)
            self._samples.append(sample)
        dtype: DType = self._samples[position].dtype
        return dtype

    def finish(self, result: Any) -> tuple[_Term, ...]:
        """The terms that `result` depends on, ending with its own."""
        if _operands.is_sequence(result):
            raise self.misuse("the callable must return one value, not a sequence.", "")
        needed = {last := self.position_of(result)}
        check_unwritten(self.op, self._writes)
        for position in range(last, -1, -1):
            if position in needed:
                needed.update(self.terms[position][2:])
        moved = {old: new for new, old in enumerate(sorted(needed))}
        kept = (self.terms[old] for old in moved)
        return tuple((*term[:2], *(moved[i] for i in term[2:])) for term in kept)

    def misuse(self, message: str, hint: str) -> xp.ArraydError:
        return error("INVALID_ARGUMENT", self.op, message, hint, TracingError)


def _operator(function: str, reflected: bool = False) -> Callable[..., Any]:
    code = _core.FUNCTIONS[function]

    def method(*operands: Any) -> Any:
        return _operands.operate(code, operands[::-1] if reflected else operands)

    return method


def _operators(function: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _operator(function), _operator(function, reflected=True)


class Traced:
    """One element, as a traced callable sees it: it has operators and a dtype, but no value."""

    __slots__ = ("_position", "_trace")
    __array_ufunc__ = None  # so that NumPy leaves its operators to this class

    def __init__(self, trace: _Trace, position: int) -> None:
        self._trace = trace
        self._position = position

    def __arrayd_apply__(self, code: int, operands: tuple[Any, ...]) -> Traced:
        trace, ready = self._trace, []
        for operand, value in enumerate(operands):
            if type(value) is int:
                value = _operands.number_operand(_operands.NAMES[code], value, operands)
            ready.append(trace.position_of(value, operand))
        return trace.add(_FUNCTION, code, *ready)

    def astype(self, dtype: DTypeLike) -> Traced:
        return self._trace.add(_CAST, as_dtype(dtype), self._position)

    __arrayd_cast__ = astype

    def __arrayd_full__(self, value: Any, dtype: DType) -> Traced:
        if _operands.plain_number(value) is not None:
            xp.full(0, value, dtype, device=self._trace.device)  # refuses one that does not fit
        return self._trace.add(_CAST, dtype, self._trace.position_of(value))

    @property
    def dtype(self) -> DType:
        return self._trace.dtype_at(self._position)

    real = property(_operator("real"))
    imag = property(_operator("imag"))
    conj = _operator("conj")
    clip = _operands.clip

    def __divmod__(self, other: Any) -> tuple[Traced, Traced]:
        return self // other, self % other

    def __repr__(self) -> str:
        return f"<traced {self.dtype}>"

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        return self._trace.arrays[0].__array_namespace__(api_version=api_version)

    def __bool__(self) -> NoReturn:
        raise self._trace.misuse(
            "a traced value is neither true nor false yet, so Python cannot branch on it.",
            "Use xp.where(condition, a, b) for if; &, | and ~ for and, or and not; xp.maximum for "
            "max; and compare tuples item by item.",
        )

    def _as_number(self, *_: object, **__: object) -> NoReturn:
        hint = "Use arrayd's functions, such as xp.sqrt and xp.astype, not Python's or NumPy's."
        raise self._trace.misuse("a traced value is not a number yet.", hint)

    __int__ = __float__ = __complex__ = __index__ = __round__ = __array__ = _as_number

    __neg__, __pos__ = _operator("negative"), _operator("positive")
    __abs__, __invert__ = _operator("abs"), _operator("bitwise_invert")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __add__, __radd__ = _operators("add")
    __sub__, __rsub__ = _operators("subtract")
    __mul__, __rmul__ = _operators("multiply")
    __truediv__, __rtruediv__ = _operators("divide")
    __floordiv__, __rfloordiv__ = _operators("floor_divide")
    __mod__, __rmod__ = _operators("remainder")
    __pow__, __rpow__ = _operators("pow")
    __and__, __rand__ = _operators("bitwise_and")
    __or__, __ror__ = _operators("bitwise_or")
    __xor__, __rxor__ = _operators("bitwise_xor")
    __lshift__, __rlshift__ = _operators("bitwise_left_shift")
    __rshift__, __rrshift__ = _operators("bitwise_right_shift")


def map(fn: Callable[..., Any], /, *arrays: Array) -> Array:
    """fn of each element of 1 to 16 arrays, which broadcast together, in one kernel.

    fn is called once, with traced values. It may use operators, elementwise functions, numbers and
    other arrays, which are taken as they are now. To choose between values it must use where().
    """
    if any(isinstance(x, Traced) for x in arrays):
        return fn(*arrays)  # type: ignore[no-any-return]  # inside another map, it joins that one
    trace = _Trace("map", arrays)
    return _core.map(trace.finish(fn(*trace.elements(_INPUT))), arrays)


def sort_together(
    *arrays: Array,
    axis: int = -1,
    num_keys: int = 1,
    less: Callable[[tuple[Any, ...], tuple[Any, ...]], Any] | None = None,
    descending: bool = False,
    stable: bool = True,
) -> tuple[Array, ...]:
    """Sorts up to 16 arrays of one shape together, by the first `num_keys` of them, or by `less`.

    less(lhs, rhs) is traced as by map(). Each argument is a tuple with an element of every array,
    and it is true when lhs goes first. The sort is always stable.
    """
    if less is None:
        return _core.sort_together(arrays, num_keys, axis, bool(descending))
    trace = _Trace("sort_together", arrays)
    terms = trace.finish(less(trace.elements(_LEFT), trace.elements(_RIGHT)))
    return _core.sort_by(terms, arrays, axis, bool(descending))
