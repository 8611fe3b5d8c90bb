"""From a request to its results, refusing as early as possible what is too much."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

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
_SECONDS_FOR_A_BODY = 10


class Intake:
    def __init__(self, reader: RowReader, batcher: Batcher, capacity: Capacity) -> None:
        self._reader, self._batcher, self._capacity = reader, batcher, capacity
        self._in_hand = 0

    def is_full(self) -> bool:
        return self._in_hand >= self._capacity.max_queue

    async def respond(self, request: Request, kind: type[B], ask: Callable[[B], Question]) -> Response:
        """A request counts from before its body is read, which is what bounds the memory."""
        if self.is_full():
            raise busy()
        self._in_hand += 1
        try:
            question, rows = self._checked(kind.parse(await self._body(request)), ask)
            results = await self._results(request, question, rows)
        finally:
            self._in_hand -= 1
        return Response(to_json({"results": results}, inf_nan_mode="null"), media_type="application/json")

    async def _body(self, request: Request) -> bytes:
        most = self._capacity.max_body_bytes
        too_large = RefusalError(413, f"The body may have at most {most:,} bytes.", "body")
        if int(request.headers.get("content-length", 0)) > most:
            raise too_large
        # A web page can post any other type to a port on its visitor's machine.
        if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise RefusalError(415, "Send the header Content-Type: application/json.", "Content-Type")
        body = bytearray()
        try:
            async with asyncio.timeout(_SECONDS_FOR_A_BODY):
                async for part in request.stream():
                    body += part
                    if len(body) > most:
                        raise too_large
        except ClientDisconnect:
            raise hung_up() from None
        except TimeoutError:
            raise RefusalError(408, f"The body must arrive within {_SECONDS_FOR_A_BODY} s.", "body") from None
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
