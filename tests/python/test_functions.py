"""Every elementwise function of every dtype, against NumPy. Transcendental functions are held to
its long double values, and the rest to its very values. Signs of zeros and infinities count."""

import functools
import itertools
import math

import numpy as np
import pytest
from harness import BACKEND
from raw_client import DaemonError
from reference import DTYPES

pytestmark = [pytest.mark.backend, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

ULPS = 6  # glibc's vector functions promise 4, and so do CUDA's
erf, erfc = (np.vectorize(f, otypes=[float]) for f in (math.erf, math.erfc))


def reciprocal(x):
    """NumPy leaves the integer 1 / 0 to the processor."""
    result = np.reciprocal(x)
    return np.where(x == 0, 0, result) if result.dtype.kind in "iu" else result


def power(a, b):
    """NumPy refuses negative powers of integers, which arrayd truncates."""
    if np.result_type(a, b).kind != "i":
        return np.power(a, b)
    negative = b < 0
    result = np.power(a, np.where(negative, b & b.dtype.type(1), b))
    return np.where(negative & (a != 1) & (a != -1), 0, result)


def acosh(x):
    """The standard has NaN + i pi/2 for 0 + i NaN, where some C libraries leave both parts NaN."""
    result = np.acosh(x)
    if x.dtype.kind == "c":
        result.imag = np.where((x.real == 0) & np.isnan(x.imag), np.acos(x.real), result.imag)
    return result


def expm1(x):
    """NumPy's complex one loses the standard's special cases."""
    if x.dtype.kind != "c":
        return np.expm1(x)
    return np.where(x == 0, np.exp(x) - 1, np.where(abs(x) < 100, np.expm1(x), np.exp(x) - 1))


def log1p(x):
    """NumPy's complex one rounds 1 + x."""
    result = np.log1p(x)
    if x.dtype.kind == "c":
        near = np.log1p(2 * x.real + x.real**2 + x.imag**2) / 2
        result.real = np.where(abs(x) < 0.5, near, np.log(x + 1).real)
    return result


def tanh(x):
    """At an infinite real part, C takes the zero's sign from sin 2y, and the standard from y."""
    result = np.tanh(x)
    if x.dtype.kind == "c":
        result.imag = np.where(np.isinf(x.real), np.copysign(0, x.imag), result.imag)
    return result


def swapped(x):
    result = x.copy()
    result.real, result.imag = x.imag, x.real
    return result


def sign(x):
    """The standard has NaN if either part is, where NumPy lets an infinity win."""
    return np.where(np.isnan(x), x * x, np.sign(x)) if x.dtype.kind == "c" else np.sign(x)


def gelu(x):
    return np.where(x < -100, -0.0, x * erfc((x / -np.sqrt(x.dtype.type(2))).astype(float)) / 2)


words = str.split
UNARY = words("""abs acos acosh asin asinh atan atanh bitwise_invert ceil conj cos cosh erf exp
    expm1 floor gelu imag isfinite isinf isnan log log10 log1p log2 logical_not negative positive
    real reciprocal relu round sigmoid sign signbit sin sinh sqrt square tan tanh trunc""")
BINARY = words("""add atan2 bitwise_and bitwise_or bitwise_xor copysign divide equal floor_divide
    greater greater_equal hypot less less_equal logaddexp logical_and logical_or logical_xor maximum
    minimum multiply nextafter not_equal pow remainder shift_left shift_right subtract""")
TRANSCENDENTAL = words("""acos acosh asin asinh atan atan2 atanh cos cosh erf exp expm1 gelu hypot
    log log10 log1p log2 logaddexp pow sigmoid sin sinh tan tanh""")
PRODUCTS = words("divide multiply pow reciprocal square")
ROUNDED_IF_COMPLEX = ["abs", "sign", "sqrt", *PRODUCTS]
NEEDS_ORDER = words("greater greater_equal less less_equal maximum minimum relu")

# Where the function is not NumPy's of the same name: what gives its dtype, and what its values.
DTYPE_LIKE = {
    "erf": np.cbrt,
    "gelu": np.cbrt,
    "sigmoid": np.cbrt,
    "relu": lambda x: np.maximum(x, np.int8(0) if x.dtype == bool else x),
    "shift_left": np.left_shift,
    "shift_right": np.right_shift,
}
VALUES = {
    **DTYPE_LIKE,
    **{f.__name__: f for f in (acosh, expm1, gelu, log1p, reciprocal, sign, tanh)},
    "erf": lambda x: erf(x.astype(float)),
    "nextafter": lambda a, b: np.where(a == b, b, np.nextafter(a, b)),
    "pow": power,
    "relu": lambda x: np.where(x <= 0, 0, x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tan": lambda x: swapped(tanh(swapped(x))) if x.dtype.kind == "c" else np.tan(x),
}


def real_edges(dtype):
    """Branch points and their neighbours, the thresholds of overflow, and the ends of the range."""
    info = np.finfo(dtype)
    limit = np.log(info.max)
    ordinary = [0, 0.5, 0.6, 0.8, 1 - info.epsneg, 1, 1 + info.eps, 1.5, np.pi / 2, 2.5, 3, 25]
    extreme = [limit - 0.1, limit + 0.5, np.sqrt(info.max) * 2, info.max, np.inf]
    small = [info.smallest_subnormal, info.tiny, np.sqrt(info.tiny) / 2, info.eps]
    edges = np.array(ordinary + extreme + small, dtype)
    return np.concatenate([edges, -edges, np.array([np.nan], dtype)])


def from_parts(dtype, real, imag):
    z = np.empty(real.size, dtype)
    z.real, z.imag = real.ravel(), imag.ravel()
    return z


@functools.cache
def edges(dtype):
    kind = np.dtype(dtype).kind
    if kind == "f":
        return real_edges(dtype)
    if kind == "c":
        return from_parts(dtype, *np.meshgrid(*[real_edges(np.finfo(dtype).dtype)] * 2))
    if kind == "b":
        return np.array([False, True])
    info = np.iinfo(dtype)
    small = np.array([0, 1, 2, 3, 7, 10, info.bits - 1, info.bits, -1, -2, -3, -7]).astype(dtype)
    return np.concatenate([small, np.array([info.min, info.min + 1, info.max], dtype)])


def ordinary(dtype, seed, count=1500):
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind in "biu":
        return (rng.integers(-(2**63), 2**63, count) >> rng.integers(0, 64, count)).astype(dtype)
    real, imag = rng.standard_normal((2, count)) * 2.0 ** rng.integers(-6, 4, (2, count))
    return from_parts(dtype, real, imag) if np.dtype(dtype).kind == "c" else real.astype(dtype)


def arguments(name, dtype):
    """Complex products and powers have no special cases that the standard fixes."""
    samples = [ordinary(dtype, seed) for seed in range(1 + (name in BINARY))]
    special = edges(dtype)
    if special.dtype.kind == "c":
        if name in PRODUCTS:
            special = np.array([1, -1, 2, 3, -7, 1j, 0.5, 2 - 3j], dtype)
        elif name in BINARY:
            special = special[::47]
    grid = np.meshgrid(*[special] * len(samples))
    return [np.concatenate([g.ravel(), s]) for g, s in zip(grid, samples, strict=True)]


def apply(client, name, *operands):
    """Arrays are uploaded, and Python's numbers are literals."""
    fields = {int: "integer", float: "real"}
    literals = [{fields[type(x)]: x} if type(x) in fields else {} for x in operands]
    inputs = [client.upload(x) for x in operands if type(x) not in fields]
    params = {"function": f"FUNCTION_{name.upper()}", "arguments": literals}
    return client.download(client.op("APPLY", *inputs, elementwise=params))


def numpy_dtype(name, dtypes):
    """None if the function refuses them. Complex numbers have no order in arrayd."""
    if name in NEEDS_ORDER and np.result_type(*dtypes).kind == "c":
        return None
    try:
        return (DTYPE_LIKE.get(name) or getattr(np, name))(*(np.ones(1, d) for d in dtypes)).dtype
    except TypeError:
        return None


def agrees(got, exact, allowed, signs):
    """For one real part. Where `signs` is false, those of zeros and infinities are open."""
    rounded = exact.astype(got.dtype)
    same = (got == rounded) & (np.signbit(got) == np.signbit(rounded))
    same |= (np.isnan(got) & np.isnan(rounded)) | (~signs & (abs(got) == abs(rounded)))
    return same | ((abs(got - exact) < allowed) & ((exact != 0) | ~signs))


def fixes_signs(name, args, exact):
    if exact.dtype.kind != "c":
        return np.bool(name not in ("maximum", "minimum"))
    return ~np.isnan(args[0]) & ~np.isnan(exact) & (name not in PRODUCTS)


def conditioning(name, args, exact, tiny):
    """What errors are measured against, where that is more than the value itself."""
    if name == "logaddexp":
        return 1
    if name == "gelu":  # erfc magnifies the rounding of its argument
        return np.maximum(abs(exact), tiny) * np.minimum(args[0] ** 2, 1500)
    if exact.dtype.kind != "c":
        return 0
    if name == "pow":
        return abs(exact) * (1 + abs(args[1] * np.log(args[0])))
    return abs(exact) if name in ("expm1", "log1p", *PRODUCTS) else 0


def check_values(name, args, got):
    function = VALUES.get(name) or getattr(np, name)
    is_complex = args[0].dtype.kind == "c"
    rounds = name in TRANSCENDENTAL or (is_complex and name in ROUNDED_IF_COMPLEX)
    if got.dtype.kind not in "fc":
        right = got == (exact := function(*args))
    else:
        wide = [x.astype(np.result_type(x, np.longdouble)) for x in args] if rounds else args
        exact, info = function(*wide), np.finfo(got.dtype)
        floor = np.nan_to_num(conditioning(name, wide, exact, info.tiny), posinf=0)
        signs = fixes_signs(name, args, exact)
        right = True
        for part in (np.real, np.imag):
            size = np.fmax(np.fmax(abs(part(exact)), floor), info.tiny)
            allowed = rounds * (1 if got.dtype == np.float16 else ULPS) * size * info.eps
            right &= agrees(part(got), part(exact), allowed, signs)
    wrong = [(*(x[i] for x in args), got[i], exact[i]) for i in np.flatnonzero(~right)]
    assert not wrong, f"{len(wrong)} wrong for {args[0].dtype}: (arguments, got, exact) {wrong[:4]}"


@pytest.mark.parametrize("name", UNARY + BINARY)
def test_values(client, name):
    for dtype in DTYPES:
        args = arguments(name, dtype)
        expected = numpy_dtype(name, [x.dtype for x in args])
        if expected is None:
            with pytest.raises(DaemonError, match=f"DTYPE_MISMATCH {name}: .*{args[0].dtype}"):
                apply(client, name, *args)
            continue
        got = apply(client, name, *args)
        assert got.dtype == expected, dtype
        if name in TRANSCENDENTAL:  # which may round a large integer on the way in
            args = [x.astype(expected) for x in args]
        check_values(name, args, got)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("name", words("cos cosh exp sin sinh sqrt tan tanh"))
def test_complex_values_ignore_their_neighbours(client, name, dtype):
    """The CPU takes ordinary elements and special ones different ways."""
    z = np.concatenate([ordinary(dtype, 2, 5001), edges(dtype)])
    order = np.random.default_rng(3).permutation(z.size)
    apart, mixed = apply(client, name, z), apply(client, name, z[order])
    check_values(name, [z[order]], mixed)
    for part in (np.real, np.imag):
        np.testing.assert_array_equal(part(mixed), part(apart[order]))


@pytest.mark.parametrize("name", ["atan2", "divide", "floor_divide", "pow", "shift_left"])
def test_mixed_dtypes(client, name):
    for pair in itertools.product(DTYPES, repeat=2):
        args = [np.ones(0, dtype) for dtype in pair]
        if (expected := numpy_dtype(name, pair)) is None:
            with pytest.raises(DaemonError, match="DTYPE_MISMATCH"):
                apply(client, name, *args)
        else:
            assert apply(client, name, *args).dtype == expected, pair


@pytest.mark.parametrize("dtype", [d for d in DTYPES if np.dtype(d).kind in "iuf"])
def test_clip(client, dtype):
    x, low, high = (grid.ravel() for grid in np.meshgrid(*[edges(dtype)[::2]] * 3))
    for bounds in ((low, high), (2, high), (-(2**40), 7), (1, 2**40), (0.5, 2), (low, 2.5)):
        np.testing.assert_array_equal(
            apply(client, "clip", x, *bounds), np.clip(x, *bounds), strict=True
        )


@pytest.mark.skipif(BACKEND == "cuda", reason="CUDA's functions promise only their ulps")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_round_numbers_come_out_exact(client, dtype):
    n = np.arange(11, dtype=dtype)
    tens, twos = (np.array([base**i for i in range(11)], dtype) for base in (10, 2))
    x = ordinary(dtype, 0)
    for name, args, expected in (
        ("log2", [twos], n),
        ("log10", [tens], n),
        ("pow", [2, n], twos),
        ("pow", [10, n], tens),
        ("pow", [n, 3], n * n * n),
        ("pow", [x, 2], x * x),
        ("pow", [x, 1], x),
        ("hypot", [3 * n, 4 * n], 5 * n),
    ):
        np.testing.assert_array_equal(apply(client, name, *args), expected, name)
