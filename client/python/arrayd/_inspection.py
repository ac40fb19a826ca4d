"""The standard's way to ask what a namespace offers."""

from __future__ import annotations

from . import _core, _dtypes
from ._devices import Device, DeviceLike, devices, resolve
from ._dtypes import DType


class __array_namespace_info__:
    """What arrayd offers, in the terms of the array API standard."""

    __module__ = "arrayd"

    def capabilities(self) -> dict[str, bool | int]:
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": _core.MAX_RANK,
        }

    def default_device(self) -> Device:
        return Device(resolve(None))

    def devices(self) -> tuple[Device, ...]:
        """The device and the host memory of each daemon that this process has reached."""
        return devices()

    def default_dtypes(self, *, device: DeviceLike = None) -> dict[str, DType]:
        return {
            "real floating": _dtypes.float64,
            "complex floating": _dtypes.complex128,
            "integral": _dtypes.int64,
            "indexing": _dtypes.int64,
        }

    def dtypes(
        self, *, device: DeviceLike = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """The standard's dtypes, which leave out float16 and bfloat16."""
        return {
            name: dtype
            for name, dtype in _dtypes.BY_NAME.items()
            if not name.endswith("float16") and (kind is None or _dtypes.isdtype(dtype, kind))
        }
