"""Errors: their classes, fields and wording."""

import pickle
import re

import arrayd as xp
import numpy as np
import pytest
from harness import MIB, SOURCE, Daemon

NAMES = {"xp": xp, "np": np}

# The statement, the built-in class, the code, and part of the text.
FAULTS = [
    ("xp.ones(2) + xp.ones(3)", ValueError, "SHAPE_MISMATCH", "add: shapes"),
    ("xp.ones(2) << 1", TypeError, "DTYPE_MISMATCH", "bitwise_left_shift"),
    ("xp.ones(2, xp.uint8) + 300", OverflowError, "INVALID_ARGUMENT", "300 does not fit in uint8"),
    ("xp.ones((2, 3))[1, 3]", IndexError, "INDEX_OUT_OF_RANGE", "axis 1"),
    ("xp.ones((2, 3))[1, [3]]", IndexError, "INDEX_OUT_OF_RANGE", "index 3"),
    ("xp.take_along_axis(xp.eye(3), xp.eye(2, dtype=int))", IndexError, "SHAPE_MISMATCH", "(2, 2)"),
    ("xp.ones(2).mT", ValueError, "SHAPE_MISMATCH", "matrix_transpose"),
    ("xp.ones(2).reshape(2, order='K')", ValueError, "INVALID_ARGUMENT", "reshape: order"),
    ("xp.graph(lambda x: {0: x})(xp.ones(2))", TypeError, "DTYPE_MISMATCH", "gave a dict"),
    ("xp.sum(xp.ones(2), 1)", IndexError, "INDEX_OUT_OF_RANGE", "no axis 1"),
    ("xp.flip(xp.ones(2), 2**70)", ValueError, "INDEX_OUT_OF_RANGE", "no axis"),
    ("xp.sort(xp.ones(2), 2**32)", ValueError, "INDEX_OUT_OF_RANGE", "no axis"),
    ("xp.softmax(xp.arange(2))", TypeError, "DTYPE_MISMATCH", "xp.astype(x, xp.float64)"),
    ("xp.ones(1, complex).astype(float)", TypeError, "DTYPE_MISMATCH", "astype: a cast"),
    ("xp.ones((2, 3)).T.reshape(6, copy=False)", ValueError, "NEEDS_COPY", "copy=False"),
    ("xp.broadcast_to(xp.ones(1), 2)[:] = 0", ValueError, "OVERLAPPING_WRITE", "target.copy()"),
    ("xp.zeros(-1)", ValueError, "INVALID_ARGUMENT", "zeros"),
    ("xp.zeros(2**70)", ValueError, "LIMIT_EXCEEDED", "2^40"),
    ("xp.zeros([1] * 17)", ValueError, "LIMIT_EXCEEDED", "rank 17"),
    ("xp.zeros(1, device='cuda' * 99)", ValueError, "INVALID_ARGUMENT", "xp.connect()"),
    ("xp.sum(np.ones(2))", TypeError, "PLACEMENT_MISMATCH", "xp.asarray(x)"),
    ("xp.concat([xp.ones(2), np.ones(2)])", ValueError, "PLACEMENT_MISMATCH", "operand 1"),
    ("xp.flip([1, 2])", TypeError, "DTYPE_MISMATCH", "of type list"),
    ("xp.to_numpy(np.ones(2))", TypeError, "PLACEMENT_MISMATCH", "NumPy array"),
    ("xp.stack([])", ValueError, "INVALID_ARGUMENT", "at least one"),
    ("xp.conv(xp.ones((1, 1)), xp.ones((1, 1)))", ValueError, "SHAPE_MISMATCH", "conv"),
    ("xp.max_pool(xp.ones(3), 2)", ValueError, "SHAPE_MISMATCH", "max_pool"),
    ("xp.open('ad_open()')", LookupError, "NOT_FOUND", "ad_open()"),
    ("xp.open('a\\0b')", ValueError, "INVALID_ARGUMENT", "printable"),
    ("xp.open('é' * 127)", LookupError, "NOT_FOUND", "éé"),
    ("xp.attach('0' * 99)", LookupError, "NOT_FOUND", "share()"),
    ("xp.is_current(xp.ones(1))", ValueError, "INVALID_ARGUMENT", "not opened by name"),
    ("xp.connect('/tmp/' + 'x' * 200)", ValueError, "LIMIT_EXCEEDED", "too long"),
]


@pytest.mark.parametrize(("statement", "builtin", "code", "phrase"), FAULTS)
def test_a_fault_is_raised_at_its_line_and_pickles(statement, builtin, code, phrase):
    with pytest.raises(builtin) as caught:
        exec(statement, NAMES)
    error = caught.value
    assert isinstance(error, xp.ArraydError)
    assert error.code == code
    assert phrase in str(error)
    assert len(str(error)) < 300
    assert not re.search(r"\b(ad|AD)_", str(error).replace(phrase, ""))
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))
    xp.sync()  # nothing is left over for a later call


def test_the_fields_name_the_operand():
    with pytest.raises(xp.PlacementError) as caught:
        xp.conv(xp.ones((1, 1, 3)), xp.ones((1, 1, 2), xp.float32, device="host"))
    error = caught.value
    assert (error.op, error.operand, error.operand_name) == ("conv", 1, "weight")
    assert (error.expected, error.actual) == (
        (None, None, "device"),
        ((1, 1, 2), xp.float32, "host"),
    )
    assert error.hint == 'Move it with weight.to_device("device").'


def test_no_message_that_python_can_show_names_a_c_call():
    """errors.c words hints that Python words afresh, and no user finishes a graph by hand."""
    reworded = {*re.findall(r"ad_\w+\(\)", " ".join(xp._errors._CALLS)), "ad_graph_finish()"}
    found = set()
    for folder in ("proto", "daemon", "kernels", "client/src", "client/python/src"):
        for path in (SOURCE / folder).rglob("*.c"):
            code = re.sub(r"/\*.*?\*/|'\\?.'", "", path.read_text(), flags=re.DOTALL)
            code = re.sub(r"_Static_assert\(.*?\);", "", code, flags=re.DOTALL)
            for text in re.findall(r'"((?:[^"\\\n]|\\.)*)"', code):
                if path != SOURCE / "client/src/errors.c":
                    found.update(re.findall(r"\b(?:ad|AD)_\w+(?:\(\))?", text))
    assert found == reworded


def test_a_queued_failure_poisons_its_results(folder):
    with Daemon(folder, "--user-quota", "8M") as daemon, xp.connect(daemon.socket) as device:
        with pytest.raises(MemoryError):
            xp.zeros(2 * MIB)
        x = xp.ones(2 * MIB)
        total = xp.sum(x)
        with pytest.raises(MemoryError) as caught:
            float(total)
        assert (caught.value.code, caught.value.op) == ("QUOTA_EXCEEDED", "full")
        assert "QUOTA_EXCEEDED" in repr(total)
        narrowed = xp.asarray(np.ones(3 * MIB // 2), xp.float32)  # 12 MiB as it is given
        assert float(xp.sum(narrowed)) == narrowed.size
        xp.disconnect(device)
