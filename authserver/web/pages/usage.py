"""The button under the chart of granted and used scopes (templates/macros/usage.html)."""

from flask import Blueprint, request
from werkzeug import Response

from authserver.oauth.evidence.unused import remove_unused
from authserver.permissions.levels import split_scopes
from authserver.web.access import next_page
from authserver.web.context import client_ip, current_server, signed_in
from authserver.web.messages import redirect_saying
from authserver.web.wording import counted

blueprint = Blueprint("usage", __name__)


@blueprint.post("/connections/<connection_id>/remove-unused")
def remove(connection_id: str) -> Response:
    shown = split_scopes(request.form.get("scopes"))
    removed = remove_unused(current_server(), signed_in(), connection_id, shown, client_ip())
    if removed:
        return redirect_saying(f"Removed {counted(len(removed), 'unused permission')}.", next_page())
    return redirect_saying("There was nothing unused left to remove.", next_page(), "info")
