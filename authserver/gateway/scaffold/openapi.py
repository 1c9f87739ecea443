"""One rule for each operation of an OpenAPI document, and a read and a write scope for each tag."""

import re
from typing import Any
from urllib.parse import unquote

from pydantic import ValidationError

from authserver.gateway.rules import METHODS, Rule
from authserver.gateway.scaffold.draft import Draft, one_line, slug
from authserver.gateway.scaffold.source import first, table, text


def draft_from_openapi(document: dict[str, Any], name: str | None) -> Draft:
    title = one_line(text(table(document.get("info")).get("title")), 100) or "API"
    draft = Draft(name or slug(title) or "api", title, _server_url(document))
    seen = set()
    for path, item in table(document.get("paths")).items():
        operations = _resolve(document, table(item))
        if "$ref" in operations:
            draft.skipped.append(f"{one_line(path, 200)}: its $ref does not lead to a path in this file.")
        for method in METHODS:
            if method.lower() not in operations or path.startswith("x-"):
                continue
            group = _group(path, table(operations[method.lower()]))
            access = "read" if method in ("GET", "HEAD") else "write"
            scope = f"{draft.name}:{slug(group)}:{access}"
            try:
                entry = _rule(method, path, scope)
                shape = method, Rule.model_validate(entry).pattern.shape
            except ValidationError as error:
                cause = error.errors()[0]["msg"].removeprefix("Value error, ")
                draft.skipped.append(one_line(f"{method} {path}: {cause}", 300))
                continue
            if shape in seen:
                draft.skipped.append(one_line(f"{method} {path}: an earlier rule has the same pattern.", 300))
                continue
            seen.add(shape)
            draft.rules.append(entry)
            verb = "View" if access == "read" else "Edit"
            draft.scopes.setdefault(scope, {"title": f"{verb} {group}", "category": title, "access": access})
    for scope, details in draft.scopes.items():
        if (read := scope.removesuffix(":write") + ":read") in draft.scopes:
            details["implies"] = [read]
    return draft


def _rule(method: str, path: str, scope: str) -> dict[str, Any]:
    # A segment holds one placeholder, so `{base}...{head}` becomes `{base_head}`.
    path = re.sub(r"\{[^/]*\}", lambda found: "{" + re.sub(r"\W+", "_", found[0]).strip("_") + "}", path)
    # `$` is escaped so that the document cannot make the gateway read `${NAME}` from its environment.
    entry: dict[str, Any] = {"method": method, "path": path.replace("${", "%24{"), "scopes": [scope]}
    if "{" in path and "${" not in path:
        entry["object"] = path[1 : path.rindex("}") + 1]
    return entry


def _group(path: str, operation: dict[str, Any]) -> str:
    """The first tag, or else the first segment that says something."""
    words = [part for part in path.split("/") if not re.fullmatch(r"api|v[\d.]+|.*\{.*", part)]
    return next(
        (one_line(word, 60) for word in [text(first(operation.get("tags"))), *words] if slug(word)), "root"
    )


def _resolve(document: dict[str, Any], item: dict[str, Any]) -> dict[str, Any]:
    reference, target = text(item.get("$ref")), document
    if not reference.startswith("#/"):
        return item
    for key in reference[2:].split("/"):
        target = table(target.get(unquote(key).replace("~1", "/").replace("~0", "~")))
    return target or item


def _server_url(document: dict[str, Any]) -> str | None:
    server = table(first(document.get("servers")))
    url = text(server.get("url"))
    for name, variable in table(server.get("variables")).items():
        url = url.replace(f"{{{name}}}", text(table(variable).get("default"))[:200])
    if host := text(document.get("host")):  # Swagger 2
        url = f"https://{host}{text(document.get('basePath'))}"
    return url if url.startswith(("http://", "https://")) and "{" not in url else None
