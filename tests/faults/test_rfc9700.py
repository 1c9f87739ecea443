"""The rows of SECURITY.md that no other test shows, and the check that its tests exist."""

import re

import pytest

from authserver.errors import UserError
from tests.pages.asking import authorize, consent_url, start
from tests.registration.apps import open_site, register
from tests.support.loopback import ROOT
from tests.support.pages import Visitor
from tests.support.site import PASSWORD, query_of


@pytest.fixture(scope="module")
def site(make_module_site):
    return open_site(make_module_site)


def test_every_test_that_the_security_policy_names_exists():
    policy = (ROOT / "SECURITY.md").read_text()
    named = re.findall(r"\[`(test_\w+)`\]\((tests/[\w/]+\.py)\)", policy)
    assert len(named) == policy.count("`test_") > 0
    assert [name for name, path in named if f"def {name}(" not in (ROOT / path).read_text()] == []


@pytest.mark.parametrize("response_type", ["token", "id_token", "code token", "id_token token"])
def test_there_is_no_implicit_grant(site, response_type):
    location = start(Visitor(site), response_type=response_type).headers["Location"]
    assert "error=unsupported_response_type" in location
    assert "as_a" not in location


def test_there_is_no_password_grant(site):
    reply = site.token("password", username="alice", password=PASSWORD)
    assert (reply.status_code, reply.json()["error"]) == (400, "unsupported_grant_type")


def test_the_metadata_offers_only_the_code_flow_with_s256_and_ignores_the_host_header(site):
    metadata = site.http.get("/.well-known/oauth-authorization-server", headers={"Host": "other.test"}).json()
    assert metadata["code_challenge_methods_supported"] == ["S256"]
    assert metadata["response_types_supported"] == ["code"]
    assert metadata["token_endpoint"] == f"{site.issuer}/oauth2/token"


def test_a_code_is_refused_without_a_verifier(site):
    assert site.token("authorization_code", **site.code() | {"code_verifier": None}).status_code == 400


def test_forms_that_hold_a_password_or_a_decision_redirect_with_303(site):
    visitor = Visitor(site, None)
    assert visitor.post("/login", username="alice", password=PASSWORD).status_code == 303
    reply = authorize(visitor, consent_url(visitor, scope="user:read"))
    assert reply.status_code == 303
    assert "code" in query_of(reply.headers["Location"])


@pytest.mark.parametrize("method", ["GET", "POST", "OPTIONS"])
def test_the_authorization_endpoint_has_no_cors(site, method):
    headers = {"Origin": "https://app.example.com", "Access-Control-Request-Method": "GET"}
    reply = site.http.request(method, "/oauth2/auth", headers=headers)
    assert not [name for name in reply.headers if name.lower().startswith("access-control-")]


def test_the_consent_page_sends_no_referrer_to_other_sites_and_loads_nothing_from_them(site):
    visitor = Visitor(site)
    headers = visitor.get(consent_url(visitor)).headers
    assert headers["Referrer-Policy"] == "same-origin"
    assert headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert not re.search(r"https?:|\*", headers["Content-Security-Policy"])


def test_not_even_the_operator_can_register_a_plain_http_redirect(site):
    with pytest.raises(UserError, match="http"):
        site.add_client("plain", redirect_uris=("http://app.example.com/callback",), optional="*")


def test_an_issuer_without_tls_is_refused_off_loopback(make_site):
    with pytest.raises(UserError, match="https"):
        make_site(issuer="http://auth.example.com")


def test_a_token_in_the_query_string_is_not_accepted(site):
    reply = site.http.get("/oauth2/tokeninfo", params={"access_token": site.login()["access_token"]})
    assert reply.status_code == 401


def test_a_client_cannot_take_a_users_identity(site):
    subject = site.introspect(site.login())["sub"]
    assert register(site, client_id=subject)["client_id"] != subject
    site.add_client("alice", role="developer", optional="notes:read")
    seen = site.introspect(site.token("client_credentials", "alice").json())
    assert seen["sub"] != subject
    assert seen["username"] == "service:alice"
