"""Two real workers, on each database."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import update

from authserver.store.tables.grants import refresh_tokens
from tests.support.site import scopes


@pytest.fixture(scope="module")
def site(make_module_site, database):
    return make_module_site(database, mode="granian", workers=2).seed()


def at_once(*calls):
    barrier = threading.Barrier(len(calls))

    def run(call):
        barrier.wait()
        return call()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))


def outcomes(replies):
    return sorted(reply.json().get("error", "ok") for reply in replies)


def test_one_of_twenty_redemptions_of_a_code_succeeds(site):
    code = site.code()
    assert outcomes(at_once(*[lambda: site.token("authorization_code", **code)] * 20)) == [
        "invalid_grant"
    ] * 19 + ["ok"]


def test_one_of_twenty_redemptions_of_a_device_code_succeeds(site):
    started = site.start_device()
    site.approve(started["user_code"])
    assert outcomes(at_once(*[lambda: site.poll(started)] * 20)) == ["invalid_grant"] * 19 + ["ok"]


def test_twenty_refreshes_all_leave_a_working_login_until_a_late_replay(site):
    first = site.login()
    replies = [reply.json() for reply in at_once(*[lambda: site.refresh(first)] * 20)]
    assert len({reply["refresh_token"] for reply in replies}) == 1
    assert all(site.introspect(reply)["active"] for reply in replies)
    with site.server.db.write() as tx:
        tx.execute(update(refresh_tokens).values(used_at=refresh_tokens.c.used_at - 61))
    latest = site.refresh(replies[0]).json()
    assert site.refresh(first).json()["error"] == "invalid_grant"
    assert site.introspect(latest) == {"active": False}


def test_no_task_token_outlives_a_parent_that_is_revoked_meanwhile(site):
    for _ in range(5):
        token = site.login()["access_token"]
        *children, _ = at_once(
            *[lambda token=token: site.exchange(token)] * 9, lambda token=token: site.revoke(token)
        )
        assert set(outcomes(children)) <= {"ok", "invalid_grant"}
        assert not any(site.introspect(child.json())["active"] for child in children if child.is_success)


def test_no_token_issued_during_a_trim_regains_the_scope(site):
    first = site.login("kv:write", preset="full")
    code = site.start_device("kv:read", grant_id=first["grant_id"])["user_code"]
    *replies, _ = at_once(*[lambda: site.refresh(first)] * 19, lambda: site.approve(code, untick="kv:write"))
    site.login("kv:write", extend=first, tick="kv:write")
    assert {frozenset(scopes(site.introspect(reply.json()))) for reply in replies} == {frozenset({"kv:read"})}
