"""What NumPy says of a case, and how near to that an answer must be."""

import math
from functools import partial

import numpy as np
from checks import check_close, check_equal, check_top, require
from library_numpy import Library as NumPy

TOLERANCES = dict.fromkeys(("conv", "conv_transpose", "matmul", "matmul_transposed"), 2e-4)
TOLERANCES |= dict.fromkeys(("chain", "median", "avg_pool", "squared", "linspace"), 1e-5)
TOLERANCES |= dict.fromkeys(("softmax", "layer_norm", "l2_normalize", "squared_distances"), 1e-4)
TOLERANCES |= dict.fromkeys(("cumulative_sum", "scatter_add", "resize", "bincount"), 1e-3)
TOLERANCES |= {"sum_transposed": 1e-4}
SUMS = ("sum", "mean", "var")


def arrays_of(result):
    return list(result) if isinstance(result, tuple | list) else [result]


class Expected:
    def __init__(self, case, data):
        self.case, self.data = case, data
        operands = list(data)
        if case.writes:
            operands[0] = data[0].copy()
        self.arrays = list(map(np.asarray, arrays_of(NumPy().bind(case, operands)())))
        self.dtype = self.arrays[0].dtype
        self.tolerance = TOLERANCES.get(case.op) if self.dtype.kind in "fc" else None
        if case.op == "function" and self.dtype.kind in "fc":
            self.tolerance = 8 * np.finfo(self.dtype).eps
        self.moved_bytes = sum(x.nbytes for x in self.arrays + data[case.writes :])
        sums = case.op == "reduce" and case.parameters[0] in SUMS
        if self.dtype == np.float32 and (sums or (case.op == "matmul" and data[0].ndim == 1)):
            # NumPy's own long sums of float32 are further out than the tolerance.
            wide = [x.astype(np.float64) for x in data]
            self.arrays = [np.asarray(NumPy().bind(case, wide)())]
            self.tolerance = 1e-4
        elif sums and self.dtype == np.float64:
            self.tolerance = 1e-10

    @property
    def flops(self):
        if self.case.op.startswith("matmul"):
            return 2 * self.arrays[0].size * self.data[0].shape[-1]
        if self.case.op.startswith("conv"):
            places = self.arrays[0] if self.case.op == "conv" else self.data[0]
            return 2 * places.size * self.data[1][0].size
        return 0

    def check(self, arrays, calls, ours):
        """`arrays` are from the last of `calls` calls. A peer is let off what it does not promise,
        and may be ten times as far out."""
        op, actual, expected = self.case.op, arrays[0], self.arrays[0]
        require(not ours or actual.dtype == self.dtype, f"the dtype is {actual.dtype}")
        if op == "topk" and len(arrays) == 2:
            check_top(self.data[0], *arrays, expected, check_equal)
        elif op == "nonzero":
            check_equal(np.vstack(arrays), np.vstack(self.arrays))
        elif op.startswith("random"):
            self._check_distribution(actual, expected)
        elif op == "scatter" and not ours:
            self._check_any_repeat_won(actual, expected)
        elif op == "histogram" and not ours:  # values on an edge may go either way
            check_close(actual, expected, 1e-3 + 2 / expected.max())
        elif self.tolerance:
            close = partial(check_close, tolerance=self.tolerance * (1 if ours else 10))
            close(actual / calls if op == "scatter_add" else actual, expected)
        else:
            check_equal(actual, expected)

    @staticmethod
    def _check_distribution(actual, expected):
        require(actual.shape == expected.shape, f"the shape is {actual.shape}")
        samples = (x[:: max(x.size >> 17, 1)] for x in (actual, expected))
        quantiles = [np.quantile(sample, [0.1, 0.3, 0.5, 0.9]) for sample in samples]
        check_close(*quantiles, tolerance=15 / math.sqrt(min(actual.size, 1 << 17)))

    def _check_any_repeat_won(self, actual, expected):
        _, indices, values = self.data
        written = np.zeros(actual.shape, bool)
        matches = actual[indices] == values
        places, *rest = matches.nonzero()
        written[(indices[places], *rest)] = True
        check_equal(np.where(written, expected, actual), expected)
