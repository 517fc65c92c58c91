"""Reviewing many of a connector's tools at once, by choosing a preset for each."""

import difflib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db import models, transaction

from apps.connectors.models import Connector, ToolBinding
from apps.core.actor import Actor, Capability
from apps.core.errors import Conflict, Denied, Invalid
from apps.core.text import storable
from apps.ledger import changes

SELF_CONFIRM = "self-confirm"
HINTS = {
    "readOnlyHint": "only reads",
    "destructiveHint": "can destroy data",
    "idempotentHint": "is safe to repeat",
    "openWorldHint": "reaches other systems",
}


class Preset(models.TextChoices):
    READ = "read", "Read"
    CONFIRM = "confirm", "The person confirms"
    APPROVE = "approve", "A second person approves"
    BLOCK = "block", "Blocked"


@dataclass(frozen=True)
class Choice:
    preset: str
    version: int
    """Of the binding, as the reviewer saw it."""


def claims(binding: ToolBinding) -> list[str]:
    """What the upstream says of its own tool, which proves nothing."""
    return [words for hint, words in HINTS.items() if _annotations(binding).get(hint) is True]


def suggestion(binding: ToolBinding) -> Preset:
    hints = _annotations(binding)
    if hints.get("readOnlyHint") is True and hints.get("destructiveHint") is not True:
        return Preset.READ
    return Preset.CONFIRM if hints.get("destructiveHint") is False else Preset.APPROVE


def difference(binding: ToolBinding) -> list[str]:
    if not (binding.accepted and binding.offered) or binding.accepted == binding.offered:
        return []
    before, after = (json.dumps(one, indent=2, ensure_ascii=False) for one in (binding.accepted, binding.offered))
    return list(difflib.unified_diff(before.split("\n"), after.split("\n"), lineterm=""))[3:]


class Review:
    def __init__(self, actor: Actor, connector: Connector) -> None:
        self.actor, self.connector = actor, connector
        self._candidates = ToolBinding._meta.get_field("approval_policy_id").candidates(connector.workspace_id)
        self._policies = {policy.pk: policy for policy in self._candidates.prefetch_related("rules")}

    def policy_of(self, binding: ToolBinding) -> Any:
        return self._policies.get(binding.approval_policy_id)

    def preset_of(self, binding: ToolBinding) -> Preset | None:
        """None if it waits for review, or its settings are none of the four."""
        policy = self.policy_of(binding)
        if not binding.enabled:
            return Preset.BLOCK
        if binding.status != "ready":
            return None
        if binding.capability == Capability.READ:
            return None if policy else Preset.READ
        return _preset_under(policy)

    def settle(self, choices: Mapping[str, Choice]) -> list[ToolBinding]:
        """By upstream name; any refusal undoes all. Any preset but blocked also accepts the definition."""
        if not self.connector.is_kept_by(self.actor):
            raise Denied(f"Only its owner, a steward or an admin may review the tools of {self.connector}.")
        names = map(storable, choices)
        bindings = list(self.connector.tools.filter(upstream_name__in=list(names)).order_by("upstream_name"))
        if unknown := choices.keys() - {binding.upstream_name for binding in bindings}:
            raise Invalid(f"{self.connector} has no tool named {min(unknown)[:200]!r}.")
        if proposed := self._save(bindings, choices):
            raise changes.Proposed(
                f"Your choice for {', '.join(proposed)} widens your own access, so it waits for another admin. "
                "Any other choices are saved.",
                **next(iter(proposed.values())).extra,
            )
        return bindings

    @transaction.atomic
    def _save(self, bindings: list[ToolBinding], choices: Mapping[str, Choice]) -> dict[str, changes.Proposed]:
        for binding in bindings:
            choice = choices[binding.upstream_name]
            if choice.version != binding.version:
                raise Conflict(f"{binding} has changed since you read it, so nothing was saved. Review it again.")
            self._set(binding, Preset(choice.preset))
        proposed = {}
        for binding in bindings:
            try:
                changes.save(self.actor, binding)
            except changes.Proposed as waiting:
                proposed[binding.name] = waiting
        return proposed

    def _set(self, binding: ToolBinding, preset: Preset) -> None:
        binding.enabled = preset != Preset.BLOCK
        if preset == Preset.BLOCK:
            return
        if binding.problem or binding.offered is None:
            raise Invalid(f"{binding} has no valid definition to accept, so it can only be blocked.")
        binding.accepted, policy = binding.offered, self.policy_of(binding)
        if preset == Preset.READ:
            binding.capability, binding.approval_policy_id = Capability.READ, None
            return
        if self.connector.kind.own_tools:
            raise Invalid(f"{binding} only reads, so it can be a read or blocked.")
        if binding.capability == Capability.READ:
            binding.capability = Capability.WRITE
        if _preset_under(policy) != preset:
            binding.approval_policy_id = self._confirming_policy.pk if preset == Preset.CONFIRM else None

    @cached_property
    def _confirming_policy(self) -> Any:
        policy = self._candidates.filter(name=SELF_CONFIRM).first()
        if policy is None and self.actor.has_role(self._candidates.model.managed_by):
            policy = self._candidates.model(name=SELF_CONFIRM, self_confirm=True)
            changes.save(self.actor, policy)
        if policy is None or _preset_under(policy) != Preset.CONFIRM:
            raise Denied(
                f"An admin must first add an approval policy named {SELF_CONFIRM} that lets a person confirm "
                "their own agent's calls, and lets none through unattended."
            )
        return policy


def _preset_under(policy: Any) -> Preset | None:
    """For a write. None if some calls can get through with no person at all."""
    if policy and (policy.unattended or any(rule.unattended for rule in policy.rules.all())):
        return None
    return Preset.CONFIRM if policy and policy.self_confirm else Preset.APPROVE


def _annotations(binding: ToolBinding) -> dict[str, Any]:
    given = (binding.offered or {}).get("annotations")
    return given if isinstance(given, dict) else {}
