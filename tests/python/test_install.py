"""What `cmake --install` leaves works from where it is."""

import os
import subprocess

import pytest
from harness import BUILD, SOURCE


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("prefix")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", path], check=True)
    return path


@pytest.mark.parametrize("manager", ["system", "user"])
def test_the_units_name_the_installed_daemon_and_satisfy_systemd(prefix, manager, tmp_path):
    folder = prefix / "lib/systemd" / manager
    assert f"ExecStart={prefix}/bin/arrayd --gpu %i" in (folder / "arrayd@.service").read_text()
    command = ["systemd-analyze", f"--{manager}", "verify", *folder.iterdir()]
    env = os.environ | {"XDG_RUNTIME_DIR": str(tmp_path)}
    verdict = subprocess.run(command, capture_output=True, text=True, env=env)
    assert verdict.returncode == 0, verdict.stderr
    # An unknown key or value is only a warning. Those about the machine's own units are not ours.
    assert "arrayd" not in verdict.stderr


def test_the_system_unit_has_an_exposure_of_two_at_most(prefix):
    unit = prefix / "lib/systemd/system/arrayd@.service"
    command = ["systemd-analyze", "security", "--offline=true", "--threshold=20", unit]
    verdict = subprocess.run(command, capture_output=True, text=True)
    if "unrecognized option" in verdict.stderr:
        pytest.skip("systemd is older than 250")
    assert verdict.returncode == 0, verdict.stdout + verdict.stderr


GPU, AUDIO, SWITCH = (("0x10de", kind) for kind in ("0x030200", "0x040300", "0x068000"))
OTHER_DISPLAY = ("0x1a03", "0x030000")


@pytest.mark.parametrize(
    ("devices", "sockets"),
    [([], 1), ([OTHER_DISPLAY], 1), ([OTHER_DISPLAY, GPU, AUDIO, GPU, SWITCH, GPU], 3)],
)
def test_every_gpu_gets_a_socket(prefix, tmp_path, devices, sockets):
    for slot, (vendor, kind) in enumerate(devices):
        device = tmp_path / f"bus/pci/devices/0000:{slot:02}:00.0"
        device.mkdir(parents=True)
        (device / "vendor").write_text(vendor + "\n")
        (device / "class").write_text(kind + "\n")
    generator = prefix / "lib/systemd/system-generators/arrayd-generator"
    subprocess.run([generator, tmp_path], env=os.environ | {"SYSFS_PATH": tmp_path}, check=True)
    wanted = sorted((tmp_path / "arrayd.target.wants").iterdir())
    assert [link.name for link in wanted] == [f"arrayd@{n}.socket" for n in range(sockets)]
    assert all(link.exists() for link in wanted)


def test_the_installed_arrayctl_finds_its_library(prefix, daemon):
    subprocess.run([prefix / "bin/arrayctl", "--socket", daemon.socket, "info"], check=True)


@pytest.mark.parametrize("script", ["deploy/bootstrap", "deploy/quickstart", "tests/run"])
def test_scripts_explain_themselves(script, tmp_path):
    text = subprocess.check_output([SOURCE / script, "--help"], cwd=tmp_path, text=True)
    assert text.startswith(f"Usage: {script}")
