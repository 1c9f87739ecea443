"""The kinds come from the source, so a new one cannot be missed."""

import ast
import re

from authserver.admin.event_kinds import TITLES
from tests.support.loopback import ROOT


def kinds_in_source():
    for path in (ROOT / "authserver").rglob("*.py"):
        for function in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(function, ast.FunctionDef):
                for call in (it for it in ast.walk(function) if isinstance(it, ast.Call)):
                    yield from values_of(kind_argument(call), function)


def kind_argument(call):
    name = ast.unparse(call.func)
    if re.search(r"(\b|_)record$", name) and call.args[1:] and ast.unparse(call.args[0]).endswith("tx"):
        return call.args[1]
    return next((it.value for it in call.keywords if (name, it.arg) == ("connections.end", "kind")), None)


def values_of(node, function):
    match node:
        case ast.Constant():
            yield node.value
        case ast.IfExp():
            yield from (*values_of(node.body, function), *values_of(node.orelse, function))
        case ast.Name():
            for it in ast.walk(function):
                if isinstance(it, ast.Assign) and ast.unparse(it.targets[0]) == node.id:
                    yield from values_of(it.value, function)


def test_every_kind_in_the_source_has_a_title():
    written = set(kinds_in_source())
    assert {"sign_in", "replay", "role_change", "approval_denial", "client_removed"} <= written
    assert written - TITLES.keys() == set()


def test_every_kind_is_in_the_manual():
    manual = (ROOT / "docs/audit.md").read_text(encoding="utf-8")
    assert [kind for kind in TITLES if f"`{kind}`" not in manual] == []
