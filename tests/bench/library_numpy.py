"""NumPy, which also gives the expected answers. Where it has no such op, this is the fastest way
that we know to make one from its others. CuPy shares those."""

import numpy as np
from library import EPSILON, Base


class Library(Base):
    def __init__(self, on_gpu=False):
        super().__init__(on_gpu)
        self.generator = self.xp.random.default_rng(0)

    hold_on_host = Base.hold
    transfer = Base.assign

    def _padded(self, x, padding, value=0):
        if not padding:
            return x
        shape = (*x.shape[:2], *(length + 2 * padding for length in x.shape[2:]))
        inside = (..., *[slice(padding, -padding)] * (x.ndim - 2))
        return self.store(self.xp.full(shape, value, x.dtype), inside, x)

    def _taps(self, x, kernel, stride):
        """A view with the axes (N, C, kernel..., output...)."""
        out = [(n - k) // stride + 1 for n, k in zip(x.shape[2:], kernel, strict=True)]
        strides = (*x.strides, *(step * stride for step in x.strides[2:]))
        return self.xp.lib.stride_tricks.as_strided(x, (*x.shape[:2], *kernel, *out), strides)

    def conv(self, x, w, stride, padding, bias=None):
        x, kernel, rank = self._padded(x, padding), w.shape[2:], x.ndim - 2
        if x.shape[:-1] == w.shape[:-1] == (1, 1) and stride == 1:
            return self.xp.correlate(x[0, 0], w[0, 0])[None, None]
        taps = self._taps(x, kernel, stride)
        shape = (len(x), len(w), *taps.shape[2 + rank :])
        if w.shape[1] == 1 and x.shape[1] == len(w):  # depthwise
            out = self.xp.zeros(shape, x.dtype)
            for at in np.ndindex(kernel):
                out += taps[np.s_[:, :] + at] * w[(..., *at)].reshape(-1, *[1] * rank)
        else:
            out = (w.reshape(len(w), -1) @ taps.reshape(len(x), w[0].size, -1)).reshape(shape)
        if bias is not None:
            out += bias.reshape(-1, *[1] * rank)
        return out

    def conv_transpose(self, x, w, stride, padding):
        """One product for all taps, whose results are then added in at their offsets."""
        batch, channels, height, width = x.shape
        taps = w.reshape(channels, -1).T @ x.reshape(batch, channels, -1)
        taps = taps.reshape(batch, *w.shape[1:], height, width)
        rows, columns = (height - 1) * stride + w.shape[2], (width - 1) * stride + w.shape[3]
        out = self.xp.zeros((batch, w.shape[1], rows, columns), x.dtype)
        for i, j in np.ndindex(w.shape[2:]):
            out[:, :, i::stride, j::stride][:, :, :height, :width] += taps[:, :, i, j]
        return out[:, :, padding : rows - padding, padding : columns - padding]

    def _pool(self, x, window, stride, join):
        """One pass for each tap, which is much faster than reducing the windows."""
        taps = self._taps(x, (window, window), stride)
        first, *rest = (taps[:, :, i, j] for i, j in np.ndindex(window, window))
        out = first.copy()
        for tap in rest:
            join(out, tap, out=out)
        return out

    def max_pool(self, x, window, stride, padding):
        return self._pool(self._padded(x, padding, -np.inf), window, stride, self.xp.maximum)

    def avg_pool(self, x, window, stride, padding):
        return self._pool(self._padded(x, padding), window, stride, self.xp.add) / window**2

    def resize(self, x, mode, size):
        xp = self.xp
        for axis, length in enumerate(size, start=2):
            last = x.shape[axis] - 1
            index, scale = xp.arange(length, dtype=np.float32), np.float32((last + 1) / length)
            if mode == "nearest":
                x = x.take(xp.minimum((index * scale).astype(np.intp), last), axis)
                continue
            place = xp.maximum((index + 0.5) * scale - 0.5, 0)
            low, weight = place.astype(np.intp), (place % 1).reshape(-1, *[1] * (x.ndim - 1 - axis))
            x = x.take(low, axis) * (1 - weight) + x.take(xp.minimum(low + 1, last), axis) * weight
        return x

    def argsort(self, x):
        return np.argsort(x, kind="stable")

    def topk(self, x, k):
        chosen = np.argpartition(x, -k)[..., -k:]
        values = self.take_along_axis(x, chosen, -1)
        order = np.argsort(values)[..., ::-1]
        return self.take_along_axis(values, order, -1), self.take_along_axis(chosen, order, -1)

    def sort_by_difference(self, x):
        return self.sort(x, -1)

    def softmax(self, x):
        out = x - x.max(-1, keepdims=True)
        self.xp.exp(out, out=out)
        out /= out.sum(-1, keepdims=True)
        return out

    def _squares(self, x):
        return np.vecdot(x, x, keepdims=True)

    def layer_norm(self, x):
        out = x - x.mean(-1, keepdims=True)
        out /= self.xp.sqrt(self._squares(out) / x.shape[-1] + EPSILON)
        return out

    def l2_normalize(self, x):
        return x / self.xp.maximum(self.xp.sqrt(self._squares(x)), EPSILON)
