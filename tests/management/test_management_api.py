from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

from authserver.management.api import OPERATIONS
from tests.support.site import CALLBACK, scopes

INACTIVE = {"active": False}


@pytest.fixture
def api(site):
    """Every reply is checked against the OpenAPI description."""
    auth = ("product", site.add_client("product", manages=True))
    document = site.http.get("/api/v1/openapi.json").json()

    def call(method, path, body=None, status=200, **query):
        reply = site.http.request(method, f"/api/v1{path}", json=body, params=query, auth=auth)
        assert reply.status_code == status, reply.text
        operation = next(
            it for it in OPERATIONS if it.method == method and it.pattern.fullmatch(reply.url.path)
        )
        responses = document["paths"][operation.path][method.lower()]["responses"]
        described = responses[str(status) if status < 300 else "default"]
        if status != 204:
            schema = described["content"]["application/json"]["schema"]
            jsonschema.validate(reply.json(), schema | {"components": document["components"]})
            return reply.json()
        return None

    return call


@pytest.fixture
def erin(api):
    api("PUT", "/accounts/t-7", {"title": "Acme"})
    api("PUT", "/users/idp%2F42é", {"username": "erin"})
    api("PUT", "/accounts/t-7/members/idp%2F42é", {"role": "admin"})
    return "idp%2F42é"


def test_introspection_returns_the_products_own_ids(site, erin):
    reply = site.introspect(site.login(user="erin"))
    assert (reply["sub"], reply["account"]) == ("idp/42é", "t-7")


def test_an_upsert_changes_the_same_user(api, erin):
    user = api("PUT", f"/users/{erin}", {"username": "erin.b", "email": "erin@example.com"})
    assert (user["username"], user["roles"]) == ("erin.b", {"t-7": "admin"})
    assert "another user" in api("PUT", f"/users/{erin}", {"username": "Alice"}, 409)["error_description"]
    assert "spelling" in api("PUT", "/accounts/T-7", {}, 409)["error_description"]


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("POST", "/users/{}/disable", 200),
        ("DELETE", "/users/{}", 204),
        ("DELETE", "/accounts/t-7/members/{}", 204),
        ("DELETE", "/accounts/t-7", 204),
    ],
)
def test_offboarding_is_one_call_and_holds_on_the_next_introspection(site, api, erin, method, path, status):
    tokens = site.login(user="erin")
    api(method, path.format(erin), status=status)
    assert site.introspect(tokens) == INACTIVE


def test_an_id_in_another_letter_case_never_reaches_another_tenant(site, api, erin):
    tokens = site.login(user="erin")
    api("GET", "/accounts/T-7", status=409)
    api("GET", "/connections", status=409, account="T-7")
    api("PUT", f"/accounts/T-7/members/{erin}", {"role": "viewer"}, 409)
    api("DELETE", f"/accounts/T-7/members/{erin}", status=409)
    api("POST", "/revocations", {"account": "T-7"}, 409)
    service = {"client_id": "ci", "optional": ["*"], "service": {"role": "admin", "account": "T-7"}}
    api("POST", "/clients", service, 409)
    api("DELETE", "/accounts/T-7", status=409)
    assert site.introspect(tokens)["active"]


def test_a_padded_id_is_the_same_user_in_a_path_as_in_a_body(site, api, erin):
    tokens = site.login(user="erin")
    assert len(api("GET", "/connections", user="idp/42é  ")["items"]) == 1
    api("POST", f"/users/{erin}%20%20/disable")
    assert not site.introspect(tokens)["active"]
    api("PUT", "/users/%20", {"username": "nobody"}, 404)


def test_an_account_id_with_a_separate_accent_can_be_sent_twice(api):
    first, second = (api("PUT", "/accounts/cafe%CC%81", {"title": title}) for title in ("One", "Two"))
    assert second == first | {"title": "Two"}


def test_a_filter_that_lost_its_value_does_not_match_everyone(site, api):
    tokens = site.login()
    assert "user" in api("GET", "/connections", status=400, user="")["error_description"]
    api("GET", "/audit", status=400, account="")
    api("POST", "/revocations", {"user": None, "client_id": "cli"}, 400)
    assert site.introspect(tokens)["active"]
    assert api("GET", "/connections", after="")["items"]


def test_a_misspelt_client_is_no_successful_revocation(api):
    assert "clo" in api("POST", "/revocations", {"client_id": "clo"}, 404)["error_description"]


def test_upserts_that_race_all_succeed(api):
    with ThreadPoolExecutor(4) as pool:
        for n in range(5):
            for path, body in ((f"/accounts/t-{n}", {}), (f"/users/{n}", {"username": f"u{n}"})):
                replies = list(pool.map(api, ["PUT"] * 4, [path] * 4, [body] * 4))
                assert replies == replies[:1] * 4


def test_connections_are_listed_in_pages_and_revoked(site, api, erin):
    logins, alices = [site.login(user="erin") for _ in range(3)], site.login()
    first = api("GET", "/connections", account="t-7", limit=2)
    rest = api("GET", "/connections", account="t-7", after=first["next"])
    assert {it["grant_id"] for it in first["items"] + rest["items"]} == {it["grant_id"] for it in logins}
    api("DELETE", f"/connections/{logins[0]['grant_id']}", status=204)
    assert api("POST", "/revocations/by-token", {"token": logins[1]["access_token"]})["username"] == "erin"
    api("POST", "/revocations", {}, 400)
    assert api("POST", "/revocations", {"user": "idp/42é"}) == {"revoked": 1}
    assert [site.introspect(it)["active"] for it in (*logins, alices)] == [False, False, False, True]
    assert {it["actor"] for it in api("GET", "/audit", kind="revocation")["items"]} == {"operator:product"}


def test_clients_are_managed(site, api):
    site.secrets["ci"] = api(
        "POST", "/clients", {"client_id": "ci", "optional": ["kv:*"], "service": {"role": "developer"}}
    )["client_secret"]
    tokens = site.token("client_credentials", "ci").json()
    api("PATCH", "/clients/ci", {"optional": ["kv:read"]})
    assert scopes(site.introspect(tokens)) == {"kv:read"}
    api("POST", "/clients/ci/rotate-secret")
    assert site.introspect(tokens) == INACTIVE
    api("DELETE", "/clients/ci", status=204)
    assert [it["client_id"] for it in api("GET", "/clients")["items"]] == ["api", "cli", "product"]
    assert [len(api("GET", path)["items"]) for path in ("/users", "/accounts")] == [1, 1]


def test_a_management_credential_cannot_make_or_change_one(api):
    api("POST", "/clients", {"client_id": "second", "manages": True}, 400)
    api("POST", "/clients/product/rotate-secret", status=400)


def test_bad_input_names_its_cause_and_changes_nothing(api):
    assert "username" in api("PUT", "/users/1", {"username": 7}, 400)["error_description"]
    assert "acount" in api("GET", "/connections", status=400, acount="x")["error_description"]
    assert "service clients" in api("PUT", "/users/svc_1", {"username": "x"}, 400)["error_description"]
    bad = {"client_id": "x", "optional": ["*"], "redirect_uris": [CALLBACK, "javascript:alert(1)"]}
    assert "javascript" in api("POST", "/clients", bad, 400)["error_description"]
    api("GET", "/clients/x", status=404)
    api("POST", "/login-challenges/x/accept", {"user": {"id": "1", "username": "new"}, "accounts": []}, 404)
    api("GET", "/users/1", status=404)


def test_no_other_credential_opens_any_operation(site):
    site.set_role("alice", "admin")
    site.add_client("ci", role="admin", optional="*")
    tokens = [site.login()["access_token"], site.token("client_credentials", "ci").json()["access_token"]]
    others = [{"headers": {"Authorization": f"Bearer {token}"}} for token in tokens]
    others += [{}, {"auth": ("cli", "")}, *({"auth": (name, site.secrets[name])} for name in ("ci", "api"))]
    for operation in OPERATIONS:
        path = "/api/v1" + operation.path.replace("{", "").replace("}", "")
        assert {site.http.request(operation.method, path, **other).status_code for other in others} == {
            401,
            403,
        }


def test_a_kind_of_event_is_found_however_it_is_typed(api):
    assert [it["username"] for it in api("GET", "/audit", kind="User-Added")["items"]] == ["alice"]


def test_the_trail_of_a_deleted_user_or_account_can_still_be_read(site, api, erin):
    site.login(user="erin")
    api("DELETE", f"/users/{erin}", status=204)
    api("DELETE", "/accounts/t-7", status=204)
    api("PUT", "/users/43", {"username": "erin"})
    api("DELETE", "/users/43", status=204)
    for whose in ({"user": "idp/42é"}, {"account": "t-7"}, {"user": "idp/42é", "account": "t-7"}):
        assert len(api("GET", "/audit", kind="consent", **whose)["items"]) == 1
    assert [it["kind"] for it in api("GET", "/audit", user="43")["items"]] == ["user_removed", "user_added"]
    api("GET", "/audit", status=404, user="44")
    api("GET", "/audit", status=404, account="T-7")
