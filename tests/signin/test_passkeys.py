"""What the server checks in a passkey's answer. test_in_chromium.py has a real browser's."""

import json
import random

import pytest

from tests.signin.people import SECOND_STEP, Key, Person, recovery_codes
from tests.support.pages import text_of


@pytest.fixture
def key(site, alice):
    key = Key(site)
    assert len(recovery_codes(alice.add_passkey(key, name="<b>Laptop</b>").text)) == 10
    return key


def test_a_passkey_is_a_whole_sign_in_or_a_second_step(site, key):
    site.set_role("alice", "operator")
    first, second = Person(site), Person(site)
    assert first.use_passkey(key, "/login?next=/device").headers["Location"] == "/device"
    assert first.session.amr == ("hwk", "user", "mfa")
    assert "<b>Laptop</b> Added" in text_of(first.get("/security"))
    second.password()
    second.use_passkey(key, SECOND_STEP)
    assert second.session.amr == ("pwd", "hwk", "user", "mfa")


def test_without_its_pin_a_passkey_is_only_a_second_step(site, key):
    person, key.verified = Person(site), False
    assert person.use_passkey(key).status_code == 400
    person.password()
    assert person.use_passkey(key, SECOND_STEP).status_code == 303


def test_an_answer_works_once_in_its_own_browser_and_not_for_long(site, key):
    person = Person(site)
    fields = person.passkey_fields("/login", key.get)
    assert Person(site).post("/login", **fields).status_code == 400
    assert person.post("/login", **fields).status_code == 303
    person.post("/logout")
    assert person.post("/login", **fields).status_code == 400
    late = person.passkey_fields("/login", key.get)
    site.clock.advance(600)
    assert person.post("/login", **late).status_code == 400


@pytest.mark.parametrize("part", ["origin", "private", "handle", "id"])
def test_an_answer_from_another_site_key_or_user_is_refused(site, key, part):
    other = Key(site)
    other.origin, other.handle = "https://phish.example", "Ym9i"
    setattr(key, part, getattr(other, part))
    assert "not accepted" in Person(site).use_passkey(key).text


def test_a_counter_that_goes_back_shows_a_clone(site, key):
    key.step = 5
    assert Person(site).use_passkey(key).status_code == 303
    key.step = -1
    assert Person(site).use_passkey(key).status_code == 400


def test_nobody_can_use_claim_or_remove_another_users_passkey(site, alice, key):
    site.add_user("bob")
    bob, his = Person(site), Key(site)
    bob.password("bob")
    bob.add_passkey(his)
    thief = Person(site)
    thief.password("alice")
    for handle in (his.handle, key.handle, None):
        his.handle = handle
        assert thief.use_passkey(his, SECOND_STEP).status_code == 400

    his.id = key.id
    assert "added already" in bob.add_passkey(his).text
    remove = "/security/remove/" + alice.get("/security").text.split("/security/remove/")[1].partition('"')[0]
    assert bob.post(remove).status_code == 404
    assert alice.post(remove).status_code == 303
    assert Person(site).use_passkey(key).status_code == 400


def test_a_disabled_users_passkey_is_refused(site, key):
    site.run("user", "disable", "alice")
    assert Person(site).use_passkey(key).status_code == 400


def test_damaged_answers_get_a_message(site, alice, key):
    dice = random.Random(7)
    rubbish = [None, 1, [], {}, "", "é", "AAAA", "oWNmbXQ", "\0", "\ud800"]
    for url, answer in (("/login?again=1", key.get), ("/security/add/passkey", Key(site).create)):
        fields = alice.passkey_fields(url, answer)
        damaged = ["", "null", "[" * 20_000, "x" * 40_000]
        for _ in range(25):
            credential = json.loads(fields["credential"])
            part = dice.choice([credential, credential["response"]])
            part[dice.choice(sorted(part.keys() - {"userHandle"}))] = dice.choice(rubbish)
            damaged.append(json.dumps(credential))
        for credential in damaged:
            assert alice.post(url, ticket=fields["ticket"], credential=credential).status_code == 400, (
                credential
            )


def test_the_sign_in_page_offers_a_passkey_once_anyone_has_one(site, alice):
    assert "Use a passkey" not in Person(site).get("/login").text
    alice.add_passkey(Key(site))
    assert "Use a passkey" in Person(site).get("/login").text


def test_passkeys_are_not_offered_at_an_ip_address(make_site):
    person = Person(make_site().seed())
    assert "data-passkey" not in person.get("/login").text
    person.password()
    assert "domain name" in person.get("/security/add/passkey").text
