"""The top level of authserver.toml."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PrivateAttr

from authserver.settings.approvals import Approvals
from authserver.settings.branding import Branding
from authserver.settings.lifetimes import Lifetimes
from authserver.settings.limits import Limits
from authserver.settings.login import Login
from authserver.settings.operations import Operations
from authserver.settings.registration import Registration
from authserver.tomlfile import Section, read_toml, validate
from authserver.urls import canonical_uri, is_secure


def _issuer(url: str) -> str:
    issuer = canonical_uri(url)
    if not is_secure(issuer):
        raise ValueError("must start with https:// (http:// is allowed for localhost, 127.0.0.1 and [::1]).")
    parts = urlsplit(issuer)
    if parts.path or parts.query or not issuer.isascii():
        raise ValueError("must be a scheme and an ASCII host with no path, such as https://auth.example.com.")
    return issuer


class Settings(Section):
    issuer: Annotated[str, AfterValidator(_issuer)]
    database_url: Annotated[str, Field(repr=False)] = "sqlite:///authserver.db"
    catalogue: Path = Path("catalogue.toml")
    key_file: Path = Path("authserver.key")
    lifetimes: Lifetimes = Lifetimes()
    limits: Limits = Limits()
    login: Login = Login()
    branding: Branding = Branding()
    registration: Registration = Registration()
    approvals: Approvals = Approvals()
    operations: Operations = Operations()
    _source: Path = PrivateAttr(Path("authserver.toml"))

    @property
    def source(self) -> Path:
        return self._source

    def path(self, relative: Path) -> Path:
        """Relative paths start at the config file."""
        return self._source.parent / relative


def load_settings(path: Path) -> Settings:
    settings = validate(Settings, read_toml(path), path)
    settings._source = path.absolute()
    return settings
