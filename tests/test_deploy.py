"""The files in `deploy/`, as far as they run without a container engine or a GPU."""

import os
import platform
import subprocess
from pathlib import Path

import pytest
import yaml

from sightlist import Receiver
from tests.servers import listening, refusing_port, wait_for

DEPLOY_DIRECTORY = Path(__file__).parents[1] / "deploy"
PASSWORDS = {"BROKER_PASSWORD": "-a: b$c#", "SUBSCRIBER_PASSWORD": "correct horse"}
GPU_FAISS_PACKAGE = "faiss-gpu" if platform.machine() == "x86_64" else "faiss-cpu"
linux_only = pytest.mark.skipif(platform.system() != "Linux", reason="needs GNU coreutils")


def test_compose_publishes_unencrypted_ports_on_loopback_only():
    services = yaml.safe_load((DEPLOY_DIRECTORY / "compose.yaml").read_text())["services"]
    ports = [port for service in services.values() for port in service["ports"]]
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}


@pytest.fixture
def run_installer(tmp_path):
    """Run `install.sh` with a `uv` that installs nothing, and prints its arguments and excludes."""
    for name, script in {
        "uv": 'echo "$*"; [ "$2" != install ] || echo "excludes $(cat excludes.txt)"; '
        '[ "$2" != show ] || [ "$INSTALLED" = both ]',
        "nvcc": "",
    }.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    def run(extras, installed="one"):
        environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "INSTALLED": installed}
        command = [DEPLOY_DIRECTORY / "install.sh", tmp_path / "my venv", extras]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return run


@linux_only
@pytest.mark.parametrize(
    ("extras", "expected_package"),
    [
        ("", "faiss-cpu"),
        ("jetson", "faiss-cpu"),
        ("cuda12", GPU_FAISS_PACKAGE),
        ("postgres,cuda13", GPU_FAISS_PACKAGE),
    ],
)
def test_installer_leaves_one_faiss_distribution(run_installer, extras, expected_package):
    (other_package,) = {"faiss-cpu", "faiss-gpu"} - {expected_package}
    output = run_installer(extras).stdout
    assert f" {expected_package}\nexcludes {other_package}\n" in output
    assert "uninstall" not in output
    assert ("--system-site-packages" in output) == (extras == "jetson")

    _, repair = run_installer(extras, installed="both").stdout.split(f"uninstall {other_package}")
    assert f"--reinstall --no-deps {expected_package}" in repair


@linux_only
@pytest.mark.parametrize(
    ("extras", "expected_text"), [("cuda11", "unknown extra"), ("cuda12,cuda13", "exclude each")]
)
def test_installer_rejects_invalid_extras(run_installer, extras, expected_text):
    result = run_installer(extras)
    assert (result.returncode, result.stdout) == (1, "")
    assert expected_text in result.stderr


def start_broker(port, data_directory, passwords):
    command = ["sh", DEPLOY_DIRECTORY / "mosquitto.sh", "127.0.0.1", str(port), data_directory]
    return subprocess.Popen(command, env=os.environ | passwords, stderr=subprocess.PIPE, text=True)


@pytest.mark.services
def test_broker_does_not_start_without_passwords(tmp_path):
    with refusing_port() as port:
        broker = start_broker(port, tmp_path, PASSWORDS | {"SUBSCRIBER_PASSWORD": ""})
        assert "SUBSCRIBER_PASSWORD" in broker.communicate()[1]
    assert broker.returncode != 0


@pytest.mark.services
def test_broker_requires_login_and_only_sightlist_publishes_hits(listed, footage, tmp_path):
    with refusing_port() as port:
        address = "-h", "127.0.0.1", "-p", str(port)
    login = "-u", "subscriber", "-P", PASSWORDS["SUBSCRIBER_PASSWORD"]

    def run_client(program, *arguments):
        command = [program, *address, "-V", "5", "-q", "1", *arguments]
        result = subprocess.run(command, capture_output=True, text=True)
        return result.stdout + result.stderr

    with start_broker(port, tmp_path, PASSWORDS) as broker:
        try:
            wait_for(lambda: listening(broker, port))
            subscribe = "mosquitto_sub", "-t", "sightlist/events", "-c", "-i", "test"
            assert "Not authorized" in run_client(*subscribe, "-E")
            assert run_client(*subscribe, *login, "-E") == ""
            publish = "mosquitto_pub", "-t", "sightlist/events", "-m", "{}"
            assert "Not authorized" in run_client(*publish, *login)

            receiver = Receiver(
                name="broker",
                url=f"mqtt://127.0.0.1:{port}",
                username="sightlist",
                password=PASSWORDS["BROKER_PASSWORD"],
                events=["hit"],
                home_assistant=True,
            )
            hits = list(listed.watch(footage, receivers=[receiver]))
            messages = run_client(*subscribe, *login, "-C", "2", "-W", "30")
        finally:
            broker.terminate()
    assert [hit.id in messages for hit in hits] == [True, True]
