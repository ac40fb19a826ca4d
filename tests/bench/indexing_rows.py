"""Indexing and counting: on the CPU beside NumPy, and on the GPU beside a copy of the result."""

import ctypes
from functools import partial

import gpu_rows
import numpy as np
from cpu_rows import F32, F64, measure_call, random, row
from harness import Array, Daemon, best_seconds, check_close, check_equal

COUNT = 1 << 23


def integers(count, bound, dtype=np.int64, seed=0):
    return np.random.default_rng(seed).integers(0, bound, count, dtype)


def flags(shape, density):
    return np.random.default_rng(0).random(shape, F32) < density


# Each of these returns arrayd's way and NumPy's, and how to compare their results.


def take(client, shape, count, axis=0):
    data, indices = random(shape), integers(count, shape[axis])
    ours = partial(client.op, "take", client.upload(data), client.upload(indices), axis)
    return ours, lambda: data.take(indices, axis), check_equal


def gather(client, shape, count):
    data = random(shape)
    indices = tuple(integers(count, length, seed=axis) for axis, length in enumerate(shape))
    x, arrays = client.upload(data), [client.upload(own) for own in indices]

    def ours():
        pointers = (ctypes.c_void_p * len(arrays))(*(own._as_parameter_ for own in arrays))
        return client.op("gather", x, 0, len(arrays), pointers)

    return ours, lambda: data[indices], check_equal


def take_along_axis(client, shape, axis):
    data, indices = random(shape), integers(shape, shape[axis])
    ours = partial(client.op, "take_along_axis", client.upload(data), client.upload(indices), axis)
    return ours, lambda: np.take_along_axis(data, indices, axis), check_equal


def write(client, name, shape, count, numpy_way):
    data, indices, value = random(shape), integers(count, shape[0]), random((count, *shape[1:]))
    x, at, what = map(client.upload, (data, indices, value))

    def ours():
        client.do(name, x, 0, 1, ctypes.byref(at._as_parameter_), what)
        return x

    def theirs():
        numpy_way(data, indices, value)
        return data

    return ours, theirs, check_close


def scatter(client, shape, count):
    return write(client, "scatter", shape, count, np.ndarray.__setitem__)


def scatter_add(client, shape, count):
    return write(client, "scatter_add", shape, count, np.add.at)


def gather_masked(client, shape, density):
    data, mask = random(shape), flags(shape[0], density)
    ours = partial(client.op, "gather_masked", client.upload(data), 0, client.upload(mask))
    return ours, lambda: data[mask], check_equal


def scatter_masked(client, shape, density):
    data, mask = random(shape), flags(shape, density)
    x, where, zero = map(client.upload, (data, mask, F32(0)))

    def ours():
        client.do("scatter_masked", x, 0, where, zero)
        return x

    def theirs():
        data[mask] = 0
        return data

    return ours, theirs, check_equal


def nonzero(client, shape, density):
    data = flags(shape, density)
    return partial(client.op, "nonzero", client.upload(data)), data.nonzero, check_equal


def unique(client, count, distinct, inverse=False):
    data = integers(count, distinct).astype(F32)
    x = client.upload(data)

    def ours():
        result = ctypes.c_void_p()
        wanted = ctypes.byref(result)
        client.do("unique", x, *((None, None, wanted) if inverse else (wanted, None, None)), None)
        return Array(client, result.value)

    def theirs():
        return np.unique(data, return_inverse=True)[1] if inverse else np.unique(data)

    return ours, theirs, check_equal


def bincount(client, count, bins, dtype=np.int64):
    data = integers(count, bins, dtype)
    ours = partial(client.op, "bincount", client.upload(data), 0)
    return ours, lambda: np.bincount(data), check_equal


def bincount_weighted(client, count, bins):
    data, weights = integers(count, bins), random((count,), F64)
    ours = partial(client.op, "bincount_weighted", client.upload(data), client.upload(weights), 0)
    return ours, lambda: np.bincount(data, weights), check_close


def histogram(client, count, bins, dtype=F32):
    data = random((count,), dtype)
    ours = partial(client.op, "histogram", client.upload(data), bins, -3.0, 3.0)
    return ours, lambda: np.histogram(data, bins, (-3.0, 3.0))[0], check_equal


CPU_ROWS = (
    row(take, (1000,), COUNT),
    row(take, (COUNT,), COUNT),
    row(take, (1 << 20, 3), 1 << 22),
    row(take, (1 << 16, 256), 1 << 16),
    row(take, (2048, 2048), 2048, axis=1),
    row(gather, (2048, 2048), COUNT),
    row(take_along_axis, (2048, 2048), axis=1),
    row(scatter, (1000,), COUNT),
    row(scatter, (COUNT,), COUNT),
    row(scatter, (1 << 16, 256), 1 << 16),
    row(scatter_add, (1,), COUNT),
    row(scatter_add, (COUNT,), COUNT),
    row(scatter_add, (1 << 12, 256), 1 << 14),
    *(row(gather_masked, (COUNT,), density=density) for density in (0.01, 0.5, 1)),
    row(gather_masked, (1 << 16, 256), density=0.5),
    *(row(scatter_masked, (COUNT,), density=density) for density in (0.01, 0.5, 1)),
    *(row(nonzero, (COUNT,), density=density) for density in (0.01, 0.5, 1)),
    row(nonzero, (4096, 2048), density=0.5),
    row(unique, 1 << 22, distinct=1000),
    row(unique, 1 << 22, distinct=1 << 22),
    row(unique, 1 << 21, distinct=1 << 21, inverse=True),
    *(row(bincount, COUNT, bins=bins) for bins in (1, 1000, 1 << 22)),
    row(bincount, COUNT, 256, np.uint8),
    row(bincount_weighted, COUNT, bins=1000),
    row(histogram, COUNT, 100),
    row(histogram, COUNT, 1000, F64),
)
GPU_ROWS = (
    row(take, (1 << 18, 1024), 1 << 18),
    row(gather_masked, (1 << 28,), density=0.99),
    row(nonzero, (1 << 28,), density=0.5),
)


def beside_copy(case, client, cuda):
    ours, theirs, check = case(client)
    result = ours().numpy()
    check(result, np.asarray(theirs()))
    copy = partial(cuda.copy, cuda.alloc(result.nbytes), cuda.upload(result), result.nbytes)
    return ours, best_seconds(copy)


def measure(build, table):
    with Daemon(build, "cpu") as daemon, daemon.connect() as client:
        table.section("CPU back end, indexing (float32 unless named)")
        for name, case in CPU_ROWS:
            table.attempt(name, partial(measure_call, table, client, case, 1))
    rows = [(name, partial(beside_copy, case), "device copy", 0.85) for name, case in GPU_ROWS]
    gpu_rows.measure(build, table, rows)
