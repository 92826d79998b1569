"""Put the routes together, and turn errors into answers."""

from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from sightlist import names
from sightlist.errors import NotFoundError, SightlistError, StoreError, explain
from sightlist.server.context import Context
from sightlist.server.guard import Guard
from sightlist.server.routes import administration, cameras, console, hits, people, queries, session


def make_app(context: Context) -> FastAPI:
    app = FastAPI(
        title="Sightlist",
        version=version("sightlist"),
        description="Each operation's security requirement names the least role that may call it.",
        docs_url=None,  # both pages would load their scripts from elsewhere
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.context = context
    for topic in (hits, people, queries, cameras, administration):
        app.include_router(topic.router, prefix="/api/v1")
    for router in (session.router, console.router):
        app.include_router(router)
    app.add_middleware(Guard, accounts=context.accounts)

    @app.exception_handler(SightlistError)
    async def refuse(_: Request, error: SightlistError) -> JSONResponse:
        status = {NotFoundError: 404, StoreError: 503}.get(type(error), 422)
        return JSONResponse({"detail": names.printable(str(error))}, status)

    @app.exception_handler(RequestValidationError)
    async def correct(_: Request, error: RequestValidationError) -> JSONResponse:
        """FastAPI's own answer would repeat the input, passwords and all."""
        problem = error.errors()[0]
        if problem["type"] in ("json_invalid", "model_attributes_type"):
            detail = "The body must be a JSON object, sent with `Content-Type: application/json`."
            return JSONResponse({"detail": detail}, 422)
        place = ".".join(map(str, problem["loc"][1:])) or problem["loc"][0]
        return JSONResponse({"detail": names.printable(f"{place}: {explain(problem)}")}, 422)

    return app
