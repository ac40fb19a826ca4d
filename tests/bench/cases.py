"""The ops that are timed. Each family has chosen shapes, which are awkward or common; shapes that
are drawn from a seed, which nothing was tuned for; and some with targets of their own on a GPU.

Operands are float32 unless named. Parameters are in the order of library.py.
"""

import math

from operands import Goal, Operand, case, word

PEERS, EVERY_PEER = "PyTorch|CuPy|JAX", "PyTorch|CuPy|JAX|CUB"
WITHIN_5_PERCENT, WITHIN_10_PERCENT = 1 / 1.05, 1 / 1.10
NEAR_COPY = Goal("floor", 0.85)
TWICE_NUMPY = ("argsort", "topk", "chain")  # on the CPU; the other ops are to be level with it
FLAT, SQUARE, COUNT, HUGE = 1 << 24, (4096, 4096), 1 << 23, 1 << 26


def a(*shape, dtype="float32", values="normal", **more):
    return Operand(shape, dtype, values, **more)


def zeros(*shape, **more):
    return a(*shape, values="zeros", **more)


def below(bound, *shape, dtype="int64"):
    return a(*shape, dtype=dtype, values="below", amount=bound)


def flags(share, *shape):
    return a(*shape, dtype="bool", values="flags", amount=share)


class Draw:
    """Draws shapes of about `size` elements, and never fewer."""

    def __init__(self, rng, size):
        self.rng, self.size = rng, size

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def shape(self, rank, size=None):
        size = (size or self.size) * self.rng.uniform(1, 1.5)
        leading = [
            math.ceil(size ** (1 / rank) * self.rng.uniform(0.5, 2)) for _ in range(rank - 1)
        ]
        return *leading, math.ceil(size / math.prod(leading))

    def images(self):
        batch, channels = self.between(1, 4), self.between(3, 40)
        side = max(math.isqrt(self.size // (batch * channels)) + 1, 6)
        return batch, channels, side + self.between(0, 9), side


# ---- Copies


def copy(*shape, axes=None, step=1, dtype="float32"):
    return case("copy", a(*shape, dtype=dtype), step, axes or tuple(range(len(shape))))


def transfers(length):
    yield case("transfer", zeros(length), a(length, on_host=True))
    yield case("transfer", zeros(length, on_host=True), a(length))


def chosen_copies():
    yield case("full", (FLAT,))
    yield case("fill", zeros(FLAT))
    yield case("assign", zeros(FLAT), a(FLAT))
    yield case("assign", zeros(1 << 22, 3), a(3))
    yield from (copy(FLAT, step=step) for step in (1, -1, 3))
    yield from (case("cast", a(FLAT), word(dtype)) for dtype in ("float64", "float16", "int32"))
    yield case("cast", a(FLAT, dtype="uint8"), word("float32"))
    yield copy(*SQUARE, axes=(1, 0))
    yield copy(3000, 3000, axes=(1, 0), dtype="float64")
    yield copy(5000, 5000, axes=(1, 0), dtype="uint8")
    yield copy(2160, 3840, 3, axes=(2, 0, 1), dtype="uint8")
    yield copy(3, 2160, 3840, axes=(1, 2, 0))
    yield copy(2160, 3840, 3, step=-1, dtype="uint8")
    yield copy(64, 512, 8, 64, axes=(0, 2, 1, 3))


def drawn_copies(draw):
    shape = draw.shape(2)
    yield case("fill", zeros(*draw.shape(2)))
    yield case("assign", zeros(*shape), a(shape[0], 1))
    yield case("cast", a(*draw.shape(2)), word("float64"))
    yield copy(*draw.shape(3), axes=(2, 0, 1))
    yield from transfers(*draw.shape(1))


def gpu_copies():
    yield copy(8192, 8192, axes=(1, 0)).aiming(NEAR_COPY)
    yield copy(64, 64, 128, 128, axes=(0, 2, 3, 1)).aiming(NEAR_COPY)
    yield from (own.aiming(Goal("cudaMemcpy", WITHIN_10_PERCENT)) for own in transfers(HUGE))


# ---- Functions

BINARY = """add atan2 copysign divide floor_divide hypot less logaddexp maximum multiply nextafter
    pow remainder"""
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


def function(name, *shape, dtype="float32"):
    values = "normal" if "complex" in dtype else "unit"
    x = a(*shape, dtype=dtype, values=values, amount=int(name == "acosh"))
    return case("function", *[x] * (1 + (name in BINARY.split())), word(name))


def chosen_functions():
    for dtype, names in FUNCTIONS.items():
        length = COUNT // 8 if "complex" in dtype else COUNT
        yield from (function(name, length, dtype=dtype) for name in names.split())
    yield case("squared", a(COUNT))
    yield case("function", a(COUNT, values="masked"), word("exp"))
    for dtype in ("float32", "float64"):
        yield case("random_uniform", word(dtype), COUNT)
        yield case("random_normal", word(dtype), COUNT)
        yield case("chain", *[a(COUNT, dtype=dtype)] * 2)
    yield from (case("random_integers", word(dtype), COUNT) for dtype in ("int32", "int64"))


def drawn_functions(draw):
    rows, columns = draw.shape(2)
    yield case("function", a(rows, columns), a(columns), word("add"))
    yield function("exp", *draw.shape(3))
    yield case("chain", *[a(*draw.shape(2))] * 2)
    yield case("random_uniform", word("float32"), *draw.shape(1))


def gpu_functions():
    yield from (function(name, HUGE).aiming(NEAR_COPY) for name in ("add", "exp", "tanh"))
    yield case("chain", a(HUGE), a(HUGE)).aiming(
        Goal("PyTorch", 3), Goal("CuPy", 3), Goal("JAX", 1)
    )


# ---- Products


def square_matmul(side, dtype="float32"):
    return case("matmul", *[a(side, side, dtype=dtype)] * 2)


def chosen_products():
    yield from (square_matmul(1024), square_matmul(4096), square_matmul(2048, "float64"))
    yield from (square_matmul(1024, "complex64"), square_matmul(512, "int32"))
    yield case("matmul", a(32, 4096), a(*SQUARE))
    yield case("matmul_transposed", a(1, 384), a(200000, 384))
    yield case("matmul", a(1, 8192), a(8192, 8192))
    yield case("matmul", a(FLAT), a(FLAT))
    yield case("matmul", a(64, 200000), a(200000, 64))
    yield case("matmul", *[a(256, 128, 128)] * 2)
    yield case("matmul", *[a(500000, 3, 3)] * 2)
    yield case("conv", a(8, 3, 224, 224), a(64, 3, 7, 7), 2, 3)
    yield case("conv", a(8, 64, 56, 56), a(64, 64, 3, 3), 1, 1)
    yield case("conv", a(16, 512, 7, 7), a(512, 512, 3, 3), 1, 1)
    yield case("conv", a(8, 256, 56, 56), a(64, 256, 1, 1), 1, 0)
    yield case("conv", a(8, 96, 56, 56), a(96, 1, 3, 3), 1, 1)
    yield case("conv", a(1, 1, 2048, 2048), a(1, 1, 5, 5), 1, 2)
    yield case("conv", a(1, 1, 1 << 21), a(1, 1, 255), 1, 0)
    yield case("conv", a(1, 8, 48, 48, 48), a(16, 8, 3, 3, 3), 1, 1)
    yield case("conv_transpose", a(8, 128, 32, 32), a(128, 64, 4, 4), 2, 1)
    yield case("conv_transpose", a(8, 128, 56, 56), a(128, 64, 2, 2), 2, 0)


def drawn_conv(draw):
    images = draw.images()
    return case("conv", a(*images), a(draw.between(8, 40), images[1], 3, 3), 1, 1)


def drawn_products(draw):
    (m, k), images = draw.shape(2), draw.images()
    yield case("matmul", a(m, k), a(k, draw.between(k // 8 + 1, k // 2 + 1)))
    yield drawn_conv(draw)
    yield case("conv_transpose", a(*images), a(images[1], draw.between(2, 8), 2, 2), 2, 0)


def gpu_products():
    for side in (4096, 8192):
        yield square_matmul(side).aiming(Goal("cuBLASLt", WITHIN_5_PERCENT))
    near_cudnn = Goal("cuDNN", WITHIN_5_PERCENT)
    yield case("conv", a(256, 3, 224, 224), a(64, 3, 7, 7), 2, 3).aiming(near_cudnn)
    yield case("conv", a(128, 128, 56, 56), a(128, 128, 3, 3), 1, 1).aiming(near_cudnn)


# ---- Ordering

TWICE_THE_BEST = Goal(EVERY_PEER, 2, or_floor=1 / 1.25)


def rows_of(length):
    return a(HUGE // length, length)


def chosen_ordering():
    long_rows = a(FLAT), a(1 << 22, dtype="float64"), a(1 << 22, dtype="int64")
    yield from (case("sort", x, -1) for x in (*long_rows, a(4096, 1024), a(131072, 32)))
    yield case("sort", a(1024, 4096), 0)
    for x in (a(1 << 21), a(1 << 20, dtype="int64"), a(2048, 1024), a(65536, 32)):
        yield case("argsort", x)
    yield case("topk", a(FLAT), 100)
    yield case("topk", a(64, 131072), 64)
    yield case("topk", a(32768, 256), 8)
    yield from (case("median", x) for x in (a(FLAT), a(4096, 1024)))
    yield case("searchsorted", a(1 << 20, values="sorted"), a(1 << 20))


def drawn_ordering(draw):
    yield case("sort", a(*draw.shape(2)), -1)
    yield case("argsort", a(*draw.shape(2)))
    yield case("topk", a(*draw.shape(2)), draw.between(1, 10))
    rows, columns = draw.shape(2)
    yield case("median", a(rows, columns | 1))
    yield case("searchsorted", a(columns, values="sorted"), a(*draw.shape(1)))
    yield case("sort_by_magnitude", a(*draw.shape(2)))


def gpu_ordering():
    for length, k in ((256, 8), (131072, 64), (HUGE, 100)):
        yield case("topk", rows_of(length), k).aiming(TWICE_THE_BEST)
    yield case("sort", rows_of(HUGE), -1).aiming(Goal(EVERY_PEER, WITHIN_5_PERCENT))
    yield case("argsort", rows_of(HUGE)).aiming(Goal(EVERY_PEER, WITHIN_5_PERCENT))
    for length in (1024, 10000, 131072):
        yield from (case("sort", rows_of(length), -1), case("argsort", rows_of(length)))
    for length in (1024, HUGE):
        yield case("sort_by_magnitude", rows_of(length)).aiming(Goal("own argsort", 1 / 1.5))
    for length in (256, 1000, 4096):
        yield case("sort_by_difference", rows_of(length)).aiming(Goal("CUB merge", 1 / 2))


def gpu_short_sorts():
    for length in (32, 50, 128, 300, 1000, 1025, 2048, 3000, 4096):
        yield case("sort", rows_of(length), -1).aiming(TWICE_THE_BEST)
        yield case("argsort", rows_of(length)).aiming(TWICE_THE_BEST)


# ---- Reductions


def reduce(name, x, *axes):
    return case("reduce", x, word(name), axes)


def layouts(scale):
    yield a(FLAT * scale), ()
    yield from ((a(4096, 4096 * scale), (axis,)) for axis in (0, 1))
    yield a(256 * scale, 256, 256), (1,)
    yield from ((a(scale << 22, 3), (axis,)) for axis in (0, 1))
    yield from ((a(scale << 18, 64), (axis,)) for axis in (0, 1))
    yield a(8, scale << 21), (0,)


def chosen_reductions():
    for name in ("sum", "max", "argmax"):
        yield from (reduce(name, x, *axes) for x, axes in layouts(1))
    yield case("sum_transposed", a(*SQUARE))
    yield from (reduce("sum", a(FLAT, dtype=dtype)) for dtype in ("float64", "int32"))
    yield from (reduce(name, a(HUGE, dtype="uint8")) for name in ("sum", "max"))
    yield reduce("min", a(FLAT, dtype="int64"))
    yield reduce("any", flags(0, HUGE))  # NumPy would stop at the first True
    yield reduce("count_nonzero", flags(0.5, HUGE))
    yield reduce("mean", a(256, 512, 7, 7), 2, 3)
    yield reduce("var", a(64, 64, 56, 56), 0, 2, 3)
    yield case("squared_distances", a(1 << 16, 256), a(256))
    for x in (a(FLAT), a(FLAT, dtype="int64"), a(*SQUARE), a(1 << 22, 3)):
        yield case("cumulative_sum", x, 0)
    yield case("cumulative_sum", a(*SQUARE), 1)
    yield case("softmax", a(1 << 14, 1000))
    yield case("layer_norm", a(1 << 14, 768))
    yield case("l2_normalize", a(1 << 15, 384))
    yield case("max_pool", a(16, 64, 112, 112), 3, 2, 1)
    yield case("avg_pool", a(16, 64, 112, 112), 2, 2, 0)


def drawn_reductions(draw):
    for name in ("sum", "argmax", "var"):
        yield reduce(name, a(*draw.shape(3)), draw.between(0, 2))
    yield case("cumulative_sum", a(*draw.shape(2)), draw.between(0, 1))
    yield case("softmax", a(*draw.shape(2)))
    yield case("max_pool", a(*draw.images()), 3, 2, 1)


def gpu_reductions():
    for name in ("sum", "argmax"):
        yield from (reduce(name, x, *axes).aiming(NEAR_COPY) for x, axes in layouts(8))


# ---- Indexing


def take(shape, count, axis=0):
    return case("take", a(*shape), below(shape[axis], count), axis)


def scatter(op, shape, count):
    return case(op, zeros(*shape), below(shape[0], count), a(count, *shape[1:]))


def chosen_indexing():
    yield from (take((1000,), COUNT), take((COUNT,), COUNT), take((1 << 20, 3), 1 << 22))
    yield from (take((1 << 16, 256), 1 << 16), take((2048, 2048), 2048, axis=1))
    yield case("gather", a(2048, 2048), *[below(2048, COUNT)] * 2)
    yield case("take_along_axis", a(2048, 2048), below(2048, 2048, 2048), 1)
    yield from (scatter("scatter", (length,), COUNT) for length in (1000, COUNT))
    yield scatter("scatter", (1 << 16, 256), 1 << 16)
    yield from (scatter("scatter_add", (length,), COUNT) for length in (1, COUNT))
    yield scatter("scatter_add", (1 << 12, 256), 1 << 14)
    for share in (0.01, 0.5, 1):
        yield case("gather_masked", a(COUNT), flags(share, COUNT))
        yield case("scatter_masked", a(COUNT), flags(share, COUNT))
        yield case("nonzero", flags(share, COUNT))
    yield case("gather_masked", a(1 << 16, 256), flags(0.5, 1 << 16))
    yield case("nonzero", flags(0.5, 4096, 2048))
    yield from (case("unique", below(n, 1 << 22, dtype="float32")) for n in (1000, 1 << 22))
    yield case("unique_inverse", below(1 << 21, 1 << 21, dtype="float32"))
    yield from (case("bincount", below(bins, COUNT)) for bins in (1, 1000, 1 << 22))
    yield case("bincount", below(256, COUNT, dtype="uint8"))
    yield case("bincount", below(1000, COUNT), a(COUNT, dtype="float64"))
    yield case("histogram", a(COUNT), 100)
    yield case("histogram", a(COUNT, dtype="float64"), 1000)


def drawn_indexing(draw):
    shape, (length,) = draw.shape(2), draw.shape(1)
    yield take(shape, shape[0], draw.between(0, 1))
    yield from (scatter(op, shape, shape[0]) for op in ("scatter", "scatter_add"))
    yield case("gather_masked", a(length), flags(draw.between(1, 9) / 10, length))
    yield case("unique", below(length // 4, length, dtype="float32"))
    yield case("histogram", a(length), draw.between(10, 200))


def gpu_indexing():
    yield take((1 << 17, 1024), 1 << 17).aiming(NEAR_COPY)
    yield case("gather_masked", a(1 << 27), flags(0.99, 1 << 27)).aiming(NEAR_COPY)
    yield case("nonzero", flags(0.5, 1 << 27)).aiming(NEAR_COPY)


# ---- Shaping


def joins(scale):
    yield from (case("concat", *[a(2048 * scale, 2048)] * 4, axis) for axis in (0, 1))
    yield case("concat", *[a(scale << 21, 3)] * 2, 1)
    yield case("stack", *[a(scale << 22)] * 3, -1)
    yield case("stack", *[a(2160 * scale**2, 3840, dtype="uint8")] * 3, -1)


def resize(x, mode, *size):
    return case("resize", x, word(mode, "resize_"), size)


def chosen_shaping():
    yield from joins(1)
    yield case("concat", *[a(4096, 16)] * 200, 0)
    yield case("stack", *[a(1 << 19)] * 24, -1)
    yield case("pad", a(32, 64, 56, 56), word("constant", "pad_"), (0, 0, 1, 1))
    yield case("pad", a(3, 2160, 2160), word("reflect", "pad_"), (0, 16, 16))
    yield from (case("roll", a(*SQUARE), 100, 1), case("roll", a(1 << 22, 3), 1, 1))
    yield from (case("repeat", a(1 << 22), 3), case("repeat", a(1024, 4096), 4))
    yield case("repeat", a(1 << 21), below(5, 1 << 21))
    yield case("repeat", a(1 << 15, 256), below(5, 1 << 15))
    yield case("tile", a(1024, 1024), (4, 4))
    yield from (case("tril", a(*SQUARE)), case("eye", 4096), case("linspace", COUNT))
    yield from (resize(a(8, 64, 80, 80), mode, 160, 160) for mode in ("nearest", "linear"))
    yield resize(a(4, 3, 1080, 1920), "linear", 224, 224)


def drawn_shaping(draw):
    images = draw.images()
    yield case("concat", *[a(*draw.shape(2, draw.size // 3))] * 3, draw.between(0, 1))
    yield case("pad", a(*images), word("constant", "pad_"), (0, 0, *[draw.between(1, 4)] * 2))
    yield case("roll", a(*draw.shape(2)), draw.between(1, 9), draw.between(0, 1))
    yield resize(a(*images), "linear", *(length * 3 // 4 for length in images[2:]))


def gpu_shaping():
    yield from (join.aiming(NEAR_COPY) for join in joins(4))


def none(*_):
    return ()


# For each section: the chosen cases, the drawn ones, and those for a GPU alone.
FAMILIES = {
    "copies": (chosen_copies, drawn_copies, gpu_copies),
    "functions": (chosen_functions, drawn_functions, gpu_functions),
    "products": (chosen_products, drawn_products, gpu_products),
    "ordering": (chosen_ordering, drawn_ordering, gpu_ordering),
    "short-sorts": (none, none, gpu_short_sorts),
    "reductions": (chosen_reductions, drawn_reductions, gpu_reductions),
    "indexing": (chosen_indexing, drawn_indexing, gpu_indexing),
    "shaping": (chosen_shaping, drawn_shaping, gpu_shaping),
}
