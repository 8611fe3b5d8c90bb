"""The process: HTTP in one thread, and the model in the thread that loaded it."""

import signal
import socket
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

import uvicorn

from wayforward.errors import WayforwardError, quoted
from wayforward.explainer import Explainer, fitted_of
from wayforward.methods.exact import Exact
from wayforward.models.fingerprint import fingerprint_rows
from wayforward.service.batching import Batcher
from wayforward.service.capacity import Capacity
from wayforward.service.intake import Intake
from wayforward.service.logs import keeping_log, log
from wayforward.service.post import Post
from wayforward.service.routes import build_app
from wayforward.service.rows import RowReader

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGINT", "SIGHUP") if hasattr(signal, name)]
# The HTTP thread waits this long for the interpreter after each system call. Python's 5 ms slows refusals.
# uvloop, which uvicorn uses where it is installed, saves most of those waits.
_SWITCH_SECONDS = 0.0005
# Longer than the usual 60 s of a proxy, which answers 502 if it reuses a connection just as it closes.
_IDLE_SECONDS = 75
_MOST_HEADER_BYTES = 65_536


def run(
    explainer: Explainer,
    *,
    host: str,
    port: int,
    token: str | None,
    capacity: Capacity,
    any_host: bool = False,
    rivals: Sequence[Any] = (),
    post: Post | None = None,
    examples: Path | None = None,
    on_start: Callable[[str], object] | None = None,
) -> None:
    """Serve until a signal, then finish the requests in hand. `on_start` is told the URL."""
    reader = RowReader(fitted_of(explainer).world.schema)
    batcher = Batcher(reader, capacity)
    app = build_app(
        explainer,
        Intake(reader, batcher, capacity),
        capacity,
        token,
        any_host=any_host,
        rivals=rivals,
        post=post,
        examples=examples,
    )
    # uvicorn's access log would show whatever a caller put in the path or the query.
    config = uvicorn.Config(
        app,
        # httptools would keep headers of any length, and drop the body of a request that offers HTTP/2.
        http="h11",
        h11_max_incomplete_event_size=_MOST_HEADER_BYTES,
        access_log=False,
        log_level="error",  # It would warn of each offer of HTTP/2, which Java's client makes by default.
        lifespan="off",
        ws="none",
        timeout_keep_alive=_IDLE_SECONDS,
    )
    server = uvicorn.Server(config)

    def serve_http(listener: socket.socket) -> None:
        try:
            server.run([listener])
        finally:
            batcher.close()

    with _listen(host, port) as listener, keeping_log():
        _warm_up(explainer)
        _stop_on_signals(server)
        sys.setswitchinterval(_SWITCH_SECONDS)
        log.info("Listening on %s", _url(listener))
        threading.Thread(target=serve_http, args=[listener], daemon=True).start()
        if on_start is not None:
            threading.Thread(target=on_start, args=[_url(listener)], daemon=True).start()
        batcher.work_until_closed()
        if not server.should_exit:
            raise RuntimeError("The HTTP server stopped by itself.")
        log.info("Stopped")


def _warm_up(explainer: Explainer) -> None:
    """The exact engine may take a minute to compile, which must not fall on the first caller."""
    if isinstance(explainer.method_, Exact):
        with suppress(WayforwardError), warnings.catch_warnings(action="ignore"):
            explainer.explain(fingerprint_rows(fitted_of(explainer).world.schema), effort="fast")


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, TypeError) as error:
        raise WayforwardError(f"Cannot listen on {quoted(host)}, port {port}: {error}") from None
    # Connections inherit this. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _stop_on_signals(server: uvicorn.Server) -> None:
    def stop(number: int, frame: FrameType | None) -> None:
        server.should_exit = True
        if number == signal.SIGINT:  # A second Ctrl-C does not wait.
            signal.signal(number, signal.SIG_DFL)

    for number in _SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, stop)
