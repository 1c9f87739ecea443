"""The operator's folder of templates."""

from collections.abc import Iterator

from jinja2 import ChoiceLoader, Environment, FileSystemLoader, PrefixLoader, TemplateSyntaxError, nodes

from authserver.assets import ASSETS
from authserver.errors import UserError, did_you_mean
from authserver.settings import Settings


def use_overrides(env: Environment, settings: Settings) -> None:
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
        tree = env.parse(theirs.get_source(env, name)[0])
        for used in _templates_used(tree):
            if used == name:
                raise UserError(f'{where}/{name} uses itself. Name "default/{name}" for the original.')
            if used not in (present := env.list_templates()):
                hint = did_you_mean(used, present)
                raise UserError(f'{where}/{name} uses "{used}", which does not exist.{hint}')


def _templates_used(tree: nodes.Template) -> Iterator[str]:
    for node in tree.find_all(nodes.Stmt):
        used = getattr(node, "template", None)
        if isinstance(used, nodes.Const) and not getattr(node, "ignore_missing", False):
            yield str(used.value)
