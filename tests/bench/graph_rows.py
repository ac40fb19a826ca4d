"""Graph replay beside PyTorch's CUDA graphs. A request uploads 32x1024, passes it through three
layers of 1024x1024 with relu, and downloads the result. With no GPU the peer is NumPy."""

import ctypes
import importlib.util
from functools import partial

import numpy as np
from functions_rows import CODES
from harness import Array, Daemon, Shape, check_close, dtype_code

BATCH, WIDTH, LAYERS = 32, 1024, 3


def in_numpy(x, weights):
    for w in weights:
        x = np.maximum(x @ w, 0)
    return x


def in_arrayd(client, x, weights):
    graph = ctypes.c_void_p(client.pointer("graph_new", client))
    y = client.op("graph_input", graph, dtype_code(x.dtype), Shape.of(x.shape))
    for w in weights:
        y = client.op("unary", CODES["relu"], client.op("matmul", y, client.upload(w)))
    client.do("graph_finish", graph, 1, ctypes.byref(y._as_parameter_))
    source, result, out = client.upload(x), ctypes.c_void_p(), np.empty_like(x)

    def request():
        client.do("write", source, x, x.nbytes)
        inputs = ctypes.byref(source._as_parameter_)
        client.do("graph_replay", graph, 1, inputs, 1, ctypes.byref(result))
        client.do("read", Array(client, result.value), out, out.nbytes)
        return out

    return request


def in_pytorch(torch, x, weights):
    """The copies are inside the graph, from and to pinned memory."""
    torch.backends.cuda.matmul.allow_tf32 = False
    source, out = torch.from_numpy(x).pin_memory(), torch.empty(x.shape).pin_memory()
    on_device = [torch.from_numpy(w).cuda() for w in weights]

    def forward():
        y = source.cuda(non_blocking=True)
        for w in on_device:
            y = (y @ w).relu_()
        out.copy_(y, non_blocking=True)

    with torch.cuda.stream(torch.cuda.Stream()):  # a capture needs a warm-up on another stream
        forward()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        forward()

    def request(keep_alive=(source, on_device)):
        graph.replay()
        torch.cuda.synchronize()
        return out.numpy()

    return request


def measure_row(table, build, torch, name):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((BATCH, WIDTH), np.float32)
    weights = rng.standard_normal((LAYERS, WIDTH, WIDTH), np.float32) / 32
    theirs = in_pytorch(torch, x, weights) if torch else partial(in_numpy, x, weights)
    with Daemon(build, "cuda" if torch else "cpu") as daemon, daemon.connect() as client:
        ours = in_arrayd(client, x, weights)
        for request in (ours, ours, ours, theirs):  # the first two replays take other paths
            check_close(request(), in_numpy(x, weights))
        table.compare(name, ours, "CUDA graph" if torch else "NumPy", theirs, 1 if torch else None)


def measure(build, table):
    table.section("Graphs")
    table.attempt("replay of 3 layers, CPU", partial(measure_row, table, build, None))
    torch = importlib.import_module("torch") if importlib.util.find_spec("torch") else None
    if torch and torch.cuda.is_available():
        table.attempt("replay of 3 layers, GPU", partial(measure_row, table, build, torch))
    else:
        table.attempt("replay of 3 layers, GPU", partial(table.skip, reason="no PyTorch on a GPU"))
