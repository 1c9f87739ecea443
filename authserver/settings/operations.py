"""The [operations] table: proxies, logs, metrics, and how long the clean-up keeps things, in seconds."""

from ipaddress import IPv4Address, IPv4Network, IPv6Network, ip_network
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, IPvAnyAddress

from authserver.settings.lifetimes import DAY, HOUR, MINUTE, Seconds
from authserver.tomlfile import ANY_CASE, Section


def _network(text: object) -> IPv4Network | IPv6Network:
    try:
        network = ip_network(str(text).strip(), strict=False)
    except ValueError:
        raise ValueError("must be an address or a network, such as 127.0.0.1 or 10.0.0.0/8.") from None
    if network.prefixlen == 0:
        raise ValueError("would let anyone choose their own address. Name the proxies' network.")
    return network


Network = Annotated[IPv4Network | IPv6Network, BeforeValidator(_network)]
LogLevel = Annotated[Literal["debug", "info", "warning", "error"], ANY_CASE]


class Operations(Section):
    trusted_proxies: tuple[Network, ...] = ()
    log_level: LogLevel = "info"
    metrics_port: Annotated[int, Field(ge=1, le=65535)] | None = None
    metrics_host: IPvAnyAddress = IPv4Address("127.0.0.1")
    body_timeout: Seconds = 10
    cleanup_interval: Seconds = 5 * MINUTE
    keep_requests: Seconds = HOUR
    keep_access_tokens: Seconds = DAY
    keep_approvals: Seconds = DAY
    keep_connections: Seconds = 30 * DAY
    keep_catalogues: Seconds = 30 * DAY
    keep_anonymous_events: Seconds = 90 * DAY
    keep_events: Seconds | None = None
    """Unset, the audit trail is kept for good."""
