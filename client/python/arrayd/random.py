"""Random numbers, drawn by the daemon. Every back end draws the same bits from the same seed."""

from __future__ import annotations

import math
import operator
import os

from . import _core, _dtypes
from ._array import Array
from ._devices import DeviceLike, resolve
from ._dtypes import DTypeLike
from ._errors import error
from ._operands import Integers, integers

__all__ = ["Generator", "default_rng"]


class Generator:
    """Philox4x32-10, keyed by `seed`. Each element that is drawn advances `position` by one."""

    def __init__(self, seed: int | None = None, position: int = 0) -> None:
        self.seed = (
            int.from_bytes(os.urandom(8), "little") if seed is None else operator.index(seed)
        )
        self.position = position
        if not 0 <= self.seed < 1 << 64:
            raise error("INVALID_ARGUMENT", "default_rng", "the seed does not fit in uint64.")

    def __repr__(self) -> str:
        return f"Generator(seed={self.seed}, position={self.position})"

    def _reserve(
        self, size: Integers | None, dtype: DTypeLike, device: DeviceLike
    ) -> tuple[_core.Connection, int, DTypeLike, tuple[int, ...], int, int]:
        """The arguments of a draw. It advances first, since the draw may let another thread in."""
        shape = () if size is None else integers(size)
        home, count = resolve(device), math.prod(shape)
        position = self.position
        self.position = (position + count) % (1 << 64)
        return *home, dtype, shape, self.seed, position

    def random(
        self,
        size: Integers | None = None,
        dtype: DTypeLike = _dtypes.float64,
        *,
        device: DeviceLike = None,
    ) -> Array:
        """Uniform in [0, 1)."""
        return _core.random_floats(*self._reserve(size, dtype, device), False)

    def standard_normal(
        self,
        size: Integers | None = None,
        dtype: DTypeLike = _dtypes.float64,
        *,
        device: DeviceLike = None,
    ) -> Array:
        """Normal, with mean 0 and standard deviation 1."""
        return _core.random_floats(*self._reserve(size, dtype, device), True)

    def uniform(
        self,
        low: float = 0.0,
        high: float = 1.0,
        size: Integers | None = None,
        *,
        dtype: DTypeLike = _dtypes.float64,
        device: DeviceLike = None,
    ) -> Array:
        """Uniform from low to high."""
        return self.random(size, dtype, device=device) * float(high - low) + float(low)

    def normal(
        self,
        loc: float = 0.0,
        scale: float = 1.0,
        size: Integers | None = None,
        *,
        dtype: DTypeLike = _dtypes.float64,
        device: DeviceLike = None,
    ) -> Array:
        """Normal, with mean `loc` and standard deviation `scale`."""
        return self.standard_normal(size, dtype, device=device) * float(scale) + float(loc)

    def integers(
        self,
        low: int,
        high: int | None = None,
        size: Integers | None = None,
        dtype: DTypeLike = _dtypes.int64,
        endpoint: bool = False,
        *,
        device: DeviceLike = None,
    ) -> Array:
        """Uniform from low up to high, which `endpoint` includes. One bound alone is high."""
        first, end = map(operator.index, (0, low) if high is None else (low, high))
        last = end if endpoint else end - 1
        if last < first:
            raise error("INVALID_ARGUMENT", "integers", "there is no integer from low up to high.")
        return _core.random_integers(*self._reserve(size, dtype, device), first, last)


def default_rng(seed: int | None = None) -> Generator:
    """A generator with this seed, or with a fresh one."""
    return Generator(seed)
