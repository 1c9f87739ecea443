import pytest

from tests.guard.apis import ADAPTERS
from tests.guard.faulty_server import FaultyServer
from tests.support.site import API, CATALOGUE

OTHER_API = "https://other.example.com"
ADDITIONS = f"""
[resources.other]
uri = "{OTHER_API}"
title = "Other API"
scopes = ["kv:*"]

[roles.supervised]
allow = ["*"]
ask = ["kv:write"]
"""


@pytest.fixture(scope="module")
def auth(make_module_site):
    """The real server. Alice may do nearly anything, and Sam must ask before kv:write."""
    site = make_module_site(mode="thread", catalogue=CATALOGUE + ADDITIONS).seed()
    site.add_user("sam", "supervised")
    return site


@pytest.fixture(scope="module")
def options(auth):
    secret = auth.secrets["api"]
    return {
        "issuer": auth.issuer,
        "resource": API,
        "client_id": "api",
        "client_secret": secret,
        "timeout": 20,
    }


@pytest.fixture(scope="module", params=ADAPTERS)
def running_api(request, options):
    with ADAPTERS[request.param](**options).running() as api:
        yield api


@pytest.fixture
def api(running_api):
    running_api.ran.clear()
    return running_api


@pytest.fixture(scope="module")
def running_faulty():
    server = FaultyServer()
    yield server
    server.close()


@pytest.fixture
def faulty(running_faulty):
    running_faulty.reset()
    return running_faulty
