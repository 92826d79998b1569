"""Listen on a port, and serve for as long as a run lasts."""

import ipaddress
import socket
import ssl
import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import uvicorn

from sightlist.errors import SettingsError
from sightlist.operation import Operation
from sightlist.options import PathLike
from sightlist.pipeline.run import Watch
from sightlist.server.app import make_app
from sightlist.server.context import Context

if TYPE_CHECKING:
    from sightlist.api import Sightlist

# Longer than clients and proxies keep an idle connection, or it could close under their request.
_KEEP_ALIVE = 75


@dataclass(frozen=True)
class Serving:
    watch: Watch
    """Stopping it stops the server too."""
    url: str
    setup_url: str | None
    """While there is no administrator: whoever opens it creates one."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.watch.close()


class Listener:
    """Made before the models load, so that a wrong port or certificate fails at once."""

    def __init__(
        self, host: str, port: int, tls: tuple[PathLike, PathLike] | None, allow_insecure_http: bool
    ) -> None:
        self._tls, self._serving = tls and _tls_context(*tls), False
        try:
            family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            ip_address = ipaddress.ip_address(address[0])
            if not (ip_address.is_loopback or tls or allow_insecure_http):
                raise SettingsError(
                    f"Refusing to serve plain HTTP on {host}, which is not a loopback address: "
                    "passwords and faces would cross the network unencrypted. Pass --tls-cert and "
                    "--tls-key (Python: tls=). If only a TLS proxy or this machine can reach the "
                    "port, pass --allow-insecure-http (Python: allow_insecure_http=True)."
                )
            self._socket = socket.create_server(address, family=family, backlog=512)
        except (OSError, OverflowError, UnicodeError) as error:
            reason = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
            raise SettingsError(f"Cannot listen on {host}:{port}: {reason}.") from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # A container's hostname does not resolve outside it, and without TLS the port is meant to
        # be reached from this machine or through a proxy.
        wildcard_host = socket.gethostname() if tls else "localhost"
        shown = wildcard_host if ip_address.is_unspecified else host
        shown = f"[{shown}]" if ":" in shown else shown
        self._url = f"http{'s' if tls else ''}://{shown}:{self._socket.getsockname()[1]}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._serving:
            self._socket.close()

    def serve(self, sightlist: "Sightlist", operation: Operation) -> Serving:
        context = Context(sightlist, operation)
        config = uvicorn.Config(
            make_app(context),
            log_config=None,
            access_log=False,  # queries hold names
            server_header=False,
            lifespan="off",
            ws="none",
            loop="asyncio",
            timeout_keep_alive=_KEEP_ALIVE,
            timeout_graceful_shutdown=1,
        )
        config.load()
        config.ssl = self._tls
        server = uvicorn.Server(config)

        def run(_: threading.Event) -> None:
            with self._socket:
                server.run([self._socket])

        def end(ended: threading.Event) -> None:
            ended.wait()
            context.broadcast.close()
            server.should_exit = True

        self._serving = True
        operation.watch.accompany(run)
        operation.watch.accompany(end)
        setup = context.setup_token and f"{self._url}/login#setup={context.setup_token}"
        return Serving(operation.watch, self._url, setup)


def _tls_context(certificate: PathLike, key: PathLike) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        mismatch = "they are not a PEM certificate and its unencrypted key"
        reason = mismatch if isinstance(error, ssl.SSLError) else error.strerror
        raise SettingsError(f"Cannot use {certificate} and {key} for TLS: {reason}.") from None
    return context
