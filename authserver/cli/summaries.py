"""What each command is for, read from its source. Importing them all to ask takes a second."""

import ast
import importlib.util
from pathlib import Path


def help_in(module: str) -> str | None:
    """The docstring of `def command`, or the `help` of `command = click.Group(...)`."""
    spec = importlib.util.find_spec(module)
    assert spec is not None and spec.origin is not None
    for node in ast.parse(Path(spec.origin).read_bytes()).body:
        match node:
            case ast.FunctionDef(name="command"):
                return ast.get_docstring(node)
            case ast.Assign(targets=[ast.Name(id="command")], value=ast.Call(keywords=keywords)):
                return next((ast.literal_eval(it.value) for it in keywords if it.arg == "help"), None)
    return None
