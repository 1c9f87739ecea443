import sys

import pytest

from tests.mcp_clients.programs import running
from tests.registration.app_host import app_host
from tests.support.loopback import ROOT, free_port, is_listening, wait_until
from tests.support.site import CATALOGUE

MCP_RESOURCE = """
[resources.mcp]
uri = "{}"
title = "Key-value tools"
scopes = ["kv:*"]
self_registered_clients = true
"""


@pytest.fixture(scope="module")
def auth(make_module_site):
    return make_module_site(mode="thread").seed()


@pytest.fixture(scope="module")
def mcp_url(auth):
    """The example MCP server, as the one resource that is open to clients that register themselves."""
    port = free_port()
    url = f"http://127.0.0.1:{port}/mcp"
    auth.apply_catalogue(CATALOGUE + MCP_RESOURCE.format(url))
    secret = auth.add_client("mcp", introspects="mcp")
    guard = {"ISSUER": auth.issuer, "RESOURCE": url, "CLIENT_ID": "mcp", "CLIENT_SECRET": secret}
    settings = {f"GUARD_{name}": value for name, value in guard.items()} | {"PORT": str(port)}
    with running([sys.executable, ROOT / "examples" / "mcp_server.py"], settings, stdout=None) as server:
        wait_until(lambda: server.poll() is not None or is_listening(port), "the MCP server")
        yield url


@pytest.fixture
def host(tmp_path):
    with app_host(tmp_path) as opened:
        yield opened
