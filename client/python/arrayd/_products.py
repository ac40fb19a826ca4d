"""Matrix products, and the ops on images: convolution, pooling and resizing."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Literal, TypeAlias

import arrayd as xp

from . import _core
from ._array import Array
from ._errors import Traits, choose, error
from ._operands import Integers, integers, require, resolve_axes, resolve_axis

__all__ = [
    "avg_pool",
    "conv",
    "conv_transpose",
    "matmul",
    "max_pool",
    "resize",
    "tensordot",
    "vecdot",
]

Padding: TypeAlias = int | Sequence[int] | Sequence[tuple[int, int]] | Literal["same", "valid"]
Lengths: TypeAlias = tuple[int, ...]  # one for each spatial axis


def matmul(x1: Array, x2: Array, /, *, tf32: bool = False) -> Array:
    """x1 @ x2. With tf32=True a GPU may round float32 operands to 10 bits of mantissa."""
    return _core.matmul_with(x1, x2, bool(tf32))


def _check_contraction(op: str, first: list[int], second: list[int]) -> None:
    if first != second:
        message = f"the summed axes have lengths {tuple(first)} in x1 but {tuple(second)} in x2."
        expected, actual = Traits(tuple(first)), Traits(tuple(second))
        raise error("SHAPE_MISMATCH", op, message, operand=1, expected=expected, actual=actual)


def tensordot(x1: Array, x2: Array, /, axes: int | tuple[Integers, Integers] = 2) -> Array:
    """Sums products over the last `axes` axes of x1 and the first of x2, or over two lists."""
    require("tensordot", x1, x2)
    if not isinstance(axes, Sequence):
        if axes < 0:
            raise error("INVALID_ARGUMENT", "tensordot", f"{axes} is not a number of axes.")
        axes = range(-axes, 0), range(axes)
    summed1 = resolve_axes("tensordot", axes[0], x1.ndim)
    summed2 = resolve_axes("tensordot", axes[1], x2.ndim)
    lengths = [x1.shape[axis] for axis in summed1]
    _check_contraction("tensordot", lengths, [x2.shape[axis] for axis in summed2])
    left = xp.moveaxis(x1, summed1, range(-len(lengths), 0))
    right = xp.moveaxis(x2, summed2, range(len(lengths)))
    rows, columns = left.shape[: left.ndim - len(lengths)], right.shape[len(lengths) :]
    inner = math.prod(lengths)
    product = left.reshape(math.prod(rows), inner) @ right.reshape(inner, math.prod(columns))
    return product.reshape(rows + columns)


def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """The dot products of conj(x1) and x2 along an axis. The other axes broadcast."""
    require("vecdot", x1, x2)
    left, right = (xp.moveaxis(x, resolve_axis("vecdot", axis, x.ndim), -1) for x in (x1, x2))
    _check_contraction("vecdot", [left.shape[-1]], [right.shape[-1]])
    dtype = xp.result_type(left, right)
    if dtype.kind == "f" and dtype.itemsize == 2:  # products overflow and round in 16 bits
        return vecdot(left.astype(xp.float32), right).astype(dtype)
    left = xp.conj(left) if left.dtype.kind == "c" else left
    products = left * right
    del left  # so that the chain fuses
    return xp.sum(products, -1, dtype)


def _per_axis(op: str, parameter: str, given: Integers, rank: int, least: int = 1) -> Lengths:
    values = integers(given)
    values = values * rank if len(values) == 1 else values
    if len(values) != rank or any(value < least for value in values):
        message = f"{parameter} is {given}, but needs one int, or {rank}, of at least {least}."
        raise error("INVALID_ARGUMENT", op, message)
    return values


def _same(sizes: Lengths, kernel: Lengths, stride: Lengths, dilation: Lengths) -> list[Lengths]:
    """ceil(size / stride) outputs, with the odd cell on the high side."""
    totals = [
        max((size - 1) // step * step + (taps - 1) * gap + 1 - size, 0)
        for size, taps, step, gap in zip(sizes, kernel, stride, dilation, strict=False)
    ]
    return [(total // 2, total - total // 2) for total in totals]


def _window(
    op: str, x: Array, kernel: Lengths, stride: Integers, padding: Padding, dilation: Integers
) -> tuple[Lengths, Lengths, Lengths, Lengths]:
    """The strides, dilations, and low and high padding. A wrong rank is left to the library."""
    rank = x.ndim - 2
    if not 1 <= rank <= 3 or len(kernel) != rank:
        return (), (), (), ()
    strides, gaps = _per_axis(op, "stride", stride, rank), _per_axis(op, "dilation", dilation, rank)
    if isinstance(padding, str):
        same = choose(op, "padding", padding, ("valid", "same"))
        pairs = _same(x.shape[2:], kernel, strides, gaps) if same else [(0,)] * rank
    elif isinstance(padding, Sequence):
        pairs = [integers(one) for one in padding]
    else:
        pairs = [(operator.index(padding),)] * rank
    if len(pairs) != rank or any(len(pair) not in (1, 2) or min(pair) < 0 for pair in pairs):
        message = f"padding {padding} does not fit {rank} spatial axes, or is negative."
        hint = 'Give an int, a (low, high) pair for each axis, "same" or "valid".'
        raise error("INVALID_ARGUMENT", op, message, hint)
    return strides, gaps, tuple(pair[0] for pair in pairs), tuple(pair[-1] for pair in pairs)


def conv(
    x: Array,
    w: Array,
    bias: Array | None = None,
    stride: Integers = 1,
    padding: Padding = 0,
    dilation: Integers = 1,
    groups: int = 1,
    flip: bool = False,
    *,
    tf32: bool = False,
) -> Array:
    """Convolves x of shape (N, C, *spatial) with w of shape (O, C // groups, *kernel).

    There are 1 to 3 spatial axes. `padding` is an int, an int or a (low, high) pair for each axis,
    "same" or "valid". Unflipped, this is cross-correlation, as in neural networks.
    """
    require("conv", x, w)
    window = _window("conv", x, w.shape[2:], stride, padding, dilation)
    (count,) = _per_axis("conv", "groups", groups, 1)
    return _core.conv(x, w, bias, *window, count, flip, bool(tf32))


def conv_transpose(
    x: Array,
    w: Array,
    stride: Integers = 1,
    padding: int | Sequence[int] | Sequence[tuple[int, int]] = 0,
    output_padding: Integers = 0,
    dilation: Integers = 1,
    groups: int = 1,
    flip: bool = False,
    *,
    tf32: bool = False,
) -> Array:
    """The transpose of conv(), for w of shape (C, O // groups, *kernel).

    `padding` is cut from the result, and `output_padding` lengthens its end.
    """
    op = "conv_transpose"
    require(op, x, w)
    if isinstance(padding, str):
        choose(op, "padding, if it is a word,", padding, ("valid",))
    window = _window(op, x, w.shape[2:], stride, padding, dilation)
    extra = _per_axis(op, "output_padding", output_padding, len(window[0]), 0) if window[0] else ()
    (count,) = _per_axis(op, "groups", groups, 1)
    return _core.conv_transpose(x, w, *window, extra, count, flip, bool(tf32))


def _pooling(
    op: str, x: Array, window: Integers, stride: Integers | None, padding: Padding, gaps: Integers
) -> tuple[Lengths, Lengths, Lengths, Lengths, Lengths]:
    require(op, x)
    size = _per_axis(op, "window", window, x.ndim - 2) if 3 <= x.ndim <= 5 else ()
    return size, *_window(op, x, size, size if stride is None else stride, padding, gaps)


def max_pool(
    x: Array,
    window: Integers,
    stride: Integers | None = None,
    padding: Padding = 0,
    dilation: Integers = 1,
) -> Array:
    """The greatest in each window of x, of shape (N, C, *spatial). By default windows abut."""
    return _core.pool(x, *_pooling("max_pool", x, window, stride, padding, dilation), False, False)


def avg_pool(
    x: Array,
    window: Integers,
    stride: Integers | None = None,
    padding: Padding = 0,
    dilation: Integers = 1,
    *,
    count_padding: bool = True,
) -> Array:
    """The mean of each window of x, of shape (N, C, *spatial). By default windows abut."""
    options = _pooling("avg_pool", x, window, stride, padding, dilation)
    return _core.pool(x, *options, True, not count_padding)


def resize(
    x: Array,
    size: Integers,
    mode: Literal["nearest", "linear"] = "nearest",
    *,
    align_corners: bool = False,
) -> Array:
    """Resamples x, of shape (N, C, *spatial), to `size`, as PyTorch does without antialiasing."""
    linear = choose("resize", "mode", mode, ("nearest", "linear"))
    if align_corners and not linear:
        raise error("INVALID_ARGUMENT", "resize", 'align_corners is only for mode="linear".')
    return _core.resize(x, size, linear + bool(align_corners))  # ad_resize_mode
