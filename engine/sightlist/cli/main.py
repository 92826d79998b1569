"""The entry point."""

import gc
import io
import logging
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from sightlist.cli import (
    accounts,
    backups,
    calibrate,
    evaluate,
    machine,
    models,
    people,
    queries,
    records,
    serving,
    watching,
)
from sightlist.cli.common import Common, with_common
from sightlist.cli.help import configure_help
from sightlist.cli.output import Messages
from sightlist.errors import SightlistError
from sightlist.processes import ONE_THREAD

log = logging.getLogger("sightlist")

_COMMAND_SECTIONS: dict[str, dict[str, Callable[..., None] | typer.Typer]] = {
    "Get started": {"demo": watching.demo, "doctor": machine.doctor, "bench": machine.bench},
    "Manage the list": {"enroll": people.enroll, "people": people.app},
    "Watch cameras and recordings": {
        "watch": watching.watch,
        "probe": watching.probe,
        "hits": records.hits,
    },
    "Search photos and clips": {
        "identify": queries.identify,
        "verify": queries.verify,
        "detect": queries.detect,
    },
    "Run the console and HTTP API": {
        "serve": serving.serve,
        "users": accounts.users,
        "tokens": accounts.tokens,
    },
    "Maintain the store": {
        "backup": backups.backup,
        "restore": backups.restore,
        "migrate": backups.migrate,
        "retention": records.retention,
        "log": records.log,
    },
    "Tune accuracy and models": {
        "calibrate": calibrate.calibrate,
        "export": models.export,
        "measure": models.measure,
        "evaluate": evaluate.app,
    },
}
_EXAMPLES = (
    "demo --out sightlist-demo",
    "doctor --device cuda",
    "bench door.mp4 --copies 4",
    "enroll people/",
    "enroll portrait.jpg --name 'Grace Hopper' --expires 2030-12-31",
    "people list",
    "people import people.xlsx --dry-run",
    "people remove 'Grace Hopper'",
    "watch recording.mp4 rtsp://camera.example/stream1",
    "watch --config streams.yaml --json",
    "probe --config streams.yaml",
    "hits --person 'Grace Hopper' --limit 10",
    "identify group.jpg",
    "verify passport.jpg selfie.jpg",
    "detect photos/ --json",
    "serve --config streams.yaml",
    "users add alice --role operator",
    "tokens add home-assistant --role viewer",
    "backup backup.db",
    "restore backup.db --replace",
    "migrate postgresql://sightlist@db.example/sightlist",
    "retention 14",
    "log --limit 20",
    "calibrate recordings/ --camera entrance",
    "export --precision int8 --footage door.mp4",
    "measure portraits/ --embedder embedder.json",
    "evaluate folder people/ --out report/",
)


def _print_version(context: typer.Context, is_requested: bool) -> None:
    if is_requested and not context.resilient_parsing:  # set during shell completion
        from importlib.metadata import version

        print("sightlist", version("sightlist"))
        raise typer.Exit


def _root(
    common: Common,
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Watch many cameras for the people on a list. Start with `sightlist demo`.

    `sightlist COMMAND --help` shows a command's options and an example.
    """


def _create_app() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(with_common(_root))
    for heading, commands in _COMMAND_SECTIONS.items():
        for name, command in commands.items():
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=name, rich_help_panel=heading)
            else:
                app.command(name, rich_help_panel=heading)(with_common(command))
    configure_help(app, _EXAMPLES)
    return app


app = _create_app()


def main() -> None:
    gc.disable()  # until `Common.open`
    os.environ.update(ONE_THREAD | os.environ)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name must not end a run in an ASCII locale
        sys.stdout.reconfigure(errors="backslashreplace")
    log.addHandler(Messages())
    log.setLevel(logging.INFO)
    try:
        app(prog_name="sightlist")
    except SightlistError as error:
        log.error("%s", error)
        sys.exit(1)
    except OSError as error:
        log.error("%s", f"{error.filename}: {error.strerror}" if error.filename else error)
        sys.exit(1)
