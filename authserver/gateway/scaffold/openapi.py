"""One rule for each operation of an OpenAPI document, and a read and a write scope for each tag."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from pydantic import ValidationError

from authserver.gateway.rules import METHODS, Rule
from authserver.gateway.scaffold.draft import Draft, one_line, slug
from authserver.gateway.scaffold.source import first, table, text

_MAX_REFERENCES = 8


def draft_from_openapi(document: dict[str, Any], name: str | None) -> Draft:
    title = one_line(text(table(document.get("info")).get("title")), 100) or "API"
    draft = Draft(name or slug(title) or "api", title)
    url = _server_url(document)
    if url.startswith(("http://", "https://")):
        draft.url = url
    elif url.startswith("/") and not url.startswith("//"):
        draft.base_path = url.rstrip("/")
    rules: dict[object, dict[str, Any]] = {}
    for method, path, operation in _operations(document, draft):
        group = _group(path, operation)
        access = "read" if method in ("GET", "HEAD") else "write"
        scope = f"{draft.name}:{slug(group)}:{access}"
        try:
            entry = _rule(method, path, scope)
            rule = rules.setdefault((method, Rule.model_validate(entry).pattern.shape), entry)
        except ValidationError as error:
            cause = error.errors()[0]["msg"].removeprefix("Value error, ")
            draft.notes.append(one_line(f"No rule for {method} {path}: {cause}", 300))
            continue
        # To leave the second out would let it pass under the first one's scope.
        if scope not in rule["scopes"]:
            rule["scopes"].append(scope)
            shared = f"{method} {path} cannot be told from {rule['path']}, so their rule needs both scopes."
            draft.notes.append(one_line(shared, 300))
        verb = "View" if access == "read" else "Edit"
        draft.scopes.setdefault(scope, {"title": f"{verb} {group}", "category": title, "access": access})
    draft.rules = list(rules.values())
    for scope, details in draft.scopes.items():
        if (read := scope.removesuffix(":write") + ":read") in draft.scopes:
            details["implies"] = [read]
    return draft


def _operations(document: dict[str, Any], draft: Draft) -> Iterator[tuple[str, str, dict[str, Any]]]:
    for path, item in table(document.get("paths")).items():
        if path.startswith("x-"):
            continue
        operations = {key.lower(): value for key, value in _resolve(document, table(item)).items()}
        if "$ref" in operations:
            draft.notes.append(f"No rule for {one_line(path, 200)}: its $ref leads to no path in this file.")
        for method in METHODS:
            if method.lower() in operations:
                yield method, path, table(operations[method.lower()])


def _rule(method: str, path: str, scope: str) -> dict[str, Any]:
    names: set[str] = set()

    def placeholder(found: re.Match[str]) -> str:
        name = re.sub(r"\W+", "_", found[0]).strip("_")
        name += f"_{len(names) + 1}" if name in names else ""
        names.add(name)
        return f"{{{name}}}"

    # Documents tell operations on one path apart as `/{bucket}?acl` or `/{bucket}#acl`. Rules cannot.
    path = re.split("[?#]", path, maxsplit=1)[0].strip()
    # A segment holds one placeholder, so `{base}...{head}` becomes `{base_head}`.
    path = re.sub(r"\{[^/]*\}", placeholder, path)
    # `$` is escaped so that the document cannot make the gateway read `${NAME}` from its environment.
    entry: dict[str, Any] = {"method": method, "path": path.replace("${", "%24{"), "scopes": [scope]}
    if names and "${" not in path:
        entry["object"] = path[1 : path.rindex("}") + 1]
    return entry


def _group(path: str, operation: dict[str, Any]) -> str:
    """The first tag, or else the first segment that says something."""
    words = [part for part in path.split("/") if not re.fullmatch(r"api|v[\d.]+|.*\{.*", part)]
    return next(
        (one_line(word, 60) for word in [text(first(operation.get("tags"))), *words] if slug(word)), "root"
    )


def _resolve(document: dict[str, Any], item: dict[str, Any]) -> dict[str, Any]:
    """The path item with what its `$ref` names. One that leads nowhere keeps its `$ref`."""
    for _ in range(_MAX_REFERENCES):
        reference, target = text(item.get("$ref")), document
        for key in reference.removeprefix("#/").split("/"):
            target = table(target.get(unquote(key).replace("~1", "/").replace("~0", "~")))
        if not (reference.startswith("#/") and target):
            break
        item = target | {key: value for key, value in item.items() if key != "$ref"}
    return item


def _server_url(document: dict[str, Any]) -> str:
    """Absolute, relative or empty."""
    server = table(first(document.get("servers")))
    url = text(server.get("url")) or text(document.get("basePath"))
    for name, variable in table(server.get("variables")).items():
        url = url.replace(f"{{{name}}}", text(table(variable).get("default"))[:200])
    if host := text(document.get("host")):  # Swagger 2
        listed = document.get("schemes")
        schemes = {slug(text(scheme)) for scheme in listed} if isinstance(listed, list) else set()
        url = f"{'http' if schemes & {'http', 'https'} == {'http'} else 'https'}://{host}{url}"
    return "" if "{" in url else url.strip()
