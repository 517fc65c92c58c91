"""Keeps a connector's bindings in step with the tools that its upstream offers."""

from dataclasses import dataclass, field
from typing import Any

from django.db import transaction
from django.template.defaultfilters import pluralize
from django.urls import reverse

from apps.connectors.bound import compile_schema
from apps.connectors.kinds import Unusable
from apps.connectors.models import Connector, ToolBinding
from apps.core import jsontext
from apps.core.actor import MANAGERS, Actor, Capability
from apps.core.errors import Conflict, Invalid
from apps.core.text import storable
from apps.identity.models import Principal
from apps.ledger import changes
from apps.ledger.recording import Entry
from apps.notices.sending import notify

PINNED = ("name", "title", "description", "inputSchema", "outputSchema", "annotations")
LARGEST_DEFINITION = 200_000


@dataclass
class Discovery:
    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)


@transaction.atomic
def reconcile(connector: Connector, listed: list[Any]) -> Discovery:
    """The tools of the first listing are accepted. Later, new and changed ones wait for review."""
    Connector.objects.select_for_update(no_key=True).get(pk=connector.pk)
    known = {binding.upstream_name: binding for binding in connector.tools.select_for_update(no_key=True)}
    first_listing = connector.synced_at is None and not any(binding.accepted for binding in known.values())
    found = Discovery()
    offers = _by_name(listed, found)
    reasons = {tool.name: storable(tool.reason) for tool in listed if isinstance(tool, Unusable)}
    for name in sorted(known.keys() | offers.keys()):
        binding = known.get(name) or _new_binding(connector, name)
        offered = offers.get(name)
        problem = (reasons.get(name) or _problem_with(offered)) if offered else ""
        if problem:
            found.failed[name] = problem
        if (offered, problem) == (binding.offered, binding.problem):
            continue
        (found.removed if not offered else found.updated if binding.offered else found.added).append(name)
        binding.offered, binding.problem = offered, problem
        if (first_listing or connector.kind.own_tools) and not problem:
            binding.accepted = offered
        binding.version += 1
        binding.save()
    if found.added or found.updated or found.removed:
        summary = {
            "name": connector.name,
            "added": found.added,
            "changed": found.updated,
            "gone": found.removed,
        }
        actor = Actor.system(connector.workspace_id)
        Entry(actor, "connector.tools_changed", summary, connector.pk, connector.pk).record()
        if not (first_listing or connector.kind.own_tools):
            _tell_owner(connector, found)
    return found


def _tell_owner(connector: Connector, found: Discovery) -> None:
    offered = connector.tools.filter(upstream_name__in=found.added + found.updated)
    if count := sum(binding.awaits_review for binding in offered):
        members = Principal.objects.filter(workspace_id=connector.workspace_id, suspended=False)
        owner = members.filter(pk=connector.owner_id) if connector.owner_id else None
        told = owner or members.filter(roles__overlap=sorted(MANAGERS))
        subject = f"{connector} has {count} new or changed tool{pluralize(count)} to review"
        path = reverse("review_tools", args=[connector.pk])
        notify(connector.workspace_id, [person.pk for person in told], "connector.review", subject, path)


def accept(actor: Actor, binding: ToolBinding, reviewed_version: int) -> None:
    """Pins the definition that the reviewer saw, and no later one."""
    if not binding.awaits_review:
        raise Invalid(f"{binding} has no definition that waits for review.")
    if binding.version != reviewed_version:
        raise Conflict(f"{binding} has changed since you read it. Review it again.")
    binding.accepted = binding.offered
    changes.save(actor, binding)


def _by_name(listed: list[Any], found: Discovery) -> dict[str, dict[str, Any]]:
    offers = {}
    for place, entry in enumerate(listed, start=1):
        tool = {"name": entry.name} if isinstance(entry, Unusable) else entry
        name = tool.get("name") if isinstance(tool, dict) else None
        if not isinstance(name, str) or not 0 < len(name) <= 200 or storable(name) != name:
            found.failed[f"tool {place}"] = "It has no usable name."
        elif name in offers:
            found.failed[name] = "It is listed twice; the first counts."
        else:
            offers[name] = {key: tool[key] for key in PINNED if tool.get(key) is not None}
    return offers


def _new_binding(connector: Connector, name: str) -> ToolBinding:
    binding = ToolBinding(workspace_id=connector.workspace_id, connector=connector, upstream_name=name, version=0)
    binding.choose_name()
    if connector.kind.own_tools:
        binding.capability = Capability.READ
    return binding


def _problem_with(definition: dict[str, Any]) -> str:
    if len(jsontext.dumps(definition)) > LARGEST_DEFINITION:
        return f"Its definition is longer than the limit of {LARGEST_DEFINITION:,} characters."
    if not all(isinstance(definition.get(key, ""), str) for key in ("title", "description")):
        return "Its title and description must be text."
    schema = definition.get("inputSchema")
    if schema is None:  # a driver that cannot make a tool gives its reason as the description
        return storable(f"It has no input schema. {definition.get('description', '')[:300]}".strip())
    if not isinstance(schema, dict) or schema.get("type") != "object":
        return "Its input schema does not describe an object."
    for key in ("inputSchema", "outputSchema"):
        try:
            compile_schema(definition.get(key, {}))
        except (ValueError, TypeError) as error:
            return storable(f"Its {key} is not valid JSON Schema: {str(error).splitlines()[0][:300]}")
    return ""
