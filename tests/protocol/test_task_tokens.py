import json

from tests.support.site import scopes

INACTIVE = {"active": False}


def limits(**details):
    return json.dumps([{"type": "task", **details}])


def test_a_task_token_is_a_subset_with_a_label_and_no_refresh_token(site):
    parent = site.login("offline_access kv:write d1:write")
    task = site.exchange(parent["access_token"], scope="kv:write", task_id="deploy-174", expires_in=60).json()
    assert (task["scope"], task["expires_in"], "refresh_token" in task) == ("kv:write", 60, False)
    reply = site.introspect(task)
    assert (reply["scope"], reply["task_id"], reply["grant_id"]) == (
        "kv:read kv:write",
        "deploy-174",
        parent["grant_id"],
    )


def test_the_same_label_is_not_the_same_task(site):
    token = site.login()["access_token"]
    assert len({site.exchange(token, task_id="x").json()["task"] for _ in range(2)}) == 2


def test_asking_for_more_than_the_parent_has_is_an_error(site):
    parent = site.login("kv:write d1:read", untick="kv:write")
    task = site.exchange(parent["access_token"], scope="kv:read").json()
    for token, scope in [
        (parent["access_token"], "kv:write"),
        (parent["refresh_token"], "dns:read"),
        (task["access_token"], "d1:read"),
    ]:
        assert site.exchange(token, scope=scope).json()["error"] == "invalid_scope"


def test_it_never_outlives_an_access_token(site):
    parent = site.login()
    site.clock.advance(800)
    assert site.exchange(parent["access_token"], expires_in=3600).json()["expires_in"] == 100


def test_from_a_refresh_token_it_lasts_up_to_eight_hours_and_rotates_it(site):
    parent = site.login()
    task = site.exchange(parent["refresh_token"], expires_in=999_999).json()
    assert task["expires_in"] == 8 * 3600
    site.clock.advance(7 * 3600)
    assert site.introspect(task)["active"]
    assert site.refresh(task).status_code == 200
    assert site.exchange(parent["refresh_token"]).json()["error"] == "invalid_grant"
    assert site.introspect(task) == INACTIVE
    assert (
        site.exchange(site.login(lasts=3600)["refresh_token"], expires_in=7200).json()["expires_in"] == 3600
    )


def test_it_ends_with_its_parent_or_alone(site):
    line = [site.login()["access_token"]]
    for _ in range(4):
        line.append(site.exchange(line[-1]).json()["access_token"])
    site.revoke(line[4])
    assert [site.introspect(token)["active"] for token in line] == [True, True, True, True, False]
    site.revoke(line[1])
    assert [site.introspect(token)["active"] for token in line] == [True, False, False, False, False]


def test_a_limited_token_allows_nothing_outside_its_context(site):
    details = limits(objects=["kv/preview-*", "workers/mine"], ip_ranges=["203.0.113.0/24"])
    task = site.exchange(site.login("kv:read")["access_token"], authorization_details=details).json()
    for name, ip, allowed in [
        ("kv/preview-1", "203.0.113.7", True),
        ("workers/mine", "::ffff:203.0.113.7", True),
        ("workers/mine2", "203.0.113.7", False),
        ("kv/preview-1/../live", "203.0.113.7", False),
        ("kv/preview-1", "198.51.100.1", False),
        ("kv/preview-1", "nonsense", False),
        ("kv/preview-1", None, False),
        (None, "203.0.113.7", False),
    ]:
        assert bool(scopes(site.introspect(task, object=name, client_ip=ip))) == allowed, (name, ip)


def test_limits_are_inherited_and_can_only_narrow(site):
    details = limits(objects=["kv/preview-*"], ip_ranges=["203.0.113.0/24"])
    task = site.exchange(site.login()["access_token"], authorization_details=details).json()["access_token"]
    child = site.exchange(task, authorization_details=limits(objects=["kv/preview-a*"])).json()
    assert child["authorization_details"] == [
        {"type": "task", "objects": ["kv/preview-a*"], "ip_ranges": ["203.0.113.0/24"]}
    ]
    for wider in [
        limits(objects=["kv/*"]),
        limits(objects=["kv/preview*"]),
        limits(objects=[]),
        limits(objects=["kv/preview-*x"]),
        limits(ip_ranges=["203.0.0.0/16"]),
        limits(ip_ranges=["::/0"]),
        limits(object=["misspelt"]),
        "{",
    ]:
        assert (
            site.exchange(task, authorization_details=wider).json()["error"]
            == "invalid_authorization_details"
        )


def test_another_client_cannot_exchange_a_token(site):
    assert site.exchange(site.login()["access_token"], "api").json()["error"] == "invalid_request"


def test_an_expired_access_token_is_not_taken_for_an_ended_login(site):
    tokens = site.login()
    site.clock.advance(900)
    assert site.exchange(tokens["access_token"]).json()["error"] == "invalid_request"
