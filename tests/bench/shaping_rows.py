"""Joining, padding, patterns, resize and conv_transpose: on the CPU beside NumPy, and concat on the
GPU beside a copy of as many bytes."""

import ctypes
from functools import partial

import gpu_rows
import numpy as np
from cpu_rows import F32, F64, measure_call, random, row
from harness import (
    DEVICE,
    ConvOptions,
    Daemon,
    Scalar,
    Shape,
    check_close,
    check_equal,
    dtype_code,
)

PAD_MODES = ("constant", "edge", "reflect", "wrap")
RESIZE_MODES = ("nearest", "linear")

# Each of these returns arrayd's way and NumPy's, and how to compare their results.


def join(name, client, shape, dtype=F32, count=2, axis=0):
    data = [random(shape, dtype, seed) for seed in range(count)]
    arrays = [client.upload(piece) for piece in data]

    def ours():
        pointers = (ctypes.c_void_p * count)(*(x._as_parameter_ for x in arrays))
        return client.op(name, count, pointers, axis)

    return ours, lambda: getattr(np, name)(data, axis), check_equal


def concat(client, *args, **options):
    return join("concat", client, *args, **options)


def stack(client, *args, **options):
    return join("stack", client, *args, **options)


def unary(client, shape, name, args, theirs, check=check_equal):
    data = random(shape)
    x = client.upload(data)
    return lambda: client.op(name, x, *args), lambda: theirs(data), check


def pad(client, shape, widths, mode):
    args = Shape.of(widths), Shape.of(widths), PAD_MODES.index(mode), Scalar.of(0)
    return unary(client, shape, "pad", args, lambda x: np.pad(x, [(w, w) for w in widths], mode))


def roll(client, shape, shift, axis):
    return unary(client, shape, "roll", (shift, axis), lambda x: np.roll(x, shift, axis))


def repeat(client, shape, times, axis):
    return unary(client, shape, "repeat", (times, axis), lambda x: np.repeat(x, times, axis))


def repeat_each(client, shape, most):
    times = np.random.default_rng(0).integers(0, most + 1, shape[0])
    args = client.upload(times), 0
    return unary(client, shape, "repeat_each", args, lambda x: np.repeat(x, times, 0))


def tile(client, shape, times):
    return unary(client, shape, "tile", (Shape.of(times),), lambda x: np.tile(x, times))


def tril(client, shape):
    return unary(client, shape, "tril", (0,), np.tril)


def eye(client, shape):
    args = client, dtype_code(F32), *shape, 0, DEVICE
    return lambda: client.op("eye", *args), lambda: np.eye(*shape, dtype=F32), check_equal


def linspace(client, count):
    args = client, dtype_code(F64), Scalar.of(-1), Scalar.of(2.5), count, 1, DEVICE
    return lambda: client.op("linspace", *args), lambda: np.linspace(-1, 2.5, count), check_equal


def numpy_resize(x, size, mode):
    for axis, length in enumerate(size, start=2):
        old = x.shape[axis]
        index, scale = np.arange(length, dtype=F32), F32(old / length)
        if mode == "nearest":
            x = x.take((index * scale).astype(np.intp), axis, mode="clip")
            continue
        place = np.maximum((index + 0.5) * scale - 0.5, 0)
        low, weight = place.astype(np.intp), (place % 1).reshape(-1, *[1] * (x.ndim - 1 - axis))
        x = x.take(low, axis) * (1 - weight) + x.take(low + 1, axis, mode="clip") * weight
    return x


def resize(client, shape, size, mode):
    args = Shape.of(size), RESIZE_MODES.index(mode)
    return unary(client, shape, "resize", args, lambda x: numpy_resize(x, size, mode), check_close)


def numpy_conv_transpose(x, w, stride, padding):
    """One product for all taps, whose results are then added in at their offsets."""
    batch, channels, height, width = x.shape
    taps = w.reshape(channels, -1).T @ x.reshape(batch, channels, -1)
    taps = taps.reshape(batch, *w.shape[1:], height, width)
    rows, columns = (height - 1) * stride + w.shape[2], (width - 1) * stride + w.shape[3]
    out = np.zeros((batch, w.shape[1], rows, columns), x.dtype)
    for i, j in np.ndindex(w.shape[2:]):
        out[:, :, i::stride, j::stride][:, :, :height, :width] += taps[:, :, i, j]
    return out[:, :, padding : rows - padding, padding : columns - padding]


def conv_transpose(client, shape, weight_shape, stride, padding=0):
    weight = random(weight_shape, seed=1)
    args = client.upload(weight), ctypes.byref(ConvOptions.of(2, stride, padding)), None
    theirs = partial(numpy_conv_transpose, w=weight, stride=stride, padding=padding)
    return unary(client, shape, "conv_transpose", args, theirs, check_close)


CPU_ROWS = (
    row(concat, (2048, 2048), count=4),
    row(concat, (2048, 2048), count=4, axis=1),
    row(concat, (1 << 21, 3), axis=1),
    row(concat, (4096, 16), count=200),
    row(stack, (1 << 22,), count=3, axis=-1),
    row(stack, (2160, 3840), np.uint8, count=3, axis=-1),
    row(stack, (1 << 19,), count=24, axis=-1),
    row(pad, (32, 64, 56, 56), (0, 0, 1, 1), "constant"),
    row(pad, (3, 2160, 2160), (0, 16, 16), "reflect"),
    row(roll, (4096, 4096), 100, axis=1),
    row(roll, (1 << 22, 3), 1, axis=1),
    row(repeat, (1 << 22,), 3, axis=0),
    row(repeat, (1024, 4096), 4, axis=0),
    row(repeat_each, (1 << 21,), most=4),
    row(repeat_each, (1 << 15, 256), most=4),
    row(tile, (1024, 1024), (4, 4)),
    row(tril, (4096, 4096)),
    row(eye, (4096, 4096)),
    row(linspace, 1 << 23),
    row(resize, (8, 64, 80, 80), (160, 160), "nearest"),
    row(resize, (8, 64, 80, 80), (160, 160), "linear"),
    row(resize, (4, 3, 1080, 1920), (224, 224), "linear"),
    row(conv_transpose, (8, 128, 32, 32), (128, 64, 4, 4), stride=2, padding=1),
    row(conv_transpose, (8, 128, 56, 56), (128, 64, 2, 2), stride=2),
)
GPU_JOINS = (
    row(concat, (4096, 4096), count=4),
    row(concat, (4096, 4096), count=4, axis=1),
    row(concat, (1 << 23, 3), axis=1),
    row(stack, (1 << 24,), count=3, axis=-1),
    row(stack, (1 << 26,), np.uint8, count=3, axis=-1),
)
REPEATS = 20  # a round trip is a large part of one join's time, so each side queues a run of them


def beside_copy(case, client, cuda):
    once, expected, check = case(client)
    result = once().numpy()
    check(result, expected())
    pointers = cuda.alloc(result.nbytes), cuda.upload(result)

    def ours():
        for _ in range(REPEATS):
            once()

    return ours, cuda.seconds_of_copies(*pointers, result.nbytes, REPEATS)


def measure(build, table):
    with Daemon(build, "cpu") as daemon, daemon.connect() as client:
        table.section("CPU back end, shapes and vision (float32 unless named)")
        for name, case in CPU_ROWS:
            table.attempt(name, partial(measure_call, table, client, case, 1))
    rows = [
        (f"{REPEATS} of {name}", partial(beside_copy, case), "device copy", 0.85)
        for name, case in GPU_JOINS
    ]
    gpu_rows.measure(build, table, rows)
