"""Values on their way in and out: asarray, to_numpy, Python's numbers, and printing."""

import array
import collections
import ctypes
import enum

import arrayd as xp
import ml_dtypes
import numpy as np
import pytest
from compare import same, scrambled
from reference import DTYPES

LAYOUTS = {
    "dense": lambda x: x,
    "strided": lambda x: x[::-1, ::2],
    "column-major": np.asfortranarray,
    "broadcast, so read-only": lambda x: np.broadcast_to(x[0], (2, 4)),
    "byte-swapped": lambda x: x.astype(x.dtype.newbyteorder()).T,
    "rank 0": lambda x: x[1, 1, ...],
    "scalar": lambda x: x[1, 1],
    "empty": lambda x: x[:0],
    "list of rows": list,
    "list of scalars": lambda x: list(x[0]),
}


@pytest.mark.backend
@pytest.mark.parametrize("device", ["device", "host"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_numpy_arrays_come_back_as_they_went(layout, device):
    for dtype in DTYPES:
        values = LAYOUTS[layout](scrambled(3, 4, dtype=dtype))
        x = xp.asarray(values, device=device)
        assert x.device == device
        same(x, np.asarray(values, dtype))
        assert x.tolist() == np.asarray(values).tolist()


def test_bfloat16():
    values = scrambled(3, 4, dtype=ml_dtypes.bfloat16)[:, ::-1]
    x = xp.asarray(values)
    assert x.dtype is xp.bfloat16
    same(x, values)
    assert x.tolist() == values.astype(float).tolist()
    assert xp.asarray(values[0, 0]).item() == float(values[0, 0])
    assert xp.asarray([1.01], xp.bfloat16).item() == 1.0078125


@pytest.mark.parametrize(
    "obj",
    [
        *(True, -3, 2**63, 0.1, 1j, enum.IntEnum("Level", "ONE").ONE, [], [[], []], [True, 2]),
        *([[1, 2.5], (3, 4)], [1, 2j], [2**63, 2**64 - 1], [-1, 2**63], [range(2), range(2)]),
        *(range(9, -4, -3), range(2**63, 2**63 + 2), [np.float32(1), 2.0], [2**70, 0.5]),
        *(collections.deque([1, 2]), array.array("h", [1, -2]), bytearray(b"ab")),
        memoryview(bytes(range(8)))[::-2],
        memoryview(np.arange(6, dtype=">c8").reshape(2, 3).T),
        (ctypes.c_double * 2)(1, 2),
    ],
    ids=lambda obj: type(obj).__name__,
)
def test_python_values_get_numpys_dtype(obj):
    expected = np.asarray(obj)
    native = float if expected.dtype == object else expected.dtype.newbyteorder("=")
    same(xp.asarray(obj), expected.astype(native))


@pytest.mark.parametrize("dtype", DTYPES)
def test_python_values_take_a_dtype(dtype):
    for obj in (0.75, 100, [[True, 2.75], [0, 100]], range(0, 100, 7), []):
        same(xp.asarray(obj, dtype=dtype), np.asarray(obj, dtype))


def test_large_integers_are_not_rounded_on_the_way():
    for obj in ([2**63 + 1, 1.0], [np.uint64(2**63 + 1), 1]):
        assert xp.asarray(obj, xp.uint64).tolist() == [2**63 + 1, 1]
    same(xp.asarray([10**30], xp.float32), np.float32([1e30]))
    same(xp.asarray([1e300], xp.float32), np.float32([np.inf]))


def test_a_list_of_arrays_is_stacked_where_they_are():
    row = xp.arange(2, device="host")
    x = xp.asarray([[row, row + 2], [[4, 5], row]])
    assert x.device == "host"
    same(x, [[[0, 1], [2, 3]], [[4, 5], [0, 1]]])


def test_an_object_may_offer_a_numpy_array():
    class Column:
        def __array__(self, dtype=None, copy=None):
            return np.arange(3)

    same(xp.asarray(Column()), [0, 1, 2])


endless = []
endless.append(endless)


@pytest.mark.parametrize(
    ("obj", "dtype", "refusal"),
    [
        ([[1], [1, 2]], None, ValueError),
        ([1, [2]], None, ValueError),
        (endless, None, ValueError),
        ([300], "uint8", OverflowError),
        (-1, "uint8", OverflowError),
        (range(300), "uint8", OverflowError),
        ([2**64], None, OverflowError),
        (2**64, None, OverflowError),
        ([-(2**63) - 1], None, OverflowError),
        ([10**400], "float64", OverflowError),
        ([10**400], "complex128", OverflowError),
        ([float("nan")], "int32", ValueError),
        ([1j], "float64", TypeError),
        ([None], None, TypeError),
        ("12", None, TypeError),
        ({1, 2}, None, TypeError),
        (np.array(["a"]), None, TypeError),
        (np.zeros(1, "M8[s]"), None, TypeError),
        (np.zeros(1, np.longdouble), None, TypeError),
        (np.ma.array([1, 2], mask=[True, False]), None, TypeError),
        ([1], "real", TypeError),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_is_no_array_is_refused(obj, dtype, refusal):
    with pytest.raises(refusal) as caught:
        xp.asarray(obj, dtype=dtype)
    assert isinstance(caught.value, xp.ArraydError)


def test_copying_follows_the_standard():
    values = np.zeros(2)
    x = xp.asarray(values)
    assert xp.asarray(x) is xp.asarray(x, copy=False) is x.to_device("device") is x
    for copy in (xp.asarray(x, copy=True), x.astype(x.dtype), x.copy(), x.flatten(), values):
        copy[0] = 1
    same(x, [0.0, 0.0])
    for obj, options in [(values, {}), (x, {"dtype": xp.int8}), (x, {"device": "host"})]:
        with pytest.raises(ValueError, match="NEEDS_COPY"):
            xp.asarray(obj, copy=False, **options)


@pytest.mark.backend
def test_many_arrays_are_read_together():
    expected = tuple(scrambled(n * 700, dtype=DTYPES[n % 14]) for n in range(35))
    got = xp.to_numpy(*map(xp.asarray, expected))
    for pair in zip(got, expected, strict=True):
        np.testing.assert_array_equal(*pair, strict=True)


@pytest.mark.backend
def test_reading_and_writing_in_place():
    x, host, out = xp.zeros((2, 3)), xp.zeros((2, 3), device="host"), np.empty((2, 3))
    xp.write(x, np.arange(6.0).reshape(3, 2).T)
    xp.write(x, array.array("d", [8, 9]), first=2)
    xp.transfer(host, x)
    xp.read(host, out)
    assert out.tolist() == [[0, 2, 8], [9, 3, 5]]
    xp.read(x, out[0], first=3)
    assert out[0].tolist() == [9, 3, 5]
    frozen = np.broadcast_to(out, (2, 3))
    for wrong in (out.view(np.int64), out.reshape(3, 2), out[::-1], frozen):
        with pytest.raises(xp.ArraydError):
            xp.read(x, wrong)


def test_one_element_is_a_python_number():
    x = xp.asarray([[2.75]])
    assert (float(x), int(x), complex(x), bool(x), x.item()) == (2.75, 2, 2.75, True, 2.75)
    assert (f"{x:.1f}", round(x), round(x, 1)) == ("2.8", 3, 2.8)
    assert "abc"[xp.asarray(1)] == "b"
    assert (len(xp.zeros((5, 0))), 2.75 in x, 3 in x, None in x) == (5, True, False, False)
    for convert, obj in [(float, [1, 2]), (float, 1j), (len, 0), (range, 1.0), (range, [1])]:
        with pytest.raises(TypeError):
            convert(xp.asarray(obj))
    with pytest.raises(ValueError, match=r"xp\.any"):
        bool(xp.zeros(2))
    with pytest.raises(TypeError, match="unhashable"):
        hash(x)


@pytest.mark.parametrize(
    "use",
    [
        np.asarray,
        np.array,
        list,
        reversed,
        np.sin,
        np.sum,
        lambda x: np.array_equal(x, x),
        lambda x: np.concatenate([[1], x]),
        np.add.reduce,
        lambda x: np.array([x]),
    ],
)
def test_nothing_downloads_silently(use):
    with pytest.raises(xp.PlacementError, match=r"xp\.to_numpy"):
        np.ndarray.tolist(use(xp.ones(3)))


def test_host_arrays_can_be_iterated_and_given_to_numpy():
    x = xp.arange(3, device="host")
    assert [int(item) for item in x] == np.negative(-x).tolist() == [0, 1, 2]
    assert np.array_equal(np.concatenate([x, x]), [0, 1, 2] * 2)
    assert np.shape(xp.ones((2, 3))) == (2, 3)
    total = np.ones(3, int)
    total += x
    assert (type(total), total.tolist()) == (np.ndarray, [1, 2, 3])


def test_small_arrays_print_in_full():
    x = xp.asarray([[1.5, -20], [0.1, np.nan]], xp.float32)
    assert str(x) == "[[  1.5 -20.0]\n [  0.1   nan]]"
    assert repr(x[0]) == "Array([  1.5, -20.0], shape=(2,), dtype=float32, device='device')"
    assert repr(xp.zeros((0, 2), bool, device="host")) == (
        "Array([], shape=(0, 2), dtype=bool, device='host')"
    )
    assert f"{xp.asarray(1 / 3)} {xp.asarray([1 - 2j])}" == "0.3333333333333333 [1-2j]"


def test_printing_reads_only_the_corners():
    huge = xp.broadcast_to(xp.arange(1 << 20), (1 << 19, 1 << 20))  # 4 TiB
    assert str(huge[0]) == "[      0       1       2 ... 1048573 1048574 1048575]"
    assert repr(huge).count("1048575") == 6
    assert str(xp.broadcast_to(xp.asarray(7), (4,) * 16)).count("7") <= 256


def test_printing_does_not_pad_large_floats_with_zeros():
    assert str(xp.asarray([16777216, -123456792], xp.float32)) == "[  16777216.0 -123456792.0]"
    assert str(xp.asarray(65504, xp.float16)) == "65504.0"
