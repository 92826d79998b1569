"""An unusable GPU, on the stand-in libraries and a fake file system root."""

import sys

import httpx
import pytest
import typer

from sightlist import DeviceError, Receiver, Sightlist, doctor
from sightlist.backends import choice, hardware
from sightlist.backends.cuda import kernels
from sightlist.cli import watching
from sightlist.cli.common import Common
from tests.servers import PATIENCE, Hook, wait_for

NVIDIA_VENDOR, INTEL_VENDOR = "0x10de", "0x8086"
VGA_CLASS, ACCELERATOR_CLASS, AUDIO_CLASS = "0x030000", "0x030200", "0x040300"


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    """The root of a machine without a GPU."""
    monkeypatch.setattr(hardware, "_ROOT", tmp_path / "root")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return tmp_path / "root"


@pytest.fixture
def unusable_gpu(nvidia, root, monkeypatch):
    """The device file exists and cuInit fails, as without `nvidia-uvm` or the `render` group."""
    write_file(root / "dev/nvidiactl")
    monkeypatch.setenv("STANDIN_GPUS", "0")


@pytest.fixture
def cpu_installation(monkeypatch):
    for name in ("pycuda", "pycuda.driver"):
        monkeypatch.setitem(sys.modules, name, None)


@pytest.fixture
def hook():
    with Hook() as hook:
        yield hook


def get_receivers(hook):
    return [Receiver(name="hook", url=hook.url, secret=hook.SECRET)]


def get_faults(hook):
    return [(event["kind"], event["active"]) for event in hook.events("fault")]


def write_file(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def add_pci_device(root, vendor, device_class):
    write_file(root / "sys/bus/pci/devices/0000:01:00.0/vendor", f"{vendor}\n")
    write_file(root / "sys/bus/pci/devices/0000:01:00.0/class", f"{device_class}\n")


def remove_libcuda(patch, tmp_path):
    write_file(tmp_path / "pycuda/__init__.py", "raise ImportError('libcuda.so.1: not found')")
    patch.syspath_prepend(tmp_path)
    for name in ("pycuda", "pycuda.driver"):
        patch.delitem(sys.modules, name)


@pytest.mark.parametrize(
    ("break_gpu", "expected_text"),
    [
        (lambda patch, _: patch.setitem(sys.modules, "pycuda.driver", None), "pycuda .*install"),
        (lambda patch, _: patch.setitem(sys.modules, "tensorrt", None), "TensorRT .*install"),
        (lambda patch, _: patch.setenv("STANDIN_GPUS", "0"), "No NVIDIA GPU .*--gpus all.*render"),
        (remove_libcuda, "No NVIDIA driver .*nvidia-smi"),
    ],
)
def test_cuda_raises_and_auto_reports_error_if_gpu_extra_is_installed(
    nvidia, tmp_path, break_gpu, expected_text
):
    with pytest.MonkeyPatch.context() as patch:
        break_gpu(patch, tmp_path)
        with pytest.raises(DeviceError, match=expected_text) as raised:
            choice.select_device("cuda", "auto")
        gpu, gpu_error = choice.select_device("auto", "auto")
    assert gpu is None
    assert str(raised.value) in gpu_error


@pytest.mark.parametrize("path", ["dev/nvidiactl", "dev/nvmap", "etc/nv_tegra_release"])
def test_driver_file_indicates_gpu(root, path):
    write_file(root / path)
    assert hardware.is_gpu_present()


@pytest.mark.parametrize(
    ("vendor", "device_class", "expected"),
    [
        (NVIDIA_VENDOR, VGA_CLASS, True),
        (NVIDIA_VENDOR, ACCELERATOR_CLASS, True),
        (NVIDIA_VENDOR, AUDIO_CLASS, False),
        (INTEL_VENDOR, VGA_CLASS, False),
    ],
)
def test_pci_device_indicates_gpu(root, vendor, device_class, expected):
    add_pci_device(root, vendor, device_class)
    assert hardware.is_gpu_present() == expected


def test_explicit_cpu_choice_is_no_error(unusable_gpu, monkeypatch):
    assert choice.select_device("cpu", "auto") == (None, None)
    assert choice.select_device("auto", "bf16") == (None, None)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert choice.select_device("auto", "auto") == (None, None)


@pytest.mark.parametrize("workers", [None, 1])
def test_run_continues_on_cpu_sends_fault_and_exits_with_1(
    unusable_gpu, empty, photos, footage, hook, workers
):
    run = empty.watch(footage, watchlist=photos, receivers=get_receivers(hook), workers=workers)
    with pytest.raises(typer.Exit) as raised:
        watching.report(Common(), run)
    assert (raised.value.exit_code, run.summary.hits) == (1, 2)
    assert "cuInit failed" in run.summary.gpu_error
    assert get_faults(hook) == [("gpu", True)]


def test_missing_nvcc_falls_back_to_cpu_and_sends_fault(nvidia, empty, footage, hook, monkeypatch):
    def raise_missing_nvcc(*_, **__):
        raise OSError("error invoking 'nvcc --version': No such file or directory")

    monkeypatch.setattr("pycuda.compiler.compile", raise_missing_nvcc)
    monkeypatch.setattr(kernels, "cached", lambda _, build: build())
    run = empty.watch(footage, receivers=get_receivers(hook))
    with pytest.raises(typer.Exit):
        watching.report(Common(), run)
    assert run.summary.frames > 0
    assert "nvcc on PATH" in run.summary.gpu_error
    assert get_faults(hook) == [("gpu", True)]


def test_cpu_installation_on_gpu_machine_warns_without_fault(
    cpu_installation, root, empty, footage, hook, caplog
):
    write_file(root / "dev/nvidiactl")
    watching.report(Common(), run := empty.watch(footage, receivers=get_receivers(hook)))
    assert (run.summary.gpu_error, get_faults(hook)) == (None, [])
    (warning,) = [message for message in caplog.messages if "GPU is not used" in message]
    assert "deploy/install.sh" in warning
    assert next(f for f in doctor.examine(empty) if f.topic == "GPU").status == "absent"


def test_cpu_installation_without_driver_logs_nothing(cpu_installation, root, caplog):
    add_pci_device(root, NVIDIA_VENDOR, ACCELERATOR_CLASS)  # as a container sees its host's GPU
    assert choice.select_device("auto", "auto") == (None, None)
    assert not caplog.messages


def test_server_shows_fault_and_next_healthy_start_ends_it(unusable_gpu, empty, data, hook):
    headers = {"authorization": f"Bearer {empty.accounts.add_token('test', 'viewer')[1]}"}
    with (
        empty.serve(port=0, receivers=get_receivers(hook)) as serving,
        httpx.Client(base_url=serving.url, headers=headers, timeout=PATIENCE) as client,
    ):
        (fault,) = wait_for(lambda: client.get("/api/v1/status").json()["faults"])
        assert (fault["kind"], "--device cpu" in fault["detail"]) == ("gpu", True)
        assert "sightlist_gpu_fault 1.0" in client.get("/metrics").text
        wait_for(lambda: get_faults(hook))
    with (
        Sightlist(data, device="cpu") as restarted,
        restarted.serve(port=0, receivers=get_receivers(hook)),
    ):
        wait_for(lambda: get_faults(hook)[-1] == ("gpu", False))


def test_gpu_that_fails_in_worker_is_sent_as_fault(nvidia, empty, footage, hook, monkeypatch):
    assert empty.runtime.gpu
    monkeypatch.setenv("STANDIN_GPUS", "0")
    with pytest.raises(DeviceError, match="cuInit failed"):
        list(empty.watch(footage, receivers=get_receivers(hook), workers=1))
    assert ("gpu", True) in get_faults(hook)


def test_device_error_at_start_is_sent_as_one_fault_over_restarts(
    unusable_gpu, data, footage, hook
):
    for _ in range(2):
        with Sightlist(data, device="cuda") as sightlist, pytest.raises(DeviceError):
            sightlist.watch(footage, receivers=get_receivers(hook))
        assert get_faults(hook) == [("gpu", True)]


def test_doctor_fails_on_unusable_gpu_and_checks_the_cpu_path(unusable_gpu, tmp_path):
    statuses = {}
    with Sightlist(tmp_path / "data") as sightlist:
        for finding in doctor.examine(sightlist):
            statuses[finding.topic] = finding.status
            if finding.topic == "Backend":
                break
    assert (statuses["GPU"], statuses["Backend"]) == ("failed", "ok")


def test_doctor_fails_if_both_faiss_distributions_are_installed(empty, tmp_path, monkeypatch):
    for name in ("faiss_cpu", "faiss_gpu"):
        write_file(tmp_path / f"{name}-1.0.dist-info/METADATA", f"Name: {name}\nVersion: 1.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    finding = next(finding for finding in doctor.examine(empty) if finding.topic == "Packages")
    assert finding.status == "failed"
    assert "overwrite each other" in finding.detail
