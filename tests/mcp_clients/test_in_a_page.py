"""A client that is a page on another origin, where the browser enforces CORS."""

from urllib.parse import urlencode

from tests.support.browser import button, signed_in_page
from tests.support.site import Pkce, query_of

FETCH = """async ([url, method, headers, body]) => {
    const reply = await fetch(url, {method, headers, body}).catch(() => null);
    return reply && {status: reply.status, ...await reply.json().catch(() => ({}))};
}"""


def test_a_page_on_another_origin_registers_logs_in_and_out_but_cannot_introspect(auth, mcp_url, page):
    def fetch(url, method="GET", form=None, body=None, **headers):
        if form or body:
            headers["Content-Type"] = "application/x-www-form-urlencoded" if form else "application/json"
        return page.evaluate(FETCH, [url, method, headers, urlencode(form) if form else body])

    home, pkce = mcp_url.replace("/mcp", "/.well-known/oauth-protected-resource/mcp"), Pkce.new()
    signed_in_page(page, auth).goto(home)
    server = fetch(
        f"{auth.issuer}/.well-known/oauth-authorization-server", **{"MCP-Protocol-Version": "2026-07-28"}
    )
    metadata = f'{{"redirect_uris": ["{home}"], "token_endpoint_auth_method": "none"}}'
    app = fetch(server["registration_endpoint"], "POST", body=metadata)
    named = {"client_id": app["client_id"]}

    page.goto(f"{server['authorization_endpoint']}?{urlencode(named | pkce.params)}&response_type=code")
    button(page, "Authorize").click()
    page.wait_for_url(f"{home}?*")
    redeem = {"grant_type": "authorization_code", "code": query_of(page.url)["code"]}
    assert (
        fetch(server["token_endpoint"], "POST", named | redeem | {"code_verifier": "x" * 43})["status"] == 400
    )
    token = fetch(server["token_endpoint"], "POST", named | redeem | {"code_verifier": pkce.verifier})[
        "access_token"
    ]

    assert fetch(server["introspection_endpoint"], "POST", named | {"token": token}) is None
    assert auth.introspect(token, "mcp")["active"]
    assert fetch(server["revocation_endpoint"], "POST", named | {"token": token}) == {"status": 200}
    assert not auth.introspect(token, "mcp")["active"]
    bearer = f"Bearer {app['registration_access_token']}"
    assert fetch(app["registration_client_uri"], "DELETE", Authorization=bearer) == {"status": 204}
