"""An upstream's rules: what a rule says, and which one a call falls under."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from authserver import guard
from authserver.errors import UserError, did_you_mean
from authserver.gateway.paths import BadPath, Segments, split_path, split_uri
from authserver.gateway.patterns import Pattern, PatternTree, Values
from authserver.guard.rules import scope_list
from authserver.tomlfile import Section

# TRACE is left out: it would send the upstream's credential back to the caller.
METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "QUERY")
KINDS = ("path", "tool", "resource", "prompt", "rpc")

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


def _methods(value: object) -> object:
    names = [value] if isinstance(value, str) else value
    if not isinstance(names, list):
        return value
    methods = [str(name).strip().upper() for name in names]
    for method in methods:
        if method not in (*METHODS, "*"):
            raise ValueError(f'"{method}" is not a method to forward.{did_you_mean(method, METHODS)}')
    return METHODS if "*" in methods else tuple(dict.fromkeys(methods))


def _scopes(names: tuple[str, ...]) -> tuple[str, ...]:
    if any("*" in name for name in names):
        raise ValueError("a rule names each scope in full, with no *.")
    try:
        return scope_list(names)
    except UserError as error:
        raise ValueError(str(error)) from None


def _other_method(name: str) -> str:
    if not re.fullmatch(r"(?!(tools|resources|prompts|completion|subscriptions)\b)[\w.-]+(/.*)?", name):
        raise ValueError(
            'rpc is for methods that no tool, resource or prompt rule covers, such as "tasks/*".'
        )
    return name


def segments_of(kind: str, text: str) -> Segments:
    if kind == "path":
        return split_path(text)
    return split_uri(text) if kind == "resource" else (text,)


class Rule(Section):
    method: Annotated[tuple[str, ...], BeforeValidator(_methods)] = ()
    path: str | None = None
    tool: str | None = None
    resource: str | None = None
    prompt: str | None = None
    rpc: Annotated[str, AfterValidator(_other_method)] | None = None
    scopes: Annotated[tuple[str, ...], Field(min_length=1), AfterValidator(_scopes)]
    object: str | None = None
    ask: bool = False

    @cached_property
    def kind(self) -> str:
        kinds = [kind for kind in KINDS if getattr(self, kind)]
        if len(kinds) != 1:
            raise ValueError("a rule has exactly one of path, tool, resource, prompt and rpc.")
        return kinds[0]

    @cached_property
    def pattern(self) -> Pattern:
        try:
            return Pattern.parse(segments_of(self.kind, getattr(self, self.kind)))
        except BadPath as problem:
            raise ValueError(f"the {self.kind} has {problem}.") from None

    @cached_property
    def name(self) -> str:
        return f"{','.join(self.method) or self.kind} {getattr(self, self.kind)}"

    @cached_property
    def object_arguments(self) -> frozenset[str]:
        """The placeholders in `object` that the pattern does not fill."""
        return frozenset(_PLACEHOLDER.findall(self.object or "")).difference(self.pattern.names)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.method) != (self.kind == "path"):
            raise ValueError("method and path go together.")
        if "?" in (self.path or ""):
            raise ValueError("a rule matches the path alone. Remove the query.")
        # Only tools and prompts declare their arguments, so no others could be confirmed.
        if self.object_arguments and self.kind not in ("tool", "prompt"):
            name = min(self.object_arguments)
            raise ValueError(f"object uses {{{name}}}, which the {self.kind} does not have.")
        return self


@dataclass(frozen=True, slots=True)
class Match:
    rule: Rule
    values: Values

    def need(self, action: str, arguments: Mapping[str, Any]) -> guard.Need:
        declared = guard.Rule(self.rule.scopes, self.rule.object or None, always_ask=self.rule.ask)
        return declared.need(action, {**arguments, **self.values})


class RuleTable:
    def __init__(self, rules: Iterable[Rule]) -> None:
        rules = tuple(rules)
        trees: defaultdict[str, PatternTree[Rule]] = defaultdict(PatternTree)
        for position, rule in enumerate(rules):
            for key in rule.method or [rule.kind]:
                if (earlier := trees[key].add(rule.pattern, rule)) is not rule:
                    raise ValueError(f'rules[{position}] matches the same calls as "{earlier.name}".')
        # Servers answer HEAD with their GET handler, so it must not pass under a broader rule than GET.
        self._reads: PatternTree[Rule] = PatternTree()
        for rule in rules:
            if "HEAD" in rule.method or "GET" in rule.method:
                self._reads.add(rule.pattern, rule)
        self._trees = dict(trees)

    def match(self, method_or_kind: str, segments: Segments) -> Match | None:
        tree = self._trees.get(method_or_kind)
        found = tree.match(segments) if tree else None
        if found and method_or_kind == "HEAD" and not self._reads.prefers(found[0].pattern, segments):
            return None
        return Match(*found) if found else None

    def match_name(self, kind: str, name: str) -> Match | None:
        """For the name of an MCP tool, prompt or method, or a resource's URI."""
        try:
            whole = self.match(kind, segments_of(kind, name))
            if whole is None or kind != "resource":
                return whole
            # Some servers drop a URI's query and fragment and some keep them. Neither may change the rule.
            bare = split_uri(re.split("[?#]", name, maxsplit=1)[0])
        except BadPath:
            return None
        return whole if self._trees[kind].prefers(whole.rule.pattern, bare) else None
