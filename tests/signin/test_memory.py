"""Libraries that a server does not use stay out of its workers."""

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
unused = {"httpx2", "webauthn", "segno", "psycopg", "sqlalchemy.dialects.postgresql", "sqlite3"}
print(*(browser.get(path).status_code for path in paths), *unused & set(sys.modules))
"""


def test_a_server_with_only_passwords_and_sqlite_loads_no_library_for_anything_else(make_site):
    command = [sys.executable, "-c", WORKER, named_site(make_site).config]
    assert subprocess.check_output(command, cwd=ROOT, text=True).split() == ["200", "404", "404"]
