"""The pages without a browser: an HTTP client that keeps cookies and sends the CSRF token."""

import html
import re

import httpx2

from authserver.web.context import cookie_name


def hidden_fields(reply):
    found = re.findall(r'<input type="hidden" name="([^"]*)" value="([^"]*)"', reply.text)
    return {name: html.unescape(value) for name, value in found}


def text_of(reply):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", reply.text)).split())


class Visitor:
    """`username=None` is someone who has not signed in."""

    def __init__(self, site, username="alice"):
        self.http = site.new_http()
        if username:
            # As the server would set it, so that a later sign-in replaces it.
            headers = {"Set-Cookie": f"{cookie_name(site.issuer)}={site.session_cookie(username)}; Path=/"}
            request = self.http.build_request("GET", "/")
            self.http.cookies.extract_cookies(httpx2.Response(200, headers=headers, request=request))

    def get(self, url, **params):
        return self.http.get(url, params=params or None, follow_redirects=False)

    def post(self, url, **fields):
        token = hidden_fields(self.get("/login", again=1))["csrf_token"]
        return self.http.post(url, data={"csrf_token": token, **fields})
