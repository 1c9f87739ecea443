"""The button under the chart of granted and used scopes (templates/macros/usage.html)."""

from flask import Blueprint, flash, redirect, request
from werkzeug import Response

from authserver.oauth.evidence.unused import remove_unused
from authserver.permissions.levels import split_scopes
from authserver.web.access import next_page
from authserver.web.context import client_ip, current_server, signed_in

blueprint = Blueprint("usage", __name__)


@blueprint.post("/connections/<connection_id>/remove-unused")
def remove(connection_id: str) -> Response:
    shown = split_scopes(request.form.get("scopes"))
    removed = remove_unused(current_server(), signed_in(), connection_id, shown, client_ip())
    if removed:
        flash(f"Removed {len(removed)} unused permission{'' if len(removed) == 1 else 's'}.")
    else:
        flash("There was nothing unused left to remove.", "info")
    return redirect(next_page(), 303)
