"""A toy cloud API with a route for each scope: GET /workers needs workers:read, and POST workers:write."""

from collections import deque
from typing import Any, NamedTuple

from flask import Flask, request

from authserver.guard.flask import current_caller, needs, public

EXAMPLES = {"workers": ["hello-world", "image-resizer"], "kv": ["sessions"], "zone": ["example.com"]}


class Route(NamedTuple):
    method: str
    path: str


def route_for(scope: str) -> Route:
    product, _, access = scope.partition(":")
    return Route("GET" if access == "read" else "POST", f"/{product}")


def create_api(scopes: list[str]) -> Flask:
    """Not yet protected: the caller adds the guard."""
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = 4096
    items = {route_for(it).path: deque(EXAMPLES.get(it.partition(":")[0], ()), maxlen=100) for it in scopes}

    def add_route(scope: str) -> None:
        method, path = route_for(scope)

        @app.route(path, methods=[method], endpoint=scope)
        @needs(scope)
        def view() -> dict[str, Any]:
            if method == "POST":
                items[path].append(request.form.get("name", "untitled"))
            return {"user": current_caller().user, "items": list(items[path])}

    for scope in scopes:
        add_route(scope)

    @app.get("/")
    @public
    def index() -> dict[str, str]:
        return {" ".join(route_for(scope)): scope for scope in scopes}

    return app
