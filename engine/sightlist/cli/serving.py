"""The command for the console and the HTTP API."""

from pathlib import Path
from typing import Annotated

import typer

from sightlist.cli.common import Common
from sightlist.cli.output import reserve_stdout, say
from sightlist.cli.watching import Cluster, Config, Sources, Workers, report
from sightlist.errors import SettingsError
from sightlist.options import HOST, PORT


def serve(
    common: Common,
    sources: Sources = None,
    config: Config = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = HOST,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = PORT,
    tls_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Serve HTTPS with this PEM certificate.")
    ] = None,
    tls_key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its key, if that is in another file.")
    ] = None,
    allow_insecure_http: Annotated[
        bool,
        typer.Option(
            "--allow-insecure-http",
            help="Permit a non-loopback --host without TLS, such as behind a TLS proxy.",
        ),
    ] = False,
    workers: Workers = None,
    cluster: Cluster = None,
) -> None:
    """Watch cameras, with a web console to review hits and an HTTP API."""
    if tls_key and not tls_cert:
        raise SettingsError("--tls-key needs --tls-cert.")
    tls = (tls_cert, tls_key or tls_cert) if tls_cert else None
    with reserve_stdout(), common.open() as sightlist:
        serving = sightlist.serve(
            *sources or [],
            config=config,
            host=host,
            port=port,
            tls=tls,
            allow_insecure_http=allow_insecure_http,
            workers=workers,
            cluster=cluster,
        )
        say(f"The console is at {serving.url}")
        if serving.setup_url:
            say(f"There is no administrator yet. Create one at {serving.setup_url}", "bold")
            say("Or run: sightlist users add NAME --role administrator")
        report(common, serving.watch)
