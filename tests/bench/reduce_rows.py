"""Reductions, running totals, normalisation and pooling: on the CPU beside NumPy, and reductions on
the GPU beside a copy that moves as many bytes."""

import ctypes
from functools import partial

import gpu_rows
import numpy as np
from cpu_rows import F32, F64, measure_call, random, row
from functions_rows import apply
from harness import Daemon, Shape, check_close, check_equal

_REDUCTIONS = "sum prod min max argmin argmax mean var std any all count_nonzero"
REDUCTIONS = _REDUCTIONS.split()
EPSILON = 1e-5


class PoolOptions(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64 * 3) for name in ("window", "stride", "dilation", "low", "high")),
        ("skip_padding", ctypes.c_bool),
    )


def axes_of(axis):
    return Shape(-1) if axis is None else Shape.of(np.atleast_1d(axis).tolist())


# Each of these returns arrayd's way and NumPy's, and how to compare their results.


def reduce(client, name, shape, dtype=F32, axis=None, transposed=False):
    if dtype is bool:  # NumPy's any() stops at the first True
        data = random(shape) > (np.inf if name == "any" else 0)
    else:
        data = random(shape, dtype)
    x = client.upload(data)
    if transposed:
        data, x = data.T, client.permute(x, range(len(shape))[::-1])
    args = REDUCTIONS.index(name), x, axes_of(axis), None
    theirs = partial(getattr(np, name), data, axis=axis)
    if dtype not in (F32, F64) or name not in ("sum", "mean", "var"):
        return lambda: client.op("reduce", *args), theirs, check_equal
    exact = theirs(dtype=F64)  # NumPy's own float32 sums are pairwise only along the last axis
    return lambda: client.op("reduce", *args), theirs, lambda ours, _: check_close(ours, exact)


def sum_of_squared_differences(client, shape, axis):
    a, b = random(shape), random(shape[-1:], seed=1)
    x, y = client.upload(a), client.upload(b)

    def ours():
        difference = apply(client, "subtract", x, y)
        squares = apply(client, "multiply", difference, difference)
        total = client.op("reduce", REDUCTIONS.index("sum"), squares, axes_of(axis), None)
        del difference, squares
        return total

    return ours, lambda: np.square(a - b).sum(axis), check_close


def cumulative_sum(client, shape, dtype=F32, axis=0):
    data = random(shape, dtype)
    x = client.upload(data)
    check = partial(check_close, tolerance=1e-3) if dtype == F32 else check_equal
    return lambda: client.op("cumulative_sum", x, axis, None), partial(data.cumsum, axis), check


def numpy_softmax(x, axis):
    out = x - x.max(axis, keepdims=True)
    np.exp(out, out=out)
    out /= out.sum(axis, keepdims=True)
    return out


def numpy_layer_norm(x, axis):
    out = x - x.mean(axis, keepdims=True)
    out /= np.sqrt(np.vecdot(out, out, axis=axis, keepdims=True) / x.shape[axis] + EPSILON)
    return out


def numpy_l2_normalize(x, axis):
    return x / np.maximum(np.sqrt(np.vecdot(x, x, axis=axis, keepdims=True)), EPSILON)


def normalize(client, name, shape, axis):
    data = random(shape)
    theirs, *extra = {
        "softmax": (numpy_softmax,),
        "layer_norm": (numpy_layer_norm, EPSILON),
        "l2_normalize": (numpy_l2_normalize, EPSILON),
    }[name]
    args = client.upload(data), axes_of(axis), *extra
    return lambda: client.op(name, *args), lambda: theirs(data, axis), check_close


def numpy_pool(x, name, window, stride, padding):
    """One pass for each tap, which is much faster than reducing a sliding window."""
    join, filler = (np.maximum, -np.inf) if name == "max_pool" else (np.add, 0)
    if padding:
        x = np.pad(x, [(0, 0)] * 2 + [(padding, padding)] * 2, constant_values=filler)
    height, width = (length - window + 1 for length in x.shape[2:])
    first, *rest = (
        x[..., i : i + height : stride, j : j + width : stride]
        for i, j in np.ndindex(window, window)
    )
    out = first.copy()
    for tap in rest:
        join(out, tap, out=out)
    return out if name == "max_pool" else out / window**2


def pool(client, name, shape, window, stride, padding=0):
    data, pads = random(shape), (padding,) * 2
    options = PoolOptions((window,) * 2, (stride,) * 2, low=pads, high=pads)
    args = client.upload(data), ctypes.byref(options)
    theirs = partial(numpy_pool, data, name, window, stride, padding)
    return lambda: client.op(name, *args), theirs, check_close


SQUARE, FLAT = (4096, 4096), (1 << 24,)
LAYOUTS = (
    (FLAT, None),
    (SQUARE, 0),
    (SQUARE, 1),
    ((256, 256, 256), 1),
    ((1 << 22, 3), 0),
    ((1 << 22, 3), 1),
    ((1 << 18, 64), 0),
    ((1 << 18, 64), 1),
    ((8, 1 << 21), 0),
)
CPU_ROWS = (
    *(
        row(reduce, name, shape, axis=axis)
        for name in ("sum", "max", "argmax")
        for shape, axis in LAYOUTS
    ),
    row(reduce, "sum", SQUARE, axis=0, transposed=True),
    row(reduce, "sum", FLAT, F64),
    row(reduce, "sum", FLAT, np.int32),
    row(reduce, "sum", (1 << 26,), np.uint8),
    row(reduce, "max", (1 << 26,), np.uint8),
    row(reduce, "min", FLAT, np.int64),
    row(reduce, "any", (1 << 26,), bool),
    row(reduce, "count_nonzero", (1 << 26,), bool),
    row(reduce, "mean", (256, 512, 7, 7), axis=(2, 3)),
    row(reduce, "var", (64, 64, 56, 56), axis=(0, 2, 3)),
    row(sum_of_squared_differences, (1 << 16, 256), axis=1),
    row(cumulative_sum, FLAT),
    row(cumulative_sum, FLAT, np.int64),
    row(cumulative_sum, SQUARE, axis=0),
    row(cumulative_sum, SQUARE, axis=1),
    row(cumulative_sum, (1 << 22, 3), axis=0),
    row(normalize, "softmax", (1 << 14, 1000), axis=1),
    row(normalize, "layer_norm", (1 << 14, 768), axis=1),
    row(normalize, "l2_normalize", (1 << 15, 384), axis=1),
    row(pool, "max_pool", (16, 64, 112, 112), window=3, stride=2, padding=1),
    row(pool, "avg_pool", (16, 64, 112, 112), window=2, stride=2),
)
GPU_LAYOUTS = (
    ((1 << 27,), None),
    ((8192, 16384), 0),
    ((8192, 16384), 1),
    ((512, 512, 512), 1),
    ((1 << 25, 3), 0),
    ((1 << 25, 3), 1),
    ((1 << 21, 64), 1),
)
REPEATS = 20  # a round trip is a large part of one call's time, so each side queues a run of them


def beside_copy(name, shape, axis, client, cuda):
    once, expected, check = reduce(client, name, shape, axis=axis)
    result = once().numpy()
    check(result, np.asarray(expected()))
    nbytes = (4 * int(np.prod(shape)) + result.nbytes) // 2  # a copy both reads and writes them
    pointers = cuda.alloc(nbytes), cuda.alloc(nbytes)

    def ours():
        for _ in range(REPEATS):
            once()

    return ours, cuda.seconds_of_copies(*pointers, nbytes, REPEATS)


def measure(build, table):
    with Daemon(build, "cpu") as daemon, daemon.connect() as client:
        table.section("CPU back end, reductions (float32 unless named)")
        for name, case in CPU_ROWS:
            table.attempt(name, partial(measure_call, table, client, case, 1))
    rows = [
        (
            f"{REPEATS} of {row(reduce, name, shape, axis=axis)[0]}",
            partial(beside_copy, name, shape, axis),
            "device copy",
            0.85,
        )
        for name in ("sum", "argmax")
        for shape, axis in GPU_LAYOUTS
    ]
    gpu_rows.measure(build, table, rows)
