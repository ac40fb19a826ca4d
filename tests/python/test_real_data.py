"""A photograph and a trained network's first layer go through arrayctl and agree with NumPy."""

import numpy as np
import pytest
import reference
from reference import assert_same

pytestmark = pytest.mark.backend


@pytest.fixture
def filters(resnet_weights):
    from safetensors import safe_open

    with safe_open(resnet_weights, "numpy") as weights:
        return weights.get_tensor("conv1.weight")


def test_resnet_stem_then_sort(arrayctl, filters):
    from skimage.data import chelsea

    # As the network was trained: ImageNet's channel means and deviations, channels first.
    photograph = (chelsea() / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    x = photograph.transpose(2, 0, 1)[None].astype(np.float32)
    np.save("x.npy", x)
    np.save("w.npy", filters)

    arrayctl.ok("conv", "x.npy", "w.npy", "-o", "y.npy", "--stride", 2, "--padding", 3)
    y, expected = np.load("y.npy"), reference.conv(x, filters, stride=2, padding=3)
    assert (y.dtype, y.shape) == (np.float32, (1, 64, 150, 226))
    print(f"largest error {abs(y - expected).max():.2g}, largest value {abs(expected).max():.3g}")
    # Tight enough that TF32, with its relative error of 5e-4, would fail.
    np.testing.assert_allclose(y, expected, rtol=0, atol=4e-6 * abs(expected).max())

    arrayctl.ok("sort", "y.npy", "-o", "sorted.npy")
    assert_same(np.load("sorted.npy"), np.sort(y, kind="stable"))
    arrayctl.ok("sort", "y.npy", "-o", "strongest.npy", "--axis", 1, "--top", 5, "--indices")
    assert_same(np.load("strongest.npy"), reference.argsort(y, 1, descending=True)[:, :5])
