"""Inspect the installation and the machine for NVIDIA GPU support, without loading the driver."""

import os
from importlib.util import find_spec
from pathlib import Path

_ROOT = Path("/")
# The desktop and server driver, Jetson Orin's memory manager, and a Jetson's root file system.
_DRIVER_FILES = ("dev/nvidiactl", "dev/nvmap", "etc/nv_tegra_release")
_NVIDIA_PCI_VENDOR, _DISPLAY_PCI_CLASS = "0x10de", "0x03"


def is_gpu_disabled() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")


def is_gpu_extra_installed() -> bool:
    """Every GPU extra installs pycuda. It counts even if it fails to import."""
    return find_spec("pycuda") is not None


def has_driver_files() -> bool:
    return any((_ROOT / path).exists() for path in _DRIVER_FILES)


def is_gpu_present() -> bool:
    """The PCI bus lists a GPU even if its kernel module failed to load."""
    return has_driver_files() or any(
        vendor_path.read_text().strip() == _NVIDIA_PCI_VENDOR
        and vendor_path.with_name("class").read_text().startswith(_DISPLAY_PCI_CLASS)
        for vendor_path in _ROOT.glob("sys/bus/pci/devices/*/vendor")
    )
