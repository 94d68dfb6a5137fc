"""Serves a station's console: on loopback, or on the network while a password is set."""

import asyncio
import contextlib
import functools
import logging
import socket
import threading
from collections.abc import Callable
from typing import NamedTuple

import uvicorn
from starlette.types import ASGIApp

from sorter.core.errors import SorterError
from sorter.core.settings.console import ConsoleSettings
from sorter.core.tls import server_context
from sorter.station.controls import Controls
from sorter.station.live import Station
from sorter.web.app import build_app
from sorter.web.guard import LOOPBACK
from sorter.web.logins import Logins

log = logging.getLogger(__name__)

# None of these is critical; each was chosen to be long or large enough for ordinary use.
_CHECK_INTERVAL_S = 0.5  # between checks for a new password or certificate
_RETRY_S = 5.0  # between attempts to listen
_HANG_UP_AFTER_S = 0.5  # at shutdown, answers have this long to finish
_JOIN_S = 5.0
_MAX_CONNECTIONS = 200
_STALLED_CLIENT_MS = 60_000  # a client that takes no data for this long is cut off


class _Binding(NamedTuple):
    """How the console should be served. When this changes, the server is started again."""

    address: str
    certificate_times_ns: list[int]  # when the certificate and its key were last modified


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Stop, and cut off the connections that remain: a stream of events never ends."""

        def hang_up() -> None:
            for connection in list(self.server_state.connections):
                connection.transport.abort()

        asyncio.get_running_loop().call_later(_HANG_UP_AFTER_S, hang_up)
        await super().shutdown(sockets)


def prepare_console(station: Station, controls: Controls) -> Callable[[threading.Event], None]:
    """Build the console, and return a function that serves it until its event is set."""
    logins = Logins(station.data)
    return functools.partial(_serve, station, logins, build_app(station, controls, logins))


def _serve(station: Station, logins: Logins, app: ASGIApp, stop: threading.Event) -> None:
    """A busy port or a bad certificate is a warning, and is retried."""
    settings = station.settings.console
    port = settings.port
    while not stop.is_set():
        binding = _wanted_binding(settings, logins)
        try:
            server_context(settings)  # only to check the certificate
            listener = _listen(binding.address, port)
        except (OSError, SorterError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            problem = f"the console cannot listen on {binding.address} port {port} ({cause})"
            if problem != station.warnings["console"]:
                log.warning("%s", problem)
            station.warnings["console"], station.console_url = problem, None
            stop.wait(_RETRY_S)
            continue
        _, port, *_ = listener.getsockname()  # a port that the system chose is kept from now on
        station.warnings["console"] = None
        station.console_url = _url(settings, binding.address, port)
        log.info("The console is at %s", station.console_url)
        server = _Server(_config(app, settings))
        thread = threading.Thread(target=server.run, args=[[listener]], name="console", daemon=True)
        thread.start()
        while not stop.wait(_CHECK_INTERVAL_S) and _wanted_binding(settings, logins) == binding:
            pass
        server.should_exit = True
        thread.join(_JOIN_S)
        listener.close()


def _wanted_binding(settings: ConsoleSettings, logins: Logins) -> _Binding:
    """Loopback unless a password is set and can be read."""
    address, times_ns = LOOPBACK, []
    with contextlib.suppress(SorterError):
        address = settings.address if logins.credentials() else LOOPBACK
    with contextlib.suppress(OSError):
        files = settings.certificate_file, settings.key_file
        times_ns = [file.stat().st_mtime_ns for file in files if file]
    return _Binding(address, times_ns)


def _listen(address: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    listener = socket.create_server((address, port), family=family)
    # Without this, an answer written in two parts waits 40 ms for the first to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # only Linux has it
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _STALLED_CLIENT_MS)
    return listener


def _url(settings: ConsoleSettings, address: str, port: int) -> str:
    """What a user should type into a browser."""
    if address in ("0.0.0.0", "::"):
        host = f"{socket.gethostname()}.local"
    else:
        host = f"[{address}]" if ":" in address else address
    return f"{'https' if settings.certificate_file else 'http'}://{host}:{port}/"


def _config(app: ASGIApp, settings: ConsoleSettings) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        log_config=None,
        log_level="error",
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        limit_concurrency=_MAX_CONNECTIONS,
        timeout_graceful_shutdown=2,
        ssl_certfile=settings.certificate_file,
        ssl_keyfile=settings.key_file,
    )
