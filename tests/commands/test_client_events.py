from tests.admin.steps import events


def test_the_trail_keeps_what_a_client_was_given(site):
    site.add_client("ci", role="developer", optional="kv:read")
    site.run("client", "remove", "cli", "--yes")
    added = {it["client_id"]: it["detail"] for it in events(site, "--kind", "client_added")}
    assert (added["ci"]["role"], added["api"]["introspects"]) == ("developer", ["api"])
    assert added["cli"]["redirect_uris"] == ["http://localhost:8976/oauth/callback"]


def test_removing_an_account_records_its_services_going_and_spares_a_shared_one(site):
    site.add_account("other")
    for client_id in ("own", "shared"):
        site.add_client(client_id, role="viewer", optional="*", account="other")
    site.set_role("service:shared", "viewer")
    site.run("account", "remove", "other", "--yes")
    assert [it["client_id"] for it in events(site, "--kind", "client_removed")] == ["own"]
    assert [site.token("client_credentials", it).status_code for it in ("own", "shared")] == [401, 200]


def test_removing_an_account_spares_a_service_that_introspects_for_all_accounts(site):
    site.add_account("other")
    site.add_client("both", role="viewer", optional="*", account="other", introspects="api")
    own, alices = site.token("client_credentials", "both").json(), site.login("user:read")
    site.run("account", "remove", "other", "--yes")
    assert site.introspect(alices, "both")["active"]
    assert not site.introspect(own)["active"]
    assert site.token("client_credentials", "both").json()["error"] == "unauthorized_client"
