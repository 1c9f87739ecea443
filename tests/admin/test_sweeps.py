import pytest

from authserver.admin import sweeps
from authserver.store import audit
from tests.admin.steps import ADMIN, add_self_registered, allowed, events, run_json
from tests.support.pages import Visitor

HERE = ("--account", "default")
ACTIONS = {
    "block page": lambda site: Visitor(site, "root").post(f"{ADMIN}/apps/block?client=editor", blocked="1"),
    "rule page": lambda site: Visitor(site, "root").post(f"{ADMIN}/apps/registered-only", on="1"),
    "block command": lambda site: site.run("app", "block", "editor", *HERE),
    "rule command": lambda site: site.run("app", "registered-only", "on", *HERE),
    "revoke command": lambda site: site.run("connection", "revoke", "--client", "editor", *HERE),
}


@pytest.fixture
def batches(monkeypatch):
    """Makes a batch three connections, and lists how many each transaction ended."""
    sizes, record_for_each = [], audit.record_for_each

    def counted(tx, kind, actor, ids, **detail):
        sizes.append(len(ids))
        record_for_each(tx, kind, actor, ids, **detail)

    monkeypatch.setattr(sweeps, "BATCH", 3)
    monkeypatch.setattr(audit, "_IDS_AT_ONCE", 2)
    monkeypatch.setattr(audit, "record_for_each", counted)
    return sizes


@pytest.mark.parametrize("action", ACTIONS)
def test_many_connections_end_in_batches_with_one_event_each_and_no_others_end(site, batches, action):
    add_self_registered(site, "editor")
    ending = [site.login("kv:read", client="editor", user=user) for user in ["alice"] * 6 + ["root"]]
    staying = [site.login(), site.login("kv:read", client="editor", user="olga")]
    ACTIONS[action](site)
    assert batches[:2] == [3, 3] and max(batches) == 3
    assert not any(allowed(site, it) for it in ending) and all(allowed(site, it) for it in staying)
    recorded = events(site, "--kind", "revocation")
    assert sorted(it["grant_id"] for it in recorded) == sorted(it["grant_id"] for it in ending)
    roots = next(it for it in recorded if it["grant_id"] == ending[-1]["grant_id"])
    assert [roots[it] for it in ("username", "account", "client_id")] == ["root", "default", "editor"]
    assert roots["actor"] == ("root" if "page" in action else "operator:cli") and roots["detail"]["reason"]


def test_someone_who_may_not_block_ends_no_batch(sqlite_site, batches):
    for _ in range(4):
        sqlite_site.login()
    assert Visitor(sqlite_site, "olga").post(f"{ADMIN}/apps/block?client=cli", blocked="1").status_code == 404
    assert len(run_json(sqlite_site, "connection", "list", *HERE)) == 4


def test_an_uncollected_login_does_not_come_back_when_unverified_apps_do(sqlite_site):
    add_self_registered(sqlite_site, "editor")
    started = sqlite_site.start_device("kv:read", "editor")
    sqlite_site.approve(started["user_code"])
    for state in ("on", "off"):
        sqlite_site.run("app", "registered-only", state, *HERE)
    assert sqlite_site.poll(started, "editor").status_code == 400
