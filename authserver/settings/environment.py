"""Settings from the environment: AUTHSERVER_DATABASE_URL, or AUTHSERVER_OPERATIONS__LOG_LEVEL in a table."""

import tomllib
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from authserver.errors import UserError

PREFIX = "AUTHSERVER_"


def overlay(document: dict[str, Any], environ: Mapping[str, str], top_level: Collection[str]) -> list[str]:
    """Writes the variables into a parsed file, and returns the names of those that it used.

    Others with the prefix are left alone: the client library has some, and Kubernetes makes more.
    """
    used = []
    for variable in sorted(name for name in environ if name.startswith(PREFIX)):
        *tables, last = variable.removeprefix(PREFIX).lower().split("__")
        if not tables and last not in top_level:
            continue
        # The client library reads this one too, and there it may well name another server.
        if not tables and last == "issuer" and "issuer" in document:
            continue
        table = document
        for name in tables:
            table = table.setdefault(_spelling(name, table), {})
            if not isinstance(table, dict):
                raise UserError(f"{variable}: {name} is not a table.")
        table[_spelling(last, table)] = _value(variable, environ[variable])
        used.append(variable)
    return used


def _spelling(name: str, table: Mapping[str, Any]) -> str:
    """A variable's name cannot hold the hyphen of `[login.upstream.my-idp]`."""
    return next((key for key in table if key.replace("-", "_") == name), name)


def _value(variable: str, text: str) -> object:
    text = text.removeprefix("\ufeff").strip()
    if not text:
        # Most likely a secret that failed to load. Falling back on the file would hide that.
        raise UserError(f"{variable} is empty. Give it a value, or unset it.")
    if text.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return tomllib.loads(f"value = {text}")["value"]
    return text
