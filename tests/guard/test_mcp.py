"""The MCP adapter, with the SDK's own client in both eras of the protocol."""

import json

import httpx2
import pytest
from fastapi import FastAPI
from mcp import Client, MCPError

from authserver.guard import asgi, needs, public
from tests.guard.apis import McpApi, bearer, mcp_post, serving, using
from tests.guard.conftest import OTHER_API
from tests.support.loops import run_async

ACCEPT = {"Accept": "application/json, text/event-stream"}
eras = pytest.mark.parametrize("mode", ["auto", "legacy"])


@pytest.fixture(scope="module")
def running_api(options):
    api = McpApi(**options, recheck_seconds=0.05)

    @api.server.resource("kv://keys/{key}")
    @needs("kv:read", object="kv/{key}")
    def value(key: str) -> str:
        return f"value of {key}"

    api.server.resource("kv://keys/root", name="root")(needs("secrets:read")(lambda: "secret"))
    api.server.resource("kv://about", name="about")(public(lambda: "a store"))
    api.server.resource("kv://forgotten", name="forgotten")(lambda: "secret")
    api.server.prompt(name="edit")(needs("kv:write")(lambda: "Edit it."))
    api.server.prompt(name="review")(needs("d1:read")(lambda: "Review it."))
    with api.running():
        yield api


def open_session(api, tokens):
    params = {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    }
    message = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}
    session = api.http.post("/mcp", json=message, headers=ACCEPT | bearer(tokens)).headers["Mcp-Session-Id"]
    headers = ACCEPT | {"Mcp-Session-Id": session}
    ready = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    assert api.http.post("/mcp", json=ready, headers=headers | bearer(tokens)).status_code == 202
    return headers


def tool_call(name):
    params = {"name": name, "arguments": {"key": "a", "account": "default"}}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


def access(tools):
    return {tool.name: (tool.meta or {}).get("authserver/access", {}).get("status") for tool in tools}


@eras
def test_the_sdks_client_calls_a_tool(api, auth, mode):
    arguments = {"key": "a", "account": "default"}
    result = using(api, auth.login("kv:read"), mode, lambda client: client.call_tool("read", arguments))
    assert (result.content[0].text, api.ran[0].user) == ("done", "alice")


@eras
def test_the_tool_list_reflects_the_grant(api, auth, mode):
    tools = using(api, auth.login("kv:write", user="sam"), mode, lambda client: client.list_tools()).tools
    assert access(tools) == {
        "read": None,
        "write": "ask",
        "both": "not_granted",
        "careful": "ask",
        "escalate": None,
        "whoami": None,
    }
    assert tools[2].description == "[Needs d1:read dns:read, which has not been granted.] Does it."


def test_a_token_limited_to_objects_sees_the_tools_that_it_can_use_on_them(api, auth):
    details = json.dumps([{"type": "task", "objects": ["kv/a"]}])
    task = auth.exchange(auth.login("kv:read")["access_token"], authorization_details=details).json()
    shown = access(using(api, task, "auto", lambda client: client.list_tools()).tools)
    assert (shown["read"], shown["write"]) == (None, "not_granted")
    assert "result" in mcp_post(api.http, "resources/read", task, uri="kv://keys/a").json()
    assert "error" in mcp_post(api.http, "resources/read", task, uri="kv://keys/b").json()


def test_a_hidden_tool_is_still_refused_by_name(auth, options):
    tokens = auth.login("kv:read")
    with McpApi(**options, hide=True).running() as api:
        tools = using(api, tokens, "auto", lambda client: client.list_tools()).tools
        assert [tool.name for tool in tools] == ["read", "escalate", "whoami"]
        assert (api.call("write", tokens).status_code, api.ran) == (403, [])


def test_resources_and_prompts_have_rules_too(api, auth):
    tokens = auth.login("kv:read")

    def read(uri):
        return mcp_post(api.http, "resources/read", tokens, uri=uri)

    assert read("kv://keys/a").json()["result"]["contents"][0]["text"] == "value of a"
    assert read("kv://about").json()["result"]["contents"][0]["text"] == "a store"
    assert read("kv://keys/root").json()["missing_scopes"] == ["secrets:read"]
    assert read("kv://forgotten").json()["error"]["data"]["error"] == "no_rule"
    assert mcp_post(api.http, "prompts/get", tokens, name="review").json()["missing_scopes"] == ["d1:read"]
    listed = mcp_post(api.http, "resources/list", tokens).json()["result"]["resources"]
    assert [resource["name"] for resource in listed] == ["root", "about"]


@pytest.mark.parametrize(
    ("method", "params"),
    [
        (
            "subscriptions/listen",
            {"notifications": {"resourceSubscriptions": ["kv://about", "kv://keys/root"]}},
        ),
        ("resources/subscribe", {"uri": "kv://keys/root"}),
        ("completion/complete", {"ref": {"type": "ref/prompt", "name": "review"}}),
    ],
)
def test_watching_or_completing_needs_what_reading_needs(api, auth, method, params):
    assert mcp_post(api.http, method, auth.login("kv:read"), **params).status_code == 403


def test_one_challenge_names_the_scopes_of_every_resource_that_is_listened_to(api, auth):
    uris = {"resourceSubscriptions": ["kv://keys/a", "kv://keys/root"]}
    response = mcp_post(api.http, "subscriptions/listen", auth.login("user:read"), notifications=uris)
    assert 'scope="kv:read secrets:read"' in response.headers["WWW-Authenticate"]
    assert response.json()["missing_scopes"] == ["kv:read", "secrets:read"]


def test_typing_never_puts_a_request_before_a_person(api, auth):
    ref = {"type": "ref/prompt", "name": "edit"}
    response = mcp_post(api.http, "completion/complete", auth.login("kv:write", user="sam"), ref=ref)
    assert response.json()["error"]["data"]["error"] == "not_approvable"


def test_unknown_methods_and_custom_routes_are_refused(api, auth):
    tokens = auth.login()
    assert mcp_post(api.http, "vendor/run", tokens).json()["error"]["data"]["error"] == "no_rule"
    assert api.http.get("/custom", headers=bearer(tokens)).status_code == 403


def test_a_bad_message_is_a_400_but_a_stranger_gets_the_401(api, auth):
    for tokens, status in ((auth.login(), 400), ("as_at_unknown", 401), (None, 401)):
        response = api.http.post("/mcp", json=[tool_call("read")], headers=ACCEPT | bearer(tokens))
        assert (response.status_code, api.ran) == (status, [])


def test_an_oversized_message_is_a_413(api, auth):
    assert api.call("read", auth.login("kv:read"), value="x" * 4_200_000).status_code == 413


def test_a_session_is_checked_on_each_call_and_belongs_to_one_user(api, auth):
    reader = auth.login("kv:read")
    session = open_session(api, reader)

    def call(name, tokens):
        return api.http.post("/mcp", json=tool_call(name), headers=session | bearer(tokens)).status_code

    assert (call("write", reader), call("escalate", reader)) == (403, 403)
    assert call("read", auth.login("kv:read", user="sam")) == 404
    assert call("escalate", auth.login("kv:write")) == 200
    assert [caller.scopes for caller in api.ran] == [{"kv:read", "kv:write"}]


def test_an_open_stream_ends_after_revocation(api, auth):
    tokens = auth.login("kv:read")
    with api.http.stream("GET", "/mcp", headers=open_session(api, tokens) | bearer(tokens)) as stream:
        assert stream.status_code == 200
        auth.revoke(tokens["refresh_token"])
        stream.read()
        assert stream.is_closed


def test_the_server_refuses_to_work_around_the_guard(api):
    async def directly():
        async with Client(api.server) as client:
            await client.call_tool("forgotten", {})

    with pytest.RaisesGroup(
        pytest.RaisesExc(MCPError, match="guarded"), allow_unwrapped=True, flatten_subgroups=True
    ):
        run_async(directly())
    assert api.ran == []


def test_a_server_mounted_in_a_guarded_app_can_be_discovered_and_keeps_its_rules(auth, options):
    api = McpApi(**options)
    outer = FastAPI(lifespan=lambda _: api.app.router.lifespan_context(api.app))
    asgi.protect(outer, **options | {"resource": f"{OTHER_API}/v1"})
    outer.mount("/", api.app)
    with serving(outer) as url, httpx2.Client(base_url=url, trust_env=False, timeout=30) as api.http:
        assert api.http.get(api.guard.settings.metadata_path).json()["resource"] == options["resource"]
        tokens = auth.login("kv:read")
        assert [api.call(name, tokens).status_code for name in ("read", "write")] == [200, 403]
