"""One table of faults in the authorization server, run through every adapter."""

import pytest

from tests.guard.apis import ADAPTERS
from tests.guard.faulty_server import FaultyServer, active, drip, drip_headers, hang, reply

FAULTS = {
    "closing the connection": lambda handler: None,
    "not HTTP": lambda handler: handler.wfile.write(b"hello\r\n\r\n"),
    "cut short": reply(200, '{"active": true', **{"Content-Length": 999}),
    "500": reply(500, "oops"),
    "503 with a good body": active(status=503),
    "429": reply(429, {"error": "slow_down"}),
    "refusing our credentials": reply(401, {"error": "invalid_client"}),
    "redirecting": reply(307, "", Location="/oauth2/introspect"),
    "HTML": reply(200, "<!doctype html><title>Sign in to the proxy</title>"),
    "empty": reply(200, ""),
    "a list": reply(200, []),
    "an empty object": reply(200, {}),
    "nested without end": reply(200, "[" * 100_000),
    "huge": active(padding="x" * 2_000_000),
    "active twice": reply(200, '{"active": false, "active": true}'),
    'active "false"': active(active="false"),
    'active "true"': active(active="true"),
    "active 1": active(active=1),
    "scope as a list": active(scope=["kv:read"]),
    "another issuer": active(iss="https://other.example.com"),
    **{
        f"no {name}": active(without=name)
        for name in ("active", "scope", "sub", "username", "client_id", "account", "grant_id", "aud", "iss")
    },
}
APPROVAL_FAULTS = {
    "404": reply(404, "no"),
    "500": reply(500, "oops"),
    "no decision": reply(200, {}),
    "an unknown decision": reply(200, {"decision": "ALLOW"}),
    "pending without a link": reply(200, {"decision": "pending", "expires_in": 1}),
}


@pytest.fixture(scope="module", params=ADAPTERS)
def running_api(request, running_faulty):
    with ADAPTERS[request.param](**running_faulty.options).running() as api:
        yield api


def assert_failed_closed(api, caplog):
    caplog.clear()
    response = api.call("read", "as_at_secret")
    assert (response.status_code, response.headers["Retry-After"], api.ran) == (503, "1", [])
    assert "Refusing with 503" in caplog.text
    for secret in ("as_at_secret", "s3cret", api.guard.settings.basic_authorization):
        assert secret not in caplog.text + response.text


def test_the_stand_in_lets_a_call_through_when_it_behaves(api, faulty):
    assert api.refusal(api.call("read", "token")) is None
    assert [caller.user for caller in api.ran] == ["alice"]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_a_503_and_no_handler_runs(api, faulty, fault, caplog):
    faulty.behaviour["introspect"] = FAULTS[fault]
    assert_failed_closed(api, caplog)


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_a_reply_that_never_ends_is_a_503_and_no_handler_runs(adapter, faulty, caplog):
    with ADAPTERS[adapter](**faulty.options | {"timeout": 0.3}).running() as api:
        for fault in (hang, drip, drip_headers):
            faulty.behaviour["introspect"] = fault
            assert_failed_closed(api, caplog)


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_a_stopped_server_is_a_503_and_nothing_is_remembered_from_before(adapter):
    server = FaultyServer()
    with ADAPTERS[adapter](**server.options).running() as api:
        assert api.call("read", "token").status_code == 200
        server.close()
        assert api.call("read", "token").status_code == 503
        assert len(api.ran) == 1


def test_a_reply_for_another_audience_is_a_401(api, faulty):
    faulty.behaviour["introspect"] = active(aud=["https://api.example.com.evil.test"])
    assert (api.call("read", "token").status_code, api.ran) == (401, [])


@pytest.mark.parametrize("fault", APPROVAL_FAULTS)
def test_without_approvals_a_missing_scope_is_still_a_403_and_an_asked_one_a_503(api, faulty, fault):
    faulty.behaviour["approvals"] = APPROVAL_FAULTS[fault]
    response = api.call("write", "token")
    assert (response.status_code, response.json()["error"]) == (403, "insufficient_scope")
    faulty.behaviour["introspect"] = active(ask_scope="kv:write")
    assert (api.call("write", "token").status_code, api.ran) == (503, [])


def test_always_ask_is_not_satisfied_by_an_answer_that_names_no_approval(api, faulty):
    faulty.behaviour |= {
        "introspect": active(scope="kv:write"),
        "approvals": reply(200, {"decision": "allow"}),
    }
    assert (api.call("careful", "token").status_code, api.ran) == (503, [])
