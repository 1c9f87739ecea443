"""How a login reaches a person. The default is `authserver.client.terminal.show_link`."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass


@dataclass(frozen=True)
class LoginLink:
    url: str
    expires_in: int
    code: str | None = None
    """In the device flow, what the page will show. Without a code, the link works only on this machine."""


Prompt = Callable[[LoginLink], AbstractContextManager[object]]
"""Shows the link on entry. The wait for the person happens inside the context."""
