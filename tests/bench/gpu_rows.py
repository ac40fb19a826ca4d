"""The CUDA back end beside NVIDIA's libraries, which this process calls directly. Both sides are
timed on the host, from the call until the device has finished."""

import ctypes
from functools import partial

import numpy as np
from harness import (
    ASCENDING,
    HOST,
    ConvOptions,
    Daemon,
    PeerError,
    best_seconds,
    call_c,
    check_close,
    check_equal,
)

TRANSFER_SHAPE = (1 << 26,)  # 256 MiB of float32
WITHIN_5_PERCENT, WITHIN_10_PERCENT = 1 / 1.05, 1 / 1.10


class Cuda:
    """The CUDA runtime, and the timed library calls of direct.h."""

    INFER_DIRECTION = 4  # cudaMemcpyDefault

    def __init__(self, path):
        self.library = ctypes.CDLL(str(path))
        self.allocations = []

    def has_gpu(self):
        count = ctypes.c_int()
        return self.library.cudaGetDeviceCount(ctypes.byref(count)) == 0 and count.value > 0

    def do(self, name, *args):
        if status := call_c(getattr(self.library, name), ctypes.c_int, *args):
            raise PeerError(f"{name} gave status {status}")

    def seconds(self, name, *args):
        best = ctypes.c_double()
        self.do(name, *args, ctypes.byref(best))
        return best.value

    def alloc(self, nbytes, pinned=False):
        pointer = ctypes.c_void_p()
        self.do("cudaMallocHost" if pinned else "cudaMalloc", ctypes.byref(pointer), nbytes)
        self.allocations.append(("cudaFreeHost" if pinned else "cudaFree", pointer))
        return pointer

    def free_all(self):
        while self.allocations:
            self.do(*self.allocations.pop())

    def copy(self, target, source, nbytes):
        self.do("cudaMemcpy", target, source, nbytes, self.INFER_DIRECTION)
        self.do("cudaDeviceSynchronize")

    def seconds_of_copies(self, target, source, nbytes, count):
        """The time for `count` queued copies and one wait."""

        def work():
            for _ in range(count):
                self.do("cudaMemcpyAsync", target, source, nbytes, self.INFER_DIRECTION, None)
            self.do("cudaDeviceSynchronize")

        return best_seconds(work)

    def upload(self, data):
        pointer = self.alloc(data.nbytes)
        self.copy(pointer, data, data.nbytes)
        return pointer

    def download(self, pointer, like):
        out = np.empty_like(like)
        self.copy(out, pointer, out.nbytes)
        return out


def random(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


# Each of these checks its answer, and returns arrayd's way and the peer's time.


def matmul(side, client, cuda):
    a, b = random((side, side)), random((side, side), seed=1)
    ours = partial(client.op, "matmul", client.upload(a), client.upload(b))
    result = ours().numpy()
    out = cuda.alloc(result.nbytes)
    seconds = cuda.seconds("time_cublaslt_matmul", cuda.upload(a), cuda.upload(b), out, side)
    check_close(result, cuda.download(out, result))
    return ours, seconds


def conv(shape, weight_shape, stride, padding, client, cuda):
    x, w = random(shape), random(weight_shape, seed=1)
    options = ctypes.byref(ConvOptions.of(2, stride, padding))
    ours = partial(client.op, "conv", client.upload(x), client.upload(w), options)
    result = ours().numpy()
    out = cuda.alloc(result.nbytes)
    shapes = np.array([shape, weight_shape, result.shape], np.intc)
    operands = cuda.upload(x), cuda.upload(w), out
    seconds = cuda.seconds("time_cudnn_conv", *operands, shapes, stride, padding)
    check_close(result, cuda.download(out, result), tolerance=1e-3)
    return ours, seconds


def sort(length, client, cuda):
    data = random((length,))
    ours = partial(client.op, "sort", client.upload(data), -1, ASCENDING)
    out = cuda.alloc(data.nbytes)
    seconds = cuda.seconds("time_cub_sort", cuda.upload(data), out, length)
    check_equal(ours().numpy(), cuda.download(out, data))
    return ours, seconds


def transfer(upward, client, cuda):
    data = random(TRANSFER_SHAPE)
    arrays = [client.alloc(data.shape, data.dtype), client.alloc(data.shape, data.dtype, HOST)]
    pointers = [cuda.alloc(data.nbytes), cuda.alloc(data.nbytes, pinned=True)]
    if not upward:
        arrays.reverse()
        pointers.reverse()
    client.do("write", arrays[1], data, data.nbytes)
    ours = partial(client.do, "transfer", *arrays)
    ours()
    check_equal(arrays[0].numpy(), data)
    return ours, best_seconds(partial(cuda.copy, *pointers, data.nbytes))


def permuted_copy(shape, axes, client, cuda):
    """A round trip is a large part of one copy's time, so each side queues a run of them."""
    data, repeats = random(shape), 20
    view = client.permute(client.upload(data), axes)
    target = client.alloc(view.shape, data.dtype)
    pointers = cuda.alloc(data.nbytes), cuda.upload(data)

    def ours():
        for _ in range(repeats):
            client.do("assign", target, view)
            client.do("flush", client)

    ours()
    check_equal(target.numpy(), data.transpose(axes))
    return ours, cuda.seconds_of_copies(*pointers, data.nbytes, repeats)


# Name, case, peer, and the least ratio that meets the target.
ROWS = (
    ("matmul 4096x4096", partial(matmul, 4096), "cuBLASLt", WITHIN_5_PERCENT),
    ("matmul 8192x8192", partial(matmul, 8192), "cuBLASLt", WITHIN_5_PERCENT),
    (
        "conv 256x3x224x224 64x3x7x7 stride=2 padding=3",
        partial(conv, (256, 3, 224, 224), (64, 3, 7, 7), 2, 3),
        "cuDNN",
        WITHIN_5_PERCENT,
    ),
    (
        "conv 128x128x56x56 128x128x3x3 padding=1",
        partial(conv, (128, 128, 56, 56), (128, 128, 3, 3), 1, 1),
        "cuDNN",
        WITHIN_5_PERCENT,
    ),
    ("sort 134217728", partial(sort, 1 << 27), "CUB", WITHIN_5_PERCENT),
    ("upload 256 MiB", partial(transfer, True), "cudaMemcpy", WITHIN_10_PERCENT),
    ("download 256 MiB", partial(transfer, False), "cudaMemcpy", WITHIN_10_PERCENT),
    (
        "20 copies of 256 MiB, 8192x8192 axes=(1,0)",
        partial(permuted_copy, (8192, 8192), (1, 0)),
        "device copy",
        0.85,
    ),
    (
        "20 copies of 256 MiB, 64x64x128x128 axes=(0,2,3,1)",
        partial(permuted_copy, (64, 64, 128, 128), (0, 2, 3, 1)),
        "device copy",
        0.85,
    ),
)


def measure_row(table, client, cuda, case, peer, speedup, name):
    try:
        ours, peer_seconds = case(client, cuda)
        table.ratio(name, best_seconds(client.synced(ours)), peer, peer_seconds, speedup)
    finally:
        cuda.free_all()


def skip_all(table, rows, reason):
    table.section("CUDA back end")
    for name, *_ in rows:
        table.attempt(name, partial(table.skip, reason=reason))


def measure(build, table, rows=ROWS):
    path = build / "lib/libbench_direct.so"
    if not path.exists():
        return skip_all(table, rows, "built without CUDA and cuDNN")
    cuda = Cuda(path.resolve())
    if not cuda.has_gpu():
        return skip_all(table, rows, "no GPU")
    with Daemon(build, "cuda") as daemon, daemon.connect() as client:
        info = client.info()
        print(f"\narrayd: {info.device.decode()}; {info.libraries.decode()}")
        table.section("CUDA back end (float32, TF32 off)")
        for name, *rest in rows:
            table.attempt(name, partial(measure_row, table, client, cuda, *rest))
