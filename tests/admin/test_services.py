import re

from tests.admin.steps import ADMIN, allowed, events, run_json, shown_secret
from tests.support.pages import Visitor, hidden_fields, text_of


def add_service(site, root, name="Deploy CI", **more):
    reply = root.post(f"{ADMIN}/services", name=name, role="developer", scopes="kv:* d1:read", **more)
    client_id = re.search(r'curl -u "([^:]+):', reply.text)[1]
    site.secrets[client_id] = shown_secret(reply)
    return client_id


def test_a_service_gets_tokens_in_its_account_and_its_secret_is_shown_once(site):
    root = Visitor(site, "root")
    client_id = add_service(site, root)
    answer = site.introspect(site.token("client_credentials", client_id).json())
    assert (answer["account"], answer["scope"]) == ("default", "d1:read kv:read kv:write")
    assert site.secrets[client_id] not in root.get(f"{ADMIN}/services/{client_id}").text + str(events(site))
    assert [it["client_id"] for it in run_json(site, "service", "list", "--account", "default")] == [
        client_id
    ]
    assert run_json(site, "service", "list", "--account", "other") == []


def test_a_service_cannot_introspect_manage_or_take_an_id(sqlite_site):
    site = sqlite_site
    forged = {"client_id": "wrangler", "id": "wrangler", "introspects": "api", "manages": "1"}
    client_id = add_service(site, Visitor(site, "root"), "wrangler", **forged)
    assert re.fullmatch(r"wrangler\.[0-9a-f]{12}", client_id)
    site.add_client("wrangler", public=True, device=True, optional="*")
    assert (
        not site.post("/oauth2/introspect", client_id, token=site.login()["access_token"])
        .json()
        .get("active")
    )
    record = next(it for it in run_json(site, "client", "list") if it["client_id"] == client_id)
    assert (record["manages"], record["introspects"], record["grant_types"]) == (
        False,
        [],
        ["client_credentials"],
    )


def test_an_admin_cannot_get_a_secret_that_works_beyond_the_account(sqlite_site):
    site, root = sqlite_site, Visitor(sqlite_site, "root")
    site.add_client("both", role="viewer", optional="*", introspects="api")
    site.add_client("shared", role="viewer", optional="*")
    site.set_role("service:shared", "viewer", "other")
    for client_id, status in {"both": 409, "shared": 409, "api": 404, "cli": 404}.items():
        for action in ("rotate", "remove"):
            assert root.post(f"{ADMIN}/services/{client_id}/{action}").status_code == status
    assert root.post(f"{ADMIN}/services/both", role="admin", scopes="*").status_code == 400


def test_fewer_scopes_a_new_secret_and_removal_each_hold_at_once(site):
    root = Visitor(site, "root")
    client_id = add_service(site, root)
    url, tokens = f"{ADMIN}/services/{client_id}", site.token("client_credentials", client_id).json()
    root.post(url, role="viewer", scopes="kv:* d1:read")
    assert allowed(site, tokens) == {"kv:read", "d1:read"}
    run_json(site, "service", "edit", client_id, "--scopes", "d1:read", "--account", "default")
    assert allowed(site, tokens) == {"d1:read"}
    new_secret = shown_secret(root.post(f"{url}/rotate"))
    assert (allowed(site, tokens), site.token("client_credentials", client_id).status_code) == (None, 401)
    site.secrets[client_id] = new_secret
    tokens = site.token("client_credentials", client_id).json()
    root.post(f"{url}/remove")
    assert allowed(site, tokens) is None
    assert events(site, "--account", "default", "--kind", "client_removed")[0]["actor"] == "root"


def test_reloading_a_new_secret_neither_replaces_it_nor_adds_a_service(site):
    root = Visitor(site, "root")
    form = hidden_fields(root.get(f"{ADMIN}/services"))
    client_id = add_service(site, root, **form)
    again = root.post(f"{ADMIN}/services", name="Deploy CI", role="developer", scopes="kv:*", **form)
    assert len(run_json(site, "service", "list", "--account", "default")) == 1
    assert "sent before" in text_of(root.get(again.headers["Location"]))

    url = f"{ADMIN}/services/{client_id}"
    form = hidden_fields(root.get(url))
    reply = root.post(f"{url}/rotate", **form)
    site.secrets[client_id] = shown_secret(reply)
    again = root.post(f"{url}/rotate", **form)
    assert site.token("client_credentials", client_id).status_code == 200
    assert "sent before" in text_of(root.get(again.headers["Location"]))
    assert shown_secret(root.post(f"{url}/rotate", **hidden_fields(reply))) != site.secrets[client_id]


def test_a_wrong_form_names_the_fault_and_adds_nothing(sqlite_site):
    root, good = Visitor(sqlite_site, "root"), {"name": "ci", "role": "viewer", "scopes": "*"}
    for field, value, said in (
        ("name", " ", "name is empty"),
        ("role", "boss", 'no role "boss"'),
        ("scopes", "", "at least one scope"),
        ("scopes", "nope:*", "matches no scope"),
    ):
        reply = root.post(f"{ADMIN}/services", **good | {field: value})
        assert reply.status_code == 400 and said in text_of(reply)
    assert run_json(sqlite_site, "service", "list", "--account", "default") == []
