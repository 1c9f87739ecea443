"""Whose request it is, when it came through proxies. Only X-Forwarded-For is read, and only from them."""

import re
from collections.abc import Sequence
from functools import lru_cache

from authserver.permissions.limits import parse_address
from authserver.settings.operations import Network

_MAX_HOPS = 16
# Some load balancers add the port.
_HOP = re.compile(r"\[([\w:.]+)\](?::\d+)?|([\d.]+):\d+|([\w:.]+)")


class Proxies:
    def __init__(self, networks: Sequence[Network]) -> None:
        self._networks = networks
        # Parsing an address would be a tenth of an introspection.
        self._read = lru_cache(maxsize=1024)(self._parse)

    def trusts(self, peer: str) -> bool:
        return self._read(peer)[1]

    def sender(self, peer: str, forwarded_for: str) -> str:
        """For a trusted peer. Each proxy appends whom it heard from, so the list is believed from the right.

        What stands to the left of the first stranger is the stranger's own claim.
        """
        for hop in reversed(forwarded_for.rsplit(",", _MAX_HOPS)):
            address, trusted = self._read(hop[:100])
            peer = address or peer
            if not trusted:
                break
        return peer

    def _parse(self, hop: str) -> tuple[str | None, bool]:
        found = _HOP.fullmatch(hop.strip())
        address = parse_address(found[1] or found[2] or found[3]) if found else None
        if address is None:
            return None, False
        return str(address), any(address in network for network in self._networks)
