"""Files as editors save them load the same, or get a message that names the file and the cause."""

import re
import tempfile
from pathlib import Path

from authserver.errors import UserError
from authserver.gateway.config import load_config
from authserver.permissions.catalogue_file import CatalogueFile
from authserver.settings import load_settings
from authserver.tomlfile import read_toml, validate
from tests.faults.report import Report
from tests.support.site import CATALOGUE

_CONFIG = """issuer = "https://auth.example.com"
catalogue = "données/catalogue.toml"

[login.handoff]
url = "https://example.com/login"
title = "Société Générique"
"""
_GATEWAY = """issuer = "https://auth.example.com"
client_id = "api"
client_secret = "${SECRET}"

[upstreams.api]
mount = "/"
resource = "https://api.example.com"
url = "http://127.0.0.1:9000"
rules = [
  { method = "GET", path = "/cafés/{key}", scopes = ["kv:read"] },
]
"""
_ON_TWO_LINES = '''
[scopes."menu:read"]
title = "Voir le menu du café"
description = """Entrées
et desserts"""
category = "Café"
access = "read"
'''
FILES = {
    "authserver.toml": (_CONFIG, load_settings),
    "catalogue.toml": (
        CATALOGUE + _ON_TWO_LINES,
        lambda path: validate(CatalogueFile, read_toml(path), path),
    ),
    "gateway.toml": (_GATEWAY, lambda path: load_config(path, {"SECRET": "sécret"})),
}
SAME = None
# How it is saved, and what a message must say.
SAVED = {
    "byte-order mark": (lambda text: text.encode("utf-8-sig"), SAME),
    "CRLF": (lambda text: text.replace("\n", "\r\n").encode(), SAME),
    "byte-order mark and CRLF": (lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"), SAME),
    "mixed line ends": (lambda text: text.replace("\n", "\r\n", 3).encode(), SAME),
    "CR": (lambda text: text.replace("\n", "\r").encode(), SAME),
    "no final line end": (lambda text: text.rstrip().encode(), SAME),
    "tabs and stray spaces": (
        lambda text: text.replace(" = ", "\t=\t").replace('"\n', '" \n').encode(),
        SAME,
    ),
    "accents in a comment": (lambda text: f"# Zoë’s réglages 設定\n{text}".encode(), SAME),
    "Windows-1252": (lambda text: text.encode("cp1252"), "UTF-8"),
    "UTF-16": (lambda text: text.encode("utf-16"), "UTF-8"),
    "UTF-16 without a mark": (lambda text: text.encode("utf-16-be"), "UTF-8"),
    "curly quotes": (lambda text: re.sub(r'= "(.*?)"', r"= “\1”", text, count=1).encode(), "quot"),
    "no-break space": (lambda text: text.replace(" = ", "\u00a0= ", 1).encode(), "no-break space"),
    "mark in the middle": (lambda text: f"# Joined\n\ufeff{text}".encode(), "byte-order mark"),
}


def _outcome(load, path, content):
    path.write_bytes(content)
    try:
        return load(path).model_dump()
    except UserError as error:
        return str(error)


def run(_database):
    report = Report({"load the same": 0, "get a message": 0})
    with tempfile.TemporaryDirectory() as directory:
        for name, (text, load) in FILES.items():
            path = Path(directory, name)
            clean = _outcome(load, path, text.encode())
            report.expect("é" in str(clean) and isinstance(clean, dict), f"{name} lost its accents: {clean}")
            for how, (save, cause) in SAVED.items():
                outcome = _outcome(load, path, save(text))
                named = cause and isinstance(outcome, str) and name in outcome and cause in outcome
                if report.expect(outcome == clean or named, f"{name} with {how}: {str(outcome)[:200]}"):
                    report.figures["get a message" if named else "load the same"] += 1
    return report
