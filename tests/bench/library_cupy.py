"""CuPy, which needs a GPU. It has no cuDNN, and cannot capture cuBLAS in a graph."""

from functools import partial

import cupy
import cupyx
import cupyx.scipy.special
import library_numpy
import numpy as np
from library import Base


class Lane:
    def __init__(self, model, example):
        self._model = model
        self._pinned, self._x = cupyx.empty_like_pinned(example), cupy.asarray(example)
        self._outputs = [cupyx.empty_pinned(y.shape, y.dtype) for y in model(self._x)]
        self._stream = cupy.cuda.get_current_stream()

    def submit(self, x):
        np.copyto(self._pinned, x)
        self._x.set(self._pinned, self._stream)
        for y, output in zip(self._model(self._x), self._outputs, strict=True):
            y.get(self._stream, out=output, blocking=False)

    def collect(self):
        self._stream.synchronize()
        return self._outputs


class Library(library_numpy.Library):
    xp = cupy
    hold_on_host = sort_by_difference = Base._unsupported

    def hold(self, data):
        return cupy.asarray(np.asarray(data))

    def fetch(self, x):
        return x.get()

    def wait(self, result):
        cupy.cuda.runtime.deviceSynchronize()

    def free_memory(self):
        cupy.get_default_memory_pool().free_all_blocks()

    def lane_maker(self, work, folder, style, example):
        weights = self.load_weights(work, folder)
        return partial(Lane, lambda x: work.model(self, x, iter(weights)), example)

    def sigmoid(self, x):
        return cupyx.scipy.special.expit(x)

    def sort(self, x, axis):
        """One row is sorted faster as an array of rank 1, here and in argsort()."""
        if x.size == x.shape[axis]:
            return cupy.sort(x.ravel()).reshape(x.shape)
        return cupy.sort(x, axis)

    def argsort(self, x):
        return cupy.argsort(x.ravel() if x.size == x.shape[-1] else x).reshape(x.shape)

    def topk(self, x, k):
        """argpartition() would sort too."""
        chosen = self.argsort(x)[..., : -k - 1 : -1]
        return self.take_along_axis(x, chosen, -1), chosen

    def _squares(self, x):
        return cupy.square(x).sum(-1, keepdims=True)

    def median(self, x):
        """cupy.median() launches kernels for each row in turn."""
        length = x.shape[-1]
        return self.sort(x, -1)[..., (length - 1) // 2 : length // 2 + 1].mean(-1)
