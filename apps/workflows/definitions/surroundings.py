"""What a definition may name in its workspace, as far as its author may know of it."""

from collections.abc import Mapping
from functools import cached_property

from django.utils import timezone

from apps.approvals.models import ApprovalPolicy
from apps.connectors.bound import load_tools
from apps.connectors.models import Connector, ToolBinding
from apps.core.actor import STAFF, Actor
from apps.core.registry import BUILTINS, Tool
from apps.grants import policy
from apps.grants.decision import Verdict, decide
from apps.ledger import changes
from apps.workflows.format.definition import Definition
from apps.workflows.models import Workflow, WorkflowVersion


class Surroundings:
    """Each part is read when it is first needed. `beside` has the workflows that are being published together."""

    def __init__(self, actor: Actor, beside: Mapping[str, Definition | None] | None = None) -> None:
        self.actor, self.beside = changes.rights_of(actor), beside or {}

    @cached_property
    def tools(self) -> Mapping[str, Tool]:
        actor = self.actor
        if actor.is_operator and actor.has_role(STAFF):  # `apply` has not committed, so nothing of it may be cached
            return {tool.name: tool for tool in load_tools(actor.workspace_id)} | BUILTINS
        rules, now = policy.current(actor), timezone.now()
        if actor.has_role(STAFF):
            return rules.tools
        known = {*BUILTINS, *ToolBinding.objects.visible_to(actor).values_list("name", flat=True)}
        return {
            name: tool
            for name, tool in rules.tools.items()
            if name in known or decide(rules, actor, tool, now).verdict != Verdict.DENY
        }

    @cached_property
    def connectors(self) -> set[str]:
        known = Connector.visibility(self.actor) | self.actor.among("readers")
        return set(Connector.objects.filter(known, workspace=self.actor.workspace_id).values_list("name", flat=True))

    @cached_property
    def unlisted(self) -> list[str]:
        """The connectors whose tools have never been listed, as when a secret is yet to be set."""
        listed = ToolBinding.objects.filter(workspace=self.actor.workspace_id, offered__isnull=False)
        others = Connector.objects.visible_to(self.actor).exclude(pk__in=listed.values("connector"))
        return [connector.name for connector in others if connector.kind.has_tools]

    @cached_property
    def policies(self) -> set[str]:
        return set(ApprovalPolicy.objects.filter(workspace=self.actor.workspace_id).values_list("name", flat=True))

    @cached_property
    def workflows(self) -> dict[str, Workflow]:
        named = Workflow.objects.visible_to(self.actor).defer("draft")
        return {workflow.name: workflow for workflow in named}

    def definition_of(self, name: str) -> Definition | None:
        """What would run under that name."""
        if name in self.beside:
            return self.beside[name]
        workflow = self.workflows.get(name)
        return WorkflowVersion.parsed(workflow.current_id) if workflow and workflow.current_id else None
