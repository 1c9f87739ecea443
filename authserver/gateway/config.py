"""The shape of the gateway's file."""

import os
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, IPvAnyNetwork, SecretStr, model_validator

from authserver.errors import UserError
from authserver.gateway.paths import BadPath, Segments, split_path
from authserver.gateway.rules import Rule, RuleTable
from authserver.guard import Settings
from authserver.tomlfile import Section, key_path, read_toml, validate
from authserver.urls import canonical_uri, is_secure

_VARIABLE = re.compile(r"\$\{([^}]*)\}")


def _base_url(url: str) -> str:
    if not url.lower().startswith(("http://", "https://")) or "?" in url or not url.isascii():
        raise ValueError("must be an http:// or https:// URL in ASCII, with no query.")
    try:
        canonical_uri(url)
    except ValueError:
        # The cause may quote the URL, and a wrong URL may hold a password.
        raise ValueError("must have a host, a valid port, and no user name, space or fragment.") from None
    return url


def _issuer(url: str) -> str:
    if not is_secure(url):
        raise ValueError("must use https, except on loopback.")
    return url


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
        raise ValueError("this is not a header name.")
    return name


def _header_value(value: SecretStr) -> SecretStr:
    text = value.get_secret_value().strip()
    if not (text.isascii() and text.isprintable()):
        raise ValueError("a header's value must be ASCII on one line.")
    return SecretStr(text)


Url = Annotated[str, AfterValidator(_base_url)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Headers = dict[
    Annotated[str, AfterValidator(_header_name)], Annotated[SecretStr, AfterValidator(_header_value)]
]


class Upstream(Section):
    mount: str = "/"
    resource: Annotated[Url, AfterValidator(canonical_uri)]
    url: Url
    headers: Headers = {}
    rules: Annotated[tuple[Rule, ...], Field(min_length=1)]
    hide_tools: bool = False
    allow_http: bool = False
    max_request_bytes: Annotated[int, Field(gt=0)] = 2 * 1024**3
    max_message_bytes: Annotated[int, Field(gt=0)] = 4 * 1024**2
    timeout_seconds: Seconds = 120
    max_call_seconds: Seconds = 3600
    # With the guard's timeout on top, a revoked stream still closes within 30 s.
    recheck_seconds: Annotated[Seconds, Field(le=20)] = 10

    _from_environment: tuple[str, ...] = ()

    @property
    def from_environment(self) -> tuple[str, ...]:
        """What `${NAME}` put in the headers, or in the URL after its host: any of it may be a credential."""
        return self._from_environment

    def note_variables(self, written: Mapping[str, Any], environment: Mapping[str, str]) -> None:
        after_host = written["url"].split("://", 1)[-1].partition("/")[2]
        texts = [after_host, *written.get("headers", {}).values()]
        names = [name for text in texts for name in _VARIABLE.findall(text)]
        self._from_environment = tuple(environment[name] for name in names)

    @cached_property
    def table(self) -> RuleTable:
        return RuleTable(self.rules)

    @cached_property
    def mount_segments(self) -> Segments:
        try:
            return tuple(filter(None, split_path(self.mount)))
        except BadPath as problem:
            raise ValueError(f"mount has {problem}.") from None

    @property
    def is_mcp(self) -> bool:
        return self.rules[0].kind != "path"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any((rule.kind != "path") != self.is_mcp for rule in self.rules):
            raise ValueError("path rules and MCP rules cannot share an upstream. Make two, with two mounts.")
        if self.headers and not is_secure(self.url) and not self.allow_http:
            raise ValueError(
                f"headers would travel to {urlsplit(self.url).hostname} unencrypted. "
                "Use https, or set allow_http = true on a network that you trust."
            )
        _ = self.table, self.mount_segments
        return self


class GatewayConfig(Section):
    issuer: Annotated[Url, AfterValidator(_issuer)]
    client_id: Annotated[str, Field(min_length=1)]
    client_secret: Annotated[SecretStr, Field(min_length=1)]
    server_url: Annotated[Url, AfterValidator(_issuer)] | None = None
    server_timeout_seconds: Annotated[Seconds, Field(le=10)] = Settings.timeout
    ca_file: str = ""
    trusted_proxies: tuple[IPvAnyNetwork, ...] = ()
    upstreams: Annotated[dict[Name, Upstream], Field(min_length=1)]

    def guard_settings(self, upstream: Upstream) -> Settings:
        return Settings(
            issuer=self.issuer,
            resource=upstream.resource,
            client_id=self.client_id,
            client_secret=self.client_secret.get_secret_value(),
            server_url=self.server_url or self.issuer,
            ca_file=self.ca_file,
            timeout=self.server_timeout_seconds,
        )

    @model_validator(mode="after")
    def _check_mounts(self) -> Self:
        names: dict[Segments, str] = {}
        for name, upstream in self.upstreams.items():
            if (other := names.setdefault(upstream.mount_segments, name)) != name:
                raise ValueError(f"upstreams.{name} and upstreams.{other} have the same mount.")
        return self


def load_config(path: Path, environment: Mapping[str, str] = os.environ) -> GatewayConfig:
    written = read_toml(path)
    config = validate(GatewayConfig, expand(written, environment, path), path)
    for upstream, table in zip(config.upstreams.values(), written["upstreams"].values(), strict=True):
        upstream.note_variables(table, environment)
    return config.model_copy(update={"ca_file": config.ca_file and str(path.parent / config.ca_file)})


def expand(value: Any, environment: Mapping[str, str], source: object, *where: int | str) -> Any:
    """Replaces `${NAME}` in every string. It runs after parsing, so a variable cannot add TOML."""

    def variable(found: re.Match[str]) -> str:
        if text := environment.get(found[1], "").strip():
            return text
        raise UserError(f"{source}: {key_path(where)}: the environment variable {found[1]} is not set.")

    if len(where) > 8:
        return value
    if isinstance(value, dict):
        return {key: expand(item, environment, source, *where, key) for key, item in value.items()}
    if isinstance(value, list):
        return [expand(item, environment, source, *where, index) for index, item in enumerate(value)]
    return _VARIABLE.sub(variable, value) if isinstance(value, str) else value
