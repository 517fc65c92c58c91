"""Grants, reduced to what decides, and indexed by the tools that they name."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Any, NamedTuple
from uuid import UUID

from apps.core import conditions
from apps.core.actor import Actor
from apps.core.registry import Tool
from apps.grants.models import Grant


class Effect(StrEnum):
    DENIES = "denies"
    ALLOWS = "allows"
    UNMET = "unmet"
    """It would allow the call, but a condition fails."""
    UNCLEAR = "unclear"
    """It would allow the call, but a condition cannot be told."""
    NONE = "none"


class Budget(NamedTuple):
    grant_id: UUID
    grant: str
    calls: int
    period: timedelta


@dataclass(frozen=True, slots=True, eq=False)
class Rule:
    name: str
    connector_id: UUID | None
    allow: list[str]
    deny: list[str]
    scopes: list[str]
    expires_at: datetime | None
    conditions: list[str]
    acting_for: list[str]
    sensitive_fields: list[str]
    approval_policy_id: UUID | None
    approval_priority: int
    budget: Budget | None

    @classmethod
    def of(cls, grant: Grant) -> "Rule":
        calls, period = grant.budget_calls, grant.budget_period
        return cls(
            grant.name,
            grant.connector_id,
            grant.allow,
            grant.deny,
            grant.scopes,
            grant.expires_at,
            grant.conditions,
            grant.acting_for,
            grant.sensitive_fields,
            grant.approval_policy_id,
            grant.approval_priority,
            Budget(grant.pk, grant.name, calls, period) if calls and period else None,
        )

    def dormancy(self, actor: Actor, now: datetime) -> str | None:
        """Why it counts for no call of this actor."""
        if self.expires_at is not None and self.expires_at <= now:
            return "It has expired."
        if self.acting_for and not (actor.is_agent and not actor.owner.keys.isdisjoint(self.acting_for)):
            return "It counts only for an agent that acts for one of the people it names."
        return None


class Finding(NamedTuple):
    rule: Rule
    effect: Effect
    why: str


class Mention(NamedTuple):
    """Which of a rule's lists name a tool."""

    rule: Rule
    in_allow: bool
    in_deny: bool

    @classmethod
    def of(cls, rule: Rule, tool: Tool) -> "Mention":
        return cls(rule, _matches(rule.allow, tool, str), _matches(rule.deny, tool, str.lower))

    def judge(self, actor: Actor, tool: Tool, now: datetime, arguments: Any) -> Finding:
        """Without arguments, conditions are taken to fall in the caller's favour."""
        rule = self.rule
        if why := rule.dormancy(actor, now):
            return Finding(rule, Effect.NONE, why)
        failed = unclear = None
        if rule.conditions and arguments is not None:
            answers = {conditions.parse(text).holds(arguments): text for text in reversed(rule.conditions)}
            failed, unclear = answers.get(False), answers.get(None)
        if self.in_deny and not (failed or (rule.conditions and arguments is None)):
            when = f" when {' and '.join(rule.conditions)}" if rule.conditions else ""
            return Finding(rule, Effect.DENIES, f"It denies the tool{when}.{_doubt(unclear)}")
        if self.in_deny:
            return Finding(rule, Effect.NONE, f"It denies the tool only when {failed or rule.conditions[0]}.")
        if not self.in_allow:
            return Finding(rule, Effect.NONE, "None of its patterns names the tool.")
        if rule.connector_id != tool.connector_id:
            return Finding(rule, Effect.NONE, "It names no connector, so it allows only built-in tools.")
        if tool.capability not in rule.scopes and tool.grant_scope not in rule.scopes:
            return Finding(rule, Effect.NONE, f"Its scopes lack {tool.capability}.")
        if failed:
            return Finding(rule, Effect.UNMET, f"It needs {failed}.")
        if unclear:
            return Finding(rule, Effect.UNCLEAR, f"It needs {unclear}.{_doubt(unclear)}")
        return Finding(rule, Effect.ALLOWS, "It allows the tool.")


class Shelf:
    """The rules for one audience on one connector. Patterns are matched once for each tool, not on each call."""

    def __init__(self, rules: list[Rule]) -> None:
        self.rules = rules
        self.masking = [rule for rule in rules if rule.sensitive_fields]
        self._by_prefix: defaultdict[str, list[Rule]] = defaultdict(list)
        self._mentions: dict[tuple[str, ...], list[Mention]] = {}
        for rule in rules:
            for pattern in (*rule.allow, *rule.deny):
                self._by_prefix[_literal_prefix(pattern.lower())].append(rule)

    def mentions(self, tool: Tool) -> list[Mention]:
        if (known := self._mentions.get(tool.names)) is None:
            prefixes = {name[:length] for name in map(str.lower, tool.names) for length in range(len(name) + 1)}
            candidates = {rule for prefix in prefixes for rule in self._by_prefix.get(prefix, ())}
            found = (Mention.of(rule, tool) for rule in candidates)
            known = self._mentions[tool.names] = [mention for mention in found if mention.in_allow or mention.in_deny]
        return known


def _literal_prefix(pattern: str) -> str:
    return pattern.partition("*")[0].partition("?")[0].partition("[")[0]


def _matches(patterns: list[str], tool: Tool, fold: Callable[[str], str]) -> bool:
    """A deny ignores case, since one that missed would leave access open."""
    return any(fnmatchcase(fold(name), fold(pattern)) for pattern in patterns for name in tool.names)


def _doubt(condition: str | None) -> str:
    return f" The argument {conditions.parse(condition).path} is missing or of another type." if condition else ""
