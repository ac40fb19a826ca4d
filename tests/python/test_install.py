"""What `cmake --install` leaves works from where it is."""

import subprocess

import pytest
from harness import BUILD, SOURCE


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("prefix")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", path], check=True)
    return path


def test_the_unit_names_the_installed_daemon_and_satisfies_systemd(prefix):
    unit = prefix / "lib/systemd/system/arrayd.service"
    assert f"ExecStart={prefix}/bin/arrayd --socket /run/arrayd/gpu0.sock " in unit.read_text()
    verdict = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert verdict.returncode == 0, verdict.stderr
    # An unknown key or value is only a warning. Those about the machine's own units are not ours.
    assert "arrayd.service" not in verdict.stderr


def test_the_installed_arrayctl_finds_its_library(prefix, daemon):
    subprocess.run([prefix / "bin/arrayctl", "--socket", daemon.socket, "info"], check=True)


@pytest.mark.parametrize("script", ["deploy/bootstrap", "deploy/quickstart", "tests/run"])
def test_scripts_explain_themselves(script, tmp_path):
    text = subprocess.check_output([SOURCE / script, "--help"], cwd=tmp_path, text=True)
    assert text.startswith(f"Usage: {script}")
