"""A draft, and its two TOML texts."""

import json
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Draft:
    name: str
    title: str
    url: str | None = None
    base_path: str = ""  # for a source that names a path on its server, but not the server
    is_mcp: bool = False
    rules: list[dict[str, Any]] = field(default_factory=list)
    scopes: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def slug(text: object) -> str:
    unaccented = re.sub("[\\u0300-\\u036f]", "", unicodedata.normalize("NFKD", str(text)))
    return re.sub(r"[^a-z0-9_]+", "-", unaccented.lower()).strip("-_")[:60]


def one_line(text: object, limit: int) -> str:
    """Someone else's words, made fit for a terminal and a consent page."""
    line = " ".join("".join(c if c.isprintable() else " " for c in str(text)[: limit * 4]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def gateway_text(draft: Draft, issuer: str, upstream: Mapping[str, Any]) -> str:
    top = {"issuer": issuer, "client_id": f"{draft.name}-gateway", "client_secret": "${GATEWAY_SECRET}"}
    rules = "".join(f"  {_value(rule)},\n" for rule in draft.rules)
    return (
        "# A draft for `authserver gateway serve`. Review it: whatever matches no rule is denied.\n"
        f"{_pairs(top)}\n[upstreams.{_key(draft.name)}]\n{_pairs(upstream)}rules = [\n{rules}]\n"
    )


def catalogue_text(draft: Draft, resource: str) -> str:
    entry = {"uri": resource, "title": draft.title, "scopes": [f"{draft.name}:*"], "approvals": True}
    if draft.is_mcp:
        entry["self_registered_clients"] = True
    tables = [f"[resources.{_key(draft.name)}]\n{_pairs(entry)}"]
    tables += [f"[scopes.{_key(name)}]\n{_pairs(scope)}" for name, scope in draft.scopes.items()]
    return "# A draft for catalogue.toml. Check that no read scope can change anything.\n" + "\n".join(tables)


def _pairs(table: Mapping[str, Any]) -> str:
    return "".join(f"{_key(key)} = {_value(value)}\n" for key, value in table.items())


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _value(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(key)} = {_value(item)}" for key, item in value.items()) + " }"
    # JSON spells printable strings, booleans and lists of them as TOML does.
    return json.dumps(value, ensure_ascii=False)
