"""The queue and the approval page, over HTTP."""

import html
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from authserver.web.arguments import listings
from authserver.web.exact_text import exact
from tests.approvals.steps import ask, audited, decide, trim
from tests.support.pages import Visitor, text_of


def heading(reply):
    return re.sub("<[^>]*>", "", re.search("<h1>(.*?)</h1>", reply.text)[1])


def test_the_page_shows_app_task_object_and_arguments(site, tokens):
    task = site.exchange(tokens["access_token"], task_id="deploy-174").json()
    url = ask(site, task, object="kv/preview", arguments={"ttl": 60})["url"]
    shown = text_of(Visitor(site).get(url))
    for expected in ("Example CLI", "deploy-174", "PUT /kv/{key}", "kv/preview", '"ttl": 60', "kv:write"):
        assert expected in shown


def test_nothing_but_the_users_own_browser_can_approve(site, tokens):
    url = ask(site, tokens)["url"]
    site.add_user("bob")
    bearer = {"Authorization": f"Bearer {tokens['access_token']}"}
    assert site.http.get(url, headers=bearer).status_code == 303
    assert site.http.post(url, data={"choice": "once"}, headers=bearer).status_code == 403
    assert Visitor(site).http.post(url, data={"choice": "once"}).status_code in (400, 403)
    assert Visitor(site).get(url, choice="once").status_code == 200
    for other in ("bob", "root"):
        assert Visitor(site, other).get(url).status_code == 404
        assert Visitor(site, other).post(url, choice="once").status_code == 404
        assert "kv/a" not in Visitor(site, other).get("/approvals").text
    assert ask(site, tokens)["decision"] == "pending"


def test_a_second_click_approves_nothing_more_and_shows_no_error(site, tokens):
    url, alice = ask(site, tokens)["url"], Visitor(site)
    alice.post(url, choice="once")
    assert ask(site, tokens)["decision"] == "allow"
    assert alice.post(url, choice="once").status_code == 303
    page = alice.get(url)
    assert heading(page) == "Approved"
    assert "changed nothing" not in page.text
    assert len(audited(site, "approval")) == 1
    assert ask(site, tokens)["decision"] == "pending"


def test_a_deny_that_came_too_late_says_so(site, tokens):
    url, alice = ask(site, tokens)["url"], Visitor(site)
    decide(site, url)
    ask(site, tokens)
    alice.post(url, choice="deny")
    assert "changed nothing" in alice.get(url).text


def test_a_sensitive_scope_gets_no_window_even_from_a_forged_form(site):
    tokens = site.login("secrets:write", preset="full")
    url, alice = ask(site, tokens, "secrets:write")["url"], Visitor(site)
    assert "Approve for" not in alice.get(url).text
    assert alice.post(url, choice="window").status_code == 400
    assert alice.post(url, choice="always").status_code == 400
    assert ask(site, tokens, "secrets:write")["decision"] == "pending"


def test_the_page_says_that_a_scope_was_declined(site):
    url = ask(site, site.login("workers:write", preset="read"), "workers:write")["url"]
    assert "You declined Edit Workers" in text_of(Visitor(site).get(url))


def test_a_request_that_is_over_says_why_and_leaves_the_queue(site, tokens):
    task = site.exchange(tokens["access_token"]).json()
    urls = [ask(site, task), ask(site, tokens, "d1:write"), ask(site, tokens), ask(site, tokens, object="b")]
    alice = Visitor(site)
    assert "Waiting for you (4)" in text_of(alice.get("/approvals"))
    site.revoke(task["access_token"])
    trim(site, tokens, "d1:write")
    decide(site, urls[2], "deny")
    assert "Waiting for you (1)" in text_of(alice.get("/approvals"))
    assert [heading(alice.get(it["url"])) for it in urls[:3]] == ["No longer needed", "Cancelled", "Denied"]
    site.clock.advance(600)
    assert heading(alice.get(urls[3]["url"])) == "Expired"
    assert "Nothing is waiting" in alice.get("/approvals").text
    assert alice.get("/approvals/apr_none").status_code == 404


def test_a_request_for_an_admin_is_in_their_queue_and_its_user_gets_no_button(site, tokens):
    site.set_role("alice", "supervised")
    url = ask(site, tokens)["url"]
    assert "Waiting for you (1)" in text_of(Visitor(site, "root").get("/approvals"))
    assert "Waiting for an admin (1)" in text_of(Visitor(site).get("/approvals"))
    assert "Approve once" not in Visitor(site).get(url).text
    assert "Approve once" in Visitor(site, "root").get(url).text


@pytest.mark.parametrize("character", "\u202e\u2066\u200b\u00a0\u2028\ufe0f\u3164\U000e0041\x7f\x85")
def test_an_invisible_character_is_named(character):
    assert exact(f"a{character}b") == f"a<mark>U+{ord(character):04X}</mark>b"


@given(st.text())
def test_what_is_shown_spells_the_text_and_no_other(text):
    drawn = re.sub(
        "<mark>(.*?)</mark>",
        lambda found: html.escape("".join(chr(int(code[2:], 16)) for code in found[1].split())),
        str(exact(text)),
    )
    plain = re.sub('</?bdi>|<span class="tab">|</span>', "", drawn)
    assert "<" not in plain
    assert html.unescape(plain) == text


TEXT = st.text('a"\\:\n+-‹› ', max_size=6)
JSON = st.recursive(
    TEXT | st.integers() | st.booleans(),
    lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner),
    max_leaves=30,
)


@given(st.lists(JSON, max_size=3))
def test_the_listings_hold_the_whole_of_the_arguments(arguments):
    document, *texts = ("\n".join(line for _, line in listing.lines) for listing in listings(arguments))
    whole = re.sub(r"‹Text (\d+), below›", lambda found: json.dumps(texts[int(found[1]) - 1]), document)
    assert json.loads(whole) == arguments
