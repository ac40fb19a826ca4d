"""The ops as the array API standard, or failing that NumPy, spells them. A library overrides those
that it spells otherwise or has a faster way for. ops.c has the same ops in C.

An op takes its operands and then its parameters. One that writes returns its target.
"""

from functools import partial

import numpy as np

EPSILON = 1e-5


class UnsupportedError(Exception):
    """The library has no such op."""


class PlainLane:
    """Does all of a request's work when it is submitted."""

    def __init__(self, request):
        self._request = request

    def submit(self, x):
        self._outputs = self._request(x)

    def collect(self):
        return self._outputs


class Base:
    xp = np
    send = None  # starts the work of the calls so far, if they do not start it themselves

    def __init__(self, on_gpu=False):
        self.on_gpu = on_gpu

    # ---- Getting data in and out, and waiting

    def hold(self, data):
        """The library's own copy of a NumPy array."""
        return self.xp.array(data)

    def hold_on_host(self, data):
        raise UnsupportedError

    def fetch(self, x):
        return np.asarray(x, order="C")

    def wait(self, result):
        pass

    def free_memory(self):
        pass

    def function_of(self, case):
        """Takes the operands alone."""
        return lambda *operands: getattr(self, case.op)(*operands, *case.parameters)

    def bind(self, case, operands):
        return partial(getattr(self, case.op), *operands, *case.parameters)

    def lane_maker(self, work, folder, style, example):
        weights = self.load_weights(work, folder)

        def request(x):
            return [self.fetch(y) for y in work.model(self, x, iter(weights))]

        return partial(PlainLane, request)

    def load_weights(self, work, folder):
        return [self.hold(np.load(path, mmap_mode="r")) for path in work.weight_paths(folder)]

    def dtype(self, name):
        return getattr(self.xp, name)

    def store(self, x, index, value):
        x[index] = value
        return x

    def _unsupported(self, *arguments):
        raise UnsupportedError

    transfer = sort_by_difference = _unsupported

    # ---- Copies

    def full(self, shape):
        return self.xp.full(shape, 1.5, dtype=self.xp.float32)

    def fill(self, x):
        return self.store(x, ..., 1.5)

    def assign(self, x, value):
        return self.store(x, ..., value)

    def cast(self, x, dtype):
        return x.astype(self.dtype(dtype))

    def copy(self, x, step, axes):
        return self.xp.transpose(x, axes)[..., ::step].copy()

    # ---- Functions

    def function(self, *arguments):
        *operands, name = arguments
        own = name in ("relu", "sigmoid")
        return getattr(self if own else self.xp, name)(*operands)

    def relu(self, x):
        return self.xp.maximum(x, 0)

    def sigmoid(self, x):
        return 1 / (1 + self.xp.exp(-x))

    def squared(self, x):
        return x**2.0

    def chain(self, x, z):
        return self.xp.tanh(x * z + 1) * x - z * 0.5

    def random_uniform(self, dtype, length):
        return self.generator.random(length, dtype=self.dtype(dtype))

    def random_normal(self, dtype, length):
        return self.generator.standard_normal(length, dtype=self.dtype(dtype))

    def random_integers(self, dtype, length):
        return self.generator.integers(0, 1000, length, dtype=self.dtype(dtype))

    # ---- Products

    def matmul(self, a, b):
        return a @ b

    def matmul_transposed(self, a, b):
        return a @ b.T

    # ---- Ordering

    def sort(self, x, axis):
        return self.xp.sort(x, axis=axis)

    def argsort(self, x):
        return self.xp.argsort(x, axis=-1, stable=True)

    def median(self, x):
        return self.xp.median(x, axis=-1)

    def searchsorted(self, table, x):
        return self.xp.searchsorted(table, x)

    def sort_by_magnitude(self, x):
        return self.take_along_axis(x, self.argsort(abs(x)), -1)

    # ---- Reductions

    def reduce(self, x, name, axes):
        return getattr(self.xp, name)(x, axis=axes[0] if len(axes) == 1 else axes or None)

    def mean(self, x, axes):
        return self.reduce(x, "mean", axes)

    def sum_transposed(self, x):
        return self.reduce(x.T, "sum", (0,))

    def squared_distances(self, x, point):
        return self.reduce(self.xp.square(x - point), "sum", (1,))

    def cumulative_sum(self, x, axis):
        return self.xp.cumsum(x, axis)

    # ---- Indexing

    def take(self, x, indices, axis):
        return self.xp.take(x, indices, axis=axis)

    def gather(self, x, rows, columns):
        return x[rows, columns]

    def take_along_axis(self, x, indices, axis):
        return self.xp.take_along_axis(x, indices, axis=axis)

    def scatter(self, x, indices, value):
        return self.store(x, indices, value)

    def scatter_add(self, x, indices, value):
        self.xp.add.at(x, indices, value)
        return x

    def gather_masked(self, x, mask):
        return x[mask]

    def scatter_masked(self, x, mask):
        return self.store(x, mask, 0)

    def nonzero(self, x):
        return self.xp.nonzero(x)

    def unique(self, x):
        return self.xp.unique(x)

    def unique_inverse(self, x):
        return self.xp.unique(x, return_inverse=True)[1]

    def bincount(self, x, weights=None):
        return self.xp.bincount(x, weights=weights)

    def histogram(self, x, bins):
        return self.xp.histogram(x, bins, (-3.0, 3.0))[0]

    # ---- Shaping

    def concat(self, *arguments):
        return self.xp.concatenate(arguments[:-1], axis=arguments[-1])

    def stack(self, *arguments):
        return self.xp.stack(arguments[:-1], axis=arguments[-1])

    def pad(self, x, mode, widths):
        return self.xp.pad(x, [(width, width) for width in widths], mode=str(mode))

    def roll(self, x, shift, axis):
        return self.xp.roll(x, shift, axis=axis)

    def repeat(self, x, times):
        return self.xp.repeat(x, times, axis=0)

    def tile(self, x, times):
        return self.xp.tile(x, times)

    def tril(self, x):
        return self.xp.tril(x)

    def eye(self, side):
        return self.xp.eye(side, dtype=self.xp.float32)

    def linspace(self, count):
        return self.xp.linspace(-1, 2.5, count, dtype=self.xp.float64)
