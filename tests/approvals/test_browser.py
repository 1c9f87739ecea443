"""Approving in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.approvals.steps import ASKING_CATALOGUE, ask
from tests.support.browser import assert_accessible, button, sign_in, signed_in_page
from tests.support.site import PASSWORD

DIFF = "--- a/app.js\n+++ b/app.js\n@@ -1,2 +1,2 @@\n-const admin = false;\n+const admin = true;\n \treturn;"


@pytest.fixture(scope="module")
def site(make_module_site):
    site = make_module_site(mode="thread", catalogue=ASKING_CATALOGUE).seed()
    site.set_role("alice", "careful")
    return site


def test_the_link_leads_through_sign_in_to_a_readable_diff_and_approves_it_once(site, tokens, page):
    page.goto(ask(site, tokens, arguments=DIFF)["url"])
    sign_in(page, "alice", PASSWORD)
    expect(page.locator(".listing .added")).to_have_text("+const admin = true;")
    expect(page.locator(".listing .removed")).to_have_text("-const admin = false;")
    assert_accessible(page)
    button(page, "Approve once").click()
    expect(page.get_by_role("heading", name="Approved")).to_be_visible()
    assert_accessible(page)
    assert [ask(site, tokens, arguments=DIFF)["decision"] for _ in range(2)] == ["allow", "pending"]


def test_the_queue_leads_to_a_window_and_to_withdrawing_it_without_javascript(site, tokens, new_page):
    ask(site, tokens, object="kv/queued")
    page = signed_in_page(new_page(java_script_enabled=False), site)
    row = page.get_by_role("listitem").filter(has_text="kv/queued")
    page.goto(f"{site.issuer}/approvals")
    row.get_by_role("link", name="Review").click()
    button(page, "Approve for 10 minutes").click()
    page.get_by_role("link", name="All approvals").click()
    assert ask(site, tokens, object="kv/queued", arguments="other")["decision"] == "allow"
    row.get_by_role("link", name="View").click()
    button(page, "Withdraw").click()
    expect(page.get_by_role("heading", name="Withdrawn")).to_be_visible()
    assert ask(site, tokens, object="kv/queued", arguments="other")["decision"] == "pending"


def test_hostile_text_stays_text_and_hides_nothing(site, tokens, page):
    markup = "</div><img src=x><script>alert(1)</script>"
    action = {
        "action": markup,
        "object": "kv/\u202egnp.exe" + "x" * 400,
        "arguments": {markup: "a\u200bb" + " " * 3000 + "end"},
    }
    signed_in_page(page, site).goto(ask(site, tokens, **action)["url"])
    expect(page.locator("main mark")).to_have_text(["U+202E", "U+200B"])
    expect(page.locator("main img, main script")).to_have_count(0)
    expect(page.locator(".listing")).to_contain_text(markup)
    assert page.locator(".listing > div").evaluate_all(
        "all => all.every(it => it.scrollWidth <= it.clientWidth)"
    )
    assert_accessible(page)
    url = page.url
    page.goto(f"{site.issuer}/approvals")
    assert_accessible(page)
    page.goto(url)
    button(page, "Deny").click()
    expect(page.get_by_role("heading", name="Denied")).to_be_visible()
    assert ask(site, tokens, **action)["reason"] == "denied"
