"""Where the auth hook sends the token."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import httpx2
import pytest

from authserver.client import Session, UserError
from tests.client.scripted import INFO, TOKENS

RESOURCE = "https://api.example.com/v1"


def send(kind, auth, handler, url, **options):
    """One request through a sync or an async client. Nothing leaves the process."""
    settings = {"auth": auth, "transport": httpx2.MockTransport(handler), "follow_redirects": True}
    if kind == "sync":
        return httpx2.Client(**settings).post(url, **options)
    with ThreadPoolExecutor() as pool:  # Playwright may have a loop running in this thread.
        return pool.submit(asyncio.run, httpx2.AsyncClient(**settings).post(url, **options)).result()


def echo(request):
    return httpx2.Response(200, text=request.headers.get("Authorization", ""))


@pytest.fixture(params=["sync", "async"])
def kind(request):
    return request.param


@pytest.fixture
def session(script):
    script.replies["/oauth2/tokeninfo"] = [(200, {**INFO, "aud": [RESOURCE]})]
    script.replies["/token"] = [(200, TOKENS), (200, {**TOKENS, "access_token": "at_2"})]
    with Session(script.url, "cli", RESOURCE, prompt=nullcontext) as session:
        session.login()
        yield session


def test_the_token_goes_to_its_resource_and_nowhere_else(kind):
    auth = Session("https://auth.example.com", "cli", f" {RESOURCE}/ ", token="secret").auth
    inside = [RESOURCE, f"{RESOURCE}?a=1", f"{RESOURCE}/kv/a%2Fb", "HTTPS://API.example.com:443/v1/"]
    outside = [
        "http://api.example.com/v1",
        "https://api.example.com:8443/v1",
        "https://api.example.com.example.net/v1",
        "https://api.example.com/",
        "https://api.example.com/v10",
        "https://api.example.com/v1%2Fa",
        f"{RESOURCE}/../admin",
        f"{RESOURCE}/%2e%2e/admin",
        f"{RESOURCE}/..;/admin",
    ]
    assert [url for url in inside + outside if send(kind, auth, echo, url).text == "Bearer secret"] == inside


def test_a_redirect_to_another_host_loses_the_token_and_is_not_retried(kind, session):
    seen = []

    def api(request):
        seen.append(request.headers.get("Authorization"))
        if request.url.host == "api.example.com":
            return httpx2.Response(307, headers={"Location": "https://cdn.example.com/"})
        return httpx2.Response(401)

    assert send(kind, session.auth, api, RESOURCE).status_code == 401
    assert seen == ["Bearer at_1", None]


def test_a_401_is_retried_once_with_a_fresh_token(kind, session):
    seen = []

    def api(request):
        seen.append((request.headers["Authorization"], request.content))
        return httpx2.Response(401)

    assert send(kind, session.auth, api, RESOURCE, content=b"body").status_code == 401
    assert seen == [("Bearer at_1", b"body"), ("Bearer at_2", b"body")]


def test_a_streamed_body_is_never_sent_again_empty(script, session):
    class Refusing(httpx2.BaseTransport):
        def handle_request(self, request):
            bodies.append(b"".join(request.stream))
            return httpx2.Response(401)

    bodies = []
    with session.http(transport=Refusing()) as api:
        assert api.post("/upload", content=iter([b"body"])).status_code == 401
    assert bodies == [b"body"]


def test_without_a_resource_there_is_no_hook():
    with pytest.raises(UserError, match="no resource"):
        Session("https://auth.example.com", "cli").http()
