"""Measure every figure of docs/performance.md again, and redraw its plots.

The page names its own commands: what `python -m benchmarks.NAME` prints replaces the lines between
`<!-- NAME -->` and `<!-- end -->`. Leave the machine idle meanwhile.
"""

import argparse
import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from sightlist.timing import cores
from sightlist_export import runtimes

PAGE = Path(__file__).parents[1] / "docs/performance.md"
BLOCK = re.compile(r"^<!-- (?!end)(.+?) -->\n(.*?)^<!-- end -->", re.MULTILINE | re.DOTALL)
PLOTTED = "peers", "cameras"


def machine():
    core = runtimes.openvino().Core()
    name = core.get_property("CPU", "FULL_DEVICE_NAME").strip()
    abilities = core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    kinds = ", ".join(kind for kind in ("BF16", "INT8") if kind in abilities) or "FP32 alone"
    packages = {"OpenVINO": "openvino", "PyAV": "av", "OpenCV": "opencv-python-headless"}
    versions = ", ".join(f"{label} {version(package)}" for label, package in packages.items())
    return (
        f"Measured on {cores()} cores of {name} ({platform.machine()}; {kinds}), with Python "
        f"{platform.python_version()},\n{versions}."
    )


def measured(command, insightface):
    if command == "machine":
        return machine()
    name, *arguments = command.split()
    if name in PLOTTED:
        arguments += ["--plot", PAGE.with_name(f"{name}.png")]
        arguments += ["--insightface", insightface] if insightface else []
    program = [sys.executable, "-m", f"benchmarks.{name}", *arguments]
    return subprocess.check_output(program, text=True).strip()


def main():
    commands = {block[1].split()[0]: block[1] for block in BLOCK.finditer(PAGE.read_text())}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"only these, of {', '.join(commands)}")
    parser.add_argument("--insightface", metavar="PYTHON", help="an interpreter that has it")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(commands):
        parser.error(f"the page has no part {', '.join(unknown)}")
    for command in (commands[name] for name in options.parts or commands):
        print(f"Measuring {command}.", file=sys.stderr)
        text, page = measured(command, options.insightface), PAGE.read_text()
        start, end = next(b.span(2) for b in BLOCK.finditer(page) if b[1] == command)
        PAGE.write_text(f"{page[:start]}\n{text}\n\n{page[end:]}")


if __name__ == "__main__":
    main()
