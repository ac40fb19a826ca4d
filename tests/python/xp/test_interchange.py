"""The buffer protocol and DLPack, both ways."""

import gc
import hashlib
import io
import os
import threading

import arrayd as xp
import numpy as np
import pytest
from dlpack_consumer import consume
from harness import BACKEND, BUILD, Daemon
from subprocesses import run_python

pytestmark = pytest.mark.backend
DTYPES = [np.dtype(code).name for code in "?bhilBHILefdFD"]
VIEWS = {
    "whole": lambda a: a,
    "transposed": lambda a: a.T,
    "stepped": lambda a: a[1:, ::2],
    "one reversed row": lambda a: a[::-1][:1],
    "element": lambda a: a[1, 2, ...],
    "empty": lambda a: a[::-1, :0],
}
READ_ONLY, COPIED = 1, 2


class Legacy:
    """A producer from before DLPack 1.0."""

    def __init__(self, x):
        self.__dlpack_device__ = x.__dlpack_device__
        self.x = x

    def __dlpack__(self, stream=None):
        return self.x.__dlpack__()


def table(dtype="int64"):
    return np.arange(12).reshape(3, 4).astype(dtype)


def handles():
    gc.collect()  # of arrays that earlier tests left in cycles
    return xp.info()["handles"]


@pytest.mark.parametrize("borrow", [np.asarray, np.from_dlpack])
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_numpy_shares_a_host_arrays_memory(borrow, view):
    for dtype in DTYPES:
        expected = table(dtype)
        x = xp.asarray(expected, device="host")
        borrowed = borrow(view(x))
        np.testing.assert_array_equal(borrowed, view(expected), strict=True)
        borrowed[...] = view(expected)[...] = 0
        np.testing.assert_array_equal(xp.to_numpy(x), expected)
        x[...] = True
        assert np.all(borrowed == 1)


@pytest.mark.parametrize(
    "borrow", [np.asarray, memoryview, np.from_dlpack, lambda x: np.from_dlpack(Legacy(x))]
)
def test_a_borrower_keeps_the_memory_and_then_frees_it(borrow):
    before = handles()
    borrowed = borrow(xp.arange(3, device="host"))
    assert handles() == before + 1
    assert borrowed.tolist() == [0, 1, 2]
    del borrowed
    assert handles() == before


@pytest.mark.parametrize("device", ["host", "device"])
def test_a_capsule_is_freed_unused_or_from_a_thread_without_the_gil(device):
    before = handles()
    xp.arange(3, device=device).__dlpack__()
    tensor = consume(xp.arange(3, device=device))
    assert handles() == before + 1
    thread = threading.Thread(target=tensor.delete)
    thread.start()
    thread.join()
    assert handles() == before


def test_a_borrower_may_outlive_the_interpreter(daemon):
    program = """
import arrayd as xp, dlpack_consumer, ctypes
for device in ["host", "device"]:
    tensor = dlpack_consumer.consume(xp.arange(3, device=device))
    ctypes.CDLL(None).__cxa_atexit(tensor.deleter, ctypes.byref(tensor), None)
"""
    run_python(program, daemon.socket)


def test_read_only_and_broadcast_arrays_are_lent_read_only():
    x = xp.arange(3, device="host")
    for lent in [xp.attach(xp.share(x)), xp.broadcast_to(x, (2, 3))]:
        x[0] = 0
        borrowed = [np.asarray(lent), np.from_dlpack(lent, copy=False)]
        legacy = np.from_dlpack(Legacy(lent))
        x[0] = 7
        assert [(b.flat[0], b.flags.writeable) for b in borrowed] == [(7, False)] * 2
        assert legacy.flat[0] == 0
        assert np.from_dlpack(lent, copy=True).flags.writeable
        with pytest.raises(BufferError):
            lent.__dlpack__(copy=False)
        with pytest.raises(TypeError):
            io.BytesIO(b"1").readinto(lent)


@pytest.mark.parametrize("device", ["host", "device"])
def test_dlpack_never_gives_a_negative_stride(device):
    x = xp.arange(3, device=device)[::-1]
    tensor = consume(x)
    assert (tensor.strides[0], tensor.flags) == (1, READ_ONLY | COPIED)
    tensor.delete()
    assert np.from_dlpack(x, device="cpu").tolist() == [2, 1, 0]
    with pytest.raises(BufferError, match="negative"):
        x.__dlpack__(copy=False)


def test_the_buffer_protocol_honours_what_is_asked_for():
    x = xp.asarray(table(), device="host")
    assert hashlib.md5(x).digest() == hashlib.md5(table()).digest()
    assert memoryview(x[::-1].T).tolist() == table()[::-1].T.tolist()
    with pytest.raises(BufferError, match="contiguous"):
        hashlib.md5(x.T)
    assert not np.shares_memory(np.array(x), np.asarray(x))
    assert np.asarray(x, dtype=np.float32).dtype == np.float32


def test_bfloat16_is_shared_too():
    pytest.importorskip("ml_dtypes")
    x = xp.astype(xp.arange(4, device="host"), xp.bfloat16)
    borrowed = np.asarray(x[::-2])
    assert (borrowed.dtype.name, borrowed.tolist()) == ("bfloat16", [3, 1])
    borrowed[0] = 9
    assert float(x[3]) == 9


def test_a_device_array_is_downloaded_only_on_request():
    x = xp.arange(3)
    for borrow in [np.asarray, np.array, memoryview, lambda x: np.array([x, x])]:
        with pytest.raises((xp.ArraydError, BufferError), match="to_numpy"):
            borrow(x)
    assert np.from_dlpack(x, device="cpu").tolist() == [0, 1, 2]
    with pytest.raises(BufferError):
        x.__dlpack__(dl_device=(7, 0))


@pytest.mark.parametrize("wrap", [lambda a: a, Legacy])
@pytest.mark.parametrize("view", [*VIEWS.values(), lambda a: a[::-1, ::-1]])
def test_from_dlpack_copies_any_layout(view, wrap):
    for dtype in DTYPES:
        source = view(table(dtype))
        x = xp.from_dlpack(wrap(source))
        assert x.device == "host"
        np.testing.assert_array_equal(xp.to_numpy(x), source, strict=True)


def test_from_dlpack_takes_a_device_and_a_copy_policy():
    assert xp.from_dlpack(table(), device="device").device == "device"
    with pytest.raises(BufferError, match="copy"):
        xp.from_dlpack(table(), copy=False)
    with pytest.raises(AttributeError):
        xp.from_dlpack([1])
    x = xp.zeros(1)
    same, copied = xp.from_dlpack(x, copy=False), xp.from_dlpack(x, copy=True)
    x += 1
    assert (float(same[0]), float(copied[0])) == (1, 0)


IMPORTER = """
import os, arrayd as xp
from dlpack_consumer import consume

def mappings():
    return open("/proc/self/maps").read().count("memfd:"), len(os.listdir("/proc/self/fd"))

x = xp.arange(6)
consume(xp.arange(1)).delete()  # after which the driver has opened all that it needs
before = mappings()
tensor = consume(x[1::2], stream=1 if x.__dlpack_device__()[0] == 2 else None)
assert tuple(tensor.device) == x.__dlpack_device__()
print(*tensor.device)
assert (tensor.shape[0], tensor.strides[0], tensor.flags) == (3, 2, 0)
x += 10
assert tensor.tolist() == [11, 13, 15]
tensor.store(1, -1)
assert int(x[3]) == -1

copy = consume(xp.attach(xp.share(x)))
copy.store(0, 99)
assert (copy.flags, int(x[0])) == (2, 10)
tensor.delete()
copy.delete()
assert mappings() == before
"""


def test_an_export_is_shared_and_then_unmapped(daemon):
    assert run_python(IMPORTER, daemon.socket).split()[0] == ("2" if BACKEND == "cuda" else "1")


def test_export_gives_the_descriptor_itself():
    exported = xp.export(xp.arange(4)[1:])
    os.close(exported.descriptor)
    assert (exported.array.tolist(), exported.offset) == ([1, 2, 3], 8)
    assert (exported.gpu_uuid is not None) == (BACKEND == "cuda")


@pytest.fixture
def simulated_gpu(folder, monkeypatch):
    if BACKEND != "cpu" or not (BUILD / "tests/sim/libarrayd-cuda.so").exists():
        pytest.skip("this needs the simulator")
    with monkeypatch.context() as patch:
        patch.setenv("LD_LIBRARY_PATH", str(BUILD / "tests/sim"))
        patch.delenv("LD_PRELOAD", raising=False)  # a sanitizer would fault the kernels' compiler
        daemon = Daemon(folder, device="cuda:1")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "tests/sim/driver"))
    with daemon:
        yield daemon


def test_an_export_is_mapped_on_the_gpu_with_the_daemons_uuid(simulated_gpu, monkeypatch):
    assert run_python(IMPORTER, simulated_gpu.socket) == "2 1\n"
    monkeypatch.setenv("ARRAYD_SIM_FIRST_GPU", "1")
    assert run_python(IMPORTER, simulated_gpu.socket) == "2 0\n"


def test_a_process_that_cannot_see_the_gpu_can_still_download(simulated_gpu, monkeypatch):
    monkeypatch.setenv("ARRAYD_SIM_FIRST_GPU", "2")
    program = """
import arrayd as xp, dlpack_consumer
x = xp.arange(3)
assert dlpack_consumer.consume(x, dl_device=(1, 0)).tolist() == [0, 1, 2]
for options in [{}, {"dl_device": (1, 0), "copy": False}]:
    try:
        x.__dlpack__(**options)
    except BufferError as error:
        print(error)
"""
    unseen, uncopied = run_python(program, simulated_gpu.socket).splitlines()
    assert "CUDA_VISIBLE_DEVICES" in unseen
    assert "copy" in uncopied


@pytest.mark.parametrize("device", ["host", "device"])
def test_pytorch_shares_memory(device):
    torch = pytest.importorskip("torch")
    on_gpu = device == "device" and BACKEND == "cuda"
    if on_gpu and not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    for dtype in [xp.bool, xp.uint8, xp.float16, xp.bfloat16, xp.complex64, xp.float64]:
        x = xp.zeros((2, 3), dtype=dtype, device=device)
        t = torch.from_dlpack(x.T[1:])
        assert (t.is_cuda, str(t.dtype)) == (on_gpu, f"torch.{dtype.name}")
        x[0, ...] = True
        t[1, 1] = 1
        assert t.tolist() == [[1, 0], [1, 1]]  # which also waits for the write
        assert xp.to_numpy(x != 0).tolist() == [[1, 1, 1], [0, 0, 1]]
        assert torch.from_dlpack(x[::-1, ::-1]).tolist() == [[1, 0, 0], [1, 1, 1]]
        back = xp.from_dlpack(t)
        assert (back.dtype, back.device) == (dtype, "device" if on_gpu else "host")
        assert xp.to_numpy(back != 0).tolist() == t.tolist()


@pytest.mark.skipif(BACKEND != "cuda", reason="there is no GPU")
def test_cupy_shares_memory():
    cupy = pytest.importorskip("cupy")
    x = xp.arange(4)
    borrowed = cupy.from_dlpack(x)
    x += 1
    borrowed *= 2
    assert borrowed.tolist() == xp.to_numpy(x).tolist() == [2, 4, 6, 8]
    assert xp.to_numpy(xp.from_dlpack(borrowed[::2])).tolist() == [2, 6]
