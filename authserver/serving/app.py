"""One process, two doors: machine endpoints as plain WSGI, and people's pages through Flask."""

from collections.abc import Iterable
from http import HTTPStatus
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from authserver.management import api as management
from authserver.oauth.endpoints import endpoint_modules
from authserver.oauth.http import Call
from authserver.server import Server
from authserver.serving import health
from authserver.serving.machine_door import Routes, answer
from authserver.web.app import create_web_app

_STATUS_LINES = {status.value: f"{status.value} {status.phrase}" for status in HTTPStatus}


def machine_routes() -> Routes:
    return Routes(route for module in (*endpoint_modules(), management, health) for route in module.ROUTES)


def create_app(server: Server) -> WSGIApplication:
    routes = machine_routes()
    pages = create_web_app(server)
    issuer = urlsplit(server.settings.issuer)

    def app(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        route = routes.find(environ["PATH_INFO"])
        if route is None:
            # Whatever Flask builds or compares is then about the issuer, never the Host header.
            environ["HTTP_HOST"], environ["wsgi.url_scheme"] = issuer.netloc, issuer.scheme
            return pages(environ, start_response)
        reply = answer(route, Call(server, environ))
        start_response(_STATUS_LINES[reply.status], list(reply.headers))
        return [reply.body]

    return app
