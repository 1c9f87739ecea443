"""Serves the operator's logos and style sheets."""

from flask import Blueprint, Response, abort, current_app

from authserver.web.access import public
from authserver.web.brand import Brand
from authserver.web.headers import YEAR

blueprint = Blueprint("branding", __name__)


@blueprint.get("/branding/<name>")
@public
def file(name: str) -> Response:
    brand: Brand = current_app.extensions["brand"]
    found = brand.files.get(name) or abort(404)
    headers = {
        "Cache-Control": f"public, max-age={YEAR}, immutable",
        # An SVG opened by itself is a document, and could hold script.
        "Content-Security-Policy": "default-src 'none'; sandbox",
    }
    return Response(found.content, content_type=found.media_type, headers=headers)
