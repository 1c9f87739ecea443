"""An app that asks for access in either flow, with a real callback for the browser to arrive at."""

import threading
from contextlib import contextmanager
from urllib.parse import urlencode

from playwright.sync_api import expect
from werkzeug import Request, Response
from werkzeug.serving import make_server
from werkzeug.utils import redirect

from tests.support.browser import button
from tests.support.site import Pkce, query_of

REQUIRED = {"user:read", "account:read"}
ASKED = "user:read account:read workers:write pages:write kv:write d1:write zone:read"
READS = REQUIRED | {"workers:read", "pages:read", "kv:read", "d1:read", "zone:read"}
WRITES = {"workers:write", "pages:write", "kv:write", "d1:write"}


class Callback:
    """Notes what reaches it. With `onward` set, it then sends the browser there."""

    def __init__(self):
        self.visits, self.onward, self.url = [], None, None

    def answer(self, request):
        if request.path == "/oauth/callback":
            self.visits.append(request.args.to_dict())
            if self.onward:
                return redirect(self.onward)
        return Response("<h1>Back in the app</h1>", mimetype="text/html")

    @contextmanager
    def listening(self):
        server = make_server("127.0.0.1", 0, Request.application(self.answer), threaded=True)
        self.url = f"http://localhost:{server.port}/oauth/callback"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield self
        finally:
            server.shutdown()
            server.server_close()


class Login:
    """One request, from the app's side and the person's."""

    def __init__(self, site, page, callback, flow, scope=ASKED, client="cli", **params):
        self.site, self.page, self.callback, self.flow, self.client = site, page, callback, flow, client
        self.pkce = Pkce.new()
        if flow == "device":
            self.started = site.start_device(scope, client, **params)
            self.url = self.started["verification_uri_complete"]
        else:
            query = {
                "client_id": client,
                "response_type": "code",
                "redirect_uri": callback.url,
                "state": "xyz",
            }
            self.url = f"{site.issuer}/oauth2/auth?" + urlencode(
                query | self.pkce.params | params | {"scope": scope or ""}
            )

    def open(self):
        self.page.goto(self.url)
        return self.reach_consent()

    def reach_consent(self):
        if self.flow == "device":
            button(self.page, "Continue").click()
        self.page.wait_for_url("**/consent/*")
        return self

    def expect_success(self):
        text = "You authorized" if self.flow == "device" else "Back in the app"
        expect(self.page.get_by_role("heading", level=1)).to_contain_text(text)

    def collect(self, **params):
        if self.flow == "device":
            return self.site.poll(self.started, self.client, **params)
        proof = {"code_verifier": self.pkce.verifier, "redirect_uri": self.callback.url}
        code = self.callback.visits[-1]["code"]
        return self.site.token("authorization_code", self.client, code=code, **proof | params)

    def authorize(self, **params):
        """Presses Authorize, and returns the app's tokens."""
        button(self.page, "Authorize").click()
        self.expect_success()
        reply = self.collect(**params)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def granted(self):
        """Presses Authorize, and returns what the API is told that the token can do."""
        return set(self.site.introspect(self.authorize())["scope"].split())

    def cancel(self):
        """Presses Cancel, and returns the error that the app gets."""
        with self.page.expect_navigation():
            button(self.page, "Cancel").click()
        return self.collect().json()["error"] if self.flow == "device" else query_of(self.page.url)["error"]


def edit(page, preset=None):
    button(page, "Edit Permissions").click()
    expect(button(page, "Read only")).to_be_visible()
    if preset:
        button(page, preset).click()
        expect(button(page, preset)).to_have_attribute("aria-pressed", "true")
