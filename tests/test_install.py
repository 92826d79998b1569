"""`scripts/create-venv.sh` with the real uv, offline, on a project that has no dependencies."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
UV = shutil.which("uv") or shutil.which("uv", path=ROOT / ".tools/uv/bin")
VERSION = f"3.{sys.version_info.minor}"
PYPROJECT = """
[build-system]
requires = ["uv_build"]
build-backend = "uv_build"

[project]
name = "sample"
version = "1"
requires-python = ">=3.12,<3.15"
"""

pytestmark = pytest.mark.skipif(UV is None, reason="uv is neither on PATH nor in .tools/uv")


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


class Checkout:
    """PATH holds only uv, shell utilities and pyenv-like shims that exist but fail."""

    def __init__(self, directory):
        self.root, self.bin = directory / "my checkout", directory / "bin"
        (self.root / "src/sample").mkdir(parents=True)
        (self.root / "src/sample/__init__.py").touch()
        (self.root / "constraints.txt").touch()
        (self.root / "pyproject.toml").write_text(PYPROJECT)
        (self.root / ".python-version").write_text(f"{VERSION}\n")
        for name in ("python3", f"python{VERSION}"):
            write_script(directory / "shims" / name, "exit 127")
        self.bin.mkdir()
        for program in (UV, *map(shutil.which, ("sh", "sed", "cat", "cksum"))):
            (self.bin / Path(program).name).symlink_to(program)
        with zipfile.ZipFile(directory / "pip-1-py3-none-any.whl", "w") as wheel:  # for --seed
            wheel.writestr(
                "pip-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: pip\nVersion: 1"
            )
            wheel.writestr("pip-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
            wheel.writestr("pip-1.dist-info/RECORD", "")
        self._environment = {
            "PATH": f"{directory / 'shims'}{os.pathsep}{self.bin}",
            "HOME": str(directory),
            "UV_OFFLINE": "1",
            "UV_PYTHON_DOWNLOADS": "never",
            "UV_FIND_LINKS": str(directory),
        }

    def add_interpreter(self):
        (self.bin / f"python{VERSION}").symlink_to(Path(sys.executable).resolve())

    def create_venv(self, python="", expected_code=0):
        command = ["sh", ROOT / "scripts/create-venv.sh", ".venv", python]
        result = subprocess.run(
            command, cwd=self.root, env=self._environment, capture_output=True, text=True
        )
        assert result.returncode == expected_code, result.stderr
        if expected_code == 0:
            subprocess.run([self.root / ".venv/bin/python", "-c", "import sample"], check=True)
        return result.stderr


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


def test_interpreter_is_found_behind_failing_shims_and_reused(checkout):
    checkout.add_interpreter()
    assert f"in .venv (Python {VERSION}." in checkout.create_venv()
    assert checkout.create_venv() == ""
    (marker := checkout.root / ".venv/marker").touch()
    (checkout.root / "constraints.txt").write_text("numpy==2\n")
    assert "Installing" in checkout.create_venv()
    assert marker.exists()


def test_venv_whose_interpreter_was_removed_is_replaced(checkout):
    checkout.add_interpreter()
    checkout.create_venv()
    (python := checkout.root / ".venv/bin/python").unlink()
    python.symlink_to("/nonexistent/python")
    assert "Replacing .venv" in checkout.create_venv()


def test_venv_of_an_unsupported_version_is_replaced(checkout):
    checkout.add_interpreter()
    checkout.create_venv()
    (python := checkout.root / ".venv/bin/python").unlink()
    patch = "import sys; sys.version_info = (3, 15, 1); sys.version = '3.15.1'"
    write_script(python, f'code=$2; shift 2; exec "{sys.executable}" -c "{patch}\n$code" "$@"')
    assert "Replacing .venv" in checkout.create_venv()


def test_other_supported_version_is_used_if_the_download_fails(checkout):
    checkout.add_interpreter()
    (checkout.root / ".python-version").write_text("3.13\n" if VERSION != "3.13" else "3.12\n")
    assert "The download failed: using " in checkout.create_venv()


def test_missing_interpreter_gives_installation_instruction(checkout):
    last_line = checkout.create_venv(expected_code=1).splitlines()[-1]
    assert f"install Python {VERSION} (python.org/downloads)" in last_line
    assert not (checkout.root / ".venv").exists()


def test_invalid_python_override_is_rejected(checkout):
    checkout.add_interpreter()
    message = checkout.create_venv("python3.9", expected_code=1)
    assert message.startswith("PYTHON=python3.9 is not a working Python >=3.12,<3.15")


def test_missing_uv_and_pip_give_installation_instruction(checkout):
    (checkout.bin / "uv").unlink()
    assert checkout.create_venv(expected_code=1).startswith("Install uv, or python3 with pip")
