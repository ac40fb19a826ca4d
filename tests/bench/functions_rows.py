"""Elementwise functions, fused chains and random numbers: the CPU back end beside NumPy, and the
CUDA back end beside a device copy, PyTorch, CuPy and JAX."""

import ctypes
import importlib
import os
import re
import time
from functools import partial
from pathlib import Path

import numpy as np
from cpu_rows import measure_call, random
from gpu_rows import Cuda
from harness import (
    DEVICE,
    Daemon,
    Scalar,
    Shape,
    WrongAnswerError,
    best_seconds,
    check_close,
    check_equal,
    dtype_code,
)

CPU_LENGTH, GPU_LENGTH, GPU_REPEATS = 1 << 23, 1 << 26, 20
SCHEMA = (Path(__file__).parents[2] / "proto/arrayd.proto").read_text()
CODES = {name.lower(): int(code) for name, code in re.findall(r"FUNCTION_(\w+) = (\d+)", SCHEMA)}


def apply(client, name, a, b=None):
    if b is None:
        return client.op("unary", CODES[name], a)
    if isinstance(b, float):
        return client.op("binary_scalar", CODES[name], a, Scalar.of(b))
    return client.op("binary", CODES[name], a, b)


def chain(xp, x, z):
    return xp.tanh(x * z + 1) * x - z * 0.5


def our_chain(client, x, z, function="tanh"):
    f = partial(apply, client)
    curve = f(function, f("add", f("multiply", x, z), 1.0))
    return f("subtract", f("multiply", curve, x), f("multiply", z, 0.5))


def operand(name, dtype, length, seed):
    """Within the function's domain."""
    rng = np.random.default_rng(seed)
    if np.issubdtype(dtype, np.integer):
        return rng.integers(1, 30, length, dtype)
    if np.issubdtype(dtype, np.complexfloating):
        return random((length // 8,), dtype, seed)
    return (rng.random(length, np.float32) * 0.98 + 0.01 + (name == "acosh")).astype(dtype)


# Each of these returns arrayd's way and NumPy's, and how to compare their results.

IN_NUMPY = {
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}


def function(client, name, dtype, literal=None, masked=False, length=CPU_LENGTH):
    theirs = IN_NUMPY.get(name) or getattr(np, name)
    arity = 1 if literal else getattr(theirs, "nin", 1)
    data = [operand(name, dtype, length, seed) for seed in range(arity)]
    if masked:
        data[0][::2] = -np.inf
    rest = [literal] if literal else []
    ours = partial(apply, client, name, *map(client.upload, data), *rest)
    rounds = theirs(*(x[:1] for x in data), *rest).dtype.kind in "fc"
    check = partial(check_close, tolerance=8 * np.finfo(dtype).eps) if rounds else check_equal
    return ours, partial(theirs, *data, *rest), check


def fused(client, dtype, length=CPU_LENGTH):
    x, z = (random((length,), dtype, seed) for seed in range(2))
    ours = partial(our_chain, client, client.upload(x), client.upload(z))
    return ours, partial(chain, np, x, z), check_close


def check_alike(actual, expected):
    """The two generators differ, so only their distributions can agree."""
    ours, theirs = (np.quantile(x[: 1 << 20], [0.1, 0.3, 0.5, 0.9]) for x in (actual, expected))
    check_close(ours, theirs, tolerance=0.01)
    if actual.dtype != expected.dtype:
        raise WrongAnswerError(f"the dtype is {actual.dtype}")


def draw(client, name, dtype):
    rng, state = np.random.default_rng(0), (ctypes.c_uint64 * 2)()
    args = [client, state, dtype_code(dtype), Shape.of((CPU_LENGTH,))]
    if name == "integers":
        args += [Scalar(dtype_code(np.int64)) for _ in range(2)]
        ctypes.cast(args[-1].parts, ctypes.POINTER(ctypes.c_int64))[0] = 999
    theirs = {"uniform": rng.random, "normal": rng.standard_normal}.get(name)
    theirs = partial(theirs or partial(rng.integers, 0, 1000), CPU_LENGTH, dtype=dtype)
    return partial(client.op, f"random_{name}", *args, DEVICE), theirs, check_alike


REAL = """abs acos acosh add asin asinh atan atan2 atanh ceil copysign cos cosh divide exp expm1
    floor_divide hypot isfinite less log log10 log1p log2 logaddexp maximum nextafter pow reciprocal
    relu remainder round sigmoid sign sin sinh sqrt square tan tanh"""
COMPLEX = "abs acos atanh divide exp log multiply sin sqrt tanh"
INTEGER = "add floor_divide pow remainder sign"
FUNCTIONS = {
    "float32": REAL,
    "float64": REAL,
    "float16": "add exp tanh",
    "complex64": COMPLEX,
    "complex128": COMPLEX,
    "int32": INTEGER,
    "int64": INTEGER,
}
DRAWS = [(n, d) for n in ("uniform", "normal") for d in ("float32", "float64")]
DRAWS += [("integers", "int32"), ("integers", "int64")]

# Name, case, and the least ratio that meets the target.
CPU_ROWS = (
    *(
        (f"{name} {dtype}", partial(function, name=name, dtype=dtype), 1)
        for dtype, names in FUNCTIONS.items()
        for name in names.split()
    ),
    ("x ** 2 float32", partial(function, name="pow", dtype="float32", literal=2.0), 1),
    ("exp float32, half -inf", partial(function, name="exp", dtype="float32", masked=True), 1),
    *((f"random_{n} {d}", partial(draw, name=n, dtype=d), 1) for n, d in DRAWS),
    ("tanh(x*z+1)*x - z*0.5 float32", partial(fused, dtype=np.float32), 2),
    ("tanh(x*z+1)*x - z*0.5 float64", partial(fused, dtype=np.float64), 2),
)


def measure_cpu(build, table):
    with Daemon(build, "cpu") as daemon, daemon.connect() as client:
        table.section("CPU back end, functions of 2^23 elements (2^20 if complex)")
        for name, case, speedup in CPU_ROWS:
            table.attempt(name, partial(measure_call, table, client, case, speedup))


def seconds_each(work, wait):
    """A round trip is a large part of one kernel's time, so a run of them is queued."""

    def run():
        for _ in range(GPU_REPEATS):
            result = work()
        wait(result)

    run()
    return best_seconds(run) / GPU_REPEATS


def our_seconds(client, case):
    ours, theirs, check = case(client, length=GPU_LENGTH)
    check(ours().numpy(), theirs())

    def work():
        result = ours()
        client.do("flush", client)  # while the result is held, or it would not be computed
        return result

    return seconds_each(work, lambda _: client.sync())


def beside_copy(function_name, arrays, table, client, cuda, name):
    """`arrays` are read or written, and a copy touches two."""
    ours = our_seconds(client, partial(function, name=function_name, dtype="float32"))
    nbytes = 4 * GPU_LENGTH
    args = cuda.alloc(nbytes), cuda.alloc(nbytes), nbytes, cuda.INFER_DIRECTION, None
    copy = seconds_each(
        partial(cuda.do, "cudaMemcpyAsync", *args), lambda _: cuda.do("cudaDeviceSynchronize")
    )
    cuda.free_all()
    table.ratio(name, ours, "device copy", copy * arrays / 2, 0.85)


def torch_chain(torch, data):
    x, z = (torch.from_numpy(d).cuda() for d in data)
    return partial(chain, torch, x, z), lambda _: torch.cuda.synchronize()


def cupy_chain(cupy, data):
    x, z = map(cupy.asarray, data)
    return partial(chain, cupy, x, z), lambda _: cupy.cuda.Device().synchronize()


def jax_chain(jax, data):
    x, z = (jax.device_put(d, jax.devices("gpu")[0]) for d in data)
    return partial(jax.jit(partial(chain, jax.numpy)), x, z), jax.block_until_ready


def beside_peer(peer, their_chain, speedup, table, client, _cuda, name):
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    try:
        module = importlib.import_module(peer)
    except ImportError:
        return table.skip(name, f"{peer} is not installed")
    data = [random((GPU_LENGTH,), seed=seed) for seed in range(2)]
    theirs = seconds_each(*their_chain(module, data))
    table.ratio(name, our_seconds(client, partial(fused, dtype=np.float32)), peer, theirs, speedup)


def first_use(table, client, _cuda, name):
    """The median over expressions that this daemon, whose state is new, has not met."""
    x, z = (client.upload(random((1024,), seed=seed)) for seed in range(2))
    times = []
    for curve in ("atan", "erf", "expm1", "sigmoid", "sinh"):
        start = time.perf_counter()
        client.synced(partial(our_chain, client, x, z, curve))()
        times.append(time.perf_counter() - start)
    table.limit(name, np.median(times), 0.1)


GPU_ROWS = (
    ("first use of a new expression", first_use),
    ("add 2^26", partial(beside_copy, "add", 3)),
    ("exp 2^26", partial(beside_copy, "exp", 2)),
    ("tanh 2^26", partial(beside_copy, "tanh", 2)),
    ("tanh(x*z+1)*x - z*0.5 2^26, eager PyTorch", partial(beside_peer, "torch", torch_chain, 3)),
    ("tanh(x*z+1)*x - z*0.5 2^26, CuPy", partial(beside_peer, "cupy", cupy_chain, 3)),
    ("tanh(x*z+1)*x - z*0.5 2^26, JAX's jit", partial(beside_peer, "jax", jax_chain, 1)),
)


def measure_gpu(build, table):
    table.section("CUDA back end, functions of float32")
    path = build / "lib/libbench_direct.so"
    if not path.exists() or not (cuda := Cuda(path.resolve())).has_gpu():
        for name, _ in GPU_ROWS:
            table.attempt(name, partial(table.skip, reason="no GPU"))
        return
    with Daemon(build, "cuda") as daemon, daemon.connect() as client:
        for name, row in GPU_ROWS:
            table.attempt(name, partial(row, table, client, cuda))


def measure(build, table):
    measure_cpu(build, table)
    measure_gpu(build, table)
