import pytest

from tests.admin.steps import events
from tests.approvals.steps import ASKING_CATALOGUE, ask, decide
from tests.support.pages import Visitor


@pytest.mark.parametrize("by", ["command", "page"])
def test_a_trim_ends_the_approval_of_a_write_that_was_declined_earlier(make_site, database, by):
    site = make_site(database, catalogue=ASKING_CATALOGUE).seed()
    tokens = site.login("kv:write d1:write", preset="read")
    for scope in ("kv:write", "d1:write"):
        decide(site, ask(site, tokens, scope), "window")
    if by == "command":
        assert "Removed kv:write" in site.run("connection", "trim", tokens["grant_id"], "kv:write").output
    else:
        Visitor(site).post(
            f"/connections/{tokens['grant_id']}", offered="kv:read d1:read", permission="d1:read"
        )
    assert ask(site, tokens, "kv:write")["decision"] != "allow"
    assert ask(site, tokens, "d1:write")["decision"] == "allow"
    assert ["kv:write"] in [it["detail"]["removed"] for it in events(site, "--kind", "trim")]
