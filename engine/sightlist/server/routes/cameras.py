"""Cameras, the state of the run, and the live event stream."""

import asyncio
import base64
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from fastapi import APIRouter, HTTPException, Request, Response

from sightlist.alerts.false_alerts import ObservedFalseAlerts
from sightlist.delivery.dispatch import ReceiverStatus
from sightlist.delivery.events import Fault
from sightlist.errors import NotFoundError
from sightlist.pipeline.pictures import Mark
from sightlist.server.access import VIEWER, Me, recognise
from sightlist.server.broadcast import MAX_CLIENTS
from sightlist.server.context import Site
from sightlist.server.routes.answers import Events
from sightlist.status import StreamStatus
from sightlist.video import address

router = APIRouter(tags=["cameras"], dependencies=VIEWER)

_MOST_COUNTED = 1000
_HEARTBEAT = 10
_UNBLURRED_LOG_SECONDS = 600


@dataclass(kw_only=True)
class CameraStatus(StreamStatus):
    address: str
    min_face: float
    lists: list[str]
    observed_false_alerts: ObservedFalseAlerts | None
    """Null until a track has been counted."""


@dataclass(frozen=True)
class Picture:
    time: datetime
    jpeg: str
    """In base64."""
    faces: list[Mark]


@dataclass(frozen=True)
class Status:
    cameras: int
    running: int
    to_review: int
    """Counted up to 1,000."""
    false_alerts_a_day: float
    """To be expected at the present traffic."""
    faults: list[Fault]
    receivers: list[ReceiverStatus]


@router.get("/cameras")
def list_cameras(site: Site) -> list[CameraStatus]:
    cameras = {camera.stream: camera for camera in site.operation.site.streams}
    return [
        CameraStatus(
            **vars(status),
            address=address.label(camera.url),
            min_face=camera.min_face,
            lists=camera.lists,
            observed_false_alerts=site.operation.false_alerts.observations.get(status.name),
        )
        for status in site.operation.watch.summary.streams
        if (camera := cameras.get(status.name))
    ]


@router.get("/cameras/picture", responses={204: {"description": "It gives no picture."}})
async def camera_picture(site: Site, me: Me, stream: str, blur: bool = True) -> Picture:
    """The latest analysed frame. `blur=false` needs an operator, and is logged."""
    if not any(camera.stream == stream for camera in site.operation.site.streams):
        raise NotFoundError(f"No camera is named '{stream}'.")
    if not blur:
        me.require("operator")
        if (now := time.monotonic()) >= site.unblurred_until.get((me.actor, stream), 0):
            await asyncio.to_thread(site.runtime.audit_log.add, "unblurred", (), f"camera {stream}")
            site.unblurred_until[me.actor, stream] = now + _UNBLURRED_LOG_SECONDS
    if (picture := await site.previews.latest(stream, blur)) is None:
        raise HTTPException(204)
    return Picture(picture.time, base64.b64encode(picture.jpeg).decode(), picture.marks)


@router.get("/status")
def get_status(site: Site) -> Status:
    operation = site.operation
    streams = operation.watch.summary.streams
    running = [stream for stream in streams if stream.state == "running"]
    return Status(
        len(streams),
        len(running),
        site.runtime.hits.count_to_review(_MOST_COUNTED),
        round(sum(s.health.false_alerts_a_day for s in running if s.health), 3),
        list(operation.monitor.active.values()),
        operation.dispatcher.statuses(),
    )


@router.get("/events", response_class=Events)
async def event_stream(site: Site, request: Request) -> Response:
    """Server-sent events: `hit`, `fault` and `review`. What is missed is not sent again."""
    if len(site.broadcast) >= MAX_CLIENTS:
        raise HTTPException(429, f"There are {MAX_CLIENTS} listeners already.")

    async def events() -> AsyncIterator[str]:
        with site.broadcast.listening() as queue:
            while await asyncio.to_thread(recognise, site.accounts, request):
                yield ": alive\n\n"
                deadline = time.monotonic() + _HEARTBEAT
                with suppress(TimeoutError):
                    while text := await asyncio.wait_for(queue.get(), deadline - time.monotonic()):
                        yield text
                    return

    headers = {"x-accel-buffering": "no"}
    return Events(events(), headers=headers)
