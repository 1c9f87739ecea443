import logging
import os
from pathlib import Path

import click

from authserver.cli.operator import config_option, config_path
from authserver.cli.output import json_option, print_table
from authserver.serving.doctor import Finding, examine


@click.command("doctor")
@json_option
@config_option
def command(config: Path | None, as_json: bool) -> None:
    """Check the config, key, database, schema and issuer. Exits with 1 if a check fails."""
    # The table says it, so the log need not.
    logging.getLogger("authserver").addHandler(logging.NullHandler())
    findings = list(examine(config_path(config), os.environ))
    print_table([finding._asdict() for finding in findings], Finding._fields, as_json)
    if any(finding.verdict == "failed" for finding in findings):
        raise SystemExit(1)
