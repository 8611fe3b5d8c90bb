"""Saying no to a request, without repeating its rows."""

from collections.abc import Iterator
from contextlib import contextmanager

from fastapi.responses import JSONResponse
from pydantic import BaseModel

from wayforward.errors import WayforwardError

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 408: {"Connection": "close"}, 429: {"Retry-After": "1"}}


class Refusal(BaseModel):
    detail: str
    field: str | None


class RefusalError(Exception):
    def __init__(self, status: int, detail: str, field: str | None = None) -> None:
        super().__init__(detail)
        self.status, self.detail, self.field = status, detail, field

    def response(self) -> JSONResponse:
        body = Refusal(detail=self.detail, field=self.field).model_dump()
        return JSONResponse(body, self.status, _HEADERS.get(self.status))


def busy() -> RefusalError:
    return RefusalError(429, "The queue is full. Try again shortly.")


def hung_up() -> RefusalError:
    """Only the log sees it. The number is nginx's."""
    return RefusalError(499, "The caller hung up.")


@contextmanager
def blaming(field: str) -> Iterator[None]:
    """Turn the library's complaint about an option into a 422 that names its field."""
    try:
        yield
    except WayforwardError as error:
        raise RefusalError(422, str(error), field) from None
    except OverflowError:
        raise RefusalError(422, f"A number in {field} is too large.", field) from None
