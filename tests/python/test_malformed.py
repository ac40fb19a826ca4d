"""Bad frames and requests get an error and leave the connection and the daemon working."""

import random
import socket

import numpy as np
import pytest
from google.protobuf.wrappers_pb2 import BytesValue
from harness import MIB, wait_until
from raw_client import Client, DaemonError, Frame, Request, form, framed, op_request

X, NEW, UNKNOWN = 1, 2, 99  # handles: a 2 by 3 float32 array, and two that are not in use
SYNC = {"sync": {}}
MAKE_X = op_request("FULL", [], [X], form=form("float32", [2, 3], value={"integer": 1}))


@pytest.fixture(autouse=True)
def _others_are_unharmed(daemon):
    with Client(daemon.socket) as bystander:
        values = bystander.upload(np.int8([3, 1, 2]))
        held = bystander.info().device_bytes_used
        yield
        assert bystander.download(bystander.op("ARGSORT", values)).tolist() == [1, 2, 0]
        bystander.call({"release": {"handles": list(bystander.arrays)}})
        wait_until(lambda: bystander.info().device_bytes_used < held, "the memory is freed")


def alloc(**changes):
    return op_request("ALLOC", [], [NEW], form=form("float32", [2]) | changes)


def on_x(code, **params):
    return op_request(code, [X], [NEW], **params)


def sort_by(*terms, **more):
    return on_x("SORT", ordering={"less": terms, **more})


BAD_REQUESTS = {
    "no-kind": {},
    "op-unset": {"op": {}},
    "op-unknown": {"op": {"code": 9999, "outputs": [NEW]}},
    "op-negative": {"op": {"code": -1, "outputs": [NEW]}},
    "dtype-unset": alloc(dtype=0),
    "dtype-unknown": alloc(dtype=200),
    "dtype-negative": alloc(dtype=-3),
    "placement-unknown": alloc(placement=3),
    "order-unknown": alloc(order=2),
    "direction-unknown": on_x("ARGSORT", ordering={"direction": 7}),
    "copy-unknown": on_x("RESHAPE", form={"shape": [6], "copy": 9}),
    "rank-17": alloc(shape=[1] * 17),
    "rank-huge": alloc(shape=[1] * 100_000),
    "length-negative": alloc(shape=[-2]),
    "size-overflows": alloc(shape=[2**32, 2**32]),
    "size-over-limit": alloc(shape=[2**41]),
    "value-missing": op_request("FULL", [], [NEW], form=form("float32", [2])),
    "range-missing": op_request("ARANGE", [], [NEW]),
    "params-of-another-op": op_request("ALLOC", [], [NEW], axis={"axis": 1}),
    "output-zero": op_request("FLIP", [X], [0]),
    "output-in-use": op_request("FLIP", [X], [X]),
    "output-twice": op_request("TOPK", [X], [NEW, NEW], ordering={"k": 1}),
    "output-missing": op_request("FLIP", [X], []),
    "outputs-many": op_request("FLIP", [X], range(100, 5000)),
    "input-unknown": op_request("FLIP", [UNKNOWN], [NEW]),
    "input-is-output": op_request("FLIP", [NEW], [NEW]),
    "input-missing": op_request("MATMUL", [X], [NEW]),
    "inputs-many": op_request("SORT", [X] * 5000, [NEW], ordering={"num_keys": 1}),
    "axis-extreme": on_x("FLIP", axis={"axis": -(2**31)}),
    "step-zero": on_x("SLICE", axis={"step": 0}),
    "index-extreme": on_x("INDEX", axis={"start": -(2**63)}),
    "permute-repeats": on_x("PERMUTE", form={"shape": [0, 0]}),
    "permute-wraps": on_x("PERMUTE", form={"shape": [2**32, 1]}),
    "strides-many": op_request("CONV", [X, X], [NEW], product={"stride": [1] * 1000}),
    "k-negative": op_request("TOPK", [X], [NEW, 3], ordering={"k": -1}),
    "q-nan": on_x("QUANTILE", ordering={"q": float("nan")}),
    "keys-many": on_x("SORT", ordering={"num_keys": 2}),
    "term-empty": sort_by({}),
    "term-cycle": sort_by({"call": "FUNCTION_LOGICAL_NOT", "args": [0]}),
    "term-unknown-function": sort_by({"left": 0}, {"call": 500, "args": [0]}),
    "term-unknown-operand": sort_by({"left": -1}, {"call": "FUNCTION_ISNAN", "args": [0]}),
    "term-unknown-capture": sort_by({"capture": 3}, {"call": "FUNCTION_ISNAN", "args": [0]}),
    "term-args-many": sort_by({"left": 0}, {"call": "FUNCTION_ISNAN", "args": [0] * 50}),
    "terms-many": sort_by(*[{"left": 0}] * 300, {"call": "FUNCTION_ISNAN", "args": [0]}),
    "captures-negative": sort_by({"left": 0}, {"cast": "DTYPE_BOOL", "args": [0]}, captures=-5),
    "release-unknown": {"release": {"handles": [UNKNOWN]}},
    "map-unknown": {"map": {"handle": UNKNOWN}},
    "read-unknown": {"read": {"handle": UNKNOWN, "count": 1}},
    "read-past-end": {"read": {"handle": X, "first": 4, "count": 3}},
    "read-negative": {"read": {"handle": X, "first": -1, "count": 1}},
    "read-overflows": {"read": {"handle": X, "first": 2**63 - 1, "count": 2**63 - 1}},
    "read-unstaged": {"read": {"handle": X, "count": 1, "staged": True}},
    "write-short": {"write": {"handle": X, "count": 6, "data": b"1234"}},
    "write-no-data": {"write": {"handle": X, "count": 6}},
    "write-negative": {"write": {"handle": X, "count": -1, "data": b"1234"}},
}


@pytest.mark.parametrize("case", BAD_REQUESTS)
def test_a_bad_request_gets_an_error(client, case):
    with pytest.raises(DaemonError) as refusal:
        client.call(MAKE_X, BAD_REQUESTS[case])
    assert refusal.value.code != "INTERNAL_ERROR"
    assert refusal.value.error.message
    assert client.info().handles == 1
    assert client.call({"read": {"handle": X, "count": 6}}).data == np.ones(6, "f4").tobytes()

    with pytest.raises(DaemonError):
        client.call(BAD_REQUESTS[case], SYNC)


def test_staged_transfers_stay_inside_the_buffer(client):
    size = len(client.mapping({"stage": {}}))
    client.call(MAKE_X)
    for kind in "read", "write":
        for offset in 8, size - 16, size, 2**64 - 16:
            with pytest.raises(DaemonError):
                client.call(
                    {kind: {"handle": X, "count": 6, "staged": True, "staging_offset": offset}}
                )


def test_handles_are_private_to_a_connection(daemon, client):
    client.call(MAKE_X)
    with Client(daemon.socket) as other, pytest.raises(DaemonError, match="BAD_HANDLE"):
        other.call({"read": {"handle": X, "count": 1}})


def encoded(**fields):
    return Frame(**fields).SerializeToString()


def as_call(request_bytes):
    """A Frame whose call is these bytes: BytesValue's one field is renumbered from 1 to 2."""
    return b"\x12" + BytesValue(value=request_bytes).SerializeToString()[1:]


UNKNOWN_FIELD = b"\xc0\x3e\x01"  # number 1000
NOT_FRAMES = {
    "ones": b"\xff" * 64,
    "http": b"GET / HTTP/1.1\r\n",
    "cut-short": encoded(queued=[MAKE_X], call=SYNC)[:-1],
    "two-calls": encoded(queued=[MAKE_X], call=SYNC) + encoded(call=SYNC),
    "third-field": encoded(queued=[MAKE_X], call=SYNC) + UNKNOWN_FIELD,
}


@pytest.mark.parametrize("case", NOT_FRAMES)
def test_bytes_that_are_not_a_frame_run_nothing(client, case):
    client.socket.sendall(framed(NOT_FRAMES[case]))
    with pytest.raises(DaemonError, match="PROTOCOL_ERROR"):
        client.receive()
    assert client.info().handles == 0


def test_an_empty_frame_and_an_unknown_field_of_a_request_are_ignored(client):
    hello = Request(hello={}).SerializeToString()
    client.socket.sendall(framed(b"") + framed(as_call(UNKNOWN_FIELD + hello)))
    assert client.receive().hello.max_frame_bytes == MIB


@pytest.mark.parametrize(
    "part",
    [
        Request(release={"handles": [UNKNOWN]}).SerializeToString(),
        Request(**alloc(dtype=0)).SerializeToString(),
        Request(**sort_by(*[{}] * 400_000)).SerializeToString(),
        UNKNOWN_FIELD,
    ],
    ids=["releases", "ops", "empty-terms", "unknown-fields"],
)
def test_a_request_that_repeats_one_sub_message_to_the_limit_is_answered(client, part):
    """Merging such repeats can take quadratic time, or many times the frame's size."""
    client.socket.sendall(framed(as_call(part * ((MIB - 8) // len(part)))))
    with pytest.raises(DaemonError):
        client.receive()
    assert client.info().handles == 0


@pytest.mark.parametrize("length", [MIB + 1, 2**32 - 1])
def test_an_oversized_frame_gets_an_error_and_ends_the_connection(client, length):
    client.socket.sendall(length.to_bytes(4, "little"))
    with pytest.raises(DaemonError, match=r"LIMIT_EXCEEDED|PROTOCOL_ERROR"):
        client.receive()
    assert client.socket.recv(1) == b""


@pytest.mark.parametrize("sent", [2, 4, 9])
def test_half_a_frame_holds_up_no_one_else(daemon, client, sent):
    frame = framed(encoded(call=MAKE_X))
    with Client(daemon.socket) as quitter:
        for each in client, quitter:
            each.socket.sendall(frame[:sent])
        assert daemon.info()["connections"] >= 4
    client.socket.sendall(frame[sent:])
    assert client.receive().arrays[0].shape == [2, 3]


def test_a_client_that_never_reads_holds_up_no_one_else(daemon, client):
    big = client.op("ALLOC", form=form("uint8", [MIB // 4]))
    for _ in range(20):
        client.send(call={"read": {"handle": big, "count": MIB // 4}})
    assert daemon.info()["connections"] >= 3
    client.socket.shutdown(socket.SHUT_RDWR)


def test_randomly_damaged_frames(daemon):
    requests = [
        MAKE_X,
        op_request("RESHAPE", [X], [2], form={"shape": [1, 2, -1]}),
        op_request("SLICE", [2], [3], axis={"axis": -1, "start": 1, "step": -1}),
        op_request("CONV", [2, 3], [4], product={"stride": [1], "pad_low": [1], "groups": 1}),
        op_request("TOPK", [4], [5, 6], ordering={"axis": -1, "k": 2}),
        op_request("ASSIGN", [3, 6]),
        {"write": {"handle": 5, "first": 1, "count": 1, "data": b"1234"}},
    ]
    intact = encoded(queued=requests)
    rng = random.Random(0)
    outcomes = set()
    for _ in range(600):
        damaged = bytearray(intact)
        for _ in range(rng.randint(1, 2)):
            damaged[rng.randrange(len(damaged))] = rng.choice(
                [rng.randrange(8), rng.randrange(256)]
            )
        with Client(daemon.socket) as client:
            client.socket.sendall(framed(damaged + encoded(call=SYNC)))
            try:
                client.receive()
                outcomes.add("OK")
            except DaemonError as error:
                outcomes.add(error.code)
    assert "INTERNAL_ERROR" not in outcomes
    assert outcomes >= {"OK", "PROTOCOL_ERROR", "BAD_HANDLE", "INVALID_ARGUMENT", "SHAPE_MISMATCH"}
