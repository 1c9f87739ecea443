"""Someone who has the old password signs in over and over, so one attempt is under way at the reset."""

import pytest

from authserver.admin.password_changes import reset_password
from authserver.identity import hashing, second_factor
from tests.admin.steps import run_json
from tests.support.pages import Visitor, text_of
from tests.support.site import PASSWORD, query_of


@pytest.mark.parametrize("factor_due", [False, True])
def test_a_sign_in_that_is_under_way_does_not_outlive_a_reset(site, monkeypatch, factor_due):
    matches = hashing.matches
    monkeypatch.setattr(second_factor, "is_due", lambda *_: factor_due)
    token = query_of(run_json(site, "password", "reset", "alice")["url"])["token"]

    def reset_meanwhile(stored, password):
        with site.server.db.write() as tx:
            reset_password(tx, token, "127.0.0.1", "another hash")
        return matches(stored, password)

    monkeypatch.setattr(hashing, "matches", reset_meanwhile)
    thief = Visitor(site, None)
    reply = thief.post("/login", username="alice", password=PASSWORD)
    assert reply.status_code == 400 and "password is wrong" in text_of(reply)
    assert thief.get("/connections").status_code == 303
