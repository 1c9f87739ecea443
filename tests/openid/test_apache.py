"""A relying party that we did not write: Apache's mod_auth_openidc, given only the discovery URL."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import button, permission, sign_in
from tests.support.loopback import free_port, is_listening, stop_process, wait_until
from tests.support.site import PASSWORD
from tests.support.tls import make_certificate

MODULES = Path("/usr/lib/apache2/modules")
CONFIG = """
ServerName localhost
ServerRoot {root}
Listen 127.0.0.1:{port}
PidFile {root}/pid
ErrorLog {root}/log
DocumentRoot {root}
{modules}
{user}
OIDCProviderMetadataURL {issuer}/.well-known/openid-configuration
OIDCCABundlePath {root}/ca.pem
OIDCClientID apache
OIDCClientSecret {secret}
OIDCRedirectURI http://localhost:{port}/callback
OIDCScope "openid profile email"
OIDCPKCEMethod S256
OIDCCryptoPassphrase only-for-this-test
OIDCCookieSameSite On
<Location />
    AuthType openid-connect
    Require valid-user
    Options +Includes
    ForceType text/html
    SetOutputFilter INCLUDES
</Location>
"""
PAGE = """
name=<!--#echo var="OIDC_CLAIM_preferred_username" -->
email=<!--#echo var="OIDC_CLAIM_email" -->
"""


@pytest.fixture
def site(make_site, tmp_path):
    return make_site(mode="granian", tls=make_certificate(tmp_path))


@pytest.fixture
def protected_url(site):
    apache = shutil.which("apache2") or shutil.which("/usr/sbin/apache2")
    if not (apache and (MODULES / "mod_auth_openidc.so").exists()):
        pytest.skip("Apache with mod_auth_openidc is not installed")
    port = free_port()
    secret = site.add_client(
        "apache", redirect_uris=(f"http://localhost:{port}/callback",), optional="openid profile email"
    )
    names = ("mpm_prefork", "authn_core", "authz_core", "authz_user", "include", "auth_openidc")
    modules = "\n".join(f"LoadModule {name}_module {MODULES}/mod_{name}.so" for name in names)
    user = "User nobody\nGroup nogroup" if os.geteuid() == 0 else ""
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        root.chmod(0o755)
        shutil.copyfile(site.tls[0], root / "ca.pem")
        (root / "me").write_text(PAGE)
        (root / "conf").write_text(
            CONFIG.format(root=root, port=port, modules=modules, user=user, issuer=site.issuer, secret=secret)
        )
        process = subprocess.Popen(
            [apache, "-f", root / "conf", "-DFOREGROUND"], start_new_session=True, env={}
        )
        try:
            wait_until(lambda: is_listening(port) or process.poll() is not None, "Apache to start")
            yield f"http://localhost:{port}/me"
        finally:
            stop_process(process)
            print((root / "log").read_text())


def test_apache_logs_in_before_and_after_a_key_rotation(site, protected_url, new_page):
    def log_in(username, untick=None):
        site.add_user(username, email=f"{username}@example.com")
        page = new_page()
        page.goto(protected_url)
        sign_in(page, username, PASSWORD)
        if untick:
            button(page, "Edit Permissions").click()
            permission(page, untick).uncheck()
        button(page, "Authorize").click()
        return page.locator("body")

    expect(log_in("alice")).to_have_text("name=alice email=alice@example.com")
    assert site.run("keys", "rotate", "--wait", "0").exit_code == 0
    expect(log_in("bob", untick="email")).to_have_text("name=bob email=(none)")
