"""PyTorch, with no gradients and no TF32, on either device."""

import warnings
from functools import partial

import numpy as np
import torch
from library import EPSILON, Base, PlainLane, UnsupportedError
from torch.nn import functional

CONVS = {3: functional.conv1d, 4: functional.conv2d, 5: functional.conv3d}
SPELLINGS = {"max": "amax", "min": "amin"}


class GpuLane:
    """Has a stream, pinned buffers and, if `as_graph`, the whole request in one CUDA graph."""

    def __init__(self, model, example, as_graph):
        self._model, self._stream = model, torch.cuda.Stream()
        self._pinned = torch.from_numpy(example).pin_memory()
        torch.cuda.synchronize()  # the weights came on another stream
        torch.cuda.set_stream(self._stream)
        self._targets = [y.cpu().contiguous().pin_memory() for y in model(self._pinned.cuda())]
        self._input, self._outputs = self._pinned.numpy(), [y.numpy() for y in self._targets]
        self._launch = self._forward
        if as_graph:
            for _ in range(3):
                self._forward()
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=self._stream):
                self._forward()
            self._launch = graph.replay

    def _forward(self):
        results = self._model(self._pinned.cuda(non_blocking=True))
        for target, y in zip(self._targets, results, strict=True):
            target.copy_(y, non_blocking=True)

    def submit(self, x):
        np.copyto(self._input, x)
        self._launch()

    def collect(self):
        self._stream.synchronize()
        return self._outputs


class SharedProcessLane(GpuLane):
    def submit(self, x):
        torch.cuda.set_stream(self._stream)
        super().submit(x)


def frozen(model, example):
    """Traced, with its weights packed once for oneDNN, which is PyTorch's best on a CPU short of a
    C++ compiler."""

    class Module(torch.nn.Module):
        def forward(self, x):
            return model(x)

    with warnings.catch_warnings(action="ignore"):
        traced = torch.jit.trace(Module().eval(), example, check_trace=False)
        return torch.jit.optimize_for_inference(traced)


class Library(Base):
    xp = torch

    def __init__(self, on_gpu):
        super().__init__(on_gpu)
        self.device = torch.device("cuda" if on_gpu else "cpu")
        torch.set_grad_enabled(False)
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.benchmark = True

    def hold(self, data):
        return torch.tensor(data, device=self.device)

    def fetch(self, x):
        return x.cpu().contiguous().numpy()

    def wait(self, result):
        if self.on_gpu:
            torch.cuda.synchronize()

    def free_memory(self):
        torch.cuda.empty_cache()

    def lane_maker(self, work, folder, style, example):
        weights = self.load_weights(work, folder)

        def model(x):
            return tuple(work.model(self, x, iter(weights)))

        if self.on_gpu:
            lane = SharedProcessLane if style == "streams" else GpuLane
            return partial(lane, model, example, as_graph=style != "eager")
        call = frozen(model, torch.from_numpy(example)) if style == "frozen" else model
        return partial(PlainLane, lambda x: [self.fetch(y) for y in call(torch.from_numpy(x))])

    def store(self, x, index, value):
        if isinstance(value, int | float) and not isinstance(index, torch.Tensor):
            x[index].fill_(value)  # unlike assignment, this never copies from the host
            return x
        return super().store(x, index, value)

    def full(self, shape):
        return torch.full(shape, 1.5, device=self.device)

    def cast(self, x, dtype):
        return x.to(self.dtype(dtype))

    def copy(self, x, step, axes):
        x = x.permute(axes)
        if step == -1:
            return x.flip(-1)
        return x[..., ::step].clone(memory_format=torch.contiguous_format)

    relu, sigmoid = staticmethod(torch.relu), staticmethod(torch.sigmoid)

    def random_uniform(self, dtype, length):
        return torch.rand(length, dtype=self.dtype(dtype), device=self.device)

    def random_normal(self, dtype, length):
        return torch.randn(length, dtype=self.dtype(dtype), device=self.device)

    def random_integers(self, dtype, length):
        return torch.randint(1000, (length,), dtype=self.dtype(dtype), device=self.device)

    def matmul(self, a, b):
        if self.on_gpu and a.dtype == torch.int32:
            raise UnsupportedError
        return a @ b

    def conv(self, x, w, stride, padding, bias=None):
        return CONVS[x.ndim](x, w, bias, stride, padding, 1, int(x.shape[1]) // int(w.shape[1]))

    conv_transpose = staticmethod(
        lambda x, w, *steps: functional.conv_transpose2d(x, w, None, *steps)
    )
    max_pool, avg_pool = staticmethod(functional.max_pool2d), staticmethod(functional.avg_pool2d)

    def resize(self, x, mode, size):
        return functional.interpolate(x, size, mode="nearest" if mode == "nearest" else "bilinear")

    def sort(self, x, axis):
        return x.sort(dim=axis, stable=True).values

    def argsort(self, x):
        return x.argsort(dim=-1, stable=True)

    topk = staticmethod(torch.topk)

    def median(self, x):
        if x.shape[-1] % 2 == 0:  # it would give the lower of the middle two
            raise UnsupportedError
        return x.median() if x.ndim == 1 else x.median(-1).values

    def reduce(self, x, name, axes):
        options = {"correction": 0} if name == "var" else {}
        if axes:
            options["dim"] = axes[0] if len(axes) == 1 else axes
        return getattr(torch, SPELLINGS.get(name, name))(x, **options)

    def softmax(self, x):
        return x.softmax(-1)

    def layer_norm(self, x):
        return functional.layer_norm(x, x.shape[-1:], eps=EPSILON)

    def l2_normalize(self, x):
        return functional.normalize(x, dim=-1, eps=EPSILON)

    def take(self, x, indices, axis):
        return x[indices] if x.ndim == 1 else x.index_select(axis, indices)

    def take_along_axis(self, x, indices, axis):
        return x.gather(axis, indices)

    def scatter_add(self, x, indices, value):
        return x.index_add_(0, indices, value)

    def scatter_masked(self, x, mask):
        return x.masked_fill_(mask, 0)

    def nonzero(self, x):
        return x.nonzero(as_tuple=True)

    def histogram(self, x, bins):
        return x.histc(bins, -3.0, 3.0)

    def pad(self, x, mode, widths):
        padded = [width for width in reversed(widths) if width]
        return functional.pad(x, [width for width in padded for _ in range(2)], str(mode))

    def roll(self, x, shift, axis):
        return x.roll(shift, axis)

    def repeat(self, x, times):
        return x.repeat_interleave(times, 0)

    def eye(self, side):
        return torch.eye(side, device=self.device)

    def linspace(self, count):
        return torch.linspace(-1, 2.5, count, dtype=torch.float64, device=self.device)
