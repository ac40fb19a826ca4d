"""JAX, with everything under jit that can be, and no TF32. $JAX_PLATFORMS chooses its device."""

from functools import partial

import jax
import numpy as np
from jax import lax
from library import EPSILON, Base, PlainLane, UnsupportedError

SHAPED_BY_DATA = ("gather_masked", "nonzero", "unique", "unique_inverse", "bincount")


class Library(Base):
    xp = jax.numpy

    def __init__(self, on_gpu):
        super().__init__(on_gpu)
        jax.config.update("jax_default_matmul_precision", "highest")
        jax.config.update("jax_enable_x64", True)
        self._key = jax.random.key(0)

    def hold(self, data):
        return jax.device_put(np.array(data))

    def wait(self, result):
        jax.block_until_ready(result)

    def function_of(self, case):
        op = super().function_of(case)
        if case.op in SHAPED_BY_DATA or (case.op == "repeat" and not case.parameters):
            return op
        if case.op.startswith("random"):  # from an argument, or it could be drawn at compile time
            draw = jax.jit(lambda key: self._draw(key, case.op, *case.parameters))
            return partial(draw, self._key)
        return jax.jit(op, donate_argnums=0 if case.writes else (), keep_unused=True)

    def bind(self, case, operands):
        compiled = self.function_of(case)
        if not case.writes:
            return partial(compiled, *operands)

        def in_place():
            operands[0] = compiled(*operands)
            return operands[0]

        return in_place

    def lane_maker(self, work, folder, style, example):
        weights = self.load_weights(work, folder)
        compiled = jax.jit(lambda x, weights: tuple(work.model(self, x, iter(weights))))
        return partial(
            PlainLane, lambda x: list(map(self.fetch, jax.device_get(compiled(x, weights))))
        )

    def store(self, x, index, value):
        return x.at[index].set(value)

    def _draw(self, key, op, dtype, length):
        if op == "random_integers":
            return jax.random.randint(key, (length,), 0, 1000, self.dtype(dtype))
        draw = jax.random.uniform if op == "random_uniform" else jax.random.normal
        return draw(key, (length,), self.dtype(dtype))

    def conv(self, x, w, stride, padding, bias=None):
        rank, groups = x.ndim - 2, x.shape[1] // w.shape[1]
        y = lax.conv_general_dilated(
            x, w, [stride] * rank, [(padding, padding)] * rank, feature_group_count=groups
        )
        return y if bias is None else y + bias.reshape(-1, *[1] * rank)

    def conv_transpose(self, x, w, stride, padding):
        edges = [(length - 1 - padding,) * 2 for length in w.shape[2:]]
        flipped = w.swapaxes(0, 1)[..., ::-1, ::-1]
        return lax.conv_general_dilated(x, flipped, (1, 1), edges, (stride, stride))

    def _pool(self, x, start, join, window, stride, padding):
        edges = [(0, 0)] * 2 + [(padding, padding)] * 2
        return lax.reduce_window(
            x, start, join, (1, 1, window, window), (1, 1, stride, stride), edges
        )

    def max_pool(self, x, *geometry):
        return self._pool(x, -np.inf, lax.max, *geometry)

    def avg_pool(self, x, window, *geometry):
        return self._pool(x, 0.0, lax.add, window, *geometry) / window**2

    def resize(self, x, mode, size):
        if mode == "nearest" and any(np.array(size) % x.shape[2:]):  # it rounds otherwise
            raise UnsupportedError
        return jax.image.resize(x, (*x.shape[:2], *size), str(mode), antialias=False)

    def topk(self, x, k):
        return lax.top_k(x, k)

    def softmax(self, x):
        return jax.nn.softmax(x)

    def layer_norm(self, x):
        return jax.nn.standardize(x, epsilon=EPSILON)

    def l2_normalize(self, x):
        return x / self.xp.maximum(self.xp.linalg.norm(x, axis=-1, keepdims=True), EPSILON)

    def scatter_add(self, x, indices, value):
        return x.at[indices].add(value)

    def scatter_masked(self, x, mask):
        return self.xp.where(mask, 0, x)
