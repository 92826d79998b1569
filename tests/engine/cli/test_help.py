import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Annotated, Literal

import pytest
import typer
from typer.testing import CliRunner

from sightlist.cli import main
from sightlist.cli.help import configure_help
from sightlist_training import cli as training

type Color = Literal["red", "green"]

COMMANDS = {
    "sightlist": typer.main.get_command(main.app),
    "sightlist-train": typer.main.get_command(training.app),
}


def walk_contexts(command, name, parent=None):
    context = typer.Context(command, parent, info_name=name, terminal_width=200)
    yield context
    for child_name, child in getattr(command, "commands", {}).items():
        yield from walk_contexts(child, child_name, context)


CONTEXTS = {
    context.command_path: context
    for name, command in COMMANDS.items()
    for context in walk_contexts(command, name)
}


@pytest.mark.parametrize("command_path", CONTEXTS)
def test_help_lists_every_option_without_type_names(command_path):
    context = CONTEXTS[command_path]
    text = context.get_help()
    assert text.startswith(f"Usage: {command_path} [OPTIONS]")
    assert not re.search(r"<(bool|str|int|float|path|list|[A-Z]\w+)\b|\[default|[<>]=", text)
    assert "{" not in text.splitlines()[0]
    for option in context.command.params:
        if option.param_type_name == "option" and not option.hidden:
            flags = ", ".join(option.opts + option.secondary_opts)
            metavar = "" if option.is_flag else r" [A-Z]\S*"
            assert re.search(rf"^  {flags}{metavar}(  |$)", text, re.MULTILINE), flags


def test_root_help_groups_commands_by_job():
    text = CONTEXTS["sightlist"].get_help()
    assert "Commands:" not in text
    assert re.search(r"Manage the list:\n  enroll +Put people on the list\.\n  people ", text)
    for name in COMMANDS["sightlist"].commands:
        assert len(re.findall(rf"^  {name}  ", text, re.MULTILINE)) == 1


@pytest.mark.parametrize("command_path", [path for path in CONTEXTS if path.count(" ") == 1])
def test_top_level_command_has_examples_that_parse(command_path):
    examples = re.findall(rf"^  ({command_path}\b.*)", CONTEXTS[command_path].get_help(), re.M)
    assert examples
    for example in examples:
        name, *arguments = shlex.split(example)
        command = COMMANDS[name]
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        command.make_context(name, arguments)  # raises on an unknown option or an invalid value


def test_metavars_choices_and_defaults_are_derived_from_the_signature():
    app = typer.Typer(add_completion=False)

    @app.command()
    def paint(
        walls: list[Path],
        color: Color = "red",
        trim_colors: Annotated[list[Color] | None, typer.Option("--trim")] = None,
        coats: Annotated[int, typer.Option(min=0, max=10**9)] = 0,
        log: Path | None = None,
        brand: Annotated[str | None, typer.Option(show_default="any")] = None,
        primer: bool = True,
    ):
        print(color, trim_colors)

    configure_help(app, ["paint north.obj"])
    lines = CliRunner().invoke(app, ["--help"]).stdout.splitlines()
    assert {" ".join(line.split()) for line in lines} >= {
        "Usage: paint [OPTIONS] WALLS...",
        "--color COLOR One of: red, green. Default: red.",
        "--trim TRIM One of: red, green.",
        "--coats N Default: 0.",
        "--log PATH",
        "--brand BRAND Default: any.",
        "--primer, --no-primer Default: --primer.",
    }
    assert CliRunner().invoke(app, ["a", "--trim", "green"]).stdout == "red ['green']\n"
    result = CliRunner().invoke(app, ["a", "--color", "blue"])
    assert result.exit_code == 2
    assert "'blue' is not one of 'red', 'green'" in result.stderr


def test_help_imports_no_heavy_module():
    command = [sys.executable, "-X", "importtime", "-m", "sightlist", "watch", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    modules = set(re.findall(r"\| +(\S+)$", result.stderr, re.MULTILINE))
    assert "typer" in modules
    assert not {"numpy", "av", "cv2", "sqlalchemy", "onnxruntime", "openvino"} & modules


def test_installed_bash_completion_offers_commands_options_and_choices(tmp_path):
    script = """
        set -e
        sightlist --install-completion > /dev/null
        source ~/.bashrc
        completer=$(complete -p sightlist | awk '{print $(NF - 1)}')
        for line in 'pe' 'people imp' 'watch --min-f' '--version watch --device c' 'enroll fil'; do
            COMP_WORDS=(sightlist $line) COMP_CWORD=$(wc -w <<< "$line")
            "$completer" sightlist
            echo $(printf '%s\\n' "${COMPREPLY[@]}" | sort)
        done
    """
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"HOME": str(tmp_path), "PATH": search_path}
    output = subprocess.check_output(["bash", "-c", script], env=environment, text=True)
    # An empty reply makes bash complete file names.
    expected = ["people", "import import-embeddings", "--min-face", "cpu cuda", ""]
    assert output.splitlines() == expected
