"""Races, on two Granian workers."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.approvals.steps import ASKING_CATALOGUE, ask, audited, decide, event, report, reported_totals

RETRIES = 20


@pytest.fixture(scope="module")
def site(make_module_site, database):
    site = make_module_site(database, mode="granian", workers=2, catalogue=ASKING_CATALOGUE).seed()
    site.set_role("alice", "careful")
    return site


def at_once(step, times=RETRIES):
    start = threading.Barrier(times)

    def run(n):
        start.wait()
        return step(n)

    with ThreadPoolExecutor(times) as pool:
        return list(pool.map(run, range(times)))


def test_parallel_retries_make_one_request_and_use_its_approval_once(site, tokens):
    replies = at_once(lambda _: ask(site, tokens))
    for _ in range(3):
        (url,) = {reply["url"] for reply in replies if reply["decision"] != "allow"}
        decide(site, url)
        replies = at_once(lambda _: ask(site, tokens))
        assert Counter(reply["decision"] for reply in replies) == {"allow": 1, "pending": RETRIES - 1}


def test_parallel_uses_of_a_window_each_get_an_id(site, tokens):
    decide(site, ask(site, tokens), "window")
    assert len({reply["approval_id"] for reply in at_once(lambda _: ask(site, tokens))}) == RETRIES


def test_parallel_requests_do_not_pass_the_cap(site, tokens):
    replies = at_once(lambda n: ask(site, tokens, arguments=n), 30)
    assert Counter(reply["decision"] for reply in replies) == {"pending": 20, "deny": 10}


def test_parallel_reports_lose_no_count(site):
    site.add_user("bob")
    logins = [site.login("kv:write", user="bob") for _ in range(2)]
    batch = [event(login, scope) for login in logins for scope in ("kv:read", "kv:write")]
    at_once(lambda n: report(site, *(batch if n % 2 else reversed(batch))))
    assert reported_totals(site, "--user", "bob")[0]["used"] == {"kv:read": 40, "kv:write": 40}
    assert len(audited(site, "use")) == 40


def test_a_retry_that_overtakes_its_batch_is_not_counted_too(site):
    site.add_user("carol")
    used = event(site.login("kv:write", user="carol"), "kv:read")
    at_once(lambda _: report(site, used, batch_id="same"))
    assert reported_totals(site, "--user", "carol")[0]["used"] == {"kv:read": 1}
