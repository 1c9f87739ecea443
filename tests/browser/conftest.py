import pytest

from tests.browser.steps import Callback, Login
from tests.support.browser import signed_in_page


@pytest.fixture
def callback():
    with Callback().listening() as listening:
        yield listening


@pytest.fixture(params=["code", "device"])
def flow(request):
    return request.param


@pytest.fixture
def login(live_site, page, callback):
    """login(flow, scope, ...) starts a request, and opens its consent page as alice."""
    signed_in_page(page, live_site)
    return lambda *arguments, **params: Login(live_site, page, callback, *arguments, **params).open()


@pytest.fixture
def plain_login(live_site, new_page, callback):
    """The same in a browser with JavaScript off."""
    page = signed_in_page(new_page(java_script_enabled=False), live_site)
    return lambda *arguments, **params: Login(live_site, page, callback, *arguments, **params).open()
