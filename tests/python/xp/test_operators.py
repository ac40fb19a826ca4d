"""Operators and elementwise functions, with every kind of operand."""

import operator
import pickle

import arrayd as xp
import numpy as np
import pytest
from compare import same
from reference import DTYPES

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ARITHMETIC = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift".split()  # noqa: SIM905
COMPARISONS = ["lt", "le", "eq", "ne", "gt", "ge"]


def ours(value):
    return xp.asarray(value) if isinstance(value, np.ndarray) else value


@pytest.mark.backend
@pytest.mark.parametrize("name", ARITHMETIC + COMPARISONS)
def test_operands_on_either_side(name):
    function, x = getattr(operator, name), np.int16([1, 2, 4])
    for other in (np.uint8([2, 1, 1]), 2, True, np.int64(2), np.uint8(1), [2, 1, 1]):
        same(function(ours(x), ours(other)), function(x, other))
        same(function(ours(other), ours(x)), function(other, x))


def test_unary_and_other_operators():
    x = np.int8([[-3, 4], [5, 6]])
    for function in (operator.neg, operator.pos, operator.invert, abs, lambda x: divmod(x, 4)):
        same(function(ours(x)), function(x))
    same([1, 2] @ ours(x) @ ours(x), [1, 2] @ x @ x)
    assert ours(x).__eq__(None) is NotImplemented
    with pytest.raises(TypeError, match="unsupported operand"):
        ours(x) + "a"


@pytest.mark.parametrize("dtype", DTYPES)
def test_promotion_is_numpys(dtype):
    for other in [*map(np.dtype, DTYPES), True, 1, 1.0, 1j]:
        assert xp.result_type(dtype, other) == np.result_type(dtype, other)
        number = other.type(1) if isinstance(other, np.dtype) else other
        assert (xp.ones(1, dtype) * number).dtype == (np.ones(1, dtype) * number).dtype
    for other in DTYPES:
        assert xp.can_cast(dtype, other) == np.can_cast(dtype, other)


@pytest.mark.parametrize("huge", [2**64, -(2**63) - 1, 10**30])
def test_integers_past_64_bits(huge):
    for x in (np.uint64([0, 2**64 - 1]), np.int64([-(2**63), 5])):
        for name in COMPARISONS:
            same(getattr(operator, name)(ours(x), huge), getattr(operator, name)(x, huge))
        same(ours(x) / huge, x / float(huge))
        same(xp.clip(ours(x), -abs(huge), 4 * abs(huge)), x)
        with pytest.raises(OverflowError):
            ours(x) + huge
    same(xp.ones(1, xp.float32) * huge, np.float32([huge]))


@pytest.mark.backend
@pytest.mark.parametrize("name", [*ARITHMETIC, "matmul"])
def test_in_place_writes_through_views(name):
    function = getattr(operator, "i" + name.strip("_"))
    base = np.arange(1, 7, dtype=np.float32 if name == "truediv" else np.int32).reshape(2, 3)
    other = np.int64([[1, 2], [2, 1]])
    our_base = xp.asarray(base)
    view = our_base[:, 1:]
    assert function(view, ours(other)) is view
    function(base[:, 1:], other)
    same(our_base, base)


@pytest.mark.parametrize(
    ("dtype", "other", "refusal"),
    [
        ("int32", 0.5, xp.DTypeError),
        ("uint8", np.int8([1, 1]), xp.DTypeError),
        ("bool", 1, xp.DTypeError),
        ("float32", 1j, xp.DTypeError),
        ("float32", np.ones((1, 2)), xp.ShapeError),
    ],
)
def test_in_place_keeps_dtype_and_shape(dtype, other, refusal):
    x = xp.ones(2, dtype)
    with pytest.raises(refusal, match="in place"):
        x += ours(other)
    same(x, np.ones(2, dtype))


@pytest.mark.parametrize("function", [operator.add, operator.iadd, operator.eq, operator.matmul])
def test_a_numpy_array_beside_a_device_array_is_misplaced(function):
    for operand, pair in enumerate([(np.ones(2), xp.ones(2)), (xp.ones(2), np.ones(2))]):
        with pytest.raises(xp.PlacementError, match=r"xp\.asarray") as caught:
            function(*pair)
        assert (caught.value.code, caught.value.operand) == ("PLACEMENT_MISMATCH", operand)


def test_functions_take_numbers_and_lists():
    same(xp.sqrt(4), np.float64(2))
    same(xp.where(xp.asarray([True, False]), 1.5, [0, 7]), [1.5, 7.0])
    same(xp.ones(2, device="host") + np.ones(2), [2.0, 2.0])
    assert pickle.loads(pickle.dumps(xp.sqrt)) is xp.sqrt


@pytest.mark.backend
def test_each_statement_is_one_launch_and_leaves_nothing_behind():
    x, y = xp.ones(1000), xp.ones(1000)
    before = xp.info()
    y += xp.exp(-x * 2) + xp.clip(x, 0, 1)
    y[1:] *= 2
    total = xp.sum((x - y) ** 2 > 0)
    after = xp.info()
    assert int(total) == 1000
    assert after["launches"] - before["launches"] == 3
    assert after["handles"] - before["handles"] == 1


def test_a_foreign_operand_is_deferred_to():
    class Foreign:
        def __arrayd_apply__(self, code, operands):
            return operands

        def __arrayd_cast__(self, dtype):
            return dtype

    x, foreign = xp.ones(1), Foreign()
    assert (x + foreign)[1] is xp.where(x, 1, foreign)[2] is xp.clip(foreign, 0, 1)[0] is foreign
    assert xp.astype(foreign, "int8") is xp.int8


@pytest.mark.parametrize("name", [*ARITHMETIC, "matmul"])
def test_an_in_place_operator_refuses_a_stranger_or_defers_to_it(name):
    name = name.rstrip("_")
    in_place = getattr(operator, f"i{name}")
    for stranger in (None, "a", {}):
        with pytest.raises(TypeError):
            in_place(xp.arange(3), stranger)
    willing = type("Willing", (), {f"__r{name}__": lambda *_: "reflected"})
    assert in_place(xp.arange(3), willing()) == "reflected"
