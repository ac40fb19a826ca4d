"""The libraries that the GPU's sorts are held against.

A peer takes a 2-D float32 array. For each task, `ways(task, k)` gives a label, a function that
queues the work, and a function that turns that one's result into a NumPy array: sorted values for
"sort", positions for "argsort", and the k largest values in descending order for "topk".
`finish(result)` waits for the device.
"""

import ctypes
import importlib.util

import numpy as np


class NumPy:
    """Stands in for the others in a dry run."""

    def __init__(self, data):
        self.x = data

    def finish(self, result):
        pass

    def ways(self, task, k):
        work = {
            "sort": lambda: np.sort(self.x),
            "argsort": lambda: np.argsort(self.x, kind="stable"),
            "topk": lambda: np.sort(self.x)[:, : -k - 1 : -1],
            "comparator": lambda: np.sort(self.x),
        }
        yield "NumPy", work[task], np.asarray


class PyTorch:
    module = "torch"

    def __init__(self, data):
        self.torch = importlib.import_module(self.module)
        self.x = self.torch.from_numpy(data).cuda()

    def finish(self, result):
        self.torch.cuda.synchronize()

    def ways(self, task, k):
        work = {
            "sort": lambda: self.x.sort(dim=-1, stable=True).values,
            "argsort": lambda: self.x.argsort(dim=-1, stable=True),
            "topk": lambda: self.x.topk(k).values,
        }
        if task in work:
            yield "PyTorch", work[task], lambda result: result.cpu().numpy()


class CuPy:
    module = "cupy"

    def __init__(self, data):
        self.cupy = importlib.import_module(self.module)
        self.x = self.cupy.asarray(data)

    def finish(self, result):
        self.cupy.cuda.runtime.deviceSynchronize()

    def largest(self, k):
        # partition() launches its kernels once for each row, so it serves only a single one.
        x = self.cupy.partition(self.x, -k)[:, -k:] if len(self.x) == 1 else self.x
        return self.cupy.sort(x)[:, : -k - 1 : -1]

    def ways(self, task, k):
        work = {
            "sort": lambda: self.cupy.sort(self.x.squeeze()),
            "argsort": lambda: self.cupy.argsort(self.x.squeeze()),
            "topk": lambda: self.largest(k),
        }
        if task in work:
            yield "CuPy", work[task], lambda result: result.get().reshape(len(self.x), -1)


class Jax:
    """Its positions are int32, which is to its advantage."""

    module = "jax"

    def __init__(self, data):
        self.jax = importlib.import_module(self.module)
        self.x = self.jax.device_put(data)

    def finish(self, result):
        result.block_until_ready()

    def ways(self, task, k):
        work = {
            "sort": self.jax.numpy.sort,
            "argsort": self.jax.numpy.argsort,
            "topk": lambda x: self.jax.lax.top_k(x, k),
        }
        if task not in work:
            return
        compiled = self.jax.jit(work[task])
        yield (
            "JAX",
            lambda: compiled(self.x)[0] if task == "topk" else compiled(self.x),
            np.asarray,
        )


class SortJob(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("keys", "sorted", "offsets")),
        ("work", ctypes.c_void_p * 2),
        ("order", ctypes.c_void_p),
        ("temp", ctypes.c_void_p),
        ("temp_bytes", ctypes.c_size_t),
        ("rows", ctypes.c_int),
        ("length", ctypes.c_int),
    )


class Cub:
    """The calls of sort_cub.cu. Their memory is allocated ahead of the timing. CUB has no top-k, so
    for that it sorts the values, and is let off the positions."""

    def __init__(self, cuda, data):
        self.cuda, self.data = cuda, data
        rows, length = data.shape
        offsets = np.arange(rows + 1, dtype=np.intc) * length
        *work, self.order = (cuda.alloc(8 * data.size) for _ in range(3))
        buffers = cuda.upload(data), cuda.alloc(data.nbytes), cuda.upload(offsets)
        self.job = SortJob(*buffers, tuple(work), rows=rows, length=length)

    def finish(self, result):
        self.cuda.do("cudaDeviceSynchronize")

    def way(self, name, task, k):
        job = SortJob.from_buffer_copy(self.job)
        job.order = self.order if task == "argsort" else None
        self.cuda.do("cub_" + name, ctypes.byref(job))
        job.temp = self.cuda.alloc(job.temp_bytes + 1)
        # The calls share their outputs, so none may pass on another's answer.
        self.cuda.do("cudaMemset", ctypes.c_void_p(job.sorted), 255, self.data.nbytes)
        self.cuda.do("cudaMemset", self.order, 255, 8 * self.data.size)

        def download(_):
            if task == "argsort":
                return self.cuda.download(self.order, np.empty(self.data.shape, np.int64))
            values = self.cuda.download(ctypes.c_void_p(job.sorted), self.data)
            return values[:, : -k - 1 : -1] if task == "topk" else values

        return f"CUB {name}", lambda: self.cuda.do("cub_" + name, ctypes.byref(job)), download

    def ways(self, task, k):
        if task == "comparator":
            names = ["merge", "block_merge"]
        elif len(self.data) > 1:
            names = ["segmented", "segmented_radix"]
        else:
            names = ["radix", "radix_int64"] if task == "argsort" else ["radix"]
        return (self.way(name, task, k) for name in names)


def installed_frameworks():
    """Those that can be imported, and the names of the rest."""
    found = [peer for peer in (PyTorch, CuPy, Jax) if importlib.util.find_spec(peer.module)]
    return found, [peer.module for peer in (PyTorch, CuPy, Jax) if peer not in found]
