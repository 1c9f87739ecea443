"""Records on a terminal, or as JSON for a script."""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

Record = Mapping[str, Any]


def timestamp(seconds: int | None) -> str:
    return "" if seconds is None else datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%SZ")


def cell(value: object) -> str:
    """One line with no control characters, so that a stranger's text cannot drive the terminal."""
    match value:
        case str() if value.isprintable():
            return value
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case Mapping():
            return " ".join(f"{cell(key)}={cell(item)}" for key, item in value.items())
        case list() | tuple():
            return " ".join(map(cell, value))
        case set() | frozenset():
            return cell(sorted(value))
    text = str(value)
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _field(record: Record, name: str) -> str:
    value = record.get(name)
    return (
        timestamp(value) if (name == "at" or name.endswith("_at")) and isinstance(value, int) else cell(value)
    )


def print_table(records: Iterable[Record], columns: Sequence[str], as_json: bool = False) -> None:
    """JSON has every field, and the table only `columns`. Fields named `at` or `*_at` are times."""
    if as_json:
        _print_json_list(records)
        return
    rows = [[_field(record, name) for name in columns] for record in records]
    if not rows:
        click.echo("None.")
        return
    rows.insert(0, [name.replace("_", " ").upper() for name in columns])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    click.echo("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))


def _print_json_list(records: Iterable[Record]) -> None:
    """A record to a line, as they come. With `indent`, `json` falls back on its slow encoder."""
    before = "["
    for record in records:
        click.echo(f"{before}\n  {json.dumps(record, default=sorted)}", nl=False)
        before = ","
    click.echo("[]" if before == "[" else "\n]")


def print_record(record: Record, as_json: bool = False) -> None:
    """Empty fields are left out of the text form."""
    if as_json:
        click.echo(json.dumps(record, indent=2, default=sorted))
        return
    shown = {name: text for name in record if record[name] is not False and (text := _field(record, name))}
    width = max(map(len, shown), default=0)
    for name, text in shown.items():
        click.echo(f"{name:<{width}}  {text}")
