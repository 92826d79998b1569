"""Answers that are not JSON. As a route's `response_class`, each also tells OpenAPI its type."""

from fastapi import Response
from fastapi.responses import StreamingResponse


class Jpeg(Response):
    media_type = "image/jpeg"


class Png(Response):
    media_type = "image/png"


class Csv(StreamingResponse):
    media_type = "text/csv"


class Events(StreamingResponse):
    media_type = "text/event-stream"
