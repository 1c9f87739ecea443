"""How much of each scope is held: allowed, asked each time, declined, or not at all."""

from collections.abc import Set
from dataclasses import dataclass

Scopes = frozenset[str]

OFFLINE_ACCESS = "offline_access"


def split_scopes(text: str | None) -> Scopes:
    return frozenset((text or "").split())


def join_scopes(scopes: Set[str]) -> str:
    return " ".join(sorted(scopes))


@dataclass(frozen=True, slots=True)
class Permissions:
    """Three nested sets, `allowed <= usable <= reach`, so that taking the lower level is intersection."""

    allowed: Scopes = frozenset()
    usable: Scopes = frozenset()
    """Allowed, or asked each time."""
    reach: Scopes = frozenset()
    """Usable, or declined. A declined scope does nothing, but its user can approve a single use."""

    @classmethod
    def of(cls, allowed: Scopes, ask: Scopes = frozenset(), declined: Scopes = frozenset()) -> "Permissions":
        usable = allowed if ask <= allowed else allowed | ask
        return cls(allowed, usable, usable | declined if declined else usable)

    @property
    def ask(self) -> Scopes:
        return self.usable - self.allowed

    @property
    def declined(self) -> Scopes:
        return self.reach - self.usable

    def __and__(self, other: "Permissions") -> "Permissions":
        """The lower level of each scope."""
        if self is other:
            return self
        allowed = self.allowed & other.allowed
        # Most have nothing to ask, and then one set serves as both.
        no_ask = self.usable is self.allowed and other.usable is other.allowed
        return Permissions(
            allowed, allowed if no_ask else self.usable & other.usable, self.reach & other.reach
        )

    def __or__(self, other: "Permissions") -> "Permissions":
        """The higher level of each scope."""
        return Permissions(self.allowed | other.allowed, self.usable | other.usable, self.reach | other.reach)

    def only(self, scopes: Scopes) -> "Permissions":
        return self & Permissions.of(scopes)

    def without(self, scopes: Scopes) -> "Permissions":
        return self.only(self.reach - scopes)

    def overridden_by(self, newer: "Permissions") -> "Permissions":
        return self.without(newer.reach) | newer

    def lowered_to(self, choice: "Permissions") -> "Permissions":
        """Lower the scopes that `choice` speaks of, and keep the others."""
        return self & self.overridden_by(choice)

    def above(self, other: "Permissions") -> Scopes:
        """The scopes that stand at a higher level here than in `other`."""
        return (self.allowed - other.allowed) | (self.usable - other.usable) | (self.reach - other.reach)


NOTHING = Permissions()
