"""From a request to its results, refusing as early as possible what is too much."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

from fastapi import Request, Response
from pydantic_core import to_json
from starlette.requests import ClientDisconnect

from wayforward.service.batching import Batcher
from wayforward.service.bodies import Body
from wayforward.service.capacity import Capacity
from wayforward.service.questions import Question, Record
from wayforward.service.refusals import RefusalError, busy, hung_up
from wayforward.service.rows import Cells, RowReader

B = TypeVar("B", bound=Body)

# A caller that stalls would otherwise keep its place in the queue, and hold up a shutdown.
_SECONDS_FOR_A_BODY, _SECONDS_FOR_A_FILE = 10, 60
_JSON, _FILE = "application/json", "application/octet-stream"
_MOST_FILES = 2


class Intake:
    def __init__(self, reader: RowReader, batcher: Batcher, capacity: Capacity) -> None:
        self._reader, self._batcher, self._capacity = reader, batcher, capacity
        self._in_hand, self._files = 0, asyncio.Semaphore(_MOST_FILES)

    def is_full(self) -> bool:
        return self._in_hand >= self._capacity.max_queue

    async def respond(self, request: Request, kind: type[B], ask: Callable[[B], Question]) -> Response:
        with self._taken():
            body = await self._body(request, _JSON, self._capacity.max_body_bytes)
            question, rows = self._checked(kind.parse(body), ask)
            return _as_response({"results": await self._results(request, question, rows)})

    async def respond_aside(
        self, request: Request, answer: Callable[[bytes], Any], *, is_file: bool = False
    ) -> Response:
        """For an answer that needs no model. Only a few files are in hand at a time, since they are large."""
        if is_file and self._files.locked():
            raise busy()
        kind, most = (
            (_FILE, self._capacity.max_file_bytes) if is_file else (_JSON, self._capacity.max_body_bytes)
        )
        with self._taken():
            async with self._files if is_file else nullcontext():
                body = await self._body(request, kind, most)
                return await asyncio.to_thread(lambda: _as_response(answer(body)))

    @contextmanager
    def _taken(self) -> Iterator[None]:
        """A request counts from before its body is read, which is what bounds the memory."""
        if self.is_full():
            raise busy()
        self._in_hand += 1
        try:
            yield
        finally:
            self._in_hand -= 1

    async def _body(self, request: Request, kind: str, most: int) -> bytes:
        too_large = RefusalError(413, f"The body may have at most {most:,} bytes.", "body")
        if int(request.headers.get("content-length", 0)) > most:
            raise too_large
        # A web page can post a form or plain text to a port on its visitor's machine.
        if request.headers.get("content-type", "").partition(";")[0].strip().lower() != kind:
            raise RefusalError(415, f"Send the header Content-Type: {kind}.", "Content-Type")
        body, seconds = bytearray(), _SECONDS_FOR_A_FILE if kind == _FILE else _SECONDS_FOR_A_BODY
        try:
            async with asyncio.timeout(seconds):
                async for part in request.stream():
                    body += part
                    if len(body) > most:
                        raise too_large
        except ClientDisconnect:
            raise hung_up() from None
        except TimeoutError:
            raise RefusalError(408, f"The body must arrive within {seconds} s.", "body") from None
        return bytes(body)

    def _checked(self, body: B, ask: Callable[[B], Question]) -> tuple[Question, list[Cells | str]]:
        capacity, n_rows = self._capacity, len(body.rows)
        if n_rows > capacity.max_rows:
            raise RefusalError(422, f"There are {n_rows:,} rows; the limit is {capacity.max_rows:,}.", "rows")
        question = ask(body)
        if (work := n_rows * question.work_a_row) > capacity.max_work:
            raise RefusalError(
                422,
                f"This is {work:,} units of work, at {question.work_a_row:,} a row; the limit is "
                f"{capacity.max_work:,}. Send fewer rows, or lower effort, n_plans or proof_limit.",
                "rows",
            )
        rows = [self._reader.read(row) for row in body.rows]
        for at, problem in enumerate(rows if question.unreadable is None else ()):
            if isinstance(problem, str):  # Left out, it would go unnoticed in a total.
                raise RefusalError(422, f"Row {at} cannot be read. {problem}", "rows")
        return question, rows

    async def _results(self, request: Request, question: Question, rows: list[Cells | str]) -> list[Record]:
        readable = [row for row in rows if not isinstance(row, str)]
        if (unreadable := question.unreadable) is None:
            return await _while_wanted(request, self._batcher.submit(question, readable))
        records = iter(
            await _while_wanted(request, self._batcher.submit(question, readable)) if readable else ()
        )
        return [
            {"row": position, **(unreadable(row) if isinstance(row, str) else next(records))}
            for position, row in enumerate(rows)
        ]


def _as_response(answer: Any) -> Response:
    return Response(
        to_json(answer, inf_nan_mode="null"), media_type=_JSON, headers={"Cache-Control": "no-store"}
    )


async def _while_wanted(request: Request, job: Future[list[Record]]) -> list[Record]:
    """Otherwise callers that time out and try again would fill the queue with work that nobody reads."""
    records = asyncio.wrap_future(job)
    hang_up = asyncio.ensure_future(request.receive())  # After the body, there is no other message.
    try:
        await asyncio.wait((records, hang_up), return_when=asyncio.FIRST_COMPLETED)
        if not records.done():
            raise hung_up()
        return records.result()
    finally:
        hang_up.cancel()
        records.cancel()
