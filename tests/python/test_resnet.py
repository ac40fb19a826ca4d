"""ResNet-18, published once, classifies photographs from four processes at once."""

import subprocess

import numpy as np
import pytest
import reference
from harness import BUILD, PATIENCE, Arrayctl, Daemon

pytestmark = pytest.mark.backend

MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
CATS, ESPRESSO = range(281, 286), 967


def resize(x, axis):
    """Linear, with pixels' centres at half-integers."""
    length = x.shape[axis]
    at = np.clip((np.arange(224) + 0.5) * length / 224 - 0.5, 0, length - 1)
    return np.apply_along_axis(lambda line: np.interp(at, np.arange(length), line), axis, x)


def numpy_logits(path, photograph):
    from safetensors.numpy import load_file

    weights = load_file(path)

    def conv_norm(x, conv, norm, stride=1):
        w = weights[f"{conv}.weight"]
        mean, variance, scale, bias = (
            weights[f"{norm}.{field}"].astype(float)[:, None, None]
            for field in ("running_mean", "running_var", "weight", "bias")
        )
        y = reference.conv(x, w, stride=stride, padding=w.shape[2] // 2)
        return (y - mean) / np.sqrt(variance + 1e-5) * scale + bias

    x = ((resize(resize(photograph / 255, 0), 1) - MEAN) / DEVIATION).transpose(2, 0, 1)[None]
    x = np.pad(conv_norm(x, "conv1", "bn1", 2).clip(0), [(0, 0), (0, 0), (1, 1), (1, 1)])
    x = np.max([x[..., i : i + 112 : 2, j : j + 112 : 2] for i, j in np.ndindex(3, 3)], axis=0)
    for stage, block in np.ndindex(4, 2):
        layer, stride = f"layer{stage + 1}.{block}", 2 if stage and not block else 1
        hidden = conv_norm(x, f"{layer}.conv1", f"{layer}.bn1", stride).clip(0)
        if stride == 2:
            x = conv_norm(x, f"{layer}.downsample.0", f"{layer}.downsample.1", 2)
        x = (x + conv_norm(hidden, f"{layer}.conv2", f"{layer}.bn2")).clip(0)
    return weights["fc.weight"] @ x.mean((0, 2, 3)) + weights["fc.bias"]


def pytorch_logits(path, photograph):
    torch, timm = pytest.importorskip("torch"), pytest.importorskip("timm")
    model = timm.create_model("resnet18", checkpoint_path=path).eval()
    x = torch.tensor(photograph).permute(2, 0, 1)[None].float()
    x = torch.nn.functional.interpolate(x, (224, 224), mode="bilinear").numpy()
    x = (x / 255 - MEAN[:, None, None]) / DEVIATION[:, None, None]
    with torch.no_grad():
        return model(torch.tensor(x).float())[0].numpy()


@pytest.fixture(scope="module")
def photographs():
    from skimage import data

    return [data.chelsea(), data.coffee(), data.astronaut(), data.rocket()]


@pytest.fixture(scope="module")
def classified(resnet_weights, photographs, tmp_path_factory):
    """Each photograph's logits, and the device memory that the published model takes."""
    with Daemon(tmp_path_factory.mktemp("d")) as daemon:
        arrayctl = Arrayctl(daemon.socket)
        arrayctl.ok("put", "resnet18-weights", resnet_weights)
        example = BUILD / "bin/resnet18"
        subprocess.run([example, "publish"], env=arrayctl.env, check=True, timeout=PATIENCE)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": arrayctl.env}
        workers = [subprocess.Popen([example, "classify", "1000"], **pipes) for _ in photographs]
        for worker, image in zip(workers, photographs, strict=True):
            worker.stdin.write(b"P6 %d %d 255\n" % image.shape[1::-1] + image.tobytes()[:-1])
            worker.stdin.flush()
        for worker, image in zip(workers, photographs, strict=True):  # now all four go at once
            worker.stdin.write(image.tobytes()[-1:])
            worker.stdin.close()
        tables = [np.loadtxt(worker.stdout) for worker in workers]
        assert [worker.wait(PATIENCE) for worker in workers] == [0] * 4
        for worker in workers:
            worker.stdout.close()
        return [table[table[:, 0].argsort(), 1] for table in tables], daemon.info()


def test_it_sees_a_cat_and_a_cup_of_coffee(classified):
    logits, _ = classified
    assert logits[0].argmax() in CATS
    assert logits[1].argmax() == ESPRESSO


def test_the_weights_and_the_graph_share_one_copy(classified):
    _, info = classified
    assert 46.7e6 < info["device_bytes_used"] < 47.5e6  # 11.7 million float32 parameters


@pytest.mark.parametrize("peer", [numpy_logits, pytorch_logits])
def test_the_logits_match(peer, classified, resnet_weights, photographs):
    errors = [
        abs(logits - peer(resnet_weights, photograph)).max()
        for logits, photograph in zip(classified[0], photographs, strict=True)
    ]
    print(f"largest error {max(errors):.2g}")
    assert max(errors) < 1e-3
