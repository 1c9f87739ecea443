"""An argument names a call's object only if the upstream lists it.

The gateway remembers a confirmed name, so each case has its own.
"""

import json

import pytest

from tests.approvals.steps import audited
from tests.gateway.rig import open_session, rpc
from tests.support.loopback import wait_until


@pytest.fixture
def task(server, reader):
    limits = json.dumps([{"type": "task", "objects": ["notes/a"]}])
    return server.exchange(reader["access_token"], authorization_details=limits).json()


def tool(name, *arguments):
    return {"name": name, "inputSchema": {"properties": {argument: {} for argument in arguments}}}


def listing(upstream, *entries, as_events=False):
    """Lists one entry on each page."""

    def respond(handler):
        message = json.loads(handler.seen.body)
        plural, _, verb = message["method"].partition("/")
        if verb != "list":
            return handler.reply(b"ran")
        page = int(message["params"].get("cursor", 0))
        more = {"nextCursor": str(page + 1)} if page + 1 < len(entries) else {}
        body = json.dumps({"id": message["id"], "result": {plural: [entries[page]], **more}}).encode()
        if as_events:
            events = b'data:\n\ndata: {"method": "ping", "id": 1}\n\ndata: %b\n\n' % body
            return handler.reply(events, 200, {"Content-Type": "text/event-stream"})
        return handler.reply(body, 200, {"Content-Type": "application/json"})

    upstream.respond = respond


def calls(upstream):
    messages = [json.loads(seen.body) for seen in upstream.received]
    return [message["params"] for message in messages if not message["method"].endswith("/list")]


@pytest.mark.parametrize("as_events", [False, True])
def test_a_listed_argument_names_the_object(gateway, upstream, task, as_events):
    name = f"peek-{as_events}"
    listing(upstream, tool("other"), tool(name, "name"), as_events=as_events)
    for arguments in ({"name": "b"}, {"name": ["a"]}, {}):
        rpc(gateway, task, "tools/call", name=name, arguments=arguments)
    assert upstream.received == []
    assert rpc(gateway, task, "tools/call", name=name, arguments={"name": "a"}).text == "ran"
    assert calls(upstream) == [{"name": name, "arguments": {"name": "a"}}]


@pytest.mark.parametrize("name", ["peek-renamed", "peek-unlisted"])
def test_an_argument_that_the_tool_does_not_list_is_refused_and_recorded(
    gateway, upstream, server, task, name
):
    listing(upstream, tool("peek-other", "name"), tool("peek-renamed", "title"))
    reply = rpc(gateway, task, "tools/call", name=name, arguments={"name": "a", "title": "b"})
    assert "undeclared_argument" in reply.text and calls(upstream) == []
    assert gateway.logged(action=f"tools/call {name}")["decision"] == "deny"
    wait_until(lambda: name in str(audited(server, "refusal")), "the evidence")


@pytest.mark.parametrize("listed", ["name", "title"])
def test_a_prompt_and_its_completion_are_held_to_its_listed_arguments(gateway, upstream, task, listed):
    name, given = f"quote-{listed}", {"arguments": {"name": "a"}}
    listing(upstream, {"name": name, "arguments": [{"name": listed}]})
    rpc(gateway, task, "completion/complete", ref={"type": "ref/prompt", "name": name}, context=given)
    rpc(gateway, task, "prompts/get", name=name, **given)
    assert len(calls(upstream)) == (2 if listed == "name" else 0)


@pytest.mark.parametrize(
    ("status", "body"), [(500, b"oops"), (200, b"[]"), (200, b"x" * 100_001)], ids=range(3)
)
def test_without_a_list_the_call_is_not_forwarded(gateway, upstream, task, status, body):
    upstream.respond = lambda handler: handler.reply(body, status)
    reply = rpc(gateway, task, "tools/call", name="peek-faulty", arguments={"name": "a"})
    assert "bad_gateway" in reply.text and calls(upstream) == []


def test_the_list_is_asked_for_in_the_callers_session_whose_end_the_caller_learns(gateway, upstream, task):
    headers = open_session(gateway, upstream, task) | {"X-Toolset": "notes", "Idempotency-Key": "1"}
    upstream.respond = lambda handler: handler.reply(b"", 404)
    reply = rpc(gateway, task, "tools/call", headers, name="peek-expired", arguments={"name": "a"})
    (seen,) = upstream.received
    assert reply.status_code == 404
    assert [seen.headers[name] for name in headers] == ["s.1", "notes", None]
