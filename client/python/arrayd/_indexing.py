"""NumPy's indexing by arrays, and keys that the extension does not take as they are."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from . import _core, _dtypes
from ._array import Array
from ._errors import ArraydError, DaemonError, IndexingError, ShapeError, Traits, error
from ._manipulation import along, broadcast_shapes
from ._operands import beside, index_array, is_numpy, is_sequence, literal, plain_number, require

__all__ = ["nonzero", "scatter_add", "take", "take_along_axis"]

_WHOLE = slice(None)
_FIRST_PAGE_BYTES = 4096
_MOST_PAGE_ELEMENTS = 1 << 16


class _Selection(NamedTuple):
    """A view, and what is picked from it along the axes from `axis` on: nothing, one mask, or an
    array of integers for each axis."""

    view: Array
    axis: int
    picks: list[Array]

    @property
    def is_masked(self) -> bool:
        return self.picks[0].dtype is _dtypes.bool


def _bad_key(code: str, message: str, **fields: Any) -> ArraydError:
    return error(code, "index", message, kind=IndexingError, **fields)


def _read_item(item: Any, x: Array) -> Any:
    """An int, a slice, None, Ellipsis, or an array of integers or bools."""
    if item is None or item is Ellipsis or isinstance(item, slice):
        return item
    is_flag = isinstance(item, bool) or (is_numpy(item, "generic") and item.dtype.kind == "b")
    if is_flag or isinstance(item, Array) or is_sequence(item) or is_numpy(item, "ndarray"):
        indices = index_array("index", item, x)
        if indices.dtype.kind in "biu":
            return indices
        message = f"an index array must hold integers or bools, not {indices.dtype}."
        raise _bad_key("DTYPE_MISMATCH", message, actual=Traits(indices.shape, indices.dtype))
    if hasattr(item, "__index__"):
        return operator.index(item)
    message = f"a {type(item).__name__} is not an int, a slice, None, ... or an array of indices."
    raise _bad_key("DTYPE_MISMATCH", message)


def _axes_taken(item: Any) -> int:
    if isinstance(item, Array):
        return item.ndim if item.dtype is _dtypes.bool else 1
    return item is not None and item is not Ellipsis


def _read_key(x: Array, key: Any) -> tuple[list[Any], int]:
    """The key's items, and the number of axes that they leave alone."""
    items = [_read_item(item, x) for item in (key if isinstance(key, tuple) else (key,))]
    spare = x.ndim - sum(map(_axes_taken, items))
    if spare < 0:
        message = f"{x.ndim - spare} axes are indexed, but the array has shape {x.shape}."
        raise _bad_key("INDEX_OUT_OF_RANGE", message, operand=0, actual=Traits(x.shape))
    if sum(item is Ellipsis for item in items) > 1:
        raise _bad_key("INVALID_ARGUMENT", "a key may hold only one ellipsis.")
    rank = x.ndim + sum((item is None) - isinstance(item, int) for item in items)
    if rank > _core.MAX_RANK:
        raise _bad_key("LIMIT_EXCEEDED", f"rank {rank} is past the limit of {_core.MAX_RANK}.")
    return items, spare


def _select(x: Array, items: list[Any], spare: int) -> _Selection:
    basic: list[Any] = []
    picks: list[Array] = []
    axes: list[int] = []  # of the view, that the picks cover
    axis = 0
    for item in items:
        if isinstance(item, Array):
            covered = _axes_taken(item)
            basic += [_WHOLE] * covered or [None]  # a mask of rank 0 picks from a new axis
            picks.append(item if covered else item[None])
            axes += range(axis, axis + (covered or 1))
            axis += covered or 1
        else:
            basic.append(item)
            axis += spare if item is Ellipsis else not isinstance(item, int)
    view = x[tuple(basic) if Ellipsis in basic else (*basic, ...)]
    if not picks:
        return _Selection(view, 0, picks)

    # The picks' shape takes their place if they stand together, ints included, and else goes first.
    places = [i for i, item in enumerate(items) if isinstance(item, Array | int)]
    axis = axes[0]
    if places[-1] - places[0] >= len(places):
        view = _core.permute(view, (*axes, *(i for i in range(view.ndim) if i not in axes)))
        axis = 0
    _check_masks(view.shape[axis:], picks)
    as_they_are = len(picks) == 1 and picks[0].size
    return _Selection(view, axis, picks if as_they_are else _as_integers(picks))


def _check_masks(lengths: tuple[int, ...], picks: list[Array]) -> None:
    """As in NumPy, a mask's axis of length 0 fits any."""
    for pick in picks:
        covered, lengths = lengths[: _axes_taken(pick)], lengths[_axes_taken(pick) :]
        if pick.dtype is _dtypes.bool and any(
            own not in (0, length) for own, length in zip(pick.shape, covered, strict=True)
        ):
            message = f"a mask of shape {pick.shape} covers axes of shape {covered}."
            raise _bad_key(
                "SHAPE_MISMATCH", message, expected=Traits(covered), actual=Traits(pick.shape)
            )


def _as_integers(picks: list[Array]) -> list[Array]:
    indices = [i for pick in picks for i in (nonzero(pick) if pick.dtype.kind == "b" else (pick,))]
    try:
        broadcast_shapes(*(i.shape for i in indices))
    except ShapeError as mismatch:
        raise _bad_key(mismatch.code, f"the index arrays' {mismatch.message}") from None
    return indices


def get_item(x: Array, key: Any) -> Array:
    items, spare = _read_key(x, key)
    if not any(isinstance(item, Array) for item in items):
        return x[tuple(items)]
    selection = _select(x, items, spare)
    view, axis, picks = selection
    if selection.is_masked:
        return _core.gather_masked(view, axis, picks[0])
    return _core.gather(view, axis, picks)


class _Page(NamedTuple):
    elements: Array
    free: Iterator[int]
    process: int  # a forked child sees the same memory, so it must not fill it too


def _place_for(like: Array, pages: list[_Page]) -> Array:
    length = _FIRST_PAGE_BYTES // like.itemsize
    for elements, free, process in pages[:]:
        if process == os.getpid() and (index := next(free, None)) is not None:
            try:
                return elements[index, ...]
            except DaemonError:  # an opened array outlives its daemon, and its page does not
                break
        length = min(2 * elements.size, _MOST_PAGE_ELEMENTS)
    elements = _core.alloc(like._connection, like._placement, like.dtype, length, "C")
    pages[:] = [_Page(elements, iter(range(1, length)), os.getpid())]
    return elements[0, ...]


def copy_element(view: Array, pages: list[_Page]) -> Array:
    """x[i] of a host array. Storage of its own would cost a descriptor and count against a quota,
    so the copies from one array lie side by side. `pages` holds the page that is being filled."""
    element = _place_for(view, pages)
    _core.read((view,), [element])
    return element


def _value_for(op: str, x: Array, value: Any) -> Array:
    number = plain_number(value)
    if number is None:
        return beside(op, value, x, 1, x.dtype)
    return _core.full(x._connection, x._placement, x.dtype, (), literal(op, number, x.dtype))


def set_item(x: Array, key: Any, value: Any) -> None:
    selection = _select(x, *_read_key(x, key))
    view, axis, picks = selection
    values = _value_for("assign", x, value)
    if not picks:
        view[...] = values
    elif selection.is_masked:
        _core.scatter_masked(view, axis, picks[0], values)
    else:
        _core.scatter(view, axis, picks, values, False)


def scatter_add(x: Array, key: Any, value: Any, /) -> None:
    """x[key] += value, but an index that is repeated counts each time, as in numpy.add.at().

    The sums have the same bits on every run.
    """
    _core.check_target(x)
    view, axis, picks = _select(x, *_read_key(x, key))
    values = _value_for("scatter_add", x, value)
    if picks:
        _core.scatter(view, axis, _as_integers(picks), values, True)
    else:
        view += values


def take(x: Array, indices: Array, /, axis: int | None = None) -> Array:
    """x[:, ..., indices] along an axis, or from the flattened array."""
    require("take", x)
    x, axis = along(x, axis)
    return _core.take(x, index_array("take", indices, x), axis)


def take_along_axis(x: Array, indices: Array, /, axis: int | None = -1) -> Array:
    """For each line along an axis, the elements that the same line of `indices` names."""
    x, axis = along(x, axis)
    try:
        return _core.take_along_axis(x, indices, axis)
    except ShapeError as mismatch:
        if indices.ndim != x.ndim:
            raise
        raise error(kind=IndexingError, **vars(mismatch)) from None  # as NumPy does


def nonzero(x: Array, /) -> tuple[Array, ...]:
    """The indices of the elements that are not zero, in row-major order: one array per axis."""
    table = _core.nonzero(x)
    return tuple(table[axis] for axis in range(x.ndim))
