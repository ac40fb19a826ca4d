"""A consumer of DLPack 1.0 for any device, which reads the capsule's fields with ctypes."""

import ctypes as c

_api = c.PyDLL(None)
_api.PyCapsule_GetPointer.restype = c.c_void_p
_USED = c.c_char_p(b"used_dltensor_versioned")


class Tensor(c.Structure):
    _fields_ = (
        ("version", c.c_uint32 * 2),
        ("context", c.c_void_p),
        ("deleter", c.CFUNCTYPE(None, c.c_void_p)),  # which ctypes calls without the GIL
        ("flags", c.c_uint64),
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("rank", c.c_int32),
        ("dtype", c.c_uint8 * 4),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )

    @property
    def int64s(self):
        return c.cast(self.data + self.byte_offset, c.POINTER(c.c_int64))

    def delete(self):
        self.deleter(c.addressof(self))


def consume(x, **options):
    capsule = c.py_object(x.__dlpack__(max_version=(1, 0), **options))
    address = _api.PyCapsule_GetPointer(capsule, b"dltensor_versioned")
    _api.PyCapsule_SetName(capsule, _USED)
    return Tensor.from_address(address)
