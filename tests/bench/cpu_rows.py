"""The CPU back end beside NumPy. Operands are already with each side, and both allocate their
results. arrayd's time runs from the call to the end of ad_sync(), so it includes a round trip."""

import ctypes
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
from harness import (
    ASCENDING,
    DEVICE,
    NONE,
    ROW_MAJOR,
    ConvOptions,
    Daemon,
    Scalar,
    Shape,
    check_close,
    check_equal,
    dtype_code,
    shape_text,
)
from numpy.lib.stride_tricks import sliding_window_view

F32, F64 = np.float32, np.float64
NAN_PROPAGATE, SIDE_LEFT = 0, 0


def random(shape, dtype=F32, seed=0):
    rng = np.random.default_rng([seed, *shape])
    if np.issubdtype(dtype, np.integer):
        return rng.integers(0, np.iinfo(dtype).max, shape, dtype)
    if np.issubdtype(dtype, np.complexfloating):
        return (random(shape, seed=seed + 2) + 1j * random(shape, seed=seed + 4)).astype(dtype)
    return rng.standard_normal(shape, F64 if dtype == F64 else F32).astype(dtype, copy=False)


def numpy_conv(x, w, stride, padding, groups=1):
    """The fastest plain NumPy that we know for each kind of convolution."""
    rank, kernel = x.ndim - 2, w.shape[2:]
    spatial = tuple(range(2, 2 + rank))
    x = np.pad(x, [(0, 0)] * 2 + [(padding, padding)] * rank) if padding else x
    if x.shape[:-1] == w.shape[:-1] == (1, 1) and stride == 1:
        return np.correlate(x[0, 0], w[0, 0])[None, None]
    windows = sliding_window_view(x, kernel, spatial)[np.s_[:, :] + np.s_[::stride,] * rank]
    if groups == x.shape[1] == len(w):
        out = np.zeros(windows.shape[: 2 + rank], x.dtype)
        for at in np.ndindex(kernel):
            out += windows[(..., *at)] * w[(..., *at)].reshape(-1, *[1] * rank)
        return out
    taps = np.moveaxis(windows, range(2 + rank, 2 + 2 * rank), spatial)
    out_shape = windows.shape[2 : 2 + rank]
    out = w.reshape(len(w), -1) @ taps.reshape(len(x), w[0].size, -1)
    return out.reshape(len(x), len(w), *out_shape)


# Each of these returns arrayd's way and NumPy's, and how to compare their results.


def full(client, shape):
    args = client, dtype_code(F32), Shape.of(shape), Scalar.of(1.5), DEVICE
    return lambda: client.op("full", *args), lambda: np.full(shape, 1.5, F32), check_equal


def fill(client, shape):
    data, x = np.zeros(shape, F32), client.alloc(shape, F32)
    return (
        lambda: client.do("fill", x, Scalar.of(1.5)) or x,
        lambda: data.fill(1.5) or data,
        check_equal,
    )


def assign(client, shape, value_shape):
    data, value = np.zeros(shape, F32), random(value_shape)
    x, v = client.alloc(shape, F32), client.upload(value)
    return (
        lambda: client.do("assign", x, v) or x,
        lambda: np.copyto(data, value) or data,
        check_equal,
    )


def cast(client, shape, source, target):
    data = random(shape, source)
    x = client.upload(data)
    return (
        lambda: client.op("cast", x, dtype_code(target)),
        lambda: data.astype(target),
        check_equal,
    )


def copy(client, shape, dtype=F32, axes=None, step=1):
    data = random(shape, dtype)
    axes = axes or range(len(shape))
    x = client.op("slice", client.permute(client.upload(data), axes), -1, NONE, NONE, step)
    return (
        lambda: client.op("copy", x, ROW_MAJOR),
        data.transpose(axes)[..., ::step].copy,
        check_equal,
    )


def matmul(client, a_shape, b_shape, dtype=F32, transposed=False):
    a, b = random(a_shape, dtype), random(b_shape[::-1] if transposed else b_shape, dtype, seed=1)
    x, y = client.upload(a), client.upload(b)
    if transposed:
        b, y = b.T, client.permute(y, (1, 0))
    check = (
        check_equal if np.issubdtype(dtype, np.integer) else partial(check_close, tolerance=1e-3)
    )
    return lambda: client.op("matmul", x, y), lambda: a @ b, check


def conv(client, shape, weight_shape, stride=1, padding=0):
    data, weight = random(shape), random(weight_shape, seed=1)
    x, w, groups = client.upload(data), client.upload(weight), shape[1] // weight_shape[1]
    options = ctypes.byref(ConvOptions.of(len(shape) - 2, stride, padding, groups))
    return (
        lambda: client.op("conv", x, w, options),
        lambda: numpy_conv(data, weight, stride, padding, groups),
        check_close,
    )


def sort(client, shape, dtype=F32, axis=-1):
    data = random(shape, dtype)
    x = client.upload(data)
    return lambda: client.op("sort", x, axis, ASCENDING), lambda: np.sort(data, axis), check_equal


def argsort(client, shape, dtype=F32):
    data = random(shape, dtype)
    x = client.upload(data)
    return (
        lambda: client.op("argsort", x, -1, ASCENDING),
        lambda: np.argsort(data, kind="stable"),
        check_equal,
    )


def topk(client, shape, k):
    data = random(shape)
    x = client.upload(data)

    def theirs():
        chosen = np.argpartition(data, -k)[..., -k:]
        order = np.argsort(np.take_along_axis(data, chosen, -1))[..., ::-1]
        return np.take_along_axis(chosen, order, -1)

    # NumPy breaks ties as it likes, so the indices are compared by what they select.
    def check(ours, expected):
        check_equal(np.take_along_axis(data, ours, -1), np.take_along_axis(data, expected, -1))

    return lambda: client.topk(x, k)[1], theirs, check


def median(client, shape):
    data = random(shape)
    x = client.upload(data)
    return (
        lambda: client.op("median", x, -1, NAN_PROPAGATE),
        lambda: np.median(data, -1),
        check_close,
    )


def searchsorted(client, shape, table_shape):
    table, values = np.sort(random(table_shape, seed=1)), random(shape)
    t, v = client.upload(table), client.upload(values)
    return (
        lambda: client.op("searchsorted", t, v, SIDE_LEFT),
        lambda: np.searchsorted(table, values),
        check_equal,
    )


def row(case, *args, **options):
    """A case with its arguments, and a name made from them."""

    def text(value):
        if isinstance(value, type):
            return np.dtype(value).name
        return shape_text(value) if isinstance(value, tuple) else str(value)

    named = [f"{key}={str(value).replace(' ', '')}" for key, value in options.items()]
    name = " ".join([case.__name__, *map(text, args), *named])
    return name, lambda client: case(client, *args, **options)


def drawn_rows(seed):
    """Shapes that nothing was tuned for."""
    rng = np.random.default_rng(seed)

    def draw(*ranges):
        return tuple(int(rng.integers(low, high)) for low, high in ranges)

    m, n, k = draw(*[(700, 1900)] * 3)
    c, o, side = draw((8, 70), (8, 70), (40, 120))
    return (
        row(copy, draw(*[(150, 350)] * 3), axes=(2, 0, 1)),
        row(matmul, (m, k), (k, n)),
        row(conv, (4, c, side, side), (o, c, 3, 3)),
        row(sort, draw((500, 3000), (500, 3000))),
    )


LARGE = (1 << 24,)
AS_FAST_AS_NUMPY = (
    row(full, LARGE),
    row(fill, LARGE),
    row(assign, LARGE, LARGE),
    row(assign, (1 << 22, 3), (3,)),
    row(copy, LARGE),
    row(copy, LARGE, step=-1),
    row(copy, LARGE, step=3),
    row(cast, LARGE, F32, F64),
    row(cast, LARGE, F32, np.float16),
    row(cast, LARGE, F32, np.int32),
    row(cast, LARGE, np.uint8, F32),
    row(copy, (4096, 4096), axes=(1, 0)),
    row(copy, (3000, 3000), F64, axes=(1, 0)),
    row(copy, (5000, 5000), np.uint8, axes=(1, 0)),
    row(copy, (2160, 3840, 3), np.uint8, axes=(2, 0, 1)),
    row(copy, (3, 2160, 3840), axes=(1, 2, 0)),
    row(copy, (2160, 3840, 3), np.uint8, step=-1),
    row(copy, (64, 512, 8, 64), axes=(0, 2, 1, 3)),
    row(matmul, (1024, 1024), (1024, 1024)),
    row(matmul, (4096, 4096), (4096, 4096)),
    row(matmul, (2048, 2048), (2048, 2048), F64),
    row(matmul, (1024, 1024), (1024, 1024), np.complex64),
    row(matmul, (512, 512), (512, 512), np.int32),
    row(matmul, (32, 4096), (4096, 4096)),
    row(matmul, (1, 384), (384, 200000), transposed=True),
    row(matmul, (1, 8192), (8192, 8192)),
    row(matmul, LARGE, LARGE),
    row(matmul, (64, 200000), (200000, 64)),
    row(matmul, (256, 128, 128), (256, 128, 128)),
    row(matmul, (500000, 3, 3), (500000, 3, 3)),
    row(conv, (8, 3, 224, 224), (64, 3, 7, 7), stride=2, padding=3),
    row(conv, (8, 64, 56, 56), (64, 64, 3, 3), padding=1),
    row(conv, (16, 512, 7, 7), (512, 512, 3, 3), padding=1),
    row(conv, (8, 256, 56, 56), (64, 256, 1, 1)),
    row(conv, (8, 96, 56, 56), (96, 1, 3, 3), padding=1),
    row(conv, (1, 1, 2048, 2048), (1, 1, 5, 5), padding=2),
    row(conv, (1, 1, 1 << 21), (1, 1, 255)),
    row(conv, (1, 8, 48, 48, 48), (16, 8, 3, 3, 3), padding=1),
    row(sort, LARGE),
    row(sort, (1 << 22,), F64),
    row(sort, (1 << 22,), np.int64),
    row(sort, (4096, 1024)),
    row(sort, (131072, 32)),
    row(sort, (1024, 4096), axis=0),
    row(median, LARGE),
    row(median, (4096, 1024)),
    row(searchsorted, (1 << 20,), (1 << 20,)),
    *drawn_rows(seed=1),
)
TWICE_AS_FAST = (
    row(argsort, (1 << 21,)),
    row(argsort, (1 << 20,), np.int64),
    row(argsort, (2048, 1024)),
    row(argsort, (65536, 32)),
    row(topk, LARGE, k=100),
    row(topk, (64, 131072), k=64),
    row(topk, (32768, 256), k=8),
)
SMALL = (
    row(fill, (1000,)),
    row(copy, (32, 32), axes=(1, 0)),
    row(cast, (1000,), F32, F64),
    row(matmul, (64, 64), (64, 64)),
    row(conv, (1, 3, 64, 64), (16, 3, 3, 3), padding=1),
    row(sort, (1000,)),
    row(argsort, (1000,)),
    row(topk, (1000,), k=10),
    row(median, (1001,)),
    row(searchsorted, (1000,), (1000,)),
)


def measure_call(table, client, case, speedup, name):
    ours, theirs, check = case(client)
    check(ours().numpy(), np.asarray(theirs()))
    table.compare(name, client.synced(ours), "NumPy", theirs, speedup)


def measure_command(table, daemon, words, shapes, compute, check, name):
    """File to file. NumPy runs in this process, so it is spared the start of an interpreter."""
    inputs = [daemon.directory / f"in{i}.npy" for i in range(len(shapes))]
    output = daemon.directory / "out.npy"
    for path, shape in zip(inputs, shapes, strict=True):
        np.save(path, random(shape))
    command = [daemon.build / "bin/arrayctl", words[0], *inputs, "-o", output, *words[1:]]

    def ours():
        subprocess.run(command, env={"ARRAYD_SOCKET": str(daemon.socket)}, check=True)

    def theirs():
        np.save(output, compute(*map(np.load, inputs)))

    ours()
    check(np.load(output), compute(*map(np.load, inputs)))
    table.compare(name, ours, "NumPy", theirs, 1)


COMMANDS = (
    (["sort"], [LARGE], np.sort, check_equal),
    (
        ["conv", "--stride", "2", "--padding", "3"],
        [(8, 3, 224, 224), (64, 3, 7, 7)],
        partial(numpy_conv, stride=2, padding=3),
        check_close,
    ),
)


def numpy_blas():
    """The version and kernels of the OpenBLAS that NumPy has loaded; wheels rename its symbols."""
    maps = Path("/proc/self/maps").read_text().split()
    for path in sorted({word for word in maps if "openblas" in word}):
        for symbol in ("scipy_openblas_get_config64_", "openblas_get_config"):
            if function := getattr(ctypes.CDLL(path), symbol, None):
                function.restype = ctypes.c_char_p
                return " ".join(function().decode().split())
    return "a BLAS other than OpenBLAS"


def measure(build, table):
    with Daemon(build, "cpu") as daemon, daemon.connect() as client:
        info = client.info()
        print(f"\narrayd: {info.device.decode()}; {info.libraries.decode()}")
        print(f"NumPy {np.__version__}: {numpy_blas()}")
        for title, rows, speedup in (
            ("CPU back end, large inputs (float32 unless named)", AS_FAST_AS_NUMPY, 1),
            ("CPU back end, stable argsort and top-k", TWICE_AS_FAST, 2),
            ("CPU back end, small inputs, each waited for", SMALL, None),
        ):
            table.section(title)
            for name, case in rows:
                table.attempt(name, partial(measure_call, table, client, case, speedup))
        table.section("CPU back end, through arrayctl")
        for words, shapes, *rest in COMMANDS:
            name = " ".join(["arrayctl", words[0], *map(shape_text, shapes)])
            table.attempt(name, partial(measure_command, table, daemon, words, shapes, *rest))
