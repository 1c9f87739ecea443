"""Libraries for ways of signing in that a server does not use stay out of its workers."""

import subprocess
import sys

from tests.signin.people import named_site
from tests.support.loopback import ROOT

WORKER = """
import pathlib, sys
from werkzeug.test import Client
from authserver.server import Server
from authserver.serving.app import create_app
from authserver.settings import load_settings

browser = Client(create_app(Server.open(load_settings(pathlib.Path(sys.argv[1])))))
paths = ("/login", "/login/upstream/none", "/login/upstream/none/callback")
print(*(browser.get(path).status_code for path in paths), *{"httpx2", "webauthn", "segno"} & set(sys.modules))
"""


def test_a_server_with_only_passwords_loads_no_http_client_passkey_or_qr_library(make_site):
    command = [sys.executable, "-c", WORKER, named_site(make_site).config]
    assert subprocess.check_output(command, cwd=ROOT, text=True).split() == ["200", "404", "404"]
