from contextlib import ExitStack

import httpx
import pytest

from tests.servers import PATIENCE


@pytest.fixture
def serve(empty):
    """Starts the server, and gives it with a client for each role and for nobody."""
    with ExitStack() as stack:

        def start(*sources, **options):
            serving = stack.enter_context(empty.serve(*sources, port=0, **options))
            clients = {}
            for role in (None, "viewer", "operator", "administrator"):
                token = role and empty.accounts.add_token(role, role)[1]
                headers = {"authorization": f"Bearer {token}"} if role else {}
                client = httpx.Client(base_url=serving.url, headers=headers, timeout=PATIENCE)
                clients[role] = stack.enter_context(client)
            return serving, clients

        yield start
