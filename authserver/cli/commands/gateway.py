"""`authserver gateway`: a reverse proxy that enforces grants, and drafts of its rules."""

from pathlib import Path

import click

from authserver.errors import UserError

DEFAULT_PORT = 8100
File = click.Path(dir_okay=False, path_type=Path)


@click.group("gateway")
def command() -> None:
    """Enforce grants in front of an API or MCP server."""


@command.command()
@click.argument("file", type=File)
@click.option("--host", default="127.0.0.1", show_default=True, help="The IP address to listen on.")
@click.option("--port", type=click.IntRange(1, 65535), default=DEFAULT_PORT, show_default=True)
@click.option("--workers", type=click.IntRange(1, 256), default=1, show_default=True)
@click.option("--tls-cert", type=File, help="A PEM certificate chain, to serve HTTPS.")
@click.option("--tls-key", type=File, help="Its PEM key.")
def serve(
    file: Path, host: str, port: int, workers: int, tls_cert: Path | None, tls_key: Path | None
) -> None:
    """Serve the upstreams in FILE. Each call is logged to standard output as a line of JSON."""
    from authserver.gateway.config import load_config
    from authserver.gateway.server import run
    from authserver.serving.preflight import check_certificate, free_address

    if bool(tls_cert) != bool(tls_key):
        raise UserError("--tls-cert and --tls-key go together.")
    config = load_config(file)
    if tls_cert and tls_key:
        check_certificate(tls_cert, tls_key)
    run(config, free_address(host, port), port, workers, tls_cert, tls_key)


@command.command()
@click.argument("source")
@click.option("--name", help="Names the upstream and the resource, and starts each scope.")
@click.option("--issuer", default="https://auth.example.com", help="The authorization server's URL.")
@click.option("--resource", help=f"The URL that clients will use. Default: port {DEFAULT_PORT} on loopback.")
@click.option("--url", help="The upstream's URL. Default: the one in SOURCE.")
@click.option(
    "--header", "header_lines", multiple=True, help="Such as 'Authorization: Bearer ${UPSTREAM_KEY}'."
)
@click.option("--out", type=File, help="Write the gateway's file here instead of printing it.")
@click.option("--catalogue", type=File, help="Append the entries to this file instead of printing them.")
def scaffold(
    source: str,
    name: str | None,
    issuer: str,
    resource: str | None,
    url: str | None,
    header_lines: tuple[str, ...],
    out: Path | None,
    catalogue: Path | None,
) -> None:
    """Draft rules and catalogue entries.

    SOURCE is an OpenAPI file (JSON or YAML), an MCP server's URL, or a saved tools/list result.
    """
    from authserver.gateway.scaffold.files import read_draft, render, save

    if any(":" not in line for line in header_lines):
        raise UserError("--header takes 'Name: value'.")
    headers = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in header_lines)}
    draft = read_draft(source, name, headers)
    for note in draft.notes:
        click.echo(note, err=True)
    resource = resource or f"http://127.0.0.1:{DEFAULT_PORT}{'/mcp' if draft.is_mcp else ''}"
    named = url or draft.url
    url = named or f"http://127.0.0.1:9000{draft.base_path}"
    gateway, entries = render(draft, issuer, resource, url, headers)
    if not named:
        click.echo(f"The source names no server, so the draft has {url}. Change it, or use --url.", err=True)
    save(gateway, out, entries, catalogue)
    click.echo("\n".join(text for text, path in ((gateway, out), (entries, catalogue)) if not path), nl=False)
    click.echo(f"Drafted {len(draft.rules)} rules and {len(draft.scopes)} scopes. Review them.", err=True)
