from playwright.sync_api import expect

from tests.browser.steps import REQUIRED, edit
from tests.support.browser import assert_accessible, permission
from tests.support.catalogues import large_catalogue

READS = {f"product{number:04}:read" for number in range(250)}
EVERYTHING = " ".join(REQUIRED | READS | {name.replace("read", "write") for name in READS})


def test_one_write_is_found_among_500_scopes(login, live_site, page, flow):
    live_site.apply_catalogue(large_catalogue(500))
    attempt = login(flow, EVERYTHING)
    expect(page.get_by_text("500 of 500 · 250 can make changes")).to_be_visible()
    edit(page, "Read only")
    page.get_by_label("Search permissions").fill("0249")
    expect(page.get_by_text("2 of 500 shown")).to_be_visible()
    permission(page, "product0249:write").check()
    assert_accessible(page)
    assert attempt.granted() == REQUIRED | READS | {"product0249:write"}


def test_500_scopes_need_no_javascript_and_no_long_address_or_cookie(plain_login, live_site):
    live_site.apply_catalogue(large_catalogue(500))
    attempt = plain_login("code", EVERYTHING)
    edit(attempt.page, "Read only")
    assert len(attempt.page.url) < 500
    assert all(len(cookie["value"]) < 500 for cookie in attempt.page.context.cookies())
    permission(attempt.page, "product0200:read").uncheck()
    assert attempt.granted() == REQUIRED | READS - {"product0200:read"}
