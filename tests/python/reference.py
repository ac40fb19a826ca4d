"""What NumPy says that the results should be."""

import numpy as np

DTYPES = [
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
]


def sample(dtype, shape, seed=0):
    """Seeded values that use every byte of an element."""
    rng = np.random.default_rng(seed)
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    values = rng.standard_normal(shape)
    return (values + 1j * rng.standard_normal(shape) if dtype.kind == "c" else values).astype(dtype)


def argsort(x, axis=-1, descending=False):
    """Stable in both directions."""
    if not descending:
        return np.argsort(x, axis, kind="stable")
    backwards = np.argsort(np.flip(x, axis), axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(backwards, axis)


def sort(x, axis=-1, descending=False):
    return np.take_along_axis(x, argsort(x, axis, descending), axis)


def conv(x, w, bias=None, stride=1, padding=0, dilation=1, groups=1, flip=False):
    """In float64, one filter tap at a time. `padding` broadcasts to (low, high) pairs."""
    rank = x.ndim - 2
    stride, dilation = np.broadcast_to(stride, rank), np.broadcast_to(dilation, rank)
    x = np.pad(x.astype(np.float64), [(0, 0), (0, 0), *np.broadcast_to(padding, (rank, 2))])
    w = np.flip(w, tuple(range(2, w.ndim))) if flip else w
    size = (x.shape[2:] - dilation * (np.array(w.shape[2:]) - 1) - 1) // stride + 1

    x = x.reshape(len(x), groups, -1, *x.shape[2:])
    w = w.reshape(groups, -1, *w.shape[1:])
    y = np.zeros((len(x), groups, w.shape[1], *size))
    for tap in np.ndindex(w.shape[3:]):
        window = map(slice, tap * dilation, tap * dilation + (size - 1) * stride + 1, stride)
        y += np.einsum("ngc...,goc->ngo...", x[(..., *window)], w[(..., *tap)])
    y = y.reshape(len(y), -1, *size)
    return y if bias is None else y + bias.reshape(-1, *[1] * rank)


def assert_same(actual, expected):
    """Equal bit for bit, which tells -0.0 from 0.0 and one NaN from another."""
    np.testing.assert_array_equal(actual, expected, strict=True)
    assert actual.tobytes() == expected.tobytes()
