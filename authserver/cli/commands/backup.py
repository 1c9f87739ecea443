from pathlib import Path

import click

from authserver.cli.operator import with_server
from authserver.server import Server
from authserver.store.backup import back_up


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@with_server(any_schema=True)
def command(server: Server, file: Path, force: bool) -> None:
    """Write a consistent copy of the SQLite database to FILE. The server may keep running."""
    back_up(server.db, file, replace=force)
    click.echo(
        f"Wrote {file} ({file.stat().st_size:,} bytes). The server's key is not in it: keep that apart."
    )
