"""What lies outside /api: the console, the health check and the metrics."""

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from sightlist.server import metrics, pages
from sightlist.server.access import VIEWER
from sightlist.server.context import Site

router = APIRouter(tags=["service"])


@router.get("/", include_in_schema=False, dependencies=VIEWER)
async def console() -> Response:
    return pages.file("index.html")


@router.get("/console/{name}", include_in_schema=False, dependencies=VIEWER)
async def console_file(name: str) -> Response:
    return pages.file(name)


@router.get("/healthz")
async def health(site: Site) -> dict[str, str]:
    """Whether the pipeline is running. It tells nothing else."""
    if not site.operation.watch.running:
        raise HTTPException(503, "The pipeline has stopped.")
    return {"status": "ok"}


@router.get("/metrics", dependencies=VIEWER, response_class=PlainTextResponse)
def prometheus_metrics(site: Site) -> Response:
    return Response(metrics.render(site.operation), media_type=CONTENT_TYPE_LATEST)
