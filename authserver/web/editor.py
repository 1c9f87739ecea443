"""The permission editor: what templates/macros/editor.html draws, and what its form means."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from werkzeug.datastructures import MultiDict

from authserver.permissions.catalogue import Scope
from authserver.permissions.consent import Offer, Preset
from authserver.permissions.levels import Permissions, Scopes, split_scopes
from authserver.web.scope_order import scopes_in

_PRESET_LABELS = {
    Preset.READ_ONLY: "Read only",
    Preset.ASK_BEFORE_CHANGES: "Ask before changes",
    Preset.FULL_ACCESS: "Full access",
}
_FEW_ENOUGH_TO_NAME = 8


@dataclass(frozen=True, slots=True)
class Group:
    title: str
    note: str
    categories: dict[str, list[Scope]]
    always_shown: Scopes = frozenset()
    """Rows that stay in sight while the editor is closed."""

    @property
    def names(self) -> Scopes:
        return frozenset(scope.name for scopes in self.categories.values() for scope in scopes)


@dataclass(frozen=True)
class Editor:
    offer: Offer
    choice: Permissions
    """The ticks to show, or the result of the form that was read."""
    is_open: bool = False
    compare: bool = False
    """Group the scopes by the last decision."""
    preset_labels: dict[Preset, str] = field(default_factory=_PRESET_LABELS.copy)
    wants_redraw: bool = False
    """The form was sent by one of the editor's own buttons, so it decides nothing yet."""
    unseen: Scopes = frozenset()
    """On offer now, but not when the form was drawn. They had no box, so they stay as a new page starts."""

    @classmethod
    def for_consent(cls, offer: Offer) -> Self:
        compare = bool(offer.previous.reach)
        return cls(offer, offer.start, is_open=offer.unverified and not compare, compare=compare)

    @classmethod
    def for_connection(cls, offer: Offer) -> Self:
        # Only what is held is listed, so even a read-only connection would seem to have "Full access".
        labels = _PRESET_LABELS | {Preset.FULL_ACCESS: "Keep all"}
        return cls(offer, offer.start, is_open=True, preset_labels=labels)

    def read(self, form: MultiDict[str, str]) -> Self:
        """The editor as the person left it."""
        unseen = self.offer.optional - split_scopes(form["offered"]) if "offered" in form else frozenset()
        if form.get("preset") in _PRESET_LABELS:
            choice = self.offer.preset(Preset(form["preset"]))
        else:
            kept = self.offer.start.only(unseen)
            shown = Permissions.of(split_scopes(form["shown"]) | kept.usable) if "shown" in form else None
            ask = kept.ask.union(form.getlist("ask")) & self.offer.askable
            choice = self.offer.choose(kept.usable.union(form.getlist("permission")), ask, shown)
        wants_redraw = "preset" in form or "edit" in form
        return replace(self, choice=choice, is_open=True, wants_redraw=wants_redraw, unseen=unseen)

    def scopes(self, names: Scopes) -> list[Scope]:
        return scopes_in(self.offer.catalogue, names)

    @cached_property
    def presets(self) -> list[tuple[Preset, str, Permissions]]:
        return [
            (preset, label, self.offer.preset(preset))
            for preset, label in self.preset_labels.items()
            if preset is not Preset.ASK_BEFORE_CHANGES or self.offer.askable
        ]

    @cached_property
    def presets_of(self) -> dict[str, str]:
        """For each scope, the presets that tick it, as static/permissions.js reads them."""
        words = dict.fromkeys(self.offer.optional, "")
        for preset, _, choice in self.presets:
            for name in choice.usable & self.offer.optional:
                words[name] += f"{preset} " if name in choice.allowed else f"{preset} {preset}:ask "
        return words

    @cached_property
    def groups(self) -> list[Group]:
        optional, previous = self.offer.optional, self.offer.previous
        if not self.compare:
            return [Group("", "", self._by_category(optional))]
        new, declined, kept = (
            optional - previous.reach,
            optional & previous.declined,
            optional & previous.usable,
        )
        groups = [
            Group("New", "You have not decided on these before.", self._by_category(new), new),
            Group(
                "Not allowed last time",
                "These stay off unless you tick them.",
                self._by_category(declined),
                declined,
            ),
            Group("Already allowed", "", self._by_category(kept), kept - self.offer.catalogue.reads),
        ]
        return [group for group in groups if group.categories]

    @property
    def preview(self) -> list[tuple[str, Scopes]]:
        """What the closed editor holds, by name when there is little, and otherwise by category."""
        if len(self.offer.optional) <= _FEW_ENOUGH_TO_NAME:
            return [(scope.title, frozenset({scope.name})) for scope in self.scopes(self.offer.optional)]
        categories = self._by_category(self.offer.optional)
        return [(title, frozenset(it.name for it in scopes)) for title, scopes in categories.items()]

    @property
    def tally(self) -> str:
        ticked = self.choice.usable & self.offer.optional
        asking = ticked & (self.choice.ask | self.offer.always_asks)
        writes = ticked - self.offer.catalogue.reads
        parts = [f"{len(ticked)} of {len(self.offer.optional)}"]
        if writes - asking:
            parts.append(f"{len(writes - asking)} can make changes")
        if asking:
            parts.append(f"{len(asking)} must ask first")
        if ticked and not writes:
            parts.append("read only")
        return " · ".join(parts)

    def _by_category(self, names: Scopes) -> dict[str, list[Scope]]:
        categories: dict[str, list[Scope]] = {}
        for scope in self.scopes(names):
            categories.setdefault(scope.category, []).append(scope)
        return categories
