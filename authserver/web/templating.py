"""Where templates come from, and the names that all of them can use."""

from functools import cache
from hashlib import sha256

from flask import Flask
from jinja2 import ChoiceLoader, Environment, FileSystemLoader, PrefixLoader, TemplateSyntaxError

from authserver.assets import ASSETS
from authserver.errors import UserError, did_you_mean
from authserver.server import Server
from authserver.settings import Settings
from authserver.web.brand import Brand
from authserver.web.context import current_session, signed_in, this_page
from authserver.web.destination import destination
from authserver.web.navigation import navigation_links
from authserver.web.times import duration, iso_time, relative_time


@cache
def asset(name: str) -> str:
    """The URL of a file in static/. It changes with the file, so browsers may keep each for good."""
    return f"/static/{name}?v={sha256((ASSETS / 'static' / name).read_bytes()).hexdigest()[:10]}"


def set_up_templates(app: Flask, server: Server, brand: Brand) -> None:
    env = app.jinja_env
    env.trim_blocks = env.lstrip_blocks = True
    env.autoescape = True
    env.filters.update(
        destination=destination,
        duration=duration,
        iso_time=iso_time,
        relative_time=lambda moment: relative_time(moment, server.clock()),
    )
    env.globals.update(
        asset=asset,
        brand=brand,
        branding=server.settings.branding,
        current_session=current_session,
        navigation_links=navigation_links,
        signed_in=signed_in,
        this_page=this_page,
    )
    _use_overrides(env, server.settings)
    env.globals["ui"] = env.get_template("macros/ui.html").module


def _use_overrides(env: Environment, settings: Settings) -> None:
    """A mistake in the operator's folder stops the server now, rather than a person's sign-in later."""
    if settings.branding.templates is None:
        return
    folder = settings.path(settings.branding.templates)
    where = f"{settings.source}: branding.templates: {folder}"
    if not folder.is_dir():
        raise UserError(f"{where} is not a folder.")
    ours, theirs = FileSystemLoader(ASSETS / "templates"), FileSystemLoader(folder, encoding="utf-8-sig")
    env.loader = ChoiceLoader([theirs, ours, PrefixLoader({"default": ours})])
    known = ours.list_templates()
    for name in theirs.list_templates():
        file = name.rpartition("/")[2]
        if file.startswith(".") or not file.lower().endswith(".html"):
            continue
        if name not in known and not file.startswith("_"):
            hint = did_you_mean(name, known) or " Start the name of a template of your own with _."
            raise UserError(f"{where}/{name} overrides no template.{hint}")
        try:
            env.get_template(name)
        except TemplateSyntaxError as error:
            raise UserError(f"{where}/{name}, line {error.lineno}: {error.message}") from None
        except UnicodeDecodeError:
            raise UserError(f"{where}/{name} is not UTF-8. Save it again as UTF-8.") from None
