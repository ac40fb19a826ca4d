"""The four workloads, written once for every library.

A model takes a library, a request's input and an iterator over the weights, and gives a tuple.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

TOP = 10


def mlp(lib, x, weights):
    for w in weights:
        x = lib.relu(x @ w)
    return (x,)


def mix(lib, x, weights):
    y = lib.conv(x, next(weights), 1, 1)[0, ...]
    y = lib.store(y, np.s_[:, 0, :], 0)
    return (lib.sort(lib.xp.reshape(y[:8, ...], (8, -1)), -1)[:, -16:],)


RESNET_STRIDES = (1, 1, 2, 1, 2, 1, 2, 1)  # of its residual blocks


def resnet18(lib, x, weights):
    """Each batch normalisation is folded into its convolution, as is usual for inference."""

    def layer(x, stride):
        filters, bias = next(weights), next(weights)
        return lib.conv(x, filters, stride, int(filters.shape[2]) // 2, bias)

    x = lib.max_pool(lib.relu(layer(x, 2)), 3, 2, 1)
    for stride in RESNET_STRIDES:
        skip = x if stride == 1 else layer(x, stride)
        x = lib.relu(layer(lib.relu(layer(x, stride)), 1) + skip)
    return (lib.mean(x, (2, 3)) @ next(weights) + next(weights),)


def search(lib, x, weights):
    return lib.topk(x @ next(weights).T, TOP)


def resnet_shapes(channels):
    filters = [(channels, 3, 7, 7)]
    for stride in RESNET_STRIDES:
        before, channels = channels, channels * stride
        filters += [(channels, before, 1, 1)] * (stride == 2)
        filters += [(channels, before, 3, 3), (channels, channels, 3, 3)]
    layers = [shape for own in filters for shape in (own, own[:1])]
    return [*layers, (channels, 1000), (1000,)]


@dataclass
class Workload:
    model: Callable
    input_shape: tuple
    weight_shapes: list
    input_count: int = 16  # clients go round these, each from a place of its own
    as_graph: bool = True

    @property
    def name(self):
        return self.model.__name__

    def weight_paths(self, folder):
        return [folder / f"weight-{number}.npy" for number in range(len(self.weight_shapes))]

    def make_data(self, folder, seed):
        """Writes the inputs and the weights, which are scaled to keep values near 1."""
        rng = np.random.default_rng(seed)
        for path, shape in zip(self.weight_paths(folder), self.weight_shapes, strict=True):
            weight = rng.random(shape, np.float32)
            weight -= 0.5
            weight *= math.sqrt(24 / (math.prod(shape[1:]) if len(shape) > 1 else 1000))
            np.save(path, weight)
        inputs = rng.standard_normal((self.input_count, *self.input_shape), np.float32)
        inputs.tofile(folder / "inputs")

    def inputs(self, folder):
        mapped = np.memmap(folder / "inputs", np.float32, "c")
        return list(np.asarray(mapped).reshape(-1, *self.input_shape))


def workload(name, tiny):
    width, channels, side, rows = (64, 4, 32, 2000) if tiny else (1024, 64, 224, 500_000)
    return {
        "mlp": Workload(mlp, (32, width), [(width, width)] * 3),
        "mix": Workload(mix, (1, 3, 64, 64), [(16, 3, 3, 3)]),
        "resnet18": Workload(resnet18, (1, 3, side, side), resnet_shapes(channels)),
        "search": Workload(search, (1, 384), [(rows, 384)], input_count=64, as_graph=False),
    }[name]
