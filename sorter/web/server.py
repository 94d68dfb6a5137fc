"""Serves the console on loopback and, while a password is set, on the network."""

import asyncio
import contextlib
import logging
import socket
import threading

import uvicorn

from sorter.core.errors import SorterError
from sorter.core.tls import server_context
from sorter.station.controls import Controls
from sorter.station.live import Station
from sorter.web.app import build_app
from sorter.web.logins import Logins

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
_RETRY_S = 5.0
_MOST_CONNECTIONS = 200
_STALLED_MS = 60_000  # then a client that takes nothing is cut off


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """A stream of events never ends by itself."""

        def hang_up() -> None:
            for connection in list(self.server_state.connections):
                connection.transport.abort()

        asyncio.get_running_loop().call_later(0.5, hang_up)
        await super().shutdown(sockets)


def serve_console(station: Station, controls: Controls, stop: threading.Event) -> None:
    """A port that is taken, or a bad certificate, is a warning; the line sorts on."""
    logins, settings = Logins(station.data), station.settings.console
    app, port = build_app(station, controls, logins), settings.port

    def wanted_address() -> str:
        try:
            return settings.address if logins.credentials() else LOOPBACK
        except SorterError:
            return LOOPBACK

    def renewed() -> list[int]:
        with contextlib.suppress(OSError):
            files = settings.certificate_file, settings.key_file
            return [file.stat().st_mtime_ns for file in files if file]
        return []

    while not stop.is_set():
        address, certified = wanted_address(), renewed()
        try:
            server_context(settings)
            family = socket.AF_INET6 if ":" in address else socket.AF_INET
            listener = socket.create_server((address, port), family=family)
        except (OSError, SorterError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            problem = f"the console cannot listen on {address} port {port} ({cause})"
            if problem != station.warnings["console"]:
                log.warning("%s", problem)
            station.warnings["console"], station.console_url = problem, None
            stop.wait(_RETRY_S)
            continue
        # Else an answer written in two parts waits 40 ms for the first to be acknowledged.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if hasattr(socket, "TCP_USER_TIMEOUT"):
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _STALLED_MS)
        port = listener.getsockname()[1]
        host = f"[{address}]" if ":" in address else address
        host = f"{socket.gethostname()}.local" if address in ("0.0.0.0", "::") else host
        scheme = "https" if settings.certificate_file else "http"
        station.warnings["console"], station.console_url = None, f"{scheme}://{host}:{port}/"
        log.info("The console is at %s", station.console_url)
        config = uvicorn.Config(
            app,
            log_config=None,
            log_level="error",
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            limit_concurrency=_MOST_CONNECTIONS,
            timeout_graceful_shutdown=2,
            ssl_certfile=settings.certificate_file,
            ssl_keyfile=settings.key_file,
        )
        server = _Server(config)
        thread = threading.Thread(target=server.run, args=[[listener]], name="console", daemon=True)
        thread.start()
        while not stop.wait(0.5) and (wanted_address(), renewed()) == (address, certified):
            pass
        server.should_exit = True
        thread.join(_RETRY_S)
        listener.close()
