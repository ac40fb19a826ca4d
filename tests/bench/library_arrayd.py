"""arrayd's Python client. It finds its daemon through $ARRAYD_SOCKET."""

from functools import partial

import arrayd as xp
from library import EPSILON, Base, PlainLane


class Library(Base):
    xp = xp
    hold, fetch, send = map(staticmethod, (xp.asarray, xp.to_numpy, xp.flush))

    def __init__(self, on_gpu):
        super().__init__(on_gpu)
        self.generator = xp.random.default_rng(0)

    def hold_on_host(self, data):
        return xp.asarray(data, device="host")

    def wait(self, result):
        xp.sync()

    def free_memory(self):
        xp.sync()

    def load_weights(self, work, folder):
        return [xp.open(f"array-{number}") for number in range(len(work.weight_shapes))]

    def publish_graph(self, work, folder):
        weights = self.load_weights(work, folder)
        graph = xp.graph(lambda x: work.model(self, x, iter(weights)))
        graph.record(xp.zeros(work.input_shape, xp.float32)).publish(work.name, transient=True)
        xp.disconnect()

    def lane_maker(self, work, folder, style, example):
        if work.as_graph:
            graph = xp.open_graph(work.name)
            return partial(PlainLane, lambda x: [xp.to_numpy(graph(xp.asarray(x)))])
        weights = self.load_weights(work, folder)

        def request(x):
            return list(xp.to_numpy(*work.model(self, xp.asarray(x), iter(weights))))

        return partial(PlainLane, request)

    def transfer(self, target, source):
        xp.transfer(target, source)
        return target

    def copy(self, x, step, axes):
        return xp.permute_dims(x, axes)[..., ::step].copy()

    relu, sigmoid, topk = map(staticmethod, (xp.relu, xp.sigmoid, xp.topk))
    softmax, layer_norm, unique = map(staticmethod, (xp.softmax, xp.layer_norm, xp.unique_values))
    max_pool, avg_pool, conv_transpose = map(
        staticmethod, (xp.max_pool, xp.avg_pool, xp.conv_transpose)
    )

    def conv(self, x, w, stride, padding, bias=None):
        return xp.conv(x, w, bias, stride, padding, groups=x.shape[1] // w.shape[1])

    def resize(self, x, mode, size):
        return xp.resize(x, size, mode)

    def sort_by_magnitude(self, x):
        return xp.sort_together(x, less=lambda a, b: abs(a[0]) < abs(b[0]))

    def sort_by_difference(self, x):
        return xp.sort_together(x, less=lambda a, b: a[0] - b[0] < 0)

    def cumulative_sum(self, x, axis):
        return xp.cumulative_sum(x, axis=axis)

    def l2_normalize(self, x):
        return xp.l2_normalize(x, epsilon=EPSILON)

    def scatter_add(self, x, indices, value):
        xp.scatter_add(x, indices, value)
        return x

    def unique_inverse(self, x):
        return xp.unique_inverse(x).inverse_indices

    def concat(self, *arguments):
        return xp.concat(arguments[:-1], axis=arguments[-1])
