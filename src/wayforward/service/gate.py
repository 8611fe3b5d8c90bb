"""What every request passes through: who may call, a quick 429, a line in the log, and a last resort."""

import asyncio
import time
from collections.abc import Callable, Collection, Mapping
from http import HTTPMethod, HTTPStatus

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wayforward.service.access import TOKEN_VARIABLE, names_loopback, shows_token
from wayforward.service.logs import log, log_failure
from wayforward.service.refusals import RefusalError, busy

HEALTH = "/healthz"


class Gate:
    def __init__(
        self,
        app: ASGIApp,
        *,
        token: str | None,
        paths: Collection[str],
        is_full: Callable[[], bool],
        any_host: bool = False,
        pages: Mapping[str, ASGIApp],
    ) -> None:
        self._app, self._token, self._paths = app, token, paths
        self._is_full, self._busy = is_full, busy().response()
        self._any_host, self._turned_away, self._pages = any_host, 0, pages

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def logged(message: Message) -> None:
            if message["type"] == "http.response.start" and scope["path"] != HEALTH:
                self._log(scope, message["status"], time.perf_counter() - started)
            await send(message)

        try:
            page = self._pages.get(scope["path"]) if scope["method"] in ("GET", "HEAD") else None
            self._check_caller(scope, is_page=page is not None)
            if page is not None:
                return await page(scope, receive, send)
            # FastAPI's routing would be most of a 429's time, and the model waits for that time too.
            no_room = scope["method"] == "POST" and scope["path"] in self._paths and self._is_full()
            await (self._busy if no_room else self._app)(scope, receive, logged)
        except RefusalError as refusal:
            await refusal.response()(scope, receive, logged)
        except Exception as error:  # Left to uvicorn, it would be logged with its text.
            log_failure(error)
            failure = RefusalError(500, "The model or the service failed. Its log says where.")
            await failure.response()(scope, receive, logged)

    def _check_caller(self, scope: Scope, *, is_page: bool) -> None:
        if scope["path"] == HEALTH:
            return
        headers = Headers(scope=scope)
        if self._token is not None:
            if not is_page and not shows_token(headers.get("authorization", ""), self._token):
                raise RefusalError(401, "Send the token as Authorization: Bearer TOKEN.", "Authorization")
        elif not self._any_host and not names_loopback(headers.get("host", "")):
            detail = f"Without {TOKEN_VARIABLE}, the service answers only as localhost or a loopback address."
            raise RefusalError(403, detail, "Host")

    def _log(self, scope: Scope, status: int, seconds: float) -> None:
        """429s are only counted: writing a line for each would slow them when they come fastest."""
        if status != HTTPStatus.TOO_MANY_REQUESTS:
            log.info("%s %d %.0f ms", self._route(scope), status, 1000 * seconds)
            return
        if not self._turned_away:
            asyncio.get_running_loop().call_later(1, self._log_turned_away)
        self._turned_away += 1

    def _log_turned_away(self) -> None:
        log.warning("The queue was full: %d got 429 in the last second", self._turned_away)
        self._turned_away = 0

    def _route(self, scope: Scope) -> str:
        """Nothing that a caller made up, since that could be an applicant's."""
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "-"
        return f"{method} {scope['path'] if scope['path'] in self._paths else '-'}"
