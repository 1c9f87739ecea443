from playwright.sync_api import expect

from tests.browser.steps import ASKED, READS, WRITES, edit
from tests.support.browser import assert_accessible, permission, ticked
from tests.support.site import scopes


def group(page, name):
    return page.get_by_role("region", name=name, exact=True)


def test_the_page_shows_the_difference_and_a_declined_scope_stays_off(login, live_site, page, flow):
    live_site.login(ASKED, untick="d1:write")
    attempt = login(flow, ASKED + " dns:write secrets:write")

    expect(page.get_by_role("heading", level=3)).to_have_text(
        ["New", "Not allowed last time", "Already allowed"]
    )
    assert ticked(page, within=group(page, "New")) == {"dns:read", "dns:write", "secrets:read"}
    expect(permission(group(page, "Not allowed last time"), "d1:write")).to_be_visible()
    expect(permission(group(page, "Already allowed"), "kv:write")).to_be_visible()
    expect(permission(page, "kv:read")).to_be_hidden()
    assert_accessible(page)
    assert attempt.granted() == READS | WRITES - {"d1:write"} | {"dns:read", "dns:write", "secrets:read"}


def test_one_tick_widens_the_connection_and_not_its_earlier_token(login, live_site, page, flow):
    first = live_site.login(ASKED, preset="read")
    attempt = login(flow, "kv:write", grant_id=first["grant_id"])
    expect(page.get_by_role("heading", level=1)).to_contain_text("wants more access")
    expect(page.locator('[name="permission"]:enabled:visible')).to_have_count(1)
    assert_accessible(page)
    permission(page, "kv:write").check()
    second = attempt.authorize(existing_grant=first["refresh_token"])

    assert second["grant_id"] == first["grant_id"]
    assert scopes(live_site.introspect(second)) == READS | {"kv:write"}
    assert scopes(live_site.introspect(first)) == READS


def test_the_counts_after_a_request_for_more_say_that_they_are_not_the_whole_connection(
    login, live_site, page
):
    first = live_site.login(ASKED, preset="read")
    attempt = login("device", "kv:write", grant_id=first["grant_id"])
    permission(page, "kv:write").check()
    attempt.authorize(existing_grant=first["refresh_token"])
    expect(page.locator("main")).to_contain_text("Of what it asked for this time: 2 allowed")

    login("device", "kv:read").authorize()
    expect(page.locator("main")).to_contain_text("1 allowed")
    expect(page.locator("main")).not_to_contain_text("this time")


def test_an_untick_takes_a_scope_from_the_connection_only_on_authorize(login, live_site, page):
    first = live_site.login(ASKED)
    for press, left in (("cancel", READS | WRITES), ("authorize", (READS - {"zone:read"}) | WRITES)):
        attempt = login("device", "dns:read", grant_id=first["grant_id"])
        edit(page)
        permission(page, "zone:read").uncheck()
        getattr(attempt, press)()
        assert scopes(live_site.introspect(first)) == left


def test_a_declined_scope_works_without_javascript_or_opening_the_editor(plain_login, live_site):
    live_site.login(ASKED, preset="read")
    attempt = plain_login("code")
    permission(attempt.page, "kv:write").check()
    assert attempt.granted() == READS | {"kv:write"}
