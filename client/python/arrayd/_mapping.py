"""Mapping an exported array into this process: through NVIDIA's driver, or with no GPU by mmap.

Only an export imports this module, so other programs load neither ctypes nor CUDA.
"""

from __future__ import annotations

import ctypes
import functools
import mmap
import os
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

from ._errors import ArraydError, InterchangeError, error

_POSIX_FILE_DESCRIPTOR = 1
_LOCATION_DEVICE = 1
_READ_WRITE = 3


class Mapping:
    """Keeps memory mapped at `address`, and `held` alive, for as long as it lives itself."""

    def __init__(self, address: int, held: object, undo: ExitStack) -> None:
        self.address = address
        # A consumer may still be using it while the interpreter exits.
        weakref.finalize(self, _unmap, undo, held).atexit = False


def _unmap(undo: ExitStack, _held: object) -> None:
    undo.close()


@functools.cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mmap.restype = ctypes.c_ssize_t
    return libc


def map_on_host(descriptor: int, size: int, held: object) -> Mapping:
    """Unlike the mmap module, this keeps no descriptor open."""
    access = mmap.PROT_READ | mmap.PROT_WRITE
    address = _libc().mmap(None, c_size_t(size), access, mmap.MAP_SHARED, descriptor, c_size_t(0))
    if address == -1:
        cause = os.strerror(ctypes.get_errno())
        raise error("OUT_OF_MEMORY", "export", f"this process could not map it: {cause}.", "")
    undo = ExitStack()
    undo.callback(_libc().munmap, c_void_p(address), c_size_t(size))
    return Mapping(address, held, undo)


def _refusal(
    code: str, message: str, hint: str = "Download it with xp.to_numpy(x)."
) -> ArraydError:
    return error(code, "export", message, hint, InterchangeError)


@functools.cache
def _driver() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        message = "the array is on a GPU, and libcuda.so.1 did not load in this process."
        raise _refusal("MISSING_LIBRARY", message) from None


def _call(function: str, *arguments: object) -> None:
    if result := getattr(_driver(), function)(*arguments):
        cause = ctypes.c_char_p()
        _driver().cuGetErrorString(result, byref(cause))
        text = (cause.value or b"an unknown error").decode(errors="replace")
        raise _refusal("UNSUPPORTED", f"{function} failed in this process: {text}.")


@functools.cache
def gpu_number(uuid: bytes) -> int:
    """The number that a GPU has in this process, which need not be the daemon's for it."""
    count, device, found = c_int(), c_int(), ctypes.create_string_buffer(len(uuid))
    _call("cuInit", 0)
    _call("cuDeviceGetCount", byref(count))
    for number in range(count.value):
        _call("cuDeviceGet", byref(device), number)
        _call("cuDeviceGetUuid_v2", found, device)
        if found.raw == uuid:
            return number
    message = "this process cannot see the daemon's GPU."
    raise _refusal("UNSUPPORTED", message, "Check CUDA_VISIBLE_DEVICES, or use to_numpy(x).")


@functools.cache
def _primary_context(gpu: int) -> c_void_p:
    """The context that PyTorch and CuPy use too. It is held until the process ends."""
    device, context = c_int(), c_void_p()
    _call("cuDeviceGet", byref(device), gpu)
    _call("cuDevicePrimaryCtxRetain", byref(context), device)
    return context


@contextmanager
def _current(gpu: int) -> Iterator[None]:
    _call("cuCtxPushCurrent_v2", _primary_context(gpu))
    try:
        yield
    finally:
        _driver().cuCtxPopCurrent_v2(byref(c_void_p()))


def _unmap_from_gpu(gpu: int, steps: ExitStack, process: int) -> None:
    if os.getpid() != process:
        return  # CUDA does not survive a fork
    with _current(gpu), steps:
        _driver().cuCtxSynchronize()  # the consumer lets go when its kernels are merely queued


def map_on_gpu(descriptor: int, size: int, held: object, gpu: int) -> Mapping:
    memory, address, length, zero = c_uint64(), c_uint64(), c_size_t(size), c_uint64(0)
    access = (c_int * 3)(_LOCATION_DEVICE, gpu, _READ_WRITE)  # a CUmemAccessDesc
    with _current(gpu), ExitStack() as steps:
        handle = c_void_p(descriptor)
        _call("cuMemImportFromShareableHandle", byref(memory), handle, _POSIX_FILE_DESCRIPTOR)
        steps.callback(_driver().cuMemRelease, memory)
        _call("cuMemAddressReserve", byref(address), length, zero, zero, zero)
        steps.callback(_driver().cuMemAddressFree, address, length)
        _call("cuMemMap", address, length, zero, memory, zero)
        steps.callback(_driver().cuMemUnmap, address, length)
        _call("cuMemSetAccess", address, length, access, c_size_t(1))
        undo = ExitStack()
        undo.callback(_unmap_from_gpu, gpu, steps.pop_all(), os.getpid())
    return Mapping(address.value, held, undo)
