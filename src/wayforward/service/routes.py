"""The routes."""

from functools import partial

from fastapi import FastAPI, Request, Response
from pydantic_core import to_json
from starlette.exceptions import HTTPException

from wayforward._version import __version__
from wayforward.explainer import Explainer
from wayforward.service import openapi
from wayforward.service.bodies import ExplainBody, SimulateBody
from wayforward.service.capacity import Capacity
from wayforward.service.description import describe
from wayforward.service.gate import HEALTH, Gate
from wayforward.service.intake import Intake
from wayforward.service.questions import explaining, simulating
from wayforward.service.refusals import RefusalError


def build_app(
    explainer: Explainer, intake: Intake, capacity: Capacity, token: str | None, *, any_host: bool = False
) -> FastAPI:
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
    description = to_json(describe(explainer._fitted, capacity), inf_nan_mode="null")

    @app.post("/v1/explain", openapi_extra=openapi.operation(ExplainBody, "Explanation"))
    async def explain(request: Request) -> Response:
        """A verified plan for each row, or the reason why it has none."""
        return await intake.respond(request, ExplainBody, partial(explaining, explainer))

    @app.post("/v1/simulate", openapi_extra=openapi.operation(SimulateBody, "Simulation"))
    async def simulate(request: Request) -> Response:
        """Each row after the changes and their effects, with the model's answer and any broken rule."""
        return await intake.respond(request, SimulateBody, partial(simulating, explainer))

    @app.head("/v1/schema", include_in_schema=False)
    @app.get("/v1/schema")
    async def schema() -> Response:
        """The fitted columns, features, goal and rules, and this service's limits."""
        return Response(description, media_type="application/json")

    @app.head(HEALTH, include_in_schema=False)
    @app.get(HEALTH)
    async def health() -> Response:
        """Answers even while the queue is full."""
        return Response(b'{"status":"ok"}', media_type="application/json")

    document = app.openapi()
    openapi.complete(document, explainer._fitted.world.schema, capacity, has_token=token is not None)
    app.openapi = lambda: document  # type: ignore[method-assign]
    paths = {*document["paths"], str(app.openapi_url)}
    app.add_middleware(Gate, token=token, paths=paths, is_full=intake.is_full, any_host=any_host)
    return app


async def _no_such_route(request: Request, error: HTTPException) -> Response:
    detail = "There is no route with that method and path. /openapi.json lists them."
    response = RefusalError(error.status_code, detail).response()
    response.headers.update(error.headers or {})
    return response
