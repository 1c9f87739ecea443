from authlib.integrations.requests_client import OAuth2Session
from playwright.sync_api import expect

from tests.browser.steps import ASKED, READS, edit
from tests.support.browser import button, sign_in
from tests.support.site import PASSWORD, Pkce, scopes


def test_authlibs_own_client_logs_in_refreshes_and_revokes(live_site, page, callback):
    server = live_site.http.get("/.well-known/oauth-authorization-server").json()
    verifier = Pkce.new().verifier
    with OAuth2Session("cli", scope=ASKED, redirect_uri=callback.url, code_challenge_method="S256") as client:
        client.trust_env = False
        url, state = client.create_authorization_url(server["authorization_endpoint"], code_verifier=verifier)
        page.goto(url)
        sign_in(page, "alice", PASSWORD)
        edit(page, "Read only")
        button(page, "Authorize").click()
        expect(page.get_by_text("Back in the app")).to_be_visible()

        endpoint = server["token_endpoint"]
        tokens = client.fetch_token(
            endpoint, authorization_response=page.url, state=state, code_verifier=verifier
        )
        assert scopes(tokens) == READS
        # It sends its whole original scope list again.
        tokens = client.refresh_token(endpoint)
        assert scopes(live_site.introspect(tokens)) == READS
        client.revoke_token(server["revocation_endpoint"], tokens["refresh_token"]).raise_for_status()
    assert live_site.introspect(tokens) == {"active": False}
