"""A client that knows nothing of arrayd but proto/arrayd.proto. Messages are written as dicts."""

import itertools
import mmap
import os
import socket
import subprocess

import numpy as np
from google.protobuf import descriptor_pb2, message_factory
from harness import PATIENCE, SOURCE


def _load_schema():
    # A descriptor set, unlike generated code, suits any pair of protoc and runtime versions.
    command = ["protoc", "--descriptor_set_out=/dev/stdout", "arrayd.proto"]
    compiled = subprocess.check_output(command, cwd=SOURCE / "proto")
    return message_factory.GetMessages(descriptor_pb2.FileDescriptorSet.FromString(compiled).file)


_MESSAGES = _load_schema()
Frame, Request, Reply = (_MESSAGES[f"arrayd.{name}"] for name in ("Frame", "Request", "Reply"))
_ENUMS = Frame.DESCRIPTOR.file.enum_types_by_name


def enum_name(enum, number):
    """enum_name("Code", 2) is "SHAPE_MISMATCH"."""
    return _ENUMS[enum].values_by_number[number].name.split("_", 1)[1]


def dtype_value(dtype):
    return f"DTYPE_{np.dtype(dtype).name.upper()}"


def form(dtype, shape, placement="DEVICE", **more):
    return dict(dtype=dtype_value(dtype), shape=shape, placement=f"PLACEMENT_{placement}", **more)


def op_request(code, inputs=(), outputs=(), **params):
    return {"op": dict(code=f"OP_{code}", inputs=inputs, outputs=outputs, **params)}


def framed(payload):
    return len(payload).to_bytes(4, "little") + payload


class DaemonError(Exception):
    def __init__(self, error):
        self.error = error
        self.code = enum_name("Code", error.code)
        super().__init__(f"{self.code} {error.op}: {error.message} {error.hint}")


class Client:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE)
        self.socket.connect(str(path))
        self.descriptors = []
        self.arrays = {}  # the description of each handle that op() made
        self._handles = itertools.count(1000)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def _receive_exactly(self, size):
        data = bytearray()
        while len(data) < size:
            part, descriptors, _, _ = socket.recv_fds(self.socket, size - len(data), 1)
            if not part:
                raise ConnectionResetError("the daemon closed the connection")
            data += part
            self.descriptors += descriptors
        return bytes(data)

    def receive(self):
        size = int.from_bytes(self._receive_exactly(4), "little")
        reply = Reply.FromString(self._receive_exactly(size))
        if reply.HasField("error"):
            raise DaemonError(reply.error)
        return reply

    def send(self, *queued, call=None):
        self.socket.sendall(framed(Frame(queued=queued, call=call).SerializeToString()))

    def call(self, *requests):
        """Queues all but the last request, in one frame, and returns the last one's reply."""
        self.send(*requests[:-1], call=requests[-1])
        return self.receive()

    def mapping(self, request):
        size = self.call(request).mapping_bytes
        descriptor = self.descriptors.pop()
        try:
            return mmap.mmap(descriptor, size)
        finally:
            os.close(descriptor)

    def info(self):
        return self.call({"info": {}}).info

    def op(self, code, *inputs, **params):
        """Calls an op that has one result, and returns its handle."""
        handle = next(self._handles)
        (self.arrays[handle],) = self.call(op_request(code, inputs, [handle], **params)).arrays
        return handle

    def upload(self, x, placement="DEVICE"):
        handle = self.op("ALLOC", form=form(x.dtype, x.shape, placement))
        self.call({"write": {"handle": handle, "count": x.size, "data": x.tobytes()}})
        return handle

    def download(self, handle):
        shape = tuple(self.arrays[handle].shape)
        data = self.call({"read": {"handle": handle, "count": int(np.prod(shape))}}).data
        dtype = enum_name("Dtype", self.arrays[handle].dtype).lower()
        return np.frombuffer(data, dtype).reshape(shape)
