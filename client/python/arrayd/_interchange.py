"""Sharing memory with other libraries: NumPy's view of a host array, DLPack, and exports."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

from . import _core, _dtypes
from ._array import Array
from ._devices import HOST, DeviceLike, resolve
from ._errors import ArraydError, InterchangeError, error
from ._transfer import asarray

__all__ = ["Export", "export", "from_dlpack"]

# DLPack's numbers.
_VERSION = (1, 0)
_CPU, _CUDA, _PINNED = 1, 2, 3
_READ_ONLY, _IS_COPIED = 1, 2


class Export(NamedTuple):
    """A device array's memory, for code that has a CUDA context of its own."""

    array: Array  # keep it while the memory is in use
    descriptor: int  # for cuMemImportFromShareableHandle, or with no GPU for mmap; close it
    nbytes: int  # to map
    offset: int  # of the array's first element, in bytes
    gpu_uuid: bytes | None


def export(x: Array, /) -> Export:
    """Exports a device array, or a copy if it is read-only. DLPack does this, and maps the result.

    From now on, calls on the array wait until the device has finished them.
    """
    array, descriptor, nbytes, offset, uuid = _core.export(x)
    return Export(array, descriptor, nbytes, offset, uuid if any(uuid) else None)


def numpy_view(x: Array) -> Any:
    import numpy

    if x.dtype is _dtypes.bfloat16:  # for which a buffer has no format
        return numpy_view(x.view(_dtypes.uint16)).view(x.dtype.dtype)
    return numpy.asarray(memoryview(x))  # type: ignore[arg-type]


def dlpack_device(x: Array) -> tuple[int, int]:
    if x._placement == HOST or not any(uuid := _core.gpu_uuid(x._connection)):
        return _CPU, 0
    from ._mapping import gpu_number

    return _CUDA, gpu_number(uuid)


def _needs_copy(op: str, reason: str) -> ArraydError:
    message = f"{reason}, so it must be copied."
    return error("NEEDS_COPY", op, message, "Leave out copy=False.", InterchangeError)


def _obstacle_to_sharing(x: Array, versioned: bool) -> tuple[str, int]:
    """Why DLPack cannot lend `x` itself, if it cannot, and the flags of a copy in its place."""
    if x.read_only and x._placement != HOST:
        return "the array is read-only and an export cannot be", _IS_COPIED
    if not versioned and not _core.is_writable(x):
        return "the array is read-only and DLPack before 1.0 cannot say so", _IS_COPIED
    if x.size and any(step < 0 and n > 1 for step, n in zip(x.strides, x.shape, strict=True)):
        # The flag keeps a write that was meant for x from vanishing.
        return "the array has a negative stride, which PyTorch aborts on", _IS_COPIED | _READ_ONLY
    return "", 0


def _map(x: Array, device: tuple[int, int]) -> tuple[object, int]:
    """Gives what keeps the memory of `x` in this process, and its first element's address."""
    if x._placement == HOST:
        return x, _core.host_address(x)
    from ._mapping import map_on_gpu, map_on_host

    held, descriptor, nbytes, offset, uuid = export(x)
    try:
        if uuid:
            mapping = map_on_gpu(descriptor, nbytes, held, device[1])
        else:
            mapping = map_on_host(descriptor, nbytes, held)
    finally:
        os.close(descriptor)
    return mapping, mapping.address + offset


def to_dlpack(
    x: Array,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> Any:
    """The consumer's stream has nothing to wait for: the daemon has finished when it replies."""
    versioned = max_version is not None and max_version[0] >= _VERSION[0]
    wanted = None if dl_device is None else tuple(dl_device)
    forbids_copy = copy is not None and not copy
    if wanted == (_CPU, 0) and x._placement != HOST:
        if not forbids_copy:  # with no GPU too, so that a program means the same there
            x, flags = _core.to(x, HOST), _IS_COPIED
            return _core.dlpack_lend(x, *_map(x, wanted), *wanted, versioned, flags)
        if any(_core.gpu_uuid(x._connection)):
            raise _needs_copy("__dlpack__", "the array is on a GPU")
    device = dlpack_device(x)
    if wanted not in (None, device):
        message = f"the array is on DLPack's device {device}, and cannot be lent on {wanted}."
        raise error("UNSUPPORTED", "__dlpack__", message, "", InterchangeError)

    obstacle, flags = ("", _IS_COPIED) if copy else _obstacle_to_sharing(x, versioned)
    if obstacle and forbids_copy:
        raise _needs_copy("__dlpack__", obstacle)
    if flags:
        x = x.copy()
    elif not _core.is_writable(x):
        flags = _READ_ONLY
    return _core.dlpack_lend(x, *_map(x, device), *device, versioned, flags)


def from_dlpack(x: Any, /, *, device: DeviceLike = None, copy: bool | None = None) -> Array:
    """An array from any object that has __dlpack__. Another library's memory is always copied.

    Unless `device` is given, a CPU tensor gives a host array, and any other a device array.
    """
    if isinstance(x, Array):
        if copy is not None and not copy and resolve(device, x) != resolve(None, x):
            raise _needs_copy("from_dlpack", "the array is on another device")
        return asarray(x, device=device, copy=copy)
    on_host = x.__dlpack_device__()[0] in (_CPU, _PINNED)
    if copy is not None and not copy:
        raise _needs_copy("from_dlpack", "the daemon cannot reach another library's memory")
    if not on_host:
        capsule = x.__dlpack__(max_version=_VERSION, dl_device=(_CPU, 0))
    else:
        try:
            capsule = x.__dlpack__(max_version=_VERSION)
        except TypeError:  # how a producer from before 1.0 declines
            capsule = x.__dlpack__()
    home = resolve(device if device is not None else "host" if on_host else "device")
    view, dtype = _core.dlpack_view(capsule)
    with view:
        data = view if view.c_contiguous else view.tobytes()
        return _core.upload(*home, dtype, view.shape or (), data)
