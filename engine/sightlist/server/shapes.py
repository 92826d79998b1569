"""Parts of requests and answers that several routes share."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Path, Query
from pydantic import BaseModel, ConfigDict

MAX_ID = 2**31 - 1
Id = Annotated[int, Path(ge=0, le=MAX_ID)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Cursor = Annotated[str | None, Query(max_length=300, description="The `next` of the page before.")]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, str_max_length=10_000)


@dataclass(frozen=True)
class Page[Item]:
    items: list[Item]
    next: str | None
    """Pass it as `after` for the next page. None on the last."""
