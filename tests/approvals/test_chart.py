"""The chart on /connections, in Chromium."""

from playwright.sync_api import expect

from tests.approvals.steps import event, report
from tests.support.browser import assert_accessible, button, signed_in_page
from tests.support.site import scopes


def test_the_chart_says_unknown_until_use_is_reported_and_then_removes_the_rest(live_site, page):
    tokens = live_site.login("user:read kv:write dns:write")
    signed_in_page(page, live_site).goto(f"{live_site.issuer}/connections")
    expect(page.get_by_text("Granted 5, use is unknown")).to_be_visible()
    expect(page.get_by_role("button", name="unused")).to_have_count(0)
    report(live_site, event(tokens, "user:read"), event(tokens, "kv:read"))
    page.reload()
    expect(page.get_by_text("Granted 5, used 2")).to_be_visible()
    assert_accessible(page)
    button(page, "Remove 3 unused permissions").click()
    expect(page.get_by_text("Granted 2, used 2")).to_be_visible()
    assert scopes(live_site.introspect(tokens)) == {"user:read", "kv:read"}
