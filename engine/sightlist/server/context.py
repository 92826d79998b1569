"""What the routes of one server share."""

import secrets
from typing import TYPE_CHECKING, Annotated

from fastapi import Depends, Request

from sightlist.operation import Operation
from sightlist.server.broadcast import Broadcast
from sightlist.server.previews import Previews
from sightlist.server.throttle import LoginLimits, Pace

if TYPE_CHECKING:
    from sightlist.api import Sightlist


class Context:
    def __init__(self, sightlist: "Sightlist", operation: Operation) -> None:
        self.sightlist, self.runtime, self.operation = sightlist, sightlist.runtime, operation
        self.accounts = sightlist.accounts
        self.unblurred_until: dict[tuple[str, str], float] = {}
        """By actor and camera: until then, the log has their unblurred view already."""
        self.broadcast, self.previews = Broadcast(), Previews(operation.watch)
        self.logins, self.pace = LoginLimits(), Pace(operation.watch.latencies)
        operation.listeners.append(self.broadcast.event)
        ruled = any(user.role == "administrator" for user in self.accounts.users())
        self.setup_token = None if ruled else secrets.token_urlsafe(24)


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


Site = Annotated[Context, Depends(_context)]
