import json

import pytest

from tests.approvals.steps import add_second_resource
from tests.support.site import API, scopes


@pytest.fixture
def site(site):
    site.add_client("ci", role="developer", optional="kv:* billing:*")
    return site


def fetch(site, **params):
    return site.token("client_credentials", "ci", **params)


def test_a_service_has_an_account_a_role_and_no_refresh_token(site):
    tokens = fetch(site).json()
    assert scopes(tokens) == {"kv:read", "kv:write", "billing:read"}
    assert "refresh_token" not in tokens
    reply = site.introspect(tokens)
    assert (reply["sub"][:4], reply["username"], reply["account"]) == ("svc_", "service:ci", "default")


def test_its_tokens_share_a_connection_and_are_as_narrow_as_each_request(site):
    wide, narrow = fetch(site).json(), fetch(site, scope="kv:read d1:read").json()
    assert wide["grant_id"] == narrow["grant_id"]
    assert scopes(site.introspect(narrow)) == {"kv:read"}
    assert fetch(site, scope="billing:read d1:write").json()["scope"] == "billing:read"
    assert fetch(site, scope="d1:write").json()["error"] == "invalid_scope"


def test_a_scope_added_to_the_client_reaches_only_new_tokens(site):
    before = fetch(site).json()
    site.run("client", "edit", "ci", "--optional", "kv:read,d1:read")
    assert scopes(site.introspect(before)) == {"kv:read"}
    assert scopes(fetch(site).json()) == {"kv:read", "d1:read"}


def test_other_clients_cannot_use_client_credentials(site):
    assert {site.token("client_credentials", client).json()["error"] for client in ("cli", "api")} == {
        "unauthorized_client"
    }


def test_rotating_the_secret_ends_its_tokens(site):
    tokens = fetch(site).json()
    secret = json.loads(site.run("client", "rotate-secret", "ci", "--json").stdout)["client_secret"]
    assert site.introspect(tokens) == {"active": False}
    assert fetch(site).status_code == 401
    site.secrets["ci"] = secret
    assert site.introspect(fetch(site).json())["active"]


def test_an_overlap_keeps_the_old_secret_for_that_long(site):
    tokens = fetch(site).json()
    site.run("client", "rotate-secret", "ci", "--overlap", "300")
    assert site.introspect(tokens)["active"]
    assert fetch(site).status_code == 200
    site.clock.advance(400)
    assert fetch(site).status_code == 401


def test_naming_a_resource_where_it_has_no_scope_makes_no_further_connection(site):
    add_second_resource(site, "d1:read")
    one, other = (fetch(site, resource=[API, "https://eu.example.com"]).json() for _ in range(2))
    assert one["grant_id"] == other["grant_id"]


def test_a_wildcard_gives_a_service_no_identity_scope(site):
    site.run("client", "edit", "ci", "--optional", "*")
    assert scopes(fetch(site, scope="openid profile kv:read").json()) == {"kv:read"}
