"""Makes the two texts of a draft from a source, and saves them without losing anything."""

import os
import tomllib
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

from authserver.errors import UserError
from authserver.gateway.config import GatewayConfig, expand
from authserver.gateway.scaffold.draft import Draft, catalogue_text, gateway_text
from authserver.gateway.scaffold.openapi import draft_from_openapi
from authserver.gateway.scaffold.source import read_document, table
from authserver.gateway.scaffold.tools import draft_from_tools, fetch_tools
from authserver.tomlfile import read_toml, validate
from authserver.urls import is_secure


def read_draft(source: str, name: str | None, headers: Mapping[str, str]) -> Draft:
    if source.lower().startswith(("http://", "https://")):
        try:
            secure = is_secure(source)
        except ValueError as error:
            raise UserError(f"SOURCE is not a valid URL: {error}.") from None
        if headers and not secure:
            raise UserError("--header would travel unencrypted. Use https, or save the tool list to a file.")
        return draft_from_tools(
            fetch_tools(source, expand(dict(headers), os.environ, "--header")), name, source
        )
    document = table(read_document(Path(source)))
    if "openapi" in document or "swagger" in document:
        return draft_from_openapi(document, name)
    tools = table(document.get("result", document)).get("tools")
    if not isinstance(tools, list):
        raise UserError(f'{source}: this is neither an OpenAPI document nor a list of "tools".')
    return draft_from_tools(tools, name, None)


def render(draft: Draft, issuer: str, resource: str, url: str, headers: Mapping[str, str]) -> tuple[str, str]:
    """The gateway's file and the catalogue's entries."""
    if not draft.rules:
        raise UserError("The source has no operation or tool to make a rule from.")
    upstream: dict[str, object] = {"mount": "/", "resource": resource, "url": url}
    if headers:
        upstream["headers"] = dict(headers)
    # What `serve` would refuse is refused now, by the same checks.
    top = {"issuer": issuer, "client_id": draft.name, "client_secret": "unset"}
    validate(
        GatewayConfig, {**top, "upstreams": {draft.name: {**upstream, "rules": draft.rules}}}, "The draft"
    )
    upstream["mount"] = urlsplit(resource).path or "/"
    return gateway_text(draft, issuer, upstream), catalogue_text(draft, resource)


def save(gateway: str, out: Path | None, entries: str, catalogue: Path | None) -> None:
    """Creates `out` and appends to `catalogue`. A clash in either leaves both as they were."""
    if out and catalogue and out.resolve() == catalogue.resolve():
        raise UserError("--out and --catalogue must be two files.")
    if catalogue and catalogue.exists():
        _check_no_clash(catalogue, entries)
    try:
        if out and out.exists():
            raise UserError(f"{out} exists already. Move it away, or choose another --out.")
        with ExitStack() as stack:
            opened = [
                (stack.enter_context(path.open("a", encoding="utf-8")), content)
                for path, content in ((catalogue, "\n" + entries), (out, gateway))
                if path
            ]
            for file, content in opened:
                file.write(content)
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}.") from None


def _check_no_clash(catalogue: Path, entries: str) -> None:
    read_toml(catalogue)
    try:
        tomllib.loads(f"{catalogue.read_text(encoding='utf-8-sig')}\n{entries}")
    except tomllib.TOMLDecodeError as error:
        cause = str(error).partition(" (at line")[0]
        raise UserError(f"{catalogue} has such entries already ({cause}). Choose another --name.") from None
