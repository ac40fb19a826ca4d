"""A consumer of DLPack 1.0 for any device, which reads the capsule's fields with ctypes."""

import ctypes as c

CUDA = 2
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

    def _copy(self, on_gpu, to, source):
        if self.device[0] != CUDA:
            c.memmove(to, source, 8)
            return
        driver, context = c.CDLL("libcuda.so.1"), c.c_void_p()
        assert driver.cuDevicePrimaryCtxRetain(c.byref(context), self.device[1]) == 0
        assert driver.cuCtxPushCurrent_v2(context) == 0
        assert getattr(driver, on_gpu)(to, source, c.c_size_t(8)) == 0
        assert driver.cuCtxSynchronize() == driver.cuCtxPopCurrent_v2(c.byref(context)) == 0

    def _address(self, index):
        assert (self.rank, list(self.dtype)) == (1, [0, 64, 1, 0]), "this reads int64 vectors"
        return c.c_void_p(self.data + self.byte_offset + 8 * index * self.strides[0])

    def tolist(self):
        values = [c.c_int64() for _ in range(self.shape[0])]
        for index, value in enumerate(values):
            self._copy("cuMemcpyDtoH_v2", c.byref(value), self._address(index))
        return [value.value for value in values]

    def store(self, index, value):
        self._copy("cuMemcpyHtoD_v2", self._address(index), c.byref(c.c_int64(value)))

    def delete(self):
        self.deleter(c.addressof(self))


def consume(x, **options):
    capsule = c.py_object(x.__dlpack__(max_version=(1, 0), **options))
    address = _api.PyCapsule_GetPointer(capsule, b"dltensor_versioned")
    _api.PyCapsule_SetName(capsule, _USED)
    return Tensor.from_address(address)
