"""NVIDIA's libraries, called directly through direct.c and sort_cub.cu, as sides for the cases that
have a target beside them. Their memory is allocated ahead of the timing."""

import ctypes
from functools import partial

import numpy as np
from report import NotMeasuredError
from sides import Side

INFER_DIRECTION = 4  # cudaMemcpyDefault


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


class Cuda:
    """One of the two modules, and the CUDA runtime that it links. `stack` frees its memory."""

    def __init__(self, path, stack):
        if not path.exists():
            raise NotMeasuredError(f"{path.name} was not built")
        self._library, self.stack = ctypes.CDLL(str(path)), stack

    def do(self, name, *arguments):
        """Passes an int as 64 bits, which also serves a C int, and an array as its address."""

        def convert(x):
            if isinstance(x, np.ndarray):
                return ctypes.c_void_p(x.ctypes.data)
            return ctypes.c_int64(x) if isinstance(x, int) else x

        if status := getattr(self._library, name)(*map(convert, arguments)):
            raise RuntimeError(f"{name} gave status {status}")

    def alloc(self, nbytes, pinned=False):
        pointer = ctypes.c_void_p()
        self.do("cudaMallocHost" if pinned else "cudaMalloc", ctypes.byref(pointer), nbytes)
        self.stack.callback(self.do, "cudaFreeHost" if pinned else "cudaFree", pointer)
        if not pinned:  # lest it hold another side's answer
            self.do("cudaMemset", pointer, 255, nbytes)
        return pointer

    def upload(self, data, pinned=False):
        pointer = self.alloc(data.nbytes, pinned)
        self.do("cudaMemcpy", pointer, data, data.nbytes, INFER_DIRECTION)
        return pointer

    def side(self, words, out, like, finish=np.asarray):
        """Its call is do(*words), which leaves an array such as `like` at `out`."""

        def fetch(_):
            result = np.empty(like.shape, like.dtype)
            self.do("cudaMemcpy", result, out, result.nbytes, INFER_DIRECTION)
            return finish(result)

        return Side(partial(self.do, *words), lambda _: self.do("cudaDeviceSynchronize"), fetch)


def transfer(cuda, _label, case, data, result):
    target, source = (cuda.upload(x, o.on_host) for x, o in zip(data, case.operands, strict=True))
    words = "cudaMemcpyAsync", target, source, result.nbytes, INFER_DIRECTION, None
    return cuda.side(words, target, result)


def product(cuda, _label, case, data, result):
    out = cuda.alloc(result.nbytes)
    if case.op == "matmul":
        sizes = [len(result)]
    else:
        sizes = [np.array([x.shape for x in (*data, result)], np.intc), *case.parameters]
    cuda.stack.callback(cuda.do, "finish_" + case.op)
    cuda.do("prepare_" + case.op, *sizes)
    return cuda.side(("queue_" + case.op, *map(cuda.upload, data), out), out, result)


def cub(cuda, label, case, data, result):
    """CUB has no top-k, so for that it sorts the values, and is let off the positions."""
    (keys,) = data
    rows, length = keys.shape
    offsets = cuda.upload(np.arange(rows + 1, dtype=np.intc) * length)
    *work, order = (cuda.alloc(8 * keys.size) for _ in range(3))
    values = cuda.alloc(keys.nbytes)
    job = SortJob(cuda.upload(keys), values, offsets, tuple(work), rows=rows, length=length)
    job.order = order if case.op == "argsort" else None
    words = label.lower().replace(" ", "_"), ctypes.byref(job)
    cuda.do(*words)  # with no temp, it only asks how much
    job.temp = cuda.alloc(job.temp_bytes + 1)
    if case.op == "argsort":
        return cuda.side(words, order, result)
    if case.op == "topk":
        return cuda.side(words, values, keys, lambda x: x[:, : -case.parameters[0] - 1 : -1])
    return cuda.side(words, values, keys)


def labels_of(case):
    if case.op == "sort_by_difference":
        return cub, ["CUB merge", "CUB block_merge"]
    if case.op in ("sort", "argsort", "topk"):
        if case.operands[0].shape[0] > 1:
            return cub, ["CUB segmented", "CUB segmented_radix"]
        return cub, ["CUB radix", "CUB radix_int64"][: 1 + (case.op == "argsort")]
    return {
        "transfer": (transfer, ["cudaMemcpy"]),
        "matmul": (product, ["cuBLASLt"]),
        "conv": (product, ["cuDNN"]),
    }.get(case.op, (None, []))


def makers(build, case, data, expected, stack):
    maker, labels = labels_of(case)
    path = build / "lib" / ("libbench_direct.so" if maker is product else "libbench_sort_cub.so")

    def make(label):
        return maker(Cuda(path, stack), label, case, data, expected.arrays[0])

    return {label: partial(make, label) for label in labels}
