"""The home page: a way to each of the others."""

from flask import Blueprint, render_template

from authserver.web.navigation import visible_entries

blueprint = Blueprint("home", __name__)


@blueprint.get("/")
def index() -> str:
    return render_template("home.html", entries=visible_entries())
