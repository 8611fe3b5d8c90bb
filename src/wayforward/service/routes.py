"""The routes."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.security import HTTPBearer
from pydantic import BaseModel
from pydantic_core import to_json
from starlette.exceptions import HTTPException

from wayforward._version import __version__
from wayforward.explainer import Explainer, fitted_of
from wayforward.service import clerical
from wayforward.service.bodies import (
    AuditBody,
    ExplainBody,
    LettersBody,
    LeversBody,
    PortfolioBody,
    RowsBody,
    Sent,
    SimulateBody,
)
from wayforward.service.capacity import Capacity
from wayforward.service.description import describe
from wayforward.service.gate import HEALTH, Gate
from wayforward.service.intake import Intake
from wayforward.service.pages import pages
from wayforward.service.post import Post
from wayforward.service.questions import blocking, explaining, levering, simulating, writing
from wayforward.service.refusals import Refusal, RefusalError
from wayforward.service.rows import RowReader
from wayforward.service.shapes import (
    Audits,
    Blockers,
    Cases,
    Checks,
    Explanations,
    Letters,
    Levers,
    Simulations,
    body_schemas,
)

_REFUSALS = {
    400: "The body is not JSON.",
    401: "The token is missing or wrong.",
    403: "There is no token, and Host is not a loopback name.",
    408: "The body came too slowly.",
    413: "The body is too large.",
    415: "The content type is wrong.",
    422: "A field is wrong, or the request has too many rows or too much work.",
    429: "The queue is full.",
    500: "The model is down or its answer cannot be read, or the service failed. The request may be sound.",
}
_SCHEMAS = "#/components/schemas/{model}"


def build_app(
    explainer: Explainer,
    intake: Intake,
    capacity: Capacity,
    token: str | None,
    *,
    any_host: bool = False,
    rivals: Sequence[Any] = (),
    post: Post | None = None,
    examples: Path | None = None,
) -> FastAPI:
    """`examples` is a file of made-up cases, for the workbench to offer."""
    post, fitted = post or Post(), fitted_of(explainer)
    reader = RowReader(fitted.world.schema)
    prepared = fitted.rivals(rivals)
    # FastAPI's documentation pages would load scripts from another site.
    app = FastAPI(
        title="wayforward",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,  # Behind a proxy with TLS, the redirect would be to plain HTTP.
        exception_handlers={HTTPException: _no_such_route},
        generate_unique_id_function=lambda route: route.name,
    )
    description = to_json(
        describe(fitted, capacity, post) | {"rivals": len(rivals), "has_examples": examples is not None},
        inf_nan_mode="null",
    )
    # The gate checks callers. These only put that in the description.
    guarded: dict[str, Any] = {"responses": _refusals() if any_host else _refusals(403)}
    if token is not None:
        bearer = HTTPBearer(scheme_name="token", auto_error=False)
        guarded = {"responses": _refusals(401), "dependencies": [Depends(bearer)]}

    def taking(
        body: type[Sent], answer: type[BaseModel], about: str = "One result a row, in order."
    ) -> dict[str, Any]:
        """The intake reads the body, since FastAPI would take all of it before any limit applied."""
        content = {"application/json": {"schema": {"$ref": _SCHEMAS.format(model=body.__name__)}}}
        return guarded | {
            "response_model": answer,
            "response_description": about,
            "responses": guarded["responses"] | _refusals(400, 408, 413, 415, 422, 429, 500),
            "openapi_extra": {"requestBody": {"required": True, "content": content}},
        }

    @app.post("/v1/explain", **taking(ExplainBody, Explanations))
    async def explain(request: Request) -> Response:
        """A verified plan for each row, or the reason why it has none."""
        return await intake.respond(request, ExplainBody, partial(explaining, explainer, rivals=prepared))

    @app.post("/v1/letters", **taking(LettersBody, Letters))
    async def letters(request: Request) -> Response:
        """What `/v1/explain` gives, with each row's letter and the parts that it is made of."""
        ask = partial(writing, explainer, rivals=prepared, post=post)
        return await intake.respond(request, LettersBody, ask)

    @app.post("/v1/blockers", **taking(PortfolioBody, Blockers, "One result a limit, with the most first."))
    async def blockers(request: Request) -> Response:
        """For each limit: how many of the rows with no plan would get one if it were lifted."""
        return await intake.respond(request, PortfolioBody, partial(blocking, explainer, rivals=prepared))

    @app.post("/v1/levers", **taking(LeversBody, Levers, "One result a change, with the most first."))
    async def levers(request: Request) -> Response:
        """The shared changes that between them free the most of these rows."""
        return await intake.respond(request, LeversBody, partial(levering, explainer, rivals=prepared))

    @app.post("/v1/simulate", **taking(SimulateBody, Simulations))
    async def simulate(request: Request) -> Response:
        """Each row after the changes and their effects, with the model's answer and any broken rule."""
        return await intake.respond(request, SimulateBody, partial(simulating, explainer))

    @app.post("/v1/check", **taking(RowsBody, Checks))
    async def check(request: Request) -> Response:
        """Each row's cells as read, or what is wrong with each. An absent one is missing, or derived."""
        return await intake.respond_aside(
            request, partial(clerical.check, reader, fitted.world.limits, capacity)
        )

    @app.post("/v1/audit", **taking(AuditBody, Audits, "One result."))
    async def audit(request: Request) -> Response:
        """Groups compared, from the statuses and the costs that `/v1/explain` gave."""
        return await intake.respond_aside(request, clerical.audit)

    a_file = taking(RowsBody, Cases, "The file's rows.")
    a_file["openapi_extra"]["requestBody"]["content"] = {
        "application/octet-stream": {"schema": {"type": "string", "format": "binary"}}
    }

    @app.post("/v1/read", **a_file)
    async def read(request: Request) -> Response:
        """A file's rows. The query may give its `kind`, `decimal`, `separator`, `encoding` and `sheet`."""
        answer = partial(clerical.read_upload, fitted.world.schema, capacity, request.query_params)
        return await intake.respond_aside(request, answer, is_file=True)

    if examples is not None:
        made_up = to_json(clerical.cases_in(examples, fitted.world.schema, capacity))

        @app.get("/v1/examples", response_model=Cases, **guarded)
        async def example_cases() -> Response:
            """The demo's made-up applicants."""
            return Response(made_up, media_type="application/json")

    @app.head("/v1/schema", include_in_schema=False)
    @app.get("/v1/schema", **guarded)
    async def schema() -> Response:
        """The fitted columns, features, goal and rules, and this service's limits."""
        return Response(description, media_type="application/json")

    @app.head(HEALTH, include_in_schema=False)
    @app.get(HEALTH)
    async def health() -> Response:
        """Answers even while the queue is full."""
        return Response(b'{"status":"ok"}', media_type="application/json")

    document = app.openapi()
    document["components"]["schemas"] |= body_schemas(fitted.world.limits, capacity, _SCHEMAS)
    app.openapi = lambda: document  # type: ignore[method-assign]
    paths = {*document["paths"], str(app.openapi_url)}
    app.add_middleware(
        Gate, token=token, paths=paths, is_full=intake.is_full, any_host=any_host, pages=pages()
    )
    return app


def _refusals(*statuses: int) -> dict[int, dict[str, Any]]:
    return {status: {"model": Refusal, "description": _REFUSALS[status]} for status in statuses}


async def _no_such_route(request: Request, error: HTTPException) -> Response:
    detail = "There is no route with that method and path. /openapi.json lists them."
    response = RefusalError(error.status_code, detail).response()
    response.headers.update(error.headers or {})
    return response
