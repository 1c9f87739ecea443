"""A new installation: its files, key, schema and first account."""

import json
import os
import shutil
from pathlib import Path

from authserver.admin.accounts import DEFAULT_ACCOUNT, add_account
from authserver.admin.catalogue import apply_catalogue, read_catalogue
from authserver.assets import ASSETS
from authserver.clock import Clock, system_clock
from authserver.errors import Conflict, UserError
from authserver.keyfile import Keys, write_key_file
from authserver.server import Server
from authserver.settings import Settings, load_settings
from authserver.store import accounts
from authserver.store.audit import OPERATOR
from authserver.store.schema import migrate
from authserver.tomlfile import validate

CONFIG_NAME = "authserver.toml"


def install(
    directory: Path, issuer: str, database_url: str | None = None, clock: Clock = system_clock
) -> Server:
    """A catalogue.toml or key that is already in the folder is kept. A failure leaves no config behind."""
    given = {"issuer": issuer, **({"database_url": database_url} if database_url else {})}
    settings = validate(Settings, given, "")
    config = directory / CONFIG_NAME
    if config.exists():
        raise Conflict(f"{config} already exists. Nothing was changed.")
    try:
        _write_files(directory, settings)
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}.") from None
    try:
        server = Server.open(load_settings(config), clock)
        file = read_catalogue(server)
        migrate(server.db)
        with server.db.write() as tx:
            apply_catalogue(server, tx, OPERATOR, file)
            if not accounts.listed(tx, limit=1):
                add_account(tx, OPERATOR, DEFAULT_ACCOUNT, "Default")
    except BaseException:
        config.unlink()
        raise
    return server


def _write_files(directory: Path, settings: Settings) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    if not (directory / settings.key_file).exists():
        write_key_file(directory / settings.key_file, Keys())
    if not (directory / settings.catalogue).exists():
        shutil.copyfile(ASSETS / "config" / "catalogue.toml", directory / settings.catalogue)
    keys = ("issuer", "database_url", "catalogue", "key_file")
    lines = [f"{key} = {json.dumps(str(getattr(settings, key)), ensure_ascii=False)}\n" for key in keys]
    # The database URL may hold a password.
    descriptor = os.open(directory / CONFIG_NAME, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    with open(descriptor, "w", encoding="utf-8") as file:
        file.writelines(["# Relative paths start at this file.\n", *lines])
